import Synchronization

/// Something that fits in 32 bits, and is never 0 there.
protocol Packable: Equatable {
  init(packed: UInt32)
  var packed: UInt32 { get }
}

/// Stores an optional reference in four bytes.
@propertyWrapper
struct Packed<Value: Packable>: Equatable {
  private(set) var bits: UInt32 = 0

  @inline(__always)
  init() {}

  @inline(__always)
  init(bits: UInt32) { self.bits = bits }

  @inline(__always)
  init(_ value: Value) { bits = value.packed }

  var wrappedValue: Value? {
    @inline(__always) get { bits == 0 ? nil : Value(packed: bits) }
    @inline(__always) set { bits = newValue?.packed ?? 0 }
  }

  /// Whether there is a value. It saves unpacking one.
  @inline(__always)
  var projectedValue: Bool { bits != 0 }
}

/// A reference to a cell of the arena. Copying one counts nothing: each kind of record says what
/// keeps it alive.
protocol Record: Packable {
  associatedtype Fields
  /// Where `Fields` starts in the cell.
  static var fieldsOffset: Int { get }
  var address: UnsafeMutableRawPointer { get }
  init(address: UnsafeMutableRawPointer)
}

extension Record {
  @inline(__always)
  static var fieldsOffset: Int { 0 }

  @inline(__always)
  init(packed: UInt32) { self.init(address: Arena.address(of: packed)) }

  @inline(__always)
  var packed: UInt32 { Arena.index(of: address) }

  var fields: Fields {
    @inline(__always) unsafeAddress { UnsafePointer((address + Self.fieldsOffset).typed()) }
    @inline(__always) nonmutating unsafeMutableAddress { (address + Self.fieldsOffset).typed() }
  }

  @inline(__always)
  init(_ fields: Fields, in slab: Slab) throws(Code) {
    precondition(Self.fieldsOffset + MemoryLayout<Fields>.size <= slab.cellSize)
    self.init(address: try slab.allocate().cell)
    initialize(fields)
  }

  /// A word of the cell that is outside `Fields`, as it is also read without the latch.
  @inline(__always)
  func atomic<Word>(at offset: Int) -> UnsafeMutablePointer<Atomic<Word>> {
    (address + offset).typed()
  }

  /// Records that were made in turn lie in turn, and are mostly used in turn too.
  @inline(__always)
  func prefetchFollower(bytes: Int = 1024) { (address + bytes).prefetch() }

  @inline(__always)
  func initialize(_ fields: Fields) {
    (address + Self.fieldsOffset).initializeMemory(as: Fields.self, to: fields)
  }
}
