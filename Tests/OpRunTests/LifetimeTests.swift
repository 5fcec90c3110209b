import OpRun
import Testing

/// Each test would wait for good if the closure or value that holds the witness were leaked.
@Suite(.timeLimit(.minutes(1)))
struct LifetimeTests {
  enum Holder: CaseIterable {
    case body, asyncBody, submittedBody, submittedPair, completion, observer, cancelHandler
    case value, error
  }
  enum Fate: CaseIterable { case runs, cancelled, refused }

  private struct Carrier: Error { let witness: Witness }

  private func add(_ holder: Holder, of witness: Witness, to queue: Queue) throws {
    let hold: @Sendable () -> Void = { extendLifetime(witness) }
    switch holder {
    case .body: try queue.add(Op(hold))
    case .asyncBody: try queue.add(Op { () async in hold() })
    case .submittedBody: try queue.submit(hold)
    case .submittedPair: try queue.submit(hold, completion: { _ in hold() })
    case .completion: try queue.add(Op().onComplete { _ in hold() })
    case .observer: try queue.add(Op().observe { _ in hold() })
    case .cancelHandler: try queue.add(Op { try $0.onCancel(hold) })
    case .value: try queue.add(Op { witness })
    case .error: try queue.add(Op { throw Carrier(witness: witness) })
    }
  }

  @Test(arguments: Holder.allCases, Fate.allCases)
  func isFreed(holder: Holder, fate: Fate) async throws {
    let freed = Promise<Void>()
    let queue = try suspendedQueue()
    if fate == .refused {
      queue.close()
      #expect(throws: Refusal.closed) { try add(holder, of: Witness(freed), to: queue) }
    } else {
      try add(holder, of: Witness(freed), to: queue)
    }
    if fate == .cancelled { queue.cancelAll() }
    queue.resume()
    try await freed.value
  }

  @Test func operationThatWasNeverAddedIsAbandoned() throws {
    let log = Log<Result<Int, any Error>>()
    try Op { 1 }.onComplete(log.append)
    guard case .failure(OpError.abandoned)? = log.entries.first else { throw Trouble.first }
  }

  @Test func longChainThatCapturesItsDependenciesIsFreed() async throws {
    let queue = try suspendedQueue()
    var last = try queue.spawn { 0 }
    for _ in 0..<20_000 {
      last = try queue.spawn(needs: [last]) { [last] in try last.get() + 1 }
    }
    queue.resume()
    #expect(try await last.value == 20_000)
  }
}
