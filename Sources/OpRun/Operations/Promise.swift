import COpRun
import Synchronization

/// An operation with no body and no queue, which runs until it is finished, cancelled or let go.
/// It can be a dependency or a child.
public final class Promise<Value: Sendable>: Op<Value>, @unchecked Sendable {
  /// Keeps one thread's value from replacing that of another, which is about to finish.
  private let isUsed = Atomic(false)
  /// An operation that delegates to it keeps a reference, so the runtime would never abandon it.
  let isDelegate = Atomic(false)

  public init() {
    super.init(owning: allocated(oprun_op_create_promise()))
    ActorWork.changeOpenEnds(by: 1)
  }

  deinit {
    if isDelegate.load(ordering: .relaxed) { finish(with: .failure(OpError.abandoned)) }
    _ = use()
  }

  /// False if it is too late.
  @discardableResult
  public func finish(with outcome: Result<Value, any Error>) -> Bool {
    use() && withHandle { OpRun.finish($0, with: outcome) }
  }

  /// From 0 to 1.
  public func setProgress(_ fraction: Double) throws(Refusal) {
    try call { oprun_op_set_progress($0, fraction) }
  }

  /// True for the first caller.
  private func use() -> Bool {
    guard !isUsed.exchange(true, ordering: .relaxed) else { return false }
    ActorWork.changeOpenEnds(by: -1)
    return true
  }
}
