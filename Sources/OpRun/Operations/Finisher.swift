import COpRun
import Synchronization

/// Finishes one attempt of an async operation, from any thread. If it is let go unused, the
/// attempt fails with `OpError.abandoned`.
public final class Finisher<Value: Sendable>: Sendable {
  public let attempt: Attempt
  /// The runtime would take a second finish for the next attempt's, and a second value for better.
  private let isUsed = Atomic(false)

  init(_ attempt: Attempt) { self.attempt = attempt }

  deinit { finish(with: .failure(OpError.abandoned)) }

  /// False if it is too late.
  @discardableResult
  public func finish(with outcome: Result<Value, any Error>) -> Bool {
    !isUsed.exchange(true, ordering: .relaxed) && attempt.finish(with: outcome) == OPRUN_OK
  }
}

/// An operation with no body and no queue, which runs until it is finished, cancelled or let go.
/// It can be a dependency or a child.
public final class Promise<Value: Sendable>: Op<Value>, @unchecked Sendable {
  /// Keeps one thread's value from replacing that of another, which is about to finish.
  private let isUsed = Atomic(false)

  public init() { super.init(owning: allocated(oprun_op_create_promise())) }

  /// False if it is too late.
  @discardableResult
  public func finish(with outcome: Result<Value, any Error>) -> Bool {
    !isUsed.exchange(true, ordering: .relaxed)
      && withHandle { Attempt(handle: $0).finish(with: outcome) } == OPRUN_OK
  }

  /// From 0 to 1.
  public func setProgress(_ fraction: Double) throws(Refusal) {
    try call { oprun_op_set_progress($0, fraction) }
  }
}
