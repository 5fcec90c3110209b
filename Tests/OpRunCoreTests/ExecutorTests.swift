import Dispatch
import Foundation
import OpRunExecutor
import OpRunParallel
import OpRunPlatform
import OpRunStorage
import Testing

private typealias Timer = OpRunExecutor.Timer

/// A closure as a C function and a word. It is never freed, so it may outlive its test.
private final class Call {
  let body: () -> Void

  private init(_ body: @escaping () -> Void) { self.body = body }

  static func word(for body: @escaping () -> Void) -> UInt64 {
    UInt64(UInt(bitPattern: Unmanaged.passRetained(Call(body)).toOpaque()))
  }

  static var function: Job.Function {
    { word in
      let call = Unmanaged<Call>.fromOpaque(UnsafeRawPointer(bitPattern: UInt(word))!)
      call.takeUnretainedValue().body()
    }
  }
}

extension Executor {
  @discardableResult
  fileprivate func post(priority: Int64 = 0, _ body: @escaping () -> Void) throws -> Job {
    let job = Job(address: try Slab.small.allocate())
    job.initialize(Call.function, word: Call.word(for: body))
    withWakes { post(job, priority: priority, &$0) }
    return job
  }

  fileprivate func withdraw(_ job: Job) -> Bool { withWakes { withdraw(job, &$0) } }

  /// Runs its jobs on this thread until none is left.
  fileprivate func drain() throws { _ = try serve(as: join(), until: .never) { true } }

  /// Lends it threads for as long as `body` takes.
  fileprivate func withServers(_ count: Int, _ body: () throws -> Void) throws {
    let (stops, joins, exits) = (Log<Void>(), Log<Void>(), Log<Bool?>())
    for _ in 0..<count {
      onNewThread {
        let worker = try? join()
        joins.append(())
        exits.append(worker.flatMap { try? serve(as: $0, until: .never) { !stops.all.isEmpty } })
      }
    }
    _ = joins.wait(for: count)
    try body()
    stops.append(())
    withWakes { interrupt(&$0) }
    #expect(exits.wait(for: count) == Array(repeating: true, count: count))
  }
}

@Suite struct JobOrder {
  private let executor: Executor
  private let log = Log<Int>()

  init() throws { executor = try Executor(.hosted) }

  @Test func theHighestPriorityGoesFirstAndTiesGoByAge() throws {
    for (number, priority) in [0, 5, .min, 5, 0, Job.urgent].enumerated() {
      try executor.post(priority: priority) { log.append(number) }
    }
    try executor.drain()
    #expect(log.all == [5, 1, 3, 0, 4, 2])
  }

  @Test(arguments: [(priority: 1, turn: 16), (priority: Job.urgent, turn: 40)])
  func theOldestIsPassedOverSixteenTimesExceptByUrgentJobs(priority: Int64, turn: Int) throws {
    try executor.post { log.append(0) }
    for number in 1...40 { try executor.post(priority: priority) { log.append(number) } }
    try executor.drain()
    #expect(log.all.firstIndex(of: 0) == turn)
    #expect(log.all.filter { $0 != 0 } == Array(1...40))
  }

  @Test func aWithdrawnJobDoesNotRunUntilItIsPostedAgain() throws {
    let jobs = try (0..<3).map { number in try executor.post { log.append(number) } }
    #expect(executor.withdraw(jobs[1]))
    #expect(!executor.withdraw(jobs[1]))
    try executor.drain()
    #expect(log.all == [0, 2])
    withWakes { executor.post(jobs[1], priority: 0, &$0) }
    try executor.drain()
    #expect(log.all == [0, 2, 1])
  }

  @Test func aJobThatWasTakenCannotBeWithdrawn() throws {
    var (job, wasWithdrawn): (Job?, Bool?)
    job = try executor.post { wasWithdrawn = job.map(executor.withdraw) }
    try executor.drain()
    #expect(wasWithdrawn == false)
  }
}

@Suite struct HostedExecutors {
  private let executor: Executor

  init() throws { executor = try Executor(.hosted) }

  @Test func withoutServersItIsExhaustedAndKeepsItsJobs() throws {
    try executor.post {}
    #expect(executor.isExhausted && executor.hasJobs && executor.threadCount == 0)
    try executor.drain()
    #expect(!executor.hasJobs && executor.threadCount == 0)
  }

