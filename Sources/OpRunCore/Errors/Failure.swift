/// An error as an operation ends with it: a record, or just a code, which needs no memory.
/// Whoever stores one has a hold on it.
struct Failure: Packable {
  let packed: UInt32

  init(packed: UInt32) { self.packed = packed }
  init(_ code: Code) { packed = UInt32(bitPattern: code.rawValue) }
  init(_ record: ErrorRecord) { packed = record.packed }

  /// Codes are negative, and indices are not.
  @inline(__always)
  var isRecord: Bool { Int32(bitPattern: packed) > 0 }

  @inline(__always)
  var record: ErrorRecord? { isRecord ? ErrorRecord(packed: packed) : nil }

  @inline(__always)
  var handle: Handle { record?.handle ?? Handle(tag: Self.fixedTag, index: packed) }

  /// Which of the runtime's own errors it is, if any.
  var code: Code? {
    guard let record else { return Code(rawValue: Int32(bitPattern: packed)) }
    return record.runtimeCode
  }

  /// It needs no latch if the error is frozen, as every stored one is.
  var underlying: Buffer<Failure> { record?.fields.underlying ?? Buffer() }

  private static var fixedTag: UInt32 { Handle.Kind.error.rawValue << 30 }

  /// The code behind a fixed error's handle.
  @inline(__always)
  static func fixedCode(_ handle: Handle) -> Code? {
    handle.tag == fixedTag ? Code(rawValue: Int32(bitPattern: handle.index)) : nil
  }

  /// Takes a hold on one of the program's errors.
  @inline(never)
  init(holding handle: Handle, freezes: Bool = true) throws(Code) {
    if let code = Self.fixedCode(handle) {
      self.init(code)
      return
    }
    let record = try ErrorRecord.lock(handle)
    if freezes { record.freezeAndHold() } else { record.fields.holds += 1 }
    record.unlock()
    self.init(record)
  }

  /// One of the runtime's errors, which takes over `underlying`. Without memory it has no details.
  @inline(never)
  init(_ code: Code, underlying: Buffer<Failure>, name: Text?, _ effects: inout Effects) {
    self.init(code)
    guard !underlying.isEmpty || name != nil,
      let record = try? ErrorRecord(lockedWithCode: Int64(code.rawValue))
    else {
      Self.drop(underlying, &effects)
      return
    }
    record.fields.underlying = underlying
    record.freezeAndHold()
    record.attribute(to: name)
    record.unlock()
    self.init(record)
  }

  /// Notes that an operation with this name ended with it.
  func attribute(to name: Text?) {
    guard let record else { return }
    record.lock()
    record.attribute(to: name)
    record.unlock()
  }

  /// Takes another hold.
  @inline(never)
  func held() -> Failure {
    guard let record else { return self }
    record.lock()
    record.fields.holds += 1
    record.unlock()
    return self
  }

  @inline(__always)
  func drop(_ effects: inout Effects) { record?.dropHold(&effects) }

  @inline(never)
  static func drop(_ failures: Buffer<Failure>, _ effects: inout Effects) {
    var failures = failures
    for failure in failures { failure.drop(&effects) }
    failures.discard()
  }
}

extension Buffer<Failure> {
  /// Appends it with a hold of its own. Without memory it is left out.
  mutating func hold(_ failure: Failure) {
    guard (try? reserve(1)) != nil else { return }
    try? append(failure.held())
  }
}
