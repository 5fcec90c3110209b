import COpRun

/// What a body can ask and tell the runtime while it runs.
public struct Attempt: @unchecked Sendable {
  /// Borrowed. The runtime checks handles, so one that outlives its operation does no harm.
  let handle: OpaquePointer?

  /// 1 for the first attempt.
  public var number: Int { Int(oprun_op_attempts(handle)) }
  /// True once the operation was cancelled or this attempt timed out.
  public var isCancelled: Bool { oprun_op_is_cancelled(handle) != 0 }
  /// The operation itself; nil once it has been freed.
  public var operation: AnyOp? { AnyOp(retaining: handle) }

  public func checkCancellation() throws(CancellationError) {
    if isCancelled { throw CancellationError() }
  }

  /// From 0 to 1.
  public func setProgress(_ fraction: Double) throws(Refusal) {
    try check(oprun_op_set_progress(handle, fraction))
  }

  /// Makes this the last attempt.
  public func stopRetrying() { oprun_op_set_retry(handle, 1, 0, 0) }

  /// Sets, replaces or removes the cancel handler. It runs at most once: inside `cancel`, or here
  /// if the cancel came first. This call blocks while another thread runs the old handler.
  ///
  /// The handler of an `async` body cancels its task, so use `withTaskCancellationHandler` there.
  public func onCancel(_ handler: (@Sendable () -> Void)?) throws(Refusal) {
    guard let handler else { return try check(oprun_op_on_cancel(handle, nil, nil)) }
    let context = Box.make(SilentJob(body: handler))
    try handOver(context) { context in
      let code = oprun_op_on_cancel(handle, runSilentJob, context)
      return code == OPRUN_OK ? releaseAtEnd(context) : code
    }
  }

  /// Completions wait for a running handler, so one of them can free it.
  private func releaseAtEnd(_ handler: UnsafeMutableRawPointer) -> oprun_code {
    let code = oprun_op_on_complete(handle, nil, freeJob, handler)
    if code != OPRUN_OK { oprun_op_on_cancel(handle, nil, nil) }
    return code
  }

  /// Sets the operation's result. Void needs none.
  @inlinable
  func store<Value>(_ value: Value) throws(Refusal) {
    if Value.self != Void.self { try setResult(Box.make(value)) }
  }

  @usableFromInline
  func setResult(_ box: UnsafeMutableRawPointer) throws(Refusal) {
    try check(oprun_op_set_result(handle, box, releaseBox))
  }

  @discardableResult
  func fail(_ error: any Error) -> oprun_code {
    DomainError.wrapping(error).withHandle { oprun_op_finish(handle, $0) }
  }

  @discardableResult
  func finish<Value>(with outcome: Result<Value, any Error>) -> oprun_code {
    do {
      try store(outcome.get())
      return oprun_op_finish(handle, nil)
    } catch {
      return fail(error)
    }
  }
}
