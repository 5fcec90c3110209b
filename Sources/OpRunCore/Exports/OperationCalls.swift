// swift-format-ignore-file: AlwaysUseLowerCamelCase

import COpRun

// A few of these first try their commonest case with no call, and so with no stack frame. If that
// does not apply, a private function does the whole job.

@_cdecl("oprun_op_create") @implementation @_optimize(speed)
public func oprun_op_create(_ body: oprun_fn?, _ context: UnsafeMutableRawPointer?)
  -> OpaquePointer?
{
  handle { () throws(Code) in try Operation.create(.plain, body: body, context: context) }
}

@_cdecl("oprun_op_create_async") @implementation
public func oprun_op_create_async(_ body: oprun_fn?, _ context: UnsafeMutableRawPointer?)
  -> OpaquePointer?
{
  handle { () throws(Code) in try Operation.create(.async, body: required(body), context: context) }
}

@_cdecl("oprun_op_create_promise") @implementation
public func oprun_op_create_promise() -> OpaquePointer? {
  handle { () throws(Code) in
    _ = try Pool.commonLane()
    return try Operation.create(.promise, body: nil, context: nil)
  }
}

@_cdecl("oprun_op_retain") @implementation
public func oprun_op_retain(_ op: OpaquePointer?) -> OpaquePointer? {
  handle { () throws(Code) in try Operation.retain(Handle(op)) }
}

@_cdecl("oprun_op_release") @implementation @_optimize(speed)
public func oprun_op_release(_ op: OpaquePointer?) -> oprun_code {
  guard let operation = Operation(lockingQuickly: Handle(op)) else {
    return op == nil ? 0 : release(nil, Handle(op))
  }
  return operation.releaseQuietly() ? 0 : release(operation, Handle(op))
}

@inline(never)
private func release(_ locked: Operation?, _ handle: Handle) -> oprun_code {
  status("oprun_op_release") { effects throws(Code) in
    let operation = if let locked { locked } else { try Operation.lock(handle) }
    try operation.release(&effects)
  }
}

@_cdecl("oprun_op_set_name") @implementation
public func oprun_op_set_name(_ op: OpaquePointer?, _ name: UnsafePointer<CChar>?) -> oprun_code {
  status(operation: op) { operation, _ throws(Code) in
    try operation.setName(name)
  }
}

@_cdecl("oprun_op_needs") @implementation
public func oprun_op_needs(_ op: OpaquePointer?, _ dependency: OpaquePointer?) -> oprun_code {
  depend(op, on: dependency, needsSuccess: true)
}

@_cdecl("oprun_op_follows") @implementation
public func oprun_op_follows(_ op: OpaquePointer?, _ dependency: OpaquePointer?) -> oprun_code {
  depend(op, on: dependency, needsSuccess: false)
}

@inline(never)
private func depend(_ op: OpaquePointer?, on other: OpaquePointer?, needsSuccess: Bool)
  -> oprun_code
{
  var effects = Effects()
  do {
    try Operation.depend(Handle(op), on: Handle(other), needsSuccess: needsSuccess, &effects)
  } catch {
    return effects.refuse(error, in: needsSuccess ? "oprun_op_needs" : "oprun_op_follows")
  }
  return effects.succeed()
}

@_cdecl("oprun_op_set_delay") @implementation
public func oprun_op_set_delay(_ op: OpaquePointer?, _ delay: Int64) -> oprun_code {
  status(operation: op) { operation, _ throws(Code) in
    try operation.setDelay(Time(milliseconds: delay, allowsForever: false))
  }
}

@_cdecl("oprun_op_set_timeout") @implementation
public func oprun_op_set_timeout(_ op: OpaquePointer?, _ timeout: Int64) -> oprun_code {
  status(operation: op) { operation, effects throws(Code) in
    try operation.setTimeout(Time(milliseconds: timeout), &effects)
  }
}

@_cdecl("oprun_op_start") @implementation
public func oprun_op_start(_ op: OpaquePointer?) -> oprun_code {
  status { effects throws(Code) in try Operation.lock(Handle(op)).startHere(&effects) }
}

@_cdecl("oprun_op_on_cancel") @implementation
public func oprun_op_on_cancel(
  _ op: OpaquePointer?, _ handler: oprun_fn?, _ context: UnsafeMutableRawPointer?
) -> oprun_code {
  status { effects throws(Code) in
    let operation = try Operation.lock(Handle(op))
    operation.fields.holds += 1
    defer { operation.dropHold(&effects) }
    try operation.setHandler(handler, context: context, &effects)
  }
}

@_cdecl("oprun_op_set_progress") @implementation
public func oprun_op_set_progress(_ op: OpaquePointer?, _ fraction: Double) -> oprun_code {
  status { effects throws(Code) in try Progress.set(fraction, of: Handle(op), &effects) }
}