  @Test func eachJobFindsAServerWhileOneIsFree() throws {
    let (threads, gate) = (Log<UInt64>(), DispatchSemaphore(value: 0))
    try executor.withServers(3) {
      for _ in 0..<3 {
        try executor.post {
          threads.append(OpRunExecutor.Thread.identity)
          gate.wait()
        }
      }
      #expect(Set(threads.wait(for: 3)).count == 3)
      #expect(executor.isExhausted && executor.threadCount == 3)
      for _ in 0..<3 { gate.signal() }
    }
  }

  @Test func aServeWhoseTimeIsUpRunsOneCallback() throws {
    let (log, worker) = (Log<Int>(), try executor.join())
    for number in 0..<3 { try executor.post { try? worker.call { log.append(number) } } }
    let isDone = try executor.serve(as: worker, until: .zero) { false }
    #expect(!isDone && log.all == [0] && executor.hasJobs)
  }

  @Test func aJobThatFindsNoThreadRaisesTheSignalOfAWaitThatHelps() throws {
    let signal = Signal(for: Job(address: try Slab.small.allocate()))
    #expect(executor.raiseWhenShort(signal))
    let ticket = signal.ticket
    try executor.post {}
    #expect(signal.ticket != ticket)
    #expect(!executor.raiseWhenShort(signal))
  }
}

@Suite struct Loops {
  private func isReadable(_ loop: Executor) -> Bool {
    var request = pollfd(fd: loop.descriptor, events: Int16(POLLIN), revents: 0)
    return poll(&request, 1, 0) == 1
  }

  @Test func theDescriptorIsReadableExactlyWhileThereAreJobs() throws {
    let loop = try Executor(.loop)
    let job = try loop.post {}
    #expect(isReadable(loop))
    #expect(loop.withdraw(job))
    #expect(!isReadable(loop))
    try loop.post {}
    #expect(isReadable(loop))
    try loop.drain()
    #expect(!isReadable(loop))
    try loop.closeLoop()
  }

  @Test func onlyItsOwnerDrainsIt() throws {
    let (loop, answers) = (try Executor(.loop), Log<Bool>())
    #expect(loop.isCallersLoop)
    onNewThread {
      try? loop.adoptLoop()
      answers.append(loop.isCallersLoop && (try? loop.drain()) != nil)
    }
    #expect(answers.wait(for: 1) == [true])
    #expect(!loop.isCallersLoop)
    #expect(throws: Code.wrongThread) { try loop.drain() }
    try loop.closeLoop()
  }

  @Test func itIsBusyDuringADrain() throws {
    let (loop, refusals) = (try Executor(.loop), Log<Code?>())
    try loop.post {
      for call in [loop.drain, loop.adoptLoop, loop.closeLoop] as [() throws -> Void] {
        do { try call() } catch { refusals.append(error as? Code) }
      }
    }
    try loop.drain()
    #expect(refusals.all == [.busy, .busy, .busy])
    try loop.closeLoop()
  }
}

/// These use the process's own pool and watcher.
@Suite struct PoolAndTimers {
  private func withThreads(_ body: () throws -> Void) throws {
    Demand.add(.work)
    defer { withWakes { Demand.remove(.work, &$0) } }
    try Demand.startWorker()
    try Demand.startWatcher()
    try body()
  }

  private func makeTimer(_ body: @escaping () -> Void) throws -> Timer {
    let timer = Timer(address: try Slab.small.allocate())
    timer.initialize(Call.function, word: Call.word(for: body))
    return timer
  }

  @Test func thePoolGrowsPastItsCPUsForJobsThatBlock() throws {
    let (count, log, gate) = (Pool.cpus + 2, Log<Bool>(), DispatchSemaphore(value: 0))
    try withThreads {
      for _ in 0..<count {
        try Executor.pool.post {
          log.append(OpRunExecutor.Thread.current.isInPool)
          gate.wait()
        }
      }
      #expect(log.wait(for: count) == Array(repeating: true, count: count))
      for _ in 0..<count { gate.signal() }
    }
  }

