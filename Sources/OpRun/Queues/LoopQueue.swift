import COpRun

/// A queue whose callbacks and cancel handlers run on the thread that made it, inside `drain` or
/// `run`. For the main actor, use `Queue.main`.
///
/// When it is let go, its work is cancelled, and the callbacks still due run on another thread.
public final class LoopQueue: Queue, @unchecked Sendable {
  public init(name: String? = nil, width: Int? = nil) throws(Refusal) {
    try checkName(name)
    super.init(owning: try check(oprun_loop_create(name, limit(width))))
  }

  /// Readable exactly while a drain has something to do. Poll it, but never read or close it.
  public var fileDescriptor: Int32 { withHandle(oprun_loop_fd) }

  /// Moves the loop to the calling thread.
  @available(*, noasync, message: "a task does not stay on one thread")
  public func adopt() throws(Refusal) { try call(oprun_loop_adopt) }

  /// Runs callbacks until none is ready or the budget is spent, and never blocks.
  public func drain(budget: Duration? = nil) throws(Refusal) {
    let budget = try milliseconds(budget)
    _ = try isInTime(withHandle { oprun_loop_drain($0, budget) })
  }

  /// Drains and sleeps until the loop has no work and no callback due. False if the time ran out.
  @available(*, noasync)
  @discardableResult
  public func run(timeout: Duration? = nil) throws(Refusal) -> Bool {
    try reaches(.progress(of: handle), within: timeout, oprun_loop_run)
  }
}
