import COpRun
import Synchronization

/// What the program holds: a cell's index, under the tag that its latch has while the record
/// lives. A tag is two bits of kind, a generation, and two clear bits.
struct Handle: Equatable {
  enum Kind: UInt32 {
    case operation = 1
    case lane, error
  }

  let bits: UInt64

  static var none: Handle { Handle(bits: 0) }

  @inline(__always) var tag: UInt32 { UInt32(truncatingIfNeeded: bits >> 32) }
  @inline(__always) var index: UInt32 { UInt32(truncatingIfNeeded: bits) }
  @inline(__always) var pointer: OpaquePointer? { OpaquePointer(bitPattern: UInt(bits)) }

  @inline(__always)
  func isOf(_ kind: Kind) -> Bool { bits & 0xc000_0003_f000_0000 == UInt64(kind.rawValue) << 62 }
}

extension Handle {
  @inline(__always)
  init(_ pointer: OpaquePointer?) { bits = UInt64(UInt(bitPattern: pointer)) }

  @inline(__always)
  init(tag: UInt32, index: UInt32) { bits = UInt64(tag) << 32 | UInt64(index) }
}

/// A record that has handles. Its cell starts with a latch and the program's reference count.
/// A free cell's tag has no kind.
protocol Checked: Record {
  static var kind: Handle.Kind { get }
  static var slab: Slab { get }
  /// Makes the record that a handle stands for, if that was put off. It may lock another.
  static func makeReal(_ handle: Handle)
}

extension Checked {
  @inline(__always)
  static var fieldsOffset: Int { 8 }

  var latch: TaggedLatch {
    @inline(__always) unsafeAddress { UnsafePointer(address.typed()) }
  }

  var references: UInt32 {
    @inline(__always) unsafeAddress { UnsafePointer((address + 4).typed()) }
    @inline(__always) nonmutating unsafeMutableAddress { (address + 4).typed() }
  }

  @inline(__always)
  var handle: Handle { Handle(tag: latch.tag, index: packed) }

  @inline(__always)
  static func makeReal(_ handle: Handle) {}

  /// For a free cell: the tag of the next record in it.
  @inline(__always)
  var nextTag: UInt32 { latch.word.load(ordering: .relaxed) ^ Self.kind.rawValue << 30 }

  /// Makes a record, already locked. The store is relaxed, as `unlock` is what publishes it.
  @inline(__always)
  init(locked fields: Fields, references: UInt32, in space: Slab.Space, mayBeLeased: Bool = false) {
    precondition(Self.fieldsOffset + MemoryLayout<Fields>.size <= Self.slab.cellSize)
    self.init(address: space.cell)
    let lease = mayBeLeased ? space.lease : 0
    latch.word.store(nextTag | TaggedLatch.locked | lease, ordering: .relaxed)
    self.references = references
    initialize(fields)
  }

  /// The cell that a handle points to, which may hold another record by now, or none.
  @inline(__always)
  init?(unchecked handle: Handle) {
    guard handle.isOf(Self.kind), let cell = Arena.address(checking: handle.index) else {
      return nil
    }
    self.init(address: cell)
  }

  @inline(always)
  init?(locking handle: Handle) {
    self.init(unchecked: handle)
    guard latch.lock(tag: handle.tag) || lockLate(handle) else { return nil }
  }

  /// It may fail for a good handle. It makes no call, so a small caller needs no stack frame.
  @inline(always)
  init?(lockingQuickly handle: Handle) {
    self.init(unchecked: handle)
    guard latch.tryQuickly(tag: handle.tag) else { return nil }
  }

  @inline(never)
  private func lockLate(_ handle: Handle) -> Bool {
    Self.makeReal(handle)
    return latch.lock(tag: handle.tag)
  }

  /// The same, out of line.
  @inline(never)
  static func lockIfAlive(_ handle: Handle) -> Self? {
    guard let record = Self(unchecked: handle) else { return nil }
    record.address.prefetch()
    return record.latch.lock(tag: handle.tag) || record.lockLate(handle) ? record : nil
  }

  @inline(__always)
  static func lock(_ handle: Handle) throws(Code) -> Self {
    guard let record = lockIfAlive(handle) else { throw .badHandle }
    return record
  }

  @inline(always)
  static func lockInLine(_ handle: Handle) throws(Code) -> Self {
    guard let record = Self(locking: handle) else { throw .badHandle }
    return record
  }

  /// Locks two records. It gives CYCLE if they are the same, since each pair is an edge to be.
  @inline(always)
  static func lock(_ one: Handle, _ other: Handle) throws(Code) -> (Self, Self) {
    if let first = Self(lockingQuickly: one) {
      if let second = Self(lockingQuickly: other) { return (first, second) }
      first.unlock()
    }
    return try lockSlowly(one, other)
  }

  /// The same, out of line.
  @inline(never)
  static func lockSlowly(_ one: Handle, _ other: Handle) throws(Code) -> (Self, Self) {
    var backoff = Backoff()
    while true {
      let first = try lock(one)
      let second = Self(unchecked: other)
      if let second, second.tryLock(tag: other.tag) { return (first, second) }
      first.unlock()
      guard one != other else { throw .cycle }
      makeReal(other)
      guard second?.latch.tag == other.tag else { throw .badHandle }
      backoff.wait()
    }
  }

  /// Locks whichever record is in this cell now, if any, and returns its tag.
  @inline(always)
  func lockIfOccupied() -> UInt32? {
    let tag = latch.tag
    return tag >> 30 != 0 && latch.lock(tag: tag) ? tag : nil
  }

  /// These are for a record that the caller keeps alive.
  @inline(never) func lock() {
    // Reading the latch first would fetch it from another CPU twice.
    address.prefetch()
    lock(as: handle)
  }

  @inline(always) func lock(as handle: Handle) { _ = latch.lock(tag: handle.tag) }
  @inline(never) func tryLock(tag: UInt32) -> Bool { latch.tryLock(tag: tag) }
  @inline(always) func tryLock() -> Bool { latch.tryLock(tag: latch.tag) }
  @inline(__always) func unlock() { latch.unlock() }

  static func retain(_ handle: Handle) throws(Code) -> Handle {
    let record = try lock(handle)
    defer { record.unlock() }
    try record.addReference()
    return handle
  }

  func addReference() throws(Code) {
    guard references < UInt32(OPRUN_MAX_REFERENCES) else { throw .full }
    references += 1
  }

  @inline(__always)
  func dropReference() throws(Code) {
    guard references > 0 else { throw .badHandle }
    references &-= 1
  }

  /// Unlocks the record for good: its handles are bad from now. Returns the cell's new tag.
  @inline(__always) @discardableResult
  func invalidate() -> UInt32 {
    let tag = (latch.word.load(ordering: .relaxed) &+ 4) & 0x3fff_fffc
    latch.word.store(tag, ordering: .releasing)
    return tag
  }

  /// A cell whose generation has wrapped is never used again, so no old handle comes back to life.
  @inline(__always)
  func recycle(tag: UInt32) {
    if _fastPath(tag != 0) { Self.slab.free(address) }
  }

  @inline(__always)
  func destroy() {
    recycle(tag: invalidate())
  }
}
