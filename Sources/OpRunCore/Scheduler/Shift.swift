import OpRunExecutor
import OpRunPlatform
import OpRunStorage
import Synchronization

/// One thread's stay on a scheduler, as a runner. It takes one message or seat at a time.
///
/// A worker that runs out lingers for a moment, as more often follows. Meanwhile nobody calls for
/// another thread, and plain adds and messages go unannounced, so a stream crosses between CPUs in
/// batches.
///
/// Runners collide on the lock only when bodies are tiny, and then one is quicker than two. So a
/// runner that keeps losing backs off, which is lingering too, but deaf to the bell.
public struct Shift {
  public enum Work {
    case message(Message)
    /// The seat has a slot, until the client vacates or pauses it.
    case turn(Handle)
  }

  private static var lingerTime: Time { .microseconds(4) }
  /// Messages go ahead of seats, but only so many in a row.
  private static var longestStreak: UInt8 { 64 }

  private let scheduler: Scheduler
  /// Nil for a thread that is only helping, and so neither lingers nor keeps to a time slice.
  private let worker: Worker?
  private var slice = TimeSlice()
  private var isOver = false
  private var mayLinger = false
  private var collisions = 0
  /// What a collision costs it, on average, in nanoseconds.
  private var lockWait: Int64 = 200
  private var bell: UInt32 = 0
  /// Whether no other runner was at work when it last took some.
  public private(set) var isAlone = true

  /// Each collision counts 4, and each clean visit takes 1 off.
  private var mustBackOff: Bool { collisions >= 16 }

  /// For the worker that its executor has sent. Nil if it has all the runners that it may have.
  public init?(sentTo scheduler: Scheduler, worker: Worker?) {
    scheduler.fields.isPosted = false
    self.init(scheduler, worker: worker)
  }

  public init?(helping scheduler: Scheduler) { self.init(scheduler, worker: nil) }

  private init?(_ scheduler: Scheduler, worker: Worker?) {
    guard scheduler.fields.runners < scheduler.fields.width else { return nil }
    scheduler.fields.runners += 1
    if scheduler.fields.isPosted { scheduler.job.isAlone = false }
    (self.scheduler, self.worker) = (scheduler, worker)
  }

  public func end() {
    scheduler.fields.runners -= 1
    if scheduler.fields.runners == 0 && scheduler.fields.isPosted { scheduler.job.isAlone = true }
  }

  /// Locks the scheduler.
  @inline(__always)
  public mutating func lock() {
    guard !scheduler.tryLock() else {
      collisions = max(collisions &- 1, 0)
      return
    }
    collide()
  }

  @inline(never)
  private mutating func collide() {
    let start = Time.now
    scheduler.lock()
    guard scheduler.fields.runners > scheduler.fields.lingering + 1 else { return }
    collisions += 4
    // A long wait means only that the holder lost its CPU.
    lockWait += (min((Time.now - start).nanoseconds, 1000) - lockWait) / 4
  }

  @inline(__always)
  public mutating func next(_ wakes: inout Wakes) -> Work? {
    if scheduler.fields.runners > scheduler.fields.width { isOver = true }
    if let worker, mayLinger || worker.isOutOfTime,
      slice.isOver(for: worker, isPosted: scheduler.fields.isPosted)
    {
      isOver = true
    }
    guard !isOver, !mustBackOff || worker == nil else { return nil }
    guard let work = take(&wakes) else { return nil }
    mayLinger = true
    isAlone = scheduler.fields.runners == scheduler.fields.lingering &+ 1
    return work
  }

  @inline(__always)
  private func take(_ wakes: inout Wakes) -> Work? {
    if !scheduler.hasMessages || scheduler.fields.streak >= Self.longestStreak {
      scheduler.fields.streak = 0
      if let seat = scheduler.startable(&wakes) { return .turn(scheduler.take(seat)) }
    }
    guard let message = scheduler.fields.inbox.popFirst() else { return nil }
    scheduler.fields.streak &+= 1
    scheduler.fields.inbox.first?.address.prefetch()
    if isAlone { message.address.prefetchAhead() }
    return .message(message)
  }

  /// For when `next` gave nil. If true, the caller unlocks and calls `linger`.
  public mutating func beginLingering(_ wakes: inout Wakes) -> Bool {
    guard !isOver, mayLinger, let executor = worker?.fields.executor, executor.kind != .loop,
      !executor.isContended(besides: scheduler.fields.isPosted ? 1 : 0)
    else { return false }
    if scheduler.fields.isPosted { scheduler.setPosted(false, &wakes) }
    scheduler.fields.lingering += 1
    if !mustBackOff { scheduler.fields.awaitsBell = true }
    bell = scheduler.bell.pointee.load(ordering: .relaxed)
    return true
  }

  /// It returns with the scheduler locked.
  public mutating func linger() {
    guard let worker else { return }
    let (executor, bell, scheduler) = (worker.fields.executor, bell, scheduler)
    if !mustBackOff {
      mayLinger =
        spin(for: Self.lingerTime, yields: false) {
          scheduler.bell.pointee.load(ordering: .relaxed) != bell || executor.hasJobs
        } && !executor.hasJobs
    } else {
      backOff(as: worker)
      collisions = 0
    }
    scheduler.lock()
    scheduler.fields.lingering -= 1
  }

  /// Stays away while the others end operations in less time than a collision costs, and so for
  /// no longer than one nap once a body is slow. Each look takes their line, so it looks seldom.
  private func backOff(as worker: Worker) {
    let executor = worker.fields.executor
    var (time, finished) = (Time.now, scheduler.finished)
    for round in 0..<12 {
      if round < 4 {
        _ = spin(for: .microseconds(1 << round), yields: false) { executor.hasJobs }
      } else {
        worker.sleep(as: .napping) { nap(for: .microseconds(20)) }
      }
      let before = (time: time, finished: finished)
      (time, finished) = (.now, scheduler.finished)
      let expected = UInt64((time - before.time).nanoseconds / max(lockWait, 1))
      guard finished - before.finished + 1 > expected, !executor.hasJobs else { return }
    }
  }
}
