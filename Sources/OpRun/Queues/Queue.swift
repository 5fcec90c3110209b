import COpRun
import Dispatch

/// A queue that runs on the shared pool. Two are equal if they stand for the same queue.
///
/// When it is let go, its work still finishes, or is cancelled if the queue is suspended.
public class Queue: @unchecked Sendable {
  /// The `oprun_queue *`, valid while this object lives.
  public final let handle: OpaquePointer

  init(owning handle: OpaquePointer) { self.handle = handle }

  /// At most `width` operations hold a slot. 1 makes a serial queue, and nil is no limit.
  public convenience init(name: String? = nil, width: Int? = nil) throws(Refusal) {
    try checkName(name)
    self.init(owning: try check(oprun_queue_create(name, limit(width))))
  }

  /// Shares an `oprun_queue *` that came from C. Nil for a bad handle.
  public init?(retaining handle: OpaquePointer?) {
    guard let handle, oprun_queue_retain(handle) != nil else { return nil }
    self.handle = handle
  }

  deinit {
    if oprun_queue_release(handle) == OPRUN_E_BUSY { Self.windDown(handle) }
  }

  /// A loop or hosted queue that has work, and nobody left to run it. Cancels the work, and lends
  /// the queue a thread for the callbacks that are still due.
  private static func windDown(_ handle: OpaquePointer) {
    oprun_queue_close(handle)
    oprun_queue_cancel_all(handle)
    oprun_queue_resume(handle)
    nonisolated(unsafe) let handle = handle
    DispatchQueue(label: "oprun.windDown").async {
      if oprun_loop_fd(handle) < 0 {
        oprun_queue_serve(handle, Int64(OPRUN_FOREVER))
      } else {
        oprun_loop_adopt(handle)
        oprun_loop_run(handle, Int64(OPRUN_FOREVER))
      }
      // A callback may have kept `Queue.current`, whose release is then the last.
      oprun_queue_release(handle)
    }
  }

  final func withHandle<Output>(_ use: (OpaquePointer) -> Output) -> Output {
    withExtendedLifetime(self) { use(handle) }
  }

  final func call(_ function: (OpaquePointer) -> oprun_code) throws(Refusal) {
    try check(withHandle(function))
  }

  /// Calls a C function that blocks for up to a time. False if the time ran out.
  final func reaches(
    _ goal: BlockingCall.Goal, within time: Duration?,
    _ function: (OpaquePointer?, Int64) -> oprun_code
  ) throws(Refusal) -> Bool {
    try isInTime(
      BlockingCall.make(for: goal, within: time) { time in
        withHandle { function($0, time) }
      })
  }
}

// MARK: Control

extension Queue {
  /// Lowering the width stops nothing that runs.
  public func setWidth(_ width: Int?) throws(Refusal) {
    let width: UInt32 = try limit(width)
    try call { oprun_queue_set_width($0, width) }
  }

  /// How many operations of each key may hold a slot. The default is 1.
  public func setKeyWidth(_ width: Int?) throws(Refusal) {
    let width: UInt32 = try limit(width)
    try call { oprun_queue_set_key_width($0, width) }
  }

  /// Among queues that wait for a thread, the highest goes first. The default is 0.
  public func setPriority(_ priority: Int) throws(Refusal) {
    let priority: Int32 = try exactly(priority)
    try call { oprun_queue_set_priority($0, priority) }
  }

  /// The count at which adding throws `Refusal.full`.
  public func setCapacity(_ capacity: Int?) throws(Refusal) {
    let capacity: UInt = try limit(capacity)
    try call { oprun_queue_set_capacity($0, Int(capacity)) }
  }

  /// Spaces starts evenly, but lets up to `burst` go at once after a lull. Nil removes the limit.
  public func setRate(_ starts: Int?, per interval: Duration = .seconds(1), burst: Int = 1)
    throws(Refusal)
  {
    let (starts, burst): (UInt32, UInt32) = (try limit(starts), try exactly(burst))
    let interval = try milliseconds(interval)
    try call { oprun_queue_set_rate($0, starts, interval, burst) }
  }

