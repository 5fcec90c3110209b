import COpRun
import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage
import Synchronization

// A queue as the program sees it: on the pool, hosted or a loop.
extension Queue {
  public static func create(_ kind: Executor.Kind, name: CString?, width: UInt32) throws(Code)
    -> Handle
  {
    let queue = try Queue(locked: .program, width: width)
    var effects = Effects()
    defer {
      queue.settle(&effects)
      try? effects.perform()
    }
    do {
      try queue.details().fields.name = try Text(optional: name)
      if kind == .pool { try Demand.addAndStart(.queue, &effects.wakes) }
      queue.scheduler.fields.executor = kind == .pool ? .pool : try Executor(kind)
    } catch {
      queue.scheduler.references = 0
      throw error
    }
    return queue.handle
  }

  /// A released queue's handle is good for as long as it has work, since callbacks can borrow it.
  public static func lock(_ handle: Handle) throws(Code) -> Queue {
    let queue = Queue(try Scheduler.lock(handle))
    guard queue.fields.role == .program, !queue.has(.defunct) else {
      queue.unlock()
      throw .badHandle
    }
    return queue
  }

  /// Calls `body` with a hold on the queue, and no lock.
  static func holding<Result>(_ handle: Handle, _ body: (Queue) throws(Code) -> Result) throws(Code)
    -> Result
  {
    let (queue, forks) = (try lock(handle), Thread.current.forks)
    queue.hold()
    queue.unlock()
    defer { if Thread.current.forks == forks { queue.dropHold() } }
    return try body(queue)
  }

  public var name: Text? { fields.details?.fields.name }
  public var count: UInt64 { scheduler.count }
  var executor: Executor { scheduler.fields.executor.unsafelyUnwrapped }

  public func executor(of kind: Executor.Kind) throws(Code) -> Executor {
    guard executor.kind == kind else { throw .badHandle }
    return executor
  }

  public func retain() throws(Code) {
    try scheduler.addReference()
    if scheduler.references == 1 && executor == .pool { Demand.add(.queue) }
  }

  public func release(_ effects: inout Effects) throws(Code) {
    guard scheduler.references == 1 else { return try scheduler.dropReference() }
    if executor == .pool {
      Demand.remove(.queue, &effects.wakes)
    } else {
      scheduler.closeTail()
      guard scheduler.isIdle || executor.kind == .hosted && executor.threadCount > 0 else {
        throw .busy
      }
      if executor.kind == .loop { try executor.closeLoop() }
      close()
      Watcher.trimIfAbsent(atOnce: true)
    }
    scheduler.references = 0
    cancelIfStuck(&effects)
  }

  public func close() {
    // Servers wait for this as well as for idleness.
    fields.flags.insert(.closed | .awaited)
    scheduler.closeTail()
  }

  public func setSuspended(_ isSuspended: Bool, _ effects: inout Effects) {
    scheduler.fields.isSuspended = isSuspended
    if !isSuspended { fields.extent = .none }
    cancelIfStuck(&effects)
  }

  /// Nobody is left to resume it (Q7).
  private func cancelIfStuck(_ effects: inout Effects) {
    guard scheduler.references == 0, scheduler.fields.isSuspended else { return }
    stop(.shielded, reason: nil, by: .runtime, &effects)
  }

  public func setWidth(_ width: UInt32) { scheduler.fields.width = width == 0 ? .max : width }
  public func setKeyWidth(_ width: UInt32) throws(Code) { try scheduler.setKeyWidth(width) }

  public func setPriority(_ priority: Int32, _ effects: inout Effects) {
    scheduler.setPriority(Int64(priority), &effects.wakes)
  }

  public func setCapacity(_ capacity: UInt64) {
    fields.capacity = capacity
    scheduler.closeTail()
  }

  var hasRoom: Bool { fields.capacity == 0 || scheduler.count < fields.capacity }

  public func setRate(starts: UInt32, interval: Time, burst: UInt32) throws(Code) {
    if starts > 0 && interval > .zero && burst > 0 { try Demand.startWatcher() }
    try scheduler.setRate(starts: starts, interval: interval, burst: burst) { handle in
      Effects.onWatcher { effects in
        guard let scheduler = Scheduler.lockIfAlive(Handle(bits: handle)) else { return }
        guard scheduler.isThrottled, Queue(scheduler).has(.active) else {
          return scheduler.unlock()
        }
        scheduler.unthrottle()
        Queue(scheduler).settle(&effects)
      }
    }
    scheduler.closeTail()
    try? demandThreads()
  }

