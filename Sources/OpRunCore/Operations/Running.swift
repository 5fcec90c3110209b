import COpRun
import OpRunErrors
import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

extension Operation {
  /// One of its seats was taken. It unlocks.
  @inline(__always)
  func takeTurn(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    guard life.wantsStart else { return declineTurn(&effects) }
    if fields.extras?.fields.$secondSeat == true && !takeStepTowardsRunning(&effects) {
      return unlock()
    }
    try run(on: runner, &effects)
  }

  /// It was stopped, and its seat not withdrawn in time. It unlocks.
  @inline(never)
  private func declineTurn(_ effects: inout Effects) {
    if let (queue, seat) = nextSeat {
      queue.change(&effects) { _ in queue.scheduler.giveBack(seat) }
    }
    unlock()
  }

  /// A child with `on` gets a slot of its compound, and then its key and a slot of its queue.
  /// Returns whether it may run now.
  @inline(never)
  private func takeStepTowardsRunning(_ effects: inout Effects) -> Bool {
    guard let siblings, let second = seatAmongSiblings else { return false }
    if life.has(.needsCompoundSlot) {
      life.remove(.needsCompoundSlot)
      proceed(&effects)
      siblings.change(&effects) { _ in siblings.scheduler.didHandOver(second) }
    } else {
      // Its own queue has not been halted for a sweep of its compound that is still to come.
      guard !life.has(.started), let order = siblings.read({ siblings.stopOrder(for: self) }) else {
        return true
      }
      obey(order, &effects)
      order.reason?.drop(&effects.garbage)
    }
    return false
  }

  /// The one way to run a body: an attempt, and the ending too if that is due when the body returns.
  /// It unlocks.
  func run(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    let gap = life.phase
    life.start()
    if fields.$extras { try prepareAttempt(after: gap, on: runner, &effects) }
    Trace.record(.start, self)
    switch life.kind {
    case .compound:
      children?.open(isWindingDown: isWindingDown, &effects)
    case .range:
      try runPieces(on: runner, &effects)
    case .plain, .async, .promise:
      let (body, context) = (fields.body, fields.context)
      if runner.isAlone { address.prefetchAhead() }
      fields.edges?.address.prefetch()
      try runner.call(for: self, &effects) { body?($0, context) }
    }
    Trace.record(.bodyReturned, self)
    fields.edges?.prefetchNeighbors()
    if life.has(.delegate) { fields.extras?.fields.delegation?.lendSlot(&effects) }
    guard life.lift(.body) == .end, !awaitsRerun(&effects) else { return unlock() }
    finish(&effects)
    guard !life.has(.posted | .delivering) else { return unlock() }
    try deliver(on: runner, &effects)
  }

  /// It may unlock for a while.
  @inline(never)
  private func prepareAttempt(
    after gap: Lifecycle.Phase, on runner: Runner, _ effects: inout Effects
  )
    throws(Forked)
  {
    guard let extras = fields.extras else { return }
    if runner.isAlone { extras.prefetchAhead() }
    extras.fields.timing?.beginAttempt(after: gap, &effects)
    range?.rewind()
    guard gap == .queued else { return try clearLastAttempt(extras, &effects) }
    guard life.has(.observed) else { return }
    // Its observers hear of the start before the body runs, unless another thread has them.
    tellObservers(OPRUN_RUNNING, &effects)
    let isOurs = !life.has(.delivering)
    guard isOurs || isStartedByHand else { return }
    life.insert(.delivering)
    try deliverEvents(on: runner, &effects)
    if isOurs { life.remove(.delivering) }
    route(&effects)
  }

  /// T4.
  private func clearLastAttempt(_ extras: Extras, _ effects: inout Effects) throws(Forked) {
    let (result, delegation) = (extras.fields.result, extras.fields.delegation)
    (extras.fields.result, extras.fields.delegation, extras.fields.progress) = (
      OwnedValue(), nil, 0
    )
    fields.error?.drop(&effects.garbage)
    fields.error = nil
    unlock()
    delegation?.free(&effects)
    try effects.perform()
    try Thread.call(result.destroy)
    lock()
  }

  /// oprun_op_start. It unlocks.
  public func startHere(_ effects: inout Effects) throws(Code) {
    do { try prepareToStartHere(&effects) } catch {
      unlock()
      throw error
    }
    // Until the body has returned, its callbacks are this thread's business, not the pool's.
    life.insert(.delivering)
    try? Runner.with(.inline) { runner throws(Forked) in
      if life.add() == .end {
        finish(&effects)
      } else {
        try run(on: runner, &effects)
        lock()
      }
      try deliver(on: runner, &effects)
    }
  }

  private func prepareToStartHere(_ effects: inout Effects) throws(Code) {
    try life.checkNotAdded()
    if life.kind == .compound || life.has(.timer) || timing?.mayRerun == true { throw .badArgument }
    if life.stop == .none && life.has(.blockers) { throw .busy }
    try withTimers(&effects, always: true) { _ throws(Code) in
      if life.kind == .async && hasOwnCallbacks { try Demand.startWorker() }
    }
  }

  /// oprun_op_finish. A failure must never turn into a success, so a bad error is one too (E2).
  public func report(_ handle: Handle, _ effects: inout Effects) throws(Code) {
    try checkReportable()
    guard handle != .none else { return report(nil, &effects) }
    let error = try? Failure(holding: handle)
    error?.attribute(to: name)
    report(error ?? Failure(.badHandle), &effects)
    if error == nil { throw .badHandle }
  }

  /// oprun_op_fail.
  public func fail(domain: CString?, code: Int64, message: CString?, _ effects: inout Effects)
    throws(Code)
  {
    try checkReportable()
    do {
      let record = try ErrorRecord.createLocked(domain: domain, code: code, message: message)
      record.freezeAndHold()
      record.attribute(to: name)
      record.unlock()
      report(Failure(record), &effects)
    } catch {
      report(Failure(error), &effects)
    }
  }

  private func checkReportable() throws(Code) {
    if life.kind == .compound || queueWait != nil { throw .badArgument }
    try life.checkRunning()
  }

  /// It takes over the hold on `error`.
  func report(_ error: Failure?, _ effects: inout Effects) {
    fields.error = error
    dropHandler()
    if life.report() == .end { return endAttempt(&effects) }
    if life.has(.pieces) { settlePieces(&effects) }
  }

  /// One of the things that its attempt waits for is over.
  func lift(_ part: Lifecycle.Flags, _ effects: inout Effects) {
    if life.lift(part) == .end { endAttempt(&effects) }
  }
}
