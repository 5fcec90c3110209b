import CPlatform

/// An error with details. It lives while the program has references or the runtime has holds.
/// Its domain, code and message never change, and once it is frozen only `operation` does.
struct ErrorRecord: Checked, Queued {
  struct Fields {
    var code: Int64
    /// Nil for the runtime's own domain.
    var domain: Text?
    /// Nil for the standard text.
    var message: Text?
    var operation: Text?
    var underlying = Buffer<Failure>()
    var info = Buffer<(key: Text, value: Text)>()
    var payload = Parcel()
    var holds: UInt32 = 0
    var link = Packed<ErrorRecord>()
    var isFrozen = false
    var isAttributed = false
  }

  static var kind: Handle.Kind { .error }
  static var slab: Slab { .error }
  static var operationKey: CString { cString("operation") }
  let address: UnsafeMutableRawPointer

  var link: Packed<ErrorRecord> {
    get { fields.link }
    nonmutating set { fields.link = newValue }
  }

  static func create(domain: CString?, code: Int64, message: CString?) throws(Code) -> Handle {
    let record = try createLocked(domain: domain, code: code, message: message)
    defer { record.unlock() }
    record.references = 1
    return record.handle
  }

  static func createLocked(domain: CString?, code: Int64, message: CString?) throws(Code)
    -> ErrorRecord
  {
    guard let domain, domain.pointee != 0 else { throw .badArgument }
    let record = try ErrorRecord(lockedWithCode: code)
    do {
      if !domain.equals(Code.domain) { record.fields.domain = try Text(domain) }
      record.fields.message = try Text(optional: message)
      if message == nil, domain.equals(cString("posix")) {
        record.fields.message = try posixMessage(Int32(clamping: code))
      }
    } catch {
      record.invalidate()
      record.discard()
      throw error
    }
    return record
  }

  private static func posixMessage(_ code: Int32) throws(Code) -> Text {
    let text = withScratch(128) { try? Text(platform_strerror(code, $0.baseAddress!, $0.count)) }
    guard let text else { throw .noMemory }
    return text
  }

  var runtimeCode: Code? {
    fields.domain == nil ? Int32(exactly: fields.code).flatMap(Code.init) : nil
  }

  var domain: CString { fields.domain?.cString ?? Code.domain }
  var message: CString { fields.message?.cString ?? (runtimeCode?.text.message ?? "").cString }

  // The rest need the latch.

  func underlying(at index: Int) -> Failure? {
    fields.underlying.indices.contains(index) ? fields.underlying[index] : nil
  }

  func info(_ key: CString) -> CString? {
    if key.equals(Self.operationKey), let name = fields.operation { return name.cString }
    return position(of: key).map { fields.info[$0].value.cString }
  }

  func infoKey(at index: Int) -> CString? {
    if fields.info.indices.contains(index) { return fields.info[index].key.cString }
    let isExtra = fields.operation != nil && position(of: Self.operationKey) == nil
    return isExtra && index == fields.info.count ? Self.operationKey : nil
  }

  func setInfo(_ key: CString, _ value: CString) throws(Code) {
    try checkNotFrozen()
    let value = try Text(value)
    if let index = position(of: key) {
      fields.info[index].value.discard()
      fields.info[index].value = value
      return
    }
    do {
      try fields.info.reserve(1)
      try fields.info.append((try Text(key), value))
    } catch {
      value.discard()
      throw error
    }
  }

  /// Freezing the cause is what keeps errors free of cycles.
  static func addUnderlying(to error: Handle, _ cause: Handle) throws(Code) {
    let fixed = Failure.fixedCode(cause)
    let (record, other): (ErrorRecord, ErrorRecord?) =
      if fixed == nil { try lockSlowly(error, cause) } else { (try lock(error), nil) }
    defer {
      other?.unlock()
      record.unlock()
    }
    try record.checkNotFrozen()
    try record.fields.underlying.append(other.map(Failure.init) ?? Failure(fixed ?? .badHandle))
    other?.freezeAndHold()
  }

  func checkNotFrozen() throws(Code) {
    if fields.isFrozen { throw .busy }
  }

  func freezeAndHold() {
    fields.isFrozen = true
    fields.holds += 1
  }

  func attribute(to name: Text?) {
    guard !fields.isAttributed else { return }
    fields.isAttributed = true
    fields.operation = try? Text(optional: name?.cString)
  }

  private func position(of key: CString) -> Int? {
    fields.info.firstIndex { $0.key.cString.equals(key) }
  }

  func unlockOrFree(_ effects: inout Effects) {
    guard references == 0 && fields.holds == 0 else { return unlock() }
    invalidate()
    let isOnlyMemory = fields.payload.destroyer == nil && fields.underlying.isEmpty
    if isOnlyMemory { _ = dispose(&effects) } else { effects.bury(self) }
  }

  // These need no latch.

  @inline(never)
  func dropHold(_ effects: inout Effects) {
    lock()
    fields.holds -= 1
    unlockOrFree(&effects)
  }

  /// Its causes go to `effects`, so a deep tree needs no stack. Returns what is left to destroy.
  func dispose(_ effects: inout Effects) -> Parcel {
    let payload = fields.payload
    Failure.drop(fields.underlying, &effects)
    discard()
    return payload
  }

  private func discard() {
    for (key, value) in fields.info {
      key.discard()
      value.discard()
    }
    fields.info.discard()
    fields.domain?.discard()
    fields.message?.discard()
    fields.operation?.discard()
    recycle(tag: latch.tag)
  }
}

extension ErrorRecord {
  init(lockedWithCode code: Int64) throws(Code) {
    self.init(locked: Fields(code: code), references: 0, in: try Self.slab.allocate())
  }
}
