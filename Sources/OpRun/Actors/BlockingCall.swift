import COpRun

/// A C call that blocks for up to a time. On an actor it could be in the way of its own goal, so
/// there it is made in slices. Between them it runs the actor's work if it can, and otherwise looks
/// for a deadlock.
struct BlockingCall {
  enum Goal {
    case end(of: OpaquePointer)
    case idleness(of: OpaquePointer)
    /// Room, or a turn at running the queue, which may come while some of its work is stuck.
    case progress(of: OpaquePointer)
    case shutdown
  }

  /// How long a wait may hold up work that it is not known to need.
  private static let patience = Duration.seconds(1)
  private static let longestSlice = Duration.milliseconds(8)

  private let goal: Goal
  private let work: ActorWork
  private let call: (Int64) -> oprun_code
  private let limit: Duration?
  private let start = SuspendingClock.now

  static func make(
    for goal: Goal, within limit: Duration?, _ call: (Int64) -> oprun_code
  ) throws(Refusal) -> oprun_code {
    let time = try milliseconds(limit)
    guard time != 0 else { return call(0) }
    func block() -> oprun_code {
      guard let work = ActorWork.current else { return MainQueue.asStranger { call(time) } }
      return withoutActuallyEscaping(call) {
        BlockingCall(goal: goal, work: work, call: $0, limit: limit).inSlices()
      }
    }
    switch goal {
    case .end(let op): ActorWork.noteAwaited(op)
    case .idleness(let queue), .progress(let queue):
      return ActorWork.whileBlocked(for: queue, block)
    case .shutdown: break
    }
    return block()
  }

  private func inSlices() -> oprun_code {
    // In a callback, a slice would not help as the whole wait does (Q10). The pool makes up for
    // that with another thread, but a queue that is hosted on the main thread cannot.
    if limit == nil, let queue = oprun_queue_current(), oprun_loop_fd(queue) < 0 {
      guard work.exists else { return wait(upTo: nil, owning: work.mainQueue) ?? Self.notFinished }
      if work == .main {
        return wait(upTo: Self.patience, owning: work.mainQueue) ?? Self.wouldDeadlock
      }
    }
    while true {
      if let code = untilActorIsNeeded() ?? wait(upTo: .zero) { return code }
      guard work == .main, MainDispatchQueue.canRunHere() else { return watchingForDeadlock() }
      if let code = runningMainQueue() { return code }
    }
  }

  private func untilActorIsNeeded() -> oprun_code? {
    var slice = Duration.milliseconds(1)
    while !work.exists {
      if let code = wait(upTo: slice) { return code }
      slice = min(slice * 2, Self.patience)
    }
    return nil
  }

  /// No call waits for both the goal and the main queue, so they take turns, which lengthen while
  /// nothing happens. Nil once the main actor is no longer needed.
  private func runningMainQueue() -> oprun_code? {
    let shortest = Duration.microseconds(32)
    var slice = shortest
    while work.exists {
      slice = MainDispatchQueue.run(waiting: slice) ? shortest : min(slice * 2, Self.longestSlice)
      let turn = slice < .milliseconds(1) ? .zero : slice
      if let code = wait(upTo: turn) { return code }
    }
    return nil
  }

  private func watchingForDeadlock() -> oprun_code {
    var nextLook = Self.patience
    while !work.blocks(goal) {
      if let code = wait(upTo: Self.longestSlice, owning: work.mainQueue) { return code }
      guard limit == nil, elapsed >= nextLook else { continue }
      if work.holdsUpAnything { break }
      nextLook += Self.patience
    }
    return Self.wouldDeadlock
  }

  /// Nil if the wait is to go on. The runtime refuses a wait for the work of `queue`.
  private func wait(upTo slice: Duration?, owning queue: MainQueue? = nil) -> oprun_code? {
    let call = { self.call(time(upTo: slice)) }
    queue?.adopt()
    let code = queue == nil ? MainQueue.asStranger(call) : call()
    return isFinal(code) ? code : nil
  }

  private func time(upTo slice: Duration?) -> Int64 {
    let left = limit.map { max($0 - elapsed, .zero) }
    return try! milliseconds([slice, left].compactMap(\.self).min())
  }

  private func isFinal(_ code: oprun_code) -> Bool {
    code != Self.notFinished || limit.map { elapsed >= $0 } == true
  }

  private var elapsed: Duration { start.duration(to: .now) }

  private static let notFinished = Refusal.notFinished.rawValue
  private static let wouldDeadlock = Refusal.wouldDeadlock.rawValue
}
