import OpRunPlatform
import OpRunStorage
import Synchronization

// How a worker finds its next work: it looks, then spins, then sleeps.
//
// A frame is pushed without the lock. The first one on a deque is followed by a fence, and then by a
// look at `spare`; a worker that idles publishes `spare`, fences, and then looks at the deques. So
// one sees the other. Further frames have no fence, so while a deque is in use a worker's first
// sleep is short, and it looks again.
extension Executor {
  /// The lock is held on entry and on return. Nil if there is nothing to do by the deadline, or the
  /// executor is interrupted after `ticket`.
  func nextWork(for worker: Worker, until deadline: Time, ticket: UInt32) -> Work? {
    var maySpin = true
    defer { setSearching(worker, false) }
    while true {
      if let job = kind == .pool ? Pool.job(forOneOf: state.awake) : state.jobs.first {
        state.jobs.take(job)
        worker.status.isOnUrgentJob.store(job.fields.priority == Job.urgent, ordering: .relaxed)
        return .job(job.fields.function, job.fields.word)
      }
      guard interrupts == ticket else { return nil }
      let hasRoom = allowance - state.awake >= hints.guests.load(ordering: .relaxed)
      let mayHelp = hasRoom && hasCPUForFrames
      if mayHelp && Deque.hasWork(for: self) { return .frames }
      guard !deadline.hasPassed, kind != .pool || !Pool.hasTooMany else { return nil }
      if maySpin && hasRoom && Thread.current.expectsShortWait {
        maySpin = search(as: worker, ticket: ticket, forFrames: mayHelp)
      } else {
        maySpin = idle(worker, until: deadline)
      }
    }
  }

  /// Returns whether something came up.
  private func search(as worker: Worker, ticket: UInt32, forFrames: Bool) -> Bool {
    setSearching(worker, true)
    return unlocked {
      Thread.spinIfHopeful {
        hasJobs || interrupts != ticket || forFrames && Deque.hasWork(for: self)
      }
    }
  }

  /// Returns whether it was called.
  private func idle(_ worker: Worker, until deadline: Time) -> Bool {
    setSearching(worker, false)
    state.awake -= 1
    state.idle.append(worker)
    worker.status.futex.word.store(Worker.Call.asleep.rawValue, ordering: .relaxed)
    unlocked {
      atomicMemoryFence(ordering: .sequentiallyConsistent)
      var end = Deque.isAnyInUse ? min(deadline, Time.milliseconds(1).fromNow) : deadline
      while !worker.isCalled, !deadline.hasPassed {
        if hasSpare && Deque.hasWork(for: self) { return }
        Thread.sleep(on: worker.status.futex, while: Worker.Call.asleep.rawValue, until: end)
        end = deadline
      }
    }
    guard !worker.isCalled else { return true }
    state.idle.remove(worker)
    state.awake += 1
    return false
  }

  @discardableResult
  func unlocked<Result>(_ body: () -> Result) -> Result {
    var wakes = Wakes()
    unlock(&wakes)
    wakes.perform()
    defer { state.lock.lock() }
    return body()
  }

  /// The lock is held on entry and on return.
  func run(_ work: Work, as worker: Worker) throws(Forked) {
    let frames = if case .frames = work { 1 } else { 0 }
    state.onFrames += frames
    var wakes = Wakes()
    unlock(&wakes)
    wakes.perform()
    try worker.run(work)
    state.lock.lock()
    state.onFrames -= frames
  }

  public var interrupts: UInt32 { hints.interrupts.load(ordering: .acquiring) }

  /// Has every worker that is out of work look at whatever else it waits for.
  public func interrupt(_ wakes: inout Wakes) {
    state.lock.lock()
    interruptLocked(&wakes)
    unlock(&wakes)
  }

  func interruptLocked(_ wakes: inout Wakes) {
    hints.interrupts.wrappingAdd(1, ordering: .releasing)
    while callIdleWorker(&wakes) {}
  }

  // MARK: Frames

  /// Whether a frame with work to spare should call a worker.
  @inline(__always)
  public var hasSpare: Bool {
    hints.spare.load(ordering: .relaxed) > hints.guests.load(ordering: .relaxed)
  }

  /// Whether no thread is looking for work, and none could be called.
  @inline(__always)
  public var isBusy: Bool { hints.searching.load(ordering: .relaxed) == 0 && !hasSpare }

  @inline(never)
  public func callWorkerForFrames() {
    var wakes = Wakes()
    state.lock.lock()
    if hasSpare && !callIdleWorker(&wakes) { _ = Pool.hire() }
    unlock(&wakes)
    wakes.perform()
  }

  public func countGuest(_ change: Int32) { hints.guests.wrappingAdd(change, ordering: .relaxed) }
}
