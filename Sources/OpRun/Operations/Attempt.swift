import COpRun

/// What a body can ask and tell the runtime while it runs.
///
/// It stands for one attempt. Once that has ended it neither sees nor changes a later one, so a
/// late reply may keep it.
public struct Attempt: Sendable {
  @usableFromInline let state: AttemptState

  /// 1 for the first attempt.
  public var number: Int { state.number }
  /// True once the operation was cancelled during this attempt, or this attempt timed out.
  public var isCancelled: Bool { state.isCancelled }
  /// The operation itself; nil once it has been freed.
  public var operation: AnyOp? { AnyOp(retaining: state.op) }

  public func checkCancellation() throws(CancellationError) {
    if isCancelled { throw CancellationError() }
  }

  /// From 0 to 1. Throws `Refusal.alreadyFinished` once this attempt has ended.
  public func setProgress(_ fraction: Double) throws(Refusal) {
    try check(state.call { oprun_op_set_progress($0, fraction) })
  }

  /// Makes this the last attempt.
  public func stopRetrying() { state.call { oprun_op_set_retry($0, 1, 0, 0) } }

  /// Makes this the last run of a repeating operation, which then ends with this run's outcome.
  public func stopRepeating() { state.call { oprun_op_set_repeat($0, Int64(OPRUN_FOREVER)) } }

  /// Sets, replaces or removes the cancel handler. It runs at most once: inside `cancel`, or here
  /// if the cancel came first. This call blocks while another thread runs the old handler.
  ///
  /// The task of an `async` body is cancelled as well.
  public func onCancel(_ handler: sending (() -> Void)?) throws(Refusal) {
    try state.setHandler(handler)
  }

  /// An `async` handler runs as an `async` completion does, so it may outlast the attempt.
  public func onCancel(
    @_inheritActorContext @_implicitSelfCapture
    _ handler: sending @escaping @isolated(any) () async -> Void
  ) throws(Refusal) {
    nonisolated(unsafe) let handler = handler
    let relay = relaying(on: handler.isolation) { (_: Void) in await handler() }
    try state.setHandler { relay(()) }
  }
}
