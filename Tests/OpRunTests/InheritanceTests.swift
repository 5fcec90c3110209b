import COpRun
import OpRun
import Testing

/// What closures take over from the code that made them.
@Suite(.timeLimit(.minutes(1)))
struct InheritanceTests {
  private final class Unshared { var count = 0 }

  private actor Counter {
    var count = 0

    func countOn(_ queue: Queue) async throws -> Int {
      let op = try queue.spawn {
        await Task.yield()
        assertIsolated()
        count += 1
      }
      try await op.value
      return count
    }
  }

  @TaskLocal static var request = "none"

  let queue: Queue

  init() throws { queue = try Queue(width: 1) }

  @Test func eachAttemptHasItsCreatorsTaskLocals() async throws {
    let log = Log<String>()
    let operations = try ["a", "b"].map { request in
      try Self.$request.withValue(request) {
        try Op { attempt in
          let before = Self.request
          await Task.yield()
          log.append(before + Self.request)
          if attempt.number < 3 { throw Trouble.first }
        }.setRetry(maxAttempts: 3, firstPause: .zero)
      }
    }
    try Self.$request.withValue("adder") { for op in operations { try queue.add(op) } }
    #expect(try await queue.spawn { () async in Self.request }.value == "none")
    #expect(log.entries == ["aa", "aa", "aa", "bb", "bb", "bb"])
  }

  @Test func eachRunHasItsCreatorsTaskLocals() async throws {
    let log = Log<String>()
    let op = Self.$request.withValue("beat") {
      Op { attempt async in
        log.append(Self.request)
        if log.entries.count == 3 { attempt.stopRepeating() }
      }
    }
    try await queue.add(op.setRepeat(every: .milliseconds(1))).value
    #expect(log.entries == ["beat", "beat", "beat"])
  }

  @Test func bodyRunsAgainWhenCMakesItRepeat() async throws {
    let log = Log<Int>()
    let op = Op { attempt async in
      log.append(1)
      if log.entries.count == 3 { attempt.stopRepeating() }
    }
    #expect(oprun_op_set_repeat(op.handle, 1) == OPRUN_OK)
    try await queue.add(op).value
    #expect(log.entries.count == 3)
  }

  @Test(arguments: [TaskPriority.background, .low, .high])
  func asyncBodyHasItsCreatorsPriority(priority: TaskPriority) async throws {
    let made = Promise<Op<TaskPriority>>()
    // Awaiting this task would raise its priority.
    Task.detached(priority: priority) {
      let op = Op {
        await Task.yield()
        return Task.currentPriority
      }
      made.finish(with: .success(op))
    }
    #expect(try await queue.add(made.value).value == priority)
  }

  @Test func asyncBodyOutlivesItsCreatorsCancel() async throws {
    let made = Log<Op<Bool>>()
    try await inCancelledTask { made.append(try queue.spawn { () async in Task.isCancelled }) }
    #expect(try await !made.entries[0].value)
  }

  @Test func retryIsNotCancelledByTheTimeoutBeforeIt() async throws {
    let log = Log<Bool>()
    let op = Op { attempt in
      log.append(Task.isCancelled && !attempt.isCancelled)
      try await awaitCancelling()
    }
    try op.setTimeout(.milliseconds(5)).setRetry(maxAttempts: 2, firstPause: .zero)
    _ = await (try queue.add(op)).result
    #expect(log.entries == [false, false])
  }

  @Test func asyncBodyInheritsItsActor() async throws {
    #expect(try await Counter().countOn(queue) == 1)
  }

  /// So calls to actors cost it no more than they cost any other task.
  @Test func asyncBodyIsAnOrdinaryTask() async throws {
    let op = try queue.spawn { () async in
      withUnsafeCurrentTask { $0?.unownedTaskExecutor == nil } && Queue.current == queue
    }
    #expect(try await op.value)
  }

  /// `Task.yield` would not do: it goes straight on if it is resumed before it has suspended.
  @Test func childTaskLeavesTheQueuesThread() async throws {
    for _ in 0..<200 {
      let op = try queue.spawn {
        async let current = Queue.current
        return await current
      }
      #expect(try await op.value == nil)
    }
  }

  @Test func childTasksOfABodyRun() async throws {
    let op = try queue.spawn {
      try await withThrowingTaskGroup { group in
        for _ in 0..<20 { group.addTask { try await Counter().countOn(Queue()) } }
        return try await group.reduce(0, +)
      }
    }
    #expect(try await op.value == 20)
  }

  @Test func closuresTakeWhatIsNotSendable() async throws {
    let (first, second, third, log) = (Unshared(), Unshared(), Unshared(), Log<Int>())
    let plain = Op {
      first.count += 1
      return first.count
    }
    try plain.onComplete { log.append(second.count + ((try? $0.get()) ?? 0)) }
    let task = try queue.spawn(needs: [queue.add(plain)]) {
      await Task.yield()
      third.count += 2
      return third.count
    }
    #expect(try await task.value == 2 && log.entries == [1])
  }
}
