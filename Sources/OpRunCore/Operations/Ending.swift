import COpRun
import OpRunErrors
import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage
import Synchronization

// The one way to end, in the order of rule O3: `finish` makes the outcome readable, `route` finds a
// thread, `deliver` runs the completions and releases the dependents, and `retire` frees the slot.
extension Operation {
  /// Ends the attempt from outside its runner.
  @inline(never)
  func endAttempt(_ effects: inout Effects) {
    if !awaitsRerun(&effects) { endNow(&effects) }
  }

  func endNow(_ effects: inout Effects) {
    let hadTurn = life.phase == .running
    finish(&effects)
    // Its runner can withdraw a plain seat, which keeps this thread off the queue's lock. If the
    // seat is taken first, that turn is declined; but it would have spent a start of the rate's.
    let canWait = needsRunner && !fields.$extras && !home.scheduler.hasRate
    if !hadTurn && !canWait { withdrawSeats(&effects) }
    route(&effects)
  }

  /// It comes before the cell is freed, as a seat that is taken leads to that.
  private func withdrawSeats(_ effects: inout Effects) {
    forEachSeat { queue, seat in queue.change(&effects) { _ in queue.scheduler.withdraw(seat) } }
  }

  @inline(__always)
  func finish(_ effects: inout Effects) {
    if life.has(.children) { closeChildren(&effects) }
    life.finish()
    if life.stop != .none { wrapError(&effects) }
    if fields.$extras { finishExtras(&effects) }
    Trace.record(.finish, self)
    guard let queue = fields.queue, fields.$seat else { return }
    queue.countFinish(&effects)
    if fields.$error { countFailure(in: queue) }
    guard let siblings = fields.$extras ? siblings : queue.ifChildren,
      fields.$error || siblings.hearsOfSuccess
    else { return }
    siblings.change(&effects) { siblings.record(self, &$0) }
  }

  @inline(never)
  private func countFailure(in queue: Queue) {
    if life.stop.isCancel || fields.error?.code == .cancelled {
      queue.counters.cancelled.wrappingAdd(1, ordering: .releasing)
    } else {
      queue.counters.failed.wrappingAdd(1, ordering: .releasing)
    }
  }

  /// Nothing is lost: the reason, then whatever it had to say itself, go under the error of its stop.
  @inline(never)
  func wrapError(_ effects: inout Effects) {
    guard let code = life.stop.code else { return }
    var underlying = Buffer<Failure>()
    if let reason = fields.extras?.fields.reason { underlying.hold(reason) }
    if let own = fields.error {
      if life.kind == .compound && life.stop != .dependencyFailed && own.code == .childFailed {
        for failure in own.underlying { underlying.hold(failure) }
      } else {
        underlying.hold(own)
      }
      own.drop(&effects.garbage)
    }
    fields.error = Failure(code, underlying: underlying, name: name, &effects.garbage)
  }

  @inline(never)
  private func finishExtras(_ effects: inout Effects) {
    guard let extras = fields.extras else { return }
    dropHandler()
    extras.fields.timing?.timer.cancel()
    if extras.fields.$secondSeat { extras.fields.siblings?.countFinish(&effects) }
    queueWait?.promiseDidFinish(self, &effects)
  }

  // MARK: Finding a thread

  /// The queue that its own callbacks run on.
  var home: Queue { fields.queue ?? .common }

  /// Whether its next step runs any of the program's callbacks.
  private var needsRunner: Bool {
    life.has(.eventsDue | .startDue) || life.canDeliver && hasOwnCallbacks
  }

  /// Sends it to whoever must take its next step, if it has one and nobody has it already.
  @inline(never)
  func route(_ effects: inout Effects) {
    guard !life.has(.posted | .delivering), life.phase != .created else { return }
    guard needsRunner || life.canDeliver else { return }
    life.insert(.posted)
    guard needsRunner else { return effects.end(self) }
    if life.has(.awaited) && !life.has(.eventsDue) { effects.wakes.raise(Signal(for: self)) }
    // Callbacks of a child wait for its compound to be added, even if it has `on` (G1).
    let siblings = life.has(.needsCompoundSlot) ? fields.extras?.fields.siblings : nil
    let isHeld = siblings?.read { siblings?.scheduler.fields.executor == nil }
    let queue = (isHeld == true ? siblings : nil) ?? home
    life.insert(.inInbox)
    queue.post(Message(self), &effects)
    if life.has(.awaited) { queue.scheduler.hurry() }
  }

