import COpRun
import CPlatform

/// A copy of one of the program's strings. Short ones live in a slab. Freed by hand.
struct Text {
  private let storage: UnsafeMutableRawPointer

  @inline(never)
  init(_ string: CString) throws(Code) {
    let length = try Self.length(of: string)
    let isShort = length + 2 <= Slab.text.cellSize
    guard let storage = isShort ? try Slab.text.allocate().cell : malloc(length + 2) else {
      throw .noMemory
    }
    storage.storeBytes(of: isShort, as: Bool.self)
    memcpy(storage + 1, string, length + 1)
    self.storage = storage
  }

  init?(optional string: CString?) throws(Code) {
    guard let string else { return nil }
    try self.init(string)
  }

  @discardableResult
  static func length(of string: CString) throws(Code) -> Int {
    let length = strnlen(string, Int(OPRUN_MAX_STRING) + 1)
    guard length <= OPRUN_MAX_STRING else { throw .badArgument }
    return length
  }

  var cString: CString { UnsafePointer((storage + 1).typed()) }

  /// Copies as much as fits with a terminator, and does not cut a character in two.
  func copy(to target: UnsafeMutableRawBufferPointer) {
    var length = strnlen(cString, target.count - 1)
    for _ in 0..<3 where UInt8(truncatingIfNeeded: cString[length]) >> 6 == 2 && length > 0 {
      length -= 1
    }
    target.copyMemory(from: UnsafeRawBufferPointer(start: cString, count: length))
    target[length] = 0
  }

  @inline(never)
  func discard() {
    if storage.load(as: Bool.self) { Slab.text.free(storage) } else { free(storage) }
  }
}

/// A result or a payload: the program's own value, and how to free it.
struct Parcel {
  var value: UnsafeMutableRawPointer?
  var destroyer: oprun_destroy_fn?

  /// It runs the program's code, so no latch may be held.
  func destroy() { destroyer?(value) }
}