@_cdecl("oprun_op_set_result") @implementation
public func oprun_op_set_result(
  _ op: OpaquePointer?, _ value: UnsafeMutableRawPointer?, _ destroy: oprun_destroy_fn?
) -> oprun_code {
  var loser = Parcel(value: value, destroyer: destroy)
  let code = status(operation: op) { operation, _ throws(Code) in
    loser = try operation.setResult(loser)
  }
  return status(code, destroying: loser)
}

@_cdecl("oprun_op_finish") @implementation
public func oprun_op_finish(_ op: OpaquePointer?, _ error: OpaquePointer?) -> oprun_code {
  status(operation: op) { operation, effects throws(Code) in
    try operation.report(Handle(error), &effects)
  }
}

@_cdecl("oprun_op_fail") @implementation
public func oprun_op_fail(
  _ op: OpaquePointer?, _ domain: UnsafePointer<CChar>?, _ code: Int64,
  _ message: UnsafePointer<CChar>?
) -> oprun_code {
  status(operation: op) { operation, effects throws(Code) in
    try operation.fail(domain: domain, code: code, message: message, &effects)
  }
}

@_cdecl("oprun_op_on_complete") @implementation @_optimize(speed)
public func oprun_op_on_complete(
  _ op: OpaquePointer?, _ on: OpaquePointer?, _ completion: oprun_completion_fn?,
  _ context: UnsafeMutableRawPointer?
) -> oprun_code {
  if let operation = Operation(lockingQuickly: Handle(op)) {
    defer { operation.unlock() }
    if on == nil, let completion, operation.onCompleteQuickly(completion, context) { return 0 }
  }
  return onComplete(op, on, completion, context)
}

@inline(never)
private func onComplete(
  _ op: OpaquePointer?, _ on: OpaquePointer?, _ completion: oprun_completion_fn?,
  _ context: UnsafeMutableRawPointer?
) -> oprun_code {
  status(operation: op, "oprun_op_on_complete") { operation, effects throws(Code) in
    try operation.onComplete(required(completion), context, on: Handle(on), &effects)
  }
}

@_cdecl("oprun_op_observe") @implementation
public func oprun_op_observe(
  _ op: OpaquePointer?, _ on: OpaquePointer?, _ observer: oprun_observer_fn?,
  _ context: UnsafeMutableRawPointer?
) -> oprun_code {
  var children = Handle.none
  defer { if children != .none { Progress.spread(Handle(op), through: children) } }
  return status(operation: op) { operation, effects throws(Code) in
    try operation.listen(.observer(required(observer)), context, on: Handle(on), &effects)
    children = operation.children
  }
}

@_cdecl("oprun_op_set_priority") @implementation @_optimize(speed)
public func oprun_op_set_priority(_ op: OpaquePointer?, _ priority: Int32) -> oprun_code {
  if let operation = Operation(lockingQuickly: Handle(op)) {
    defer { operation.unlock() }
    if operation.setPriorityQuickly(priority) { return 0 }
  }
  return setPriority(priority, of: Handle(op))
}

@inline(never)
private func setPriority(_ priority: Int32, of op: Handle) -> oprun_code {
  status("oprun_op_set_priority") { effects throws(Code) in
    try Operation.setPriority(priority, of: op, &effects)
  }
}

@_cdecl("oprun_op_set_retry") @implementation
public func oprun_op_set_retry(
  _ op: OpaquePointer?, _ maxAttempts: UInt32, _ firstPause: Int64, _ maxPause: Int64
) -> oprun_code {
  status(operation: op) { operation, _ throws(Code) in
    // Huge times saturate, so they are compared as they were given.
    guard maxPause < 0 || firstPause <= maxPause else { throw .badArgument }
    try operation.setRetry(
      maxAttempts: maxAttempts, firstPause: Time(milliseconds: firstPause, allowsForever: false),
      maxPause: Time(milliseconds: maxPause))
  }
}

@_cdecl("oprun_op_cancel") @implementation @_optimize(speed)
public func oprun_op_cancel(_ op: OpaquePointer?) -> oprun_code {
  guard let operation = Operation(lockingQuickly: Handle(op)) else {
    return cancel(nil, Handle(op))
  }
  operation.prefetchFollower(bytes: 2048)
  guard operation.cancelAsFollower() else { return cancel(operation, Handle(op)) }
  operation.unlock()
  return 0
}

@inline(never)
private func cancel(_ locked: Operation?, _ handle: Handle) -> oprun_code {
  status("oprun_op_cancel") { effects throws(Code) in
    let operation = if let locked { locked } else { try Operation.lock(handle) }
    defer { operation.unlock() }
    try operation.cancel(&effects)
  }
}

