import COpRun
import CPlatform

// The shape of every exported function: check the handles, call one method, perform the effects,
// and turn a refusal into what C expects.

/// For a call that returns a code.
@inline(__always)
func status(_ function: StaticString = #function, _ body: (inout Effects) throws(Code) -> Void)
  -> oprun_code
{
  var effects = Effects()
  do { try body(&effects) } catch { return effects.refuse(error, in: function) }
  return effects.succeed()
}

// The calls that programs make most use these directly, as a closure may stay out of line.
extension Effects {
  @inline(always)
  mutating func succeed() -> oprun_code {
    try? perform()
    return 0
  }

  @inline(never)
  mutating func refuse(_ code: Code, in function: StaticString = #function) -> oprun_code {
    try? perform()
    return OpRunCore.refuse(code, in: function)
  }

  @inline(never)
  mutating func refuseHandle(_ code: Code, in function: StaticString = #function) -> OpaquePointer?
  {
    try? perform()
    return OpRunCore.refuseHandle(code, in: function)
  }
}

/// For a call that returns anything else, and `fallback` when it is refused.
@inline(__always)
func value<Value>(
  or fallback: Value, _ function: StaticString = #function,
  _ body: (inout Effects) throws(Code) -> Value
) -> Value {
  var value = fallback
  _ = status(function) { effects throws(Code) in value = try body(&effects) }
  return value
}

/// For a call that returns a handle.
@inline(__always)
func handle(_ function: StaticString = #function, _ body: (inout Effects) throws(Code) -> Handle)
  -> OpaquePointer?
{
  var effects = Effects()
  do {
    let handle = try body(&effects)
    _ = effects.succeed()
    return handle.pointer
  } catch {
    return effects.refuseHandle(error, in: function)
  }
}

/// The same, for one that has no effects.
@inline(__always)
func handle(_ function: StaticString = #function, _ body: () throws(Code) -> Handle)
  -> OpaquePointer?
{
  do { return try body().pointer } catch { return refuseHandle(error, in: function) }
}

/// For a call on one locked operation.
@inline(__always)
func status(
  operation pointer: OpaquePointer?, _ function: StaticString = #function,
  _ body: (Operation, inout Effects) throws(Code) -> Void
) -> oprun_code {
  status(function) { effects throws(Code) in
    let operation = try Operation.lock(Handle(pointer))
    defer { operation.unlock() }
    try body(operation, &effects)
  }
}

/// For a call on one locked queue.
@inline(never)
func status(
  queue pointer: OpaquePointer?, _ function: StaticString = #function,
  _ body: (Lane, inout Effects) throws(Code) -> Void
) -> oprun_code {
  status(function) { effects throws(Code) in
    let lane = try Lane.lockQueue(Handle(pointer))
    defer { lane.publish(&effects) }
    try body(lane, &effects)
  }
}

/// For a getter.
@inline(__always)
func read<Record: Checked, Value>(
  _ pointer: OpaquePointer?, or fallback: Value, _ function: StaticString = #function,
  _ body: (Record) -> Value
) -> Value {
  guard let record = Record.lockIfAlive(Handle(pointer)) else {
    _ = refuse(.badHandle, in: function)
    return fallback
  }
  defer { record.unlock() }
  return body(record)
}

@inline(never)
func refuse(_ code: Code, in function: StaticString) -> oprun_code {
  guard code.isRefusal else { return code.rawValue }
  ThreadState.current.lastRefusal = code.rawValue
  let errno = platform_errno()
  _ = Process.start()
  if Settings.state.printsRefusals {
    Writer.send(to: 2) { writer in
      writer.write("oprun: ")
      writer.write(verbatim: Bytes(rebasing: function.bytes.prefix { $0 != UInt8(ascii: "(") }))
      writer.write(": ")
      writer.write(code.text.name)
      writer.write(": ")
      writer.write(code.text.message)
      writer.write("\n")
    }
  }
  platform_set_errno(errno)
  return code.rawValue
}

@inline(never)
func refuseHandle(_ code: Code, in function: StaticString = #function) -> OpaquePointer? {
  _ = refuse(code, in: function)
  platform_set_errno(code.errno)
  return nil
}

/// Destroys the value that a call replaced or refused, and returns that call's code.
func status(_ code: oprun_code, destroying parcel: Parcel) -> oprun_code {
  parcel.destroy()
  if code != 0 { ThreadState.current.lastRefusal = code }
  return code
}

/// An argument that must not be null.
@inline(__always)
func required<Value>(_ value: Value?) throws(Code) -> Value {
  guard let value else { throw .badArgument }
  return value
}

extension Time {
  /// A time as the program gives it.
  @inline(__always)
  init(milliseconds: Int64, allowsForever: Bool = true) throws(Code) {
    let isForever = allowsForever && milliseconds == Int64(OPRUN_FOREVER)
    guard milliseconds >= 0 || isForever else { throw .badArgument }
    // A huge time is still a time, where forever is not allowed.
    self = isForever ? .never : min(.milliseconds(milliseconds), Time(nanoseconds: .max - 1))
  }
}