  @Test func timersFireByTheirLatestDeadlinesUnlessCancelled() throws {
    let log = Log<Int>()
    let timers = try (0..<5).map { number in try makeTimer { log.append(number) } }
    // The watcher sets them itself, so none can fire before all are set.
    let starter = try makeTimer {
      for (number, time) in [(0, 30), (1, 10), (2, 5), (3, 20), (4, 1), (4, 40)] {
        withWakes { timers[number].set(to: Time(nanoseconds: Int64(time)), &$0) }
      }
      timers[2].cancel()
    }
    try withThreads {
      withWakes { starter.set(to: .now, &$0) }
      #expect(log.wait(for: 4) == [1, 3, 0, 4])
    }
  }

  @Test func anEarlierDeadlineWakesTheWatcherAndIsNeverEarly() throws {
    let (log, deadline) = (Log<Bool>(), Time.milliseconds(5).fromNow)
    let timer = try makeTimer { log.append(deadline.hasPassed) }
    try withThreads {
      withWakes { timer.set(to: Time.milliseconds(3_600_000).fromNow, &$0) }
      withWakes { timer.set(to: deadline, &$0) }
      #expect(log.wait(for: 1) == [true])
    }
  }
}

@Suite struct ParallelLoops {
  private typealias Body = (Range<UInt>) -> Void

  private func apply(count: UInt, grain: UInt, _ body: @escaping Body) {
    var body = body
    withUnsafeMutablePointer(to: &body) { context in
      let pieces = Pieces(
        count: count, grain: grain, threads: 2,
        body: { _, begin, end, context in
          let piece = UInt(bitPattern: begin)..<UInt(bitPattern: end)
          context?.assumingMemoryBound(to: Body.self).pointee(piece)
        }, context: context)
      Apply.run(pieces, as: nil)
    }
  }

  /// As a job of a hosted executor, whose other servers can join in.
  private func withServers(_ count: Int, _ body: @escaping () -> Void) throws {
    let (executor, ends) = (try Executor(.hosted), Log<Void>())
    try executor.withServers(count) {
      try executor.post {
        body()
        ends.append(())
      }
      #expect(ends.wait(for: 1).count == 1)
    }
  }

  @Test func aFrameGivesOutEachPieceOnce() throws {
    let (executor, deque) = (try Executor(.hosted), try #require(Deque.current))
    let pushed = deque.push(pieces: 7, for: executor, { _ in }, executor.address)
    let frame = try #require(pushed)
    #expect(frame.hasPieces)
    #expect(try #require(frame.claimHalf()) == (left: 7, count: 4))
    #expect((0..<4).map { _ in frame.claim()?.left } == [3, 2, 1, nil])
    #expect(frame.claimHalf() == nil)
    #expect(!frame.hasPieces)
    try frame.waitForHelpers(on: executor)
    deque.count = 0
  }

  @Test(arguments: [(0, 0), (1, 0), (10, 3), (10, 11), (1000, 0), (1000, 1), (UInt.max, UInt(0))])
  func thePiecesCoverTheCount(count: UInt, grain: UInt) throws {
    let log = Log<Range<UInt>>()
    try withServers(3) { apply(count: count, grain: grain, log.append) }
    let pieces = log.all.sorted { $0.lowerBound < $1.lowerBound }
    #expect(pieces.map(\.lowerBound) + [count] == [0] + pieces.map(\.upperBound))
    #expect(pieces.allSatisfy { !$0.isEmpty && (grain == 0 || $0.count <= grain) })
  }

  @Test func anIdleServerJoinsInAndTheCallerWaitsForIt() throws {
    let (steps, stolen) = (Log<String>(), Log<Void>())
    try withServers(2) {
      apply(count: 2, grain: 1) { piece in
        guard piece.lowerBound == 0 else {
          stolen.append(())
          _ = steps.wait(for: 1)
          return steps.append("helper")
        }
        if !stolen.wait(for: 1).isEmpty { steps.append("caller") }
      }
      steps.append("returned")
    }
    #expect(steps.all == ["caller", "helper", "returned"])
  }

  @Test func loopsNestDeeperThanADequeHolds() throws {
    let log = Log<Int>()
    func descend(from depth: Int) {
      apply(count: 2, grain: 1) { piece in
        if piece.lowerBound == 1 {
          log.append(depth)
        } else if depth > 1 {
          descend(from: depth - 1)
        }
      }
    }
    try withServers(2) { descend(from: 140) }
    #expect(log.all.sorted() == Array(1...140))
  }
}
