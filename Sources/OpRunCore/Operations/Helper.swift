import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage
import Synchronization

/// A worker that waits without a time limit, and meanwhile runs what it waits for (Q10). It runs
/// nothing else, as its caller may hold a lock; and it runs what only stands in the way if no other
/// thread can, as its caller would be buried under that for as long as it takes.
///
/// None of its methods needs a lock. Each returns whether it ran anything.
struct Helper {
  /// While other threads can be had, it looks no further than this along an inbox or a queue.
  private static var reach: Int { 256 }

  let executor: Executor

  init?() {
    guard let worker = Thread.current.worker, worker.fields.executor.kind != .loop, worker.mayHelp,
      Runner.current != nil || Thread.current.loopDepth > 0
    else { return nil }
    executor = worker.fields.executor
  }

  /// When to look again, having found nothing. While jobs lack threads, what it waits for may become
  /// ready with nobody to say so. Then it polls, less often the more threads there are.
  func nextLook(at signal: Signal, _ patience: inout Time) -> Time {
    guard !executor.raiseWhenShort(signal) else { return .never }
    patience = min(patience * 2, .milliseconds(Int64(max(executor.threadCount, 4))))
    return patience.fromNow
  }

  /// Runs the operation's own next step: its turn, its due callbacks, or pieces. Those must wait
  /// until the wait `isChecked`, as the caller may be one of them.
  func runStep(of handle: Handle, isChecked: Bool, reach: Int = reach, _ effects: inout Effects)
    throws(Forked)
    -> Bool
  {
    guard let operation = Operation.lockIfAlive(handle) else { return false }
    if isChecked && operation.wantsThread && operation.home.executor == executor {
      try operation.joinPieces(&effects)
      return true
    }
    let isReady = operation.life.wantsStart && !operation.life.has(.blockers)
    let next = isReady ? operation.nextSeat : nil
    guard let queue = next?.queue ?? (operation.life.has(.inInbox) ? operation.home : nil) else {
      operation.unlock()
      return false
    }
    queue.lock()
    let (scheduler, message) = (queue.scheduler, Message(operation))
    var work: Shift.Work?
    if scheduler.fields.executor == executor && scheduler.fields.runners < scheduler.fields.width {
      let width = scheduler.fields.width
      let outOfTurn = width == .max || width > 1 && queue == Runner.current?.queue
      if operation.life.has(.inInbox) && scheduler.take(message, within: reach) {
        work = .message(message)
      } else if let seat = next?.seat {
        work = scheduler.take(seat, outOfTurn: outOfTurn, &effects.wakes).map { .turn($0) }
      }
    }
    operation.unlock()
    return try Runner.serve(
      queue, work == nil ? nil : Shift(helping: scheduler), only: work, &effects)
  }

  /// Makes one pass over an operation or a queue and all that it waits for: outwards, and then back.
  func runWork(under target: Handle, _ effects: inout Effects) throws(Forked) -> Bool {
    var (pass, index, hasWorked) = (Pass(isExhausted: executor.isExhausted), 0, false)
    pass.add(target)
    while index < pass.found.count {
      let handle = pass.found[index]
      index += 1
      if try runWork(of: handle, &pass, expands: true, &effects) { hasWorked = true }
      guard let queue = pass.add(awaitedBy: handle) else { continue }
      if try runWork(aheadOn: queue, &effects) {
        hasWorked = true
      } else {
        pass.add(operationsOf: queue)
      }
      queue.dropHold()
    }
    while let handle = pass.found.popLast() {
      if try runWork(of: handle, &pass, expands: false, &effects) { hasWorked = true }
    }
    pass.discard()
    return hasWorked
  }

  /// Runs an operation's own steps, and what is ready on a queue or among a compound's children.
  private func runWork(
    of handle: Handle, _ pass: inout Pass, expands: Bool, _ effects: inout Effects
  ) throws(Forked) -> Bool {
    var hasWorked = false
    while try runStep(of: handle, isChecked: true, reach: pass.reach, &effects) { hasWorked = true }
    guard let queue = Self.hold(workOf: handle) else { return hasWorked }
    if try serve(queue, &effects) { hasWorked = true }
    if expands { pass.add(operationsOf: queue) }
    queue.dropHold()
    return hasWorked
  }

  /// Runs the one thing that is next on a queue.
  func runWork(aheadOn queue: Queue, _ effects: inout Effects) throws(Forked) -> Bool {
    queue.lock()
    var shift = queue.scheduler.fields.executor == executor ? Shift(helping: queue.scheduler) : nil
    let work = shift?.next(&effects.wakes)
    if work == nil { shift.take()?.end() }
    return try Runner.serve(queue, shift, only: work, &effects)
  }

  private func serve(_ queue: Queue, _ effects: inout Effects) throws(Forked) -> Bool {
    queue.lock()
    let shift = queue.scheduler.fields.executor == executor ? Shift(helping: queue.scheduler) : nil
    return try Runner.serve(queue, shift, &effects)
  }

  /// A queue itself, or a compound's children.
  fileprivate static func hold(workOf handle: Handle) -> Queue? {
    if let queue = try? Queue.lock(handle) {
      defer { queue.unlock() }
      queue.hold()
      return queue
    }
    guard let operation = Operation.lockIfAlive(handle) else { return nil }
    defer { operation.unlock() }
    return operation.holdChildren()
  }

  /// What it has found to wait for. Without memory it finds only so much.
  private struct Pass {
    let isExhausted: Bool
    var found = HandleList()
    private var seen = Table()

    init(isExhausted: Bool) { self.isExhausted = isExhausted }

    var reach: Int { isExhausted ? .max : Helper.reach }

    mutating func add(_ handle: Handle) {
      guard (0..<min(found.count, 16)).allSatisfy({ found[$0] != handle }),
        found.count < 16 || (try? seen.insert(handle.bits)) == true
      else { return }
      try? found.append(handle)
    }

    /// Those that serving the queue does not get done.
    mutating func add(operationsOf queue: Queue) {
      var left = reach
      queue.forEachOperation { operation in
        let life = operation.life
        let isUnderWay =
          (life.has(.started) || life.isFinished) && life.has(.children | .delegate | .pieces)
        let isElsewhere = operation.fields.extras?.fields.$secondSeat == true
        if isUnderWay || isElsewhere || isExhausted && life.has(.dependencies) {
          add(operation.handle)
        }
        left -= 1
        return left > 0
      }
    }

    /// Returns the queue, with a hold, on which work ahead of it should be run.
    mutating func add(awaitedBy handle: Handle) -> Queue? {
      guard let operation = Operation.lockIfAlive(handle) else { return nil }
      defer { operation.unlock() }
      if let delegate = operation.delegate { add(delegate) }
      // A promise may end before its queue is idle, so that queue is run one step at a time.
      if isExhausted, let awaited = operation.awaitedQueue { return Helper.hold(workOf: awaited) }
      guard isExhausted, operation.life.wantsStart else { return nil }
      operation.forEachDependency {
        add($0.handle)
        return true
      }
      if operation.siblings?.atomics.isUnopened.load(ordering: .relaxed) == true {
        add(operation.parent)
      }
      guard !operation.life.has(.blockers), let queue = operation.nextSeat?.queue else {
        return nil
      }
      queue.hold()
      return queue
    }

    mutating func discard() {
      found.discard()
      seen.discard()
    }
  }
}