  /// It has come out of an inbox, or without a runner out of the effects. Needs no lock.
  @inline(never)
  func receive(on runner: Runner?, _ effects: inout Effects) throws(Forked) {
    lock()
    if life.has(.inInbox) && life.isFinished && !life.has(.started) { withdrawSeats(&effects) }
    life.remove(.posted | .inInbox)
    guard !life.has(.delivering) else { return unlock() }
    guard let runner, isHome(on: runner) else {
      guard needsRunner else { return try deliver(on: nil, &effects) }
      route(&effects)
      return unlock()
    }
    guard life.has(.startDue) else { return try deliver(on: runner, &effects) }
    try run(on: runner, &effects)
  }

  /// A child with `on` can be due among its siblings, and a promise can be adopted at any moment.
  private func isHome(on runner: Runner) -> Bool {
    runner.fields.role == .inline || runner.queue == home
  }

  // MARK: Delivering

  /// Runs its due callbacks, and retires it if it has ended. It unlocks. Without a runner there
  /// must be no callbacks but those that are handed to another queue.
  @_transparent
  func deliver(on runner: Runner?, _ effects: inout Effects) throws(Forked) {
    life.insert(.delivering)
    var isHome = true
    if life.has(.eventsDue), let runner {
      try deliverEvents(on: runner, &effects)
      isHome = self.isHome(on: runner)
    }
    guard life.canDeliver && isHome else {
      life.remove(.delivering)
      route(&effects)
      return unlock()
    }
    if let completion = fields.completion, let runner {
      try call(completion, fields.context, on: runner, &effects)
    }
    if fields.$extras { try deliverListeners(on: runner, &effects) }
    life.close()
    var successor: Operation?
    if let edges = fields.edges {
      dropDependenciesIfDone(&effects)
      successor = releaseDependents(in: edges, isAlone: runner?.isAlone == true, &effects)
    }
    try retire(on: runner, before: successor, &effects)
  }

  @inline(__always)
  func call(
    _ completion: oprun_completion_fn, _ context: UnsafeMutableRawPointer?, on runner: Runner,
    isOwn: Bool = true, _ effects: inout Effects
  ) throws(Forked) {
    let error = fields.error?.handle.pointer
    try runner.call(for: self, isOwn: isOwn, &effects) { completion($0, error, context) }
  }

  /// The runtime lets go before it wakes a waiter (H6). And one that stays is locked until its seats
  /// are vacant, so that nobody sees it retired before that. The `next` one is locked, and is
  /// unblocked in the same visit to the queue.
  @_transparent
  private func retire(on runner: Runner?, before next: Operation?, _ effects: inout Effects)
    throws(Forked)
  {
    var successor = next
    if effects.hasGarbage {
      successor.take()?.unblockAndUnlock(&effects)
      unlock()
      try effects.collectGarbage()
      lock()
    }
    let (queue, seat, stays) = (fields.queue, fields.seat, isHeld)
    let (siblings, secondSeat) = (fields.extras?.fields.siblings, fields.extras?.fields.secondSeat)
    if stays {
      life.retire()
      fields.seat = nil
      fields.extras?.fields.secondSeat = nil
      fields.extras?.endDemand(&effects)
      if let queue { effects.holds.hold(queue) }
      if life.has(.awaited) { effects.wakes.raise(Signal(for: self)) }
    } else {
      free(&effects)
      if effects.hasGarbage { try effects.collectGarbage() }
    }
    if let queue {
      Runner.conclude(secondSeat == nil ? runner : nil, on: queue, &effects) {
        if let seat { queue.scheduler.vacate(seat) } else { queue.scheduler.fields.expected -= 1 }
        if let seat = successor?.nextSeat?.seat { queue.scheduler.unblock(seat) }
        successor?.unlock()
      }
    }
    if let secondSeat { siblings?.change(&effects) { _ in siblings?.scheduler.vacate(secondSeat) } }
    if stays { unlock() }
  }
}
