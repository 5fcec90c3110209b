// swift-format-ignore-file: AlwaysUseLowerCamelCase

import COpRun
import CPlatform

@_cdecl("oprun_queue_create") @implementation
public func oprun_queue_create(_ name: UnsafePointer<CChar>?, _ width: UInt32) -> OpaquePointer? {
  handle { () throws(Code) in try Lane.createQueue(name: name, width: width, isLoop: false) }
}

@_cdecl("oprun_queue_retain") @implementation
public func oprun_queue_retain(_ queue: OpaquePointer?) -> OpaquePointer? {
  handle { () throws(Code) in
    let lane = try Lane.lockQueue(Handle(queue))
    defer { lane.unlock() }
    try lane.addReference()
    return Handle(queue)
  }
}

@_cdecl("oprun_queue_release") @implementation
public func oprun_queue_release(_ queue: OpaquePointer?) -> oprun_code {
  guard queue != nil else { return 0 }
  return status(queue: queue) { lane, effects throws(Code) in try lane.release(&effects) }
}

@_cdecl("oprun_queue_add") @implementation @_optimize(speed)
public func oprun_queue_add(_ queue: OpaquePointer?, _ op: OpaquePointer?) -> oprun_code {
  var effects = Effects()
  do {
    let operation = try Operation.lockInLine(Handle(op))
    defer { operation.unlock() }
    try operation.addInLine(to: Handle(queue), &effects)
  } catch {
    return effects.refuse(error)
  }
  return effects.succeed()
}

@_cdecl("oprun_queue_add_barrier") @implementation
public func oprun_queue_add_barrier(_ queue: OpaquePointer?, _ op: OpaquePointer?) -> oprun_code {
  status(operation: op) { operation, effects throws(Code) in
    try operation.add(to: Handle(queue), asBarrier: true, &effects)
  }
}

@_cdecl("oprun_queue_submit") @implementation @_optimize(speed)
public func oprun_queue_submit(
  _ queue: OpaquePointer?, _ body: oprun_fn?, _ on: OpaquePointer?,
  _ completion: oprun_completion_fn?, _ context: UnsafeMutableRawPointer?
) -> oprun_code {
  var effects = Effects()
  do {
    try Operation.submit(
      to: Handle(queue), body: body, on: Handle(on), completion: completion, context: context,
      &effects)
  } catch {
    return effects.refuse(error)
  }
  return effects.succeed()
}

@_cdecl("oprun_queue_spawn") @implementation @_optimize(speed)
public func oprun_queue_spawn(
  _ queue: OpaquePointer?, _ body: oprun_fn?, _ context: UnsafeMutableRawPointer?,
  _ needs: UnsafePointer<OpaquePointer?>?, _ count: Int
) -> OpaquePointer? {
  var effects = Effects()
  do throws(Code) {
    guard count == 0 || count > 0 && needs != nil else { throw .badArgument }
    let handle = try Operation.spawn(
      on: Handle(queue), body: body, context: context,
      needs: UnsafeBufferPointer(start: needs, count: count), &effects)
    _ = effects.succeed()
    return handle.pointer
  } catch {
    return effects.refuseHandle(error)
  }
}

@_cdecl("oprun_queue_add_unique") @implementation
public func oprun_queue_add_unique(_ queue: OpaquePointer?, _ op: OpaquePointer?, _ policy: Int32)
  -> OpaquePointer?
{
  handle { effects throws(Code) in
    let replaces = policy == OPRUN_REPLACE_EXISTING
    guard replaces || policy == OPRUN_KEEP_EXISTING else { throw .badArgument }
    return try Lane.addUnique(Handle(op), to: Handle(queue), replacing: replaces, &effects)
  }
}

@_cdecl("oprun_queue_find") @implementation
public func oprun_queue_find(_ queue: OpaquePointer?, _ name: UnsafePointer<CChar>?)
  -> OpaquePointer?
{
  var isMissing = false
  defer { if isMissing { platform_set_errno(ENOENT) } }
  return handle { effects throws(Code) in
    let found = try Lane.find(required(name), in: Handle(queue), &effects)
    isMissing = found == .none
    return found
  }
}

@_cdecl("oprun_queue_set_width") @implementation
public func oprun_queue_set_width(_ queue: OpaquePointer?, _ width: UInt32) -> oprun_code {
  status(queue: queue) { lane, _ in lane.setWidth(width) }
}

@_cdecl("oprun_queue_set_capacity") @implementation
public func oprun_queue_set_capacity(_ queue: OpaquePointer?, _ capacity: Int) -> oprun_code {
  status(queue: queue) { lane, _ in lane.setCapacity(UInt64(UInt(bitPattern: capacity))) }
}

