import COpRun
import OpRunPlatform
import Synchronization

/// What the program holds: a cell's index, under the tag that its lock has while the record lives.
/// A tag is two bits of kind, a generation, and two clear bits.
public struct Handle: Equatable {
  public enum Kind: UInt32 {
    case operation = 1
    case queue, error
  }

  public let bits: UInt64

  @inlinable public init(bits: UInt64) { self.bits = bits }
  @inlinable public init(_ pointer: OpaquePointer?) { bits = UInt64(UInt(bitPattern: pointer)) }
  @inlinable public init(tag: UInt32, index: UInt32) { bits = UInt64(tag) << 32 | UInt64(index) }

  /// The handle of the record that lives in this cell, for a caller that will lock it.
  @inlinable
  public init(cell index: UInt32) {
    Arena.address(of: index).prefetch()
    let lock: UnsafeMutablePointer<Lock> = Arena.address(of: index).typed()
    self.init(tag: lock.pointee.tag, index: index)
  }

  @inlinable public static var none: Handle { Handle(bits: 0) }
  @inlinable public var tag: UInt32 { UInt32(truncatingIfNeeded: bits >> 32) }
  @inlinable public var index: UInt32 { UInt32(truncatingIfNeeded: bits) }
  @inlinable public var pointer: OpaquePointer? { OpaquePointer(bitPattern: UInt(bits)) }

  @inlinable
  public func isOf(_ kind: Kind) -> Bool {
    bits & 0xc000_0003_f000_0000 == UInt64(kind.rawValue) << 62
  }
}

/// A record that has handles. Its cell starts with a lock and the program's reference count.
/// A free cell's tag has no kind.
public protocol Checked: Record {
  static var kind: Handle.Kind { get }
  static var slab: Slab { get }
}

extension Checked {
  @inlinable public static var fieldsOffset: Int { 8 }
  @inlinable public var handle: Handle { Handle(tag: header.tag, index: packed) }

  @inlinable public var header: Lock {
    unsafeAddress { UnsafePointer(address.typed()) }
  }

  @inlinable public var references: UInt32 {
    unsafeAddress { UnsafePointer((address + 4).typed()) }
    nonmutating unsafeMutableAddress { (address + 4).typed() }
  }

  /// Makes a record, already locked. The store is relaxed, as `unlock` is what publishes it.
  @inlinable @inline(__always)
  public init(locked fields: Fields, references: UInt32, at cell: UnsafeMutableRawPointer) {
    precondition(Self.fieldsOffset + MemoryLayout<Fields>.size <= Self.slab.cellSize)
    self.init(address: cell)
    header.word.store(header.tag | Self.kind.rawValue << 30 | 1, ordering: .relaxed)
    self.references = references
    initialize(fields)
  }

  /// The cell that a handle points to, which may hold another record by now, or none.
  @inlinable @inline(__always)
  public init?(unchecked handle: Handle) {
    guard handle.isOf(Self.kind), let cell = Arena.address(checking: handle.index) else {
      return nil
    }
    self.init(address: cell)
  }

  @inlinable @inline(__always)
  public static func lockIfAlive(_ handle: Handle) -> Self? {
    guard let record = Self(unchecked: handle), record.header.lock(tag: handle.tag) else {
      return nil
    }
    return record
  }

  @inlinable @inline(__always)
  public static func lock(_ handle: Handle) throws(Code) -> Self {
    guard let record = lockIfAlive(handle) else { throw .badHandle }
    return record
  }

  /// Locks two records. It gives CYCLE if they are the same, since each pair is an edge to be.
  @inlinable
  public static func lock(_ one: Handle, _ other: Handle) throws(Code) -> (Self, Self) {
    var backoff = Backoff()
    while true {
      let first = try lock(one)
      let second = Self(unchecked: other)
      if let second, second.header.tryLock(tag: other.tag) { return (first, second) }
      first.unlock()
      guard one != other else { throw .cycle }
      guard second?.header.tag == other.tag else { throw .badHandle }
      backoff.wait()
    }
  }

  /// Locks whichever record is in this cell now, if any.
  @inlinable
  public func lockIfOccupied() -> Bool {
    let tag = header.tag
    return tag >> 30 != 0 && header.lock(tag: tag)
  }

  // These are for a record that the caller keeps alive. Reading the tag without the prefetch would
  // fetch the line from another CPU twice.

  @inlinable
  public func lock() {
    address.prefetch()
    header.lock(tag: header.tag)
  }

  @inlinable @inline(__always)
  public func tryLock() -> Bool {
    address.prefetch()
    return header.tryLock(tag: header.tag)
  }

  @inlinable @inline(__always) public func unlock() { header.unlock() }

  @inlinable
  public func addReference() throws(Code) {
    guard references < UInt32(OPRUN_MAX_REFERENCES) else { throw .full }
    references += 1
  }

  @inlinable
  public func dropReference() throws(Code) {
    guard references > 0 else { throw .badHandle }
    references &-= 1
  }

  /// Unlocks the record for good: its handles are bad from now.
  @inlinable public func invalidate() { header.unlock(as: (header.tag &+ 4) & 0x3fff_fffc) }

  /// A cell whose generation has wrapped is never used again, so no old handle comes back to life.
  @inlinable @inline(__always)
  public func recycle() {
    if header.tag != 0 { Self.slab.free(address) }
  }
}
