/// Finishes one attempt of an async operation, from any thread. A reply that comes after that
/// attempt has ended is ignored. If it is let go unused, the attempt fails with
/// `OpError.abandoned`.
public final class Finisher<Value: Sendable>: Sendable {
  public let attempt: Attempt

  init(_ attempt: Attempt) {
    self.attempt = attempt
    ActorWork.changeOpenEnds(by: 1)
  }

  deinit { finish(with: .failure(OpError.abandoned)) }

  /// False if it is too late.
  @discardableResult
  public func finish(with outcome: Result<Value, any Error>) -> Bool {
    use() && OpRun.finish(attempt.state.op, with: outcome)
  }

  /// The attempt ends when `other` does, as for `Op.delegating`. False if it is too late, or if
  /// `other` is refused, which fails the attempt.
  @discardableResult
  public func finish(delegatingTo other: Op<Value>) -> Bool {
    use() && OpRun.finish(attempt.state.op, with: other)
  }

  /// As `Attempt.onCancel`, but the handler is given this finisher. One that captured it would
  /// keep it from being abandoned.
  public func onCancel(_ handler: sending @escaping (Finisher) -> Void) throws(Refusal) {
    try attempt.state.setHandler { [weak self] in self.map(handler) }
    extendLifetime(self)
  }

  public func onCancel(
    @_inheritActorContext @_implicitSelfCapture
    _ handler: sending @escaping @isolated(any) (Finisher) async -> Void
  ) throws(Refusal) {
    try onCancel(relaying(to: handler))
  }

  /// True for the first caller.
  private func use() -> Bool {
    guard attempt.state.end() else { return false }
    ActorWork.changeOpenEnds(by: -1)
    return true
  }
}