@_cdecl("oprun_queue_set_rate") @implementation
public func oprun_queue_set_rate(
  _ queue: OpaquePointer?, _ starts: UInt32, _ interval: Int64, _ burst: UInt32
) -> oprun_code {
  status(queue: queue) { lane, _ throws(Code) in
    try lane.setRate(starts: starts, interval: .milliseconds(max(interval, 0)), burst: burst)
  }
}

@_cdecl("oprun_queue_suspend") @implementation
public func oprun_queue_suspend(_ queue: OpaquePointer?) -> oprun_code {
  status(queue: queue) { lane, effects in lane.setSuspended(true, &effects) }
}

@_cdecl("oprun_queue_resume") @implementation
public func oprun_queue_resume(_ queue: OpaquePointer?) -> oprun_code {
  status { effects throws(Code) in try Lane.resume(Handle(queue), &effects) }
}

@_cdecl("oprun_queue_cancel_all") @implementation
public func oprun_queue_cancel_all(_ queue: OpaquePointer?) -> oprun_code {
  status { effects throws(Code) in
    try Lane.cancelAll(in: Handle(queue), &effects)
  }
}

@_cdecl("oprun_queue_cancel_named") @implementation
public func oprun_queue_cancel_named(_ queue: OpaquePointer?, _ name: UnsafePointer<CChar>?)
  -> oprun_code
{
  status { effects throws(Code) in
    try Lane.cancel(named: required(name), in: Handle(queue), &effects)
  }
}

@_cdecl("oprun_queue_close") @implementation
public func oprun_queue_close(_ queue: OpaquePointer?) -> oprun_code {
  status(queue: queue) { lane, _ in lane.fields.flags.insert(.closed) }
}

@_cdecl("oprun_queue_wait") @implementation
public func oprun_queue_wait(_ queue: OpaquePointer?, _ timeout: Int64) -> oprun_code {
  status { effects throws(Code) in
    try Lane.waitUntilIdle(Handle(queue), for: Time(milliseconds: timeout), &effects)
  }
}

@_cdecl("oprun_queue_wait_for_room") @implementation
public func oprun_queue_wait_for_room(_ queue: OpaquePointer?, _ timeout: Int64) -> oprun_code {
  status { effects throws(Code) in
    try Lane.waitForRoom(in: Handle(queue), for: Time(milliseconds: timeout), &effects)
  }
}

@_cdecl("oprun_queue_count") @implementation
public func oprun_queue_count(_ queue: OpaquePointer?) -> Int {
  var count = 0
  _ = status(queue: queue) { lane, _ in count = Int(lane.count) }
  return count
}

@_cdecl("oprun_queue_name") @implementation
public func oprun_queue_name(_ queue: OpaquePointer?) -> UnsafePointer<CChar>? {
  var name: CString?
  _ = status(queue: queue) { lane, _ in name = lane.name?.cString }
  return name
}

@_cdecl("oprun_queue_current") @implementation
public func oprun_queue_current() -> OpaquePointer? {
  Lane.current.pointer
}

@_cdecl("oprun_loop_create") @implementation
public func oprun_loop_create(_ name: UnsafePointer<CChar>?, _ width: UInt32) -> OpaquePointer? {
  handle { () throws(Code) in try Lane.createQueue(name: name, width: width, isLoop: true) }
}

@_cdecl("oprun_loop_adopt") @implementation
public func oprun_loop_adopt(_ loop: OpaquePointer?) -> oprun_code {
  status { _ throws(Code) in
    try Loop.with(Handle(loop)) { loop throws(Code) in try loop.adopt() }
  }
}

@_cdecl("oprun_loop_fd") @implementation
public func oprun_loop_fd(_ loop: OpaquePointer?) -> Int32 {
  var descriptor: Int32 = -1
  _ = status { _ throws(Code) in
    try Loop.with(Handle(loop)) { descriptor = $0.descriptor }
  }
  return descriptor
}

@_cdecl("oprun_loop_drain") @implementation
public func oprun_loop_drain(_ loop: OpaquePointer?, _ budget: Int64) -> oprun_code {
  status { effects throws(Code) in
    try Loop.drain(Handle(loop), for: Time(milliseconds: budget), untilIdle: false, &effects)
  }
}

@_cdecl("oprun_loop_run") @implementation
public func oprun_loop_run(_ loop: OpaquePointer?, _ timeout: Int64) -> oprun_code {
  status { effects throws(Code) in
    try Loop.drain(Handle(loop), for: Time(milliseconds: timeout), untilIdle: true, &effects)
  }
}
