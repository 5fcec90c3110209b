import OpRun
import Testing

/// Each kind of closure, as it is written inside an actor.
@Suite(.timeLimit(.minutes(1)))
struct ActorTests {
  private actor Recorder {
    let queue = try! Queue()
    private let (notes, continuation) = AsyncStream<String>.makeStream()

    private func note(_ text: String) {
      assertIsolated()
      continuation.yield(text)
    }

    private func next(_ count: Int) async -> [String] {
      await notes.prefix(count).reduce(into: []) { @Sendable in $0.append($1) }
    }

    func bodies() async throws -> [String] {
      try queue.submit { () async in note("submit") }
      let finished = Op<Void>.withFinisher { finisher async in
        finisher.finish(with: .success(note("finisher")))
      }
      let delegating = Op<Void>.delegating { _ async in
        note("delegating")
        return Op()
      }
      for op in [finished, delegating] { try await queue.add(op).value }
      return await next(3).sorted()
    }

    func completions() async throws -> [String] {
      try queue.spawn { "spawn" }.onComplete { result async in _ = result.map(note) }
      try queue.submit({ "submit" }, completion: { result async in _ = result.map(note) })
      try queue.submit({ "\($0.number)" }, completion: { result async in _ = result.map(note) })
      return await next(3).sorted()
    }

    func events() async throws -> [String] {
      let op = try Op {}.observe { event in
        await Task.yield()
        if case .reached(let state) = event, [.running, .finished].contains(state) {
          note("\(state)")
        }
      }
      try queue.add(op)
      return await next(2)
    }

    func cancelHandlers() async throws -> [String] {
      let plain = Op { attempt async throws in
        attempt.operation?.cancel()
        try attempt.onCancel { () async in note("attempt") }
      }
      let finished = Op<Void>.withFinisher { finisher in
        try finisher.onCancel { finisher async in finisher.finish(with: .success(note("finisher")))
        }
        finisher.attempt.operation?.cancel()
        await Task.yield()
      }
      for op in [plain, finished] { _ = await (try queue.add(op)).result }
      return await next(2).sorted()
    }

    /// Each closure captures the actor, which would be enough to inherit it.
    func queuesOfSynchronousClosures() async throws -> [Bool] {
      let log = Log<Bool>()
      @Sendable nonisolated func look() { log.append(Queue.current == self.queue) }
      try queue.submit { look() }
      try queue.submit({ look() }, completion: { _ in look() })
      try queue.add(Op<Void>.withFinisher { $0.finish(with: .success(look())) })
      try queue.add(Op<Void>.delegating { _ in Op { look() } }.onComplete { _ in look() })
      try await queue.whenIdle().value
      return log.entries
    }
  }

  @Test func asyncBodiesRunOnTheActor() async throws {
    #expect(try await Recorder().bodies() == ["delegating", "finisher", "submit"])
  }

  @Test func asyncCompletionsRunOnTheActor() async throws {
    #expect(try await Recorder().completions() == ["1", "spawn", "submit"])
  }

  @Test func asyncObserverRunsOnTheActorInOrder() async throws {
    #expect(try await Recorder().events() == ["running", "finished"])
  }

  @Test func asyncCancelHandlersRunOnTheActor() async throws {
    #expect(try await Recorder().cancelHandlers() == ["attempt", "finisher"])
  }

  @Test func synchronousClosuresStayOnTheQueue() async throws {
    #expect(try await Recorder().queuesOfSynchronousClosures() == Array(repeating: true, count: 6))
  }

  @Test func asyncCompletionIsFreedAndLetsItsOperationBeAbandoned() async throws {
    let (freed, outcome) = (Promise<Void>(), Promise<Void>())
    try Op {}.onComplete { [witness = Witness(freed)] result async in
      extendLifetime(witness)
      outcome.finish(with: result)
    }
    #expect(await outcome.errorCode == Int(DomainError.wrapping(OpError.abandoned).code))
    try await freed.value
  }

  @Test func asyncFinisherMayEndAnAttemptBeforeItsTask() async throws {
    let (log, last) = (Log<String>(), Promise<Void>())
    let op = InheritanceTests.$request.withValue("maker") {
      Op<Int>.withFinisher { finisher in
        log.append(InheritanceTests.request)
        let number = finisher.attempt.number
        if number == 1 { throw Trouble.first }
        finisher.finish(with: number == 2 ? .failure(Trouble.first) : .success(number))
        _ = await last.result
      }
    }
    #expect(try await Queue().add(op.setRetry(maxAttempts: 3, firstPause: .zero)).value == 3)
    #expect(log.entries == ["maker", "maker", "maker"])
    last.keep()
  }
}