@_cdecl("oprun_op_cancel_with") @implementation
public func oprun_op_cancel_with(_ op: OpaquePointer?, _ reason: OpaquePointer?) -> oprun_code {
  status(operation: op) { operation, effects throws(Code) in
    try operation.cancel(with: Handle(reason), &effects)
  }
}

@_cdecl("oprun_op_wait") @implementation
public func oprun_op_wait(_ op: OpaquePointer?, _ timeout: Int64) -> oprun_code {
  status { effects throws(Code) in
    try Operation.wait(Handle(op), for: Time(milliseconds: timeout), &effects)
  }
}

@_cdecl("oprun_op_state") @implementation
public func oprun_op_state(_ op: OpaquePointer?) -> Int32 {
  read(op, or: 0) { (operation: Operation) in Int32(operation.state) }
}

@_cdecl("oprun_op_is_cancelled") @implementation
public func oprun_op_is_cancelled(_ op: OpaquePointer?) -> Int32 {
  // A cancel would have unfolded its plan. Bodies ask often, so asking must not.
  if Sketch.compound(of: Handle(op)) != nil { return 0 }
  return read(op, or: 1) { (operation: Operation) in operation.life.isCancelled ? 1 : 0 }
}

@_cdecl("oprun_op_attempts") @implementation
public func oprun_op_attempts(_ op: OpaquePointer?) -> UInt32 {
  read(op, or: 0) { (operation: Operation) in operation.attempts }
}

@_cdecl("oprun_op_progress") @implementation
public func oprun_op_progress(_ op: OpaquePointer?) -> Double {
  value(or: 0) { _ throws(Code) in try Progress.of(Handle(op)) }
}

@_cdecl("oprun_op_name") @implementation
public func oprun_op_name(_ op: OpaquePointer?) -> UnsafePointer<CChar>? {
  read(op, or: nil) { (operation: Operation) in operation.name?.cString }
}

@_cdecl("oprun_op_result") @implementation
public func oprun_op_result(_ op: OpaquePointer?) -> UnsafeMutableRawPointer? {
  read(op, or: nil) { (operation: Operation) in operation.result }
}

@_cdecl("oprun_op_error") @implementation
public func oprun_op_error(_ op: OpaquePointer?) -> OpaquePointer? {
  read(op, or: Failure(.badHandle).handle.pointer) { (operation: Operation) in
    (operation.life.isFinished ? operation.fields.error : Failure(.notFinished))?.handle.pointer
  }
}

@_cdecl("oprun_op_dependency") @implementation
public func oprun_op_dependency(_ op: OpaquePointer?, _ index: Int) -> OpaquePointer? {
  read(op, or: nil) { (operation: Operation) in operation.dependency(at: index)?.handle.pointer }
}

@_cdecl("oprun_op_parent") @implementation
public func oprun_op_parent(_ op: OpaquePointer?) -> OpaquePointer? {
  let parent = read(op, or: .none) { (operation: Operation) in operation.parent }
  return Operation(unchecked: parent)?.latch.tag == parent.tag ? parent.pointer : nil
}

@_cdecl("oprun_compound_create") @implementation @_optimize(speed)
public func oprun_compound_create(_ width: UInt32, _ policy: Int32) -> OpaquePointer? {
  handle { () throws(Code) in
    try Operation.createCompound(width: width, rules: Rules(policy: policy))
  }
}

@_cdecl("oprun_compound_add") @implementation
public func oprun_compound_add(
  _ compound: OpaquePointer?, _ child: OpaquePointer?, _ on: OpaquePointer?
) -> oprun_code {
  var effects = Effects()
  do {
    try Operation.add(Handle(child), toCompound: Handle(compound), on: Handle(on), &effects)
  } catch {
    return effects.refuse(error)
  }
  return effects.succeed()
}

@_cdecl("oprun_compound_submit") @implementation @_optimize(speed)
public func oprun_compound_submit(
  _ compound: OpaquePointer?, _ body: oprun_fn?, _ context: UnsafeMutableRawPointer?
) -> oprun_code {
  if let operation = Operation(unchecked: Handle(compound)), operation.mayHavePlan,
    operation.latch.tryQuickly(tag: Handle(compound).tag)
  {
    defer { operation.unlock() }
    let call = Sketch.Fields(body: body, context: context)
    if let plan = operation.plan, plan.hasRoom,
      plan.append(call, of: Handle(compound), quickly: true)
    {
      return 0
    }
  }
  return submit(body, context, toCompound: Handle(compound))
}

@inline(never) @_optimize(speed)
private func submit(
  _ body: oprun_fn?, _ context: UnsafeMutableRawPointer?, toCompound compound: Handle
) -> oprun_code {
  var effects = Effects()
  do {
    try Operation.submit(toCompound: compound, body: body, context: context, &effects)
  } catch {
    return effects.refuse(error, in: "oprun_compound_submit")
  }
  return effects.succeed()
}