  // MARK: These need no lock

  /// What has not started goes first. The other way round, a body that heeds its cancel would free
  /// a slot for an operation that has yet to be reached.
  public static func cancelAll(in handle: Handle, _ effects: inout Effects) throws(Code) {
    try holding(handle) { queue in
      let positions = queue.cancelUnstarted(&effects)
      queue.forEachOperation(at: positions) { operation in
        if !operation.isShielded { try? operation.stop(.cancelled, by: .caller, &effects) }
        return true
      }
    }
  }

  public static func cancelPending(in handle: Handle, _ effects: inout Effects) throws(Code) {
    try holding(handle) { queue throws(Code) in
      let positions = queue.cancelUnstarted(&effects)
      try? queue.forEachDescendant(at: positions, withBorrowers: true) { operation in
        if !operation.isShielded { operation.windDown(&effects) }
        return !operation.isShielded
      }
    }
  }

  /// Returns the positions of all that was added before the call.
  private func cancelUnstarted(_ effects: inout Effects) -> Range<UInt64> {
    // Or the end of one could start another that is yet to be reached.
    change(&effects) { _ in scheduler.fields.halts += 1 }
    defer { change(&effects) { _ in scheduler.fields.halts -= 1 } }
    let positions = 0..<scheduler.added
    forEachOperation(at: positions) { operation in
      if !operation.life.has(.started) && !operation.isShielded {
        try? operation.stop(.cancelled, by: .caller, &effects)
      }
      return true
    }
    return positions
  }

  /// For a close or a release, which ends repeats (T5). One that this misses ends at its next time.
  public static func change(
    closing handle: Handle, _ effects: inout Effects,
    _ body: (Queue, inout Effects) throws(Code) -> Void
  ) throws(Code) {
    try holding(handle) { queue throws(Code) in
      queue.lock()
      var endsRepeats = false
      do {
        defer { queue.settle(&effects) }
        try body(queue, &effects)
        endsRepeats = queue.has(.hasRepeats) && queue.isClosing
      }
      guard endsRepeats else { return }
      try? queue.forEachDescendant(withBorrowers: true) { operation in
        let host = operation.fields.queue.flatMap { own in own.read { own.host } }
        if operation.life.phase == .resting && host == queue { operation.endNow(&effects) }
        return true
      }
    }
  }

  var isClosing: Bool { has(.closed) || scheduler.references == 0 }

  /// oprun_loop_drain, oprun_loop_run and oprun_queue_serve.
  public static func serve(
    _ handle: Handle, as kind: Executor.Kind, for time: Time, untilIdle: Bool
  )
    throws(Code)
  {
    try holding(handle) { queue throws(Code) in
      let executor = try queue.executor(of: kind)
      if kind == .hosted { try Deadlock.check(waitingFor: queue) }
      if untilIdle && time > .zero, (try? Effects.passOnPostponed()) == nil { throw .badHandle }
      let worker = try executor.join()
      let isDone = try? executor.serve(as: worker, until: time.fromNow) {
        !untilIdle || queue.read { queue.awaitIdleness() && (kind == .loop || queue.has(.closed)) }
      }
      if isDone == false && untilIdle { throw .notFinished }
    }
  }

  /// Returns whether it is idle. Waiters are told of its next change to that, or of a close.
  func awaitIdleness() -> Bool {
    fields.flags.insert(.awaited)
    return scheduler.isIdle
  }

  public static func statistics(of handle: Handle) throws(Code) -> oprun_stats {
    try holding(handle) { queue in
      var stats = oprun_stats()
      stats.failed = queue.counters.failed.load(ordering: .acquiring)
      stats.cancelled = queue.counters.cancelled.load(ordering: .acquiring)
      stats.succeeded = queue.scheduler.finished - stats.failed - stats.cancelled
      queue.forEachOperation { operation in
        switch operation.state {
        case OPRUN_WAITING: stats.waiting += 1
        case OPRUN_READY: stats.ready += 1
        case OPRUN_RUNNING: stats.running += 1
        default: break
        }
        return true
      }
      return stats
    }
  }
}
