import COpRun
import OpRun
import Testing

struct OperationTests {
  let queue: Queue

  init() throws { queue = try Queue() }

  @Test func valuesFlowThroughDependencies() async throws {
    let number = try queue.spawn { 21 }
    let text = try queue.spawn(needs: [number]) { "\(try number.get() * 2)" }
    #expect(try await text.value == "42")
    #expect(text.state == .finished && text.attempts == 1 && text.failure == nil)
  }

  @Test func nilIsAValue() async throws {
    #expect(try await queue.spawn { Int?.none }.value == nil)
  }

  @Test func waitBlocksAndTimesOut() throws {
    let op = Op { 7 }
    #expect(throws: Refusal.notFinished) { try op.get() }
    #expect(throws: Refusal.notFinished) { try op.wait(timeout: .microseconds(1)) }
    #expect(try queue.add(op).wait(timeout: .seconds(Int64.max)) == 7)
    #expect(throws: Trouble.first) { try queue.spawn { throw Trouble.first }.wait() }
  }

  @Test func startRunsTheBodyHere() throws {
    let op = Op { Queue.current == nil }
    try op.start()
    #expect(try op.get())
  }

  @Test func completionsRunInOrderBeforeTheValueArrives() async throws {
    let log = Log<Int>()
    let op = Op { 10 }
    for offset in 1...3 { try op.onComplete { log.append(((try? $0.get()) ?? 0) + offset) } }
    _ = try await queue.add(op).value
    #expect(log.entries == [11, 12, 13])
  }

  @Test func completionRunsOnTheGivenQueue() async throws {
    let other = try Queue(name: "other")
    let name = Promise<String?>()
    try queue.add(
      Op().onComplete(on: other) { _ in name.finish(with: .success(Queue.current?.name)) })
    #expect(try await name.value == "other")
  }

  @Test func followerRunsAfterAFailure() async throws {
    let failing = try queue.spawn { throw Trouble.first }
    let follower = Op { attempt in attempt.operation?.dependencies == [failing] }
    #expect(try await queue.add(follower.follows(failing)).value)
  }

  @Test func eventsComeInOrder() async throws {
    let promise = Promise<Void>()
    var events = try promise.events().makeAsyncIterator()
    #expect(await events.next() == .reached(.running))
    try promise.setProgress(0.5)
    #expect(await events.next() == .progressed(0.5))
    #expect(promise.progress == 0.5)
    promise.cancel()
    #expect(await events.next() == .cancelRequested)
    #expect(await events.next() == .reached(.finished))
    #expect(await events.next() == nil)
  }

  @Test func bodyReportsProgress() async throws {
    let op = Op { attempt in
      try attempt.setProgress(0.25)
      #expect(throws: Refusal.badArgument) { try attempt.setProgress(.nan) }
      return attempt.operation?.progress
    }
    #expect(try await queue.add(op).value == 0.25)
  }

  @Test func retriesUntilSuccess() async throws {
    let op = Op { attempt in
      guard attempt.number == 3 else { throw Trouble.first }
      return attempt.number
    }
    #expect(try await queue.add(op.setRetry(maxAttempts: 5, firstPause: .zero)).value == 3)
  }

  @Test func bodyStopsTheRetries() async throws {
    let op = Op<Void> { attempt in
      attempt.stopRetrying()
      throw Trouble.first
    }
    try queue.add(op.setRetry(maxAttempts: 5, firstPause: .zero))
    #expect(await op.error as? Trouble == .first)
    #expect(op.attempts == 1)
  }

  @Test func delayHoldsItBack() throws {
    let timer = try queue.add(Op().setDelay(.seconds(3600)))
    #expect(timer.state == .waiting)
    #expect(timer.cancel() && timer.isCancelled)
  }

  @Test func misuseIsRefused() throws {
    let (first, second) = (Op(), Op())
    try second.needs(first)
    #expect(throws: Refusal.cycle) { try first.needs(second) }
    #expect(throws: Refusal.badArgument) { try first.setDelay(.milliseconds(-1)) }
    #expect(throws: Refusal.badArgument) { try first.setPriority(.max) }
    #expect(throws: Refusal.badArgument) { try first.setName("a\0b") }
    #expect(throws: Refusal.badArgument) { try first.setRetry(maxAttempts: -1, firstPause: .zero) }
    try queue.add(first)
    #expect(throws: Refusal.alreadyAdded) { try first.setName("late") }
  }

  @Test func sharesOperationsWithC() async throws {
    let handle = oprun_op_create_promise()
    defer { oprun_op_release(handle) }
    let foreign = try #require(AnyOp(retaining: handle))
    let dependent = try queue.spawn(needs: [foreign]) { 1 }
    oprun_op_finish(handle, nil)
    #expect(try await dependent.value == 1)
    #expect(AnyOp(retaining: queue.handle) == nil)
  }

  @Test func rawValuesAreThoseOfC() {
    let states: [AnyOp.State] = [.created, .waiting, .ready, .running, .finished]
    let expected = [OPRUN_CREATED, OPRUN_WAITING, OPRUN_READY, OPRUN_RUNNING, OPRUN_FINISHED]
    #expect(states.map { Int($0.rawValue) } == expected)
    let policies: [Compound.Policy] = [.runAll, .stopOnError, .cancelOnError]
    #expect(
      policies.map { Int($0.rawValue) } == [
        OPRUN_RUN_ALL, OPRUN_STOP_ON_ERROR, OPRUN_CANCEL_ON_ERROR,
      ])
  }
}