  /// A flag, not a count. It holds back the starts of the queue's own operations only.
  public func suspend() { _ = withHandle(oprun_queue_suspend) }
  public func resume() { _ = withHandle(oprun_queue_resume) }
  /// Cancels each operation that was added before this call.
  public func cancelAll() { _ = withHandle(oprun_queue_cancel_all) }
  /// Cancels what has not started. The rest goes on, but is not retried or repeated.
  public func cancelPending() { _ = withHandle(oprun_queue_cancel_pending) }

  public func cancel(named name: String) throws(Refusal) {
    try checkName(name)
    try call { oprun_queue_cancel_named($0, name) }
  }

  /// Refuses new work for good.
  public func close() { _ = withHandle(oprun_queue_close) }
}

// MARK: Waiting

extension Queue {
  /// Blocks until every operation has finished and every callback due here has returned. False if
  /// the time ran out.
  @available(*, noasync, message: "await `whenIdle().value` instead")
  @discardableResult
  public func wait(timeout: Duration? = nil) throws(Refusal) -> Bool {
    try reaches(.idleness(of: handle), within: timeout, oprun_queue_wait)
  }

  /// Blocks until the count is below the capacity. False if the time ran out.
  @available(*, noasync, message: "await `whenRoom().value` instead")
  @discardableResult
  public func waitForRoom(timeout: Duration? = nil) throws(Refusal) -> Bool {
    try reaches(.progress(of: handle), within: timeout, oprun_queue_wait_for_room)
  }

  /// Ends when `wait` would return. Cancelling it leaves the queue alone.
  public func whenIdle() throws(Refusal) -> Op<Void> { try promise(from: oprun_queue_when_idle) }

  /// Ends when `waitForRoom` would return, or fails with `Refusal.closed`.
  public func whenRoom() throws(Refusal) -> Op<Void> { try promise(from: oprun_queue_when_room) }

  private func promise(from make: (OpaquePointer) -> OpaquePointer?) throws(Refusal) -> Op<Void> {
    let promise = Op<Void>(owning: try check(withHandle(make)))
    ActorWork.note(promise.handle, follows: handle)
    return promise
  }
}

// MARK: Looking

extension Queue {
  public struct Statistics: Hashable, Sendable {
    /// Now.
    public let waiting, ready, running: Int
    /// Since the queue was made.
    public let succeeded, failed, cancelled: Int

    init(of queue: OpaquePointer) throws(Refusal) {
      var stats = oprun_stats()
      stats.size = UInt64(MemoryLayout<oprun_stats>.size)
      try check(oprun_queue_stats(queue, &stats))
      (waiting, ready, running) = (Int(stats.waiting), Int(stats.ready), Int(stats.running))
      (succeeded, failed) = (Int(stats.succeeded), Int(stats.failed))
      cancelled = Int(stats.cancelled)
    }
  }

  /// The queue whose callback this thread is in.
  public static var current: Queue? { Queue(retaining: oprun_queue_current()) }

  public var name: String? { withHandle { string(oprun_queue_name($0)) } }
  /// The operations that were added and have not finished.
  public var count: Int { withHandle(oprun_queue_count) }

  /// Visits each unfinished operation.
  public func statistics() throws(Refusal) -> Statistics {
    defer { extendLifetime(self) }
    return try Statistics(of: handle)
  }

  /// The latest operation of this name that is unfinished and not cancelled.
  public func find(_ name: String) -> AnyOp? {
    guard (try? checkName(name)) != nil else { return nil }
    return withHandle { oprun_queue_find($0, name) }.map(AnyOp.init(owning:))
  }
}

extension Queue: Hashable {
  public static func == (left: Queue, right: Queue) -> Bool { left.handle == right.handle }
  public func hash(into hasher: inout Hasher) { hasher.combine(handle) }
}
