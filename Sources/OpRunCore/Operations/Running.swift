import COpRun

extension Operation {
  /// Its turn has come, at the seat that packs to `place`. Starts it if it can start, and unlocks.
  /// What is in line here is all that happens to a plain operation with nothing unusual about it.
  @inline(always)
  func takeTurn(at place: UInt32, as handle: Handle, on runner: Runner, _ effects: inout Effects)
    throws(Forked)
  {
    if life.has(.dependencies) { checkDependencies() }
    guard life.isPlainAndReady, fields.place == place, !Trace.isOn, !runner.isInStoppedCompound,
      !fields.$extras || startsQuietly(on: runner)
    else { return try takeUnusualTurn(at: place, on: runner, &effects) }
    life.start()
    try callBody(as: handle, on: runner)
    guard succeedsQuietly(on: runner) else { return try bodyReturned(on: runner, &effects) }
    try complete(as: handle, on: runner, expectsTies: true, &effects)
  }

  /// Whether its extras ask for nothing before the body. If so, it must start now.
  @inline(never)
  private func startsQuietly(on runner: Runner) -> Bool {
    let extras = fields.extras.unsafelyUnwrapped
    extras.prefetchFollower()
    return extras.isInert && leaveTimeoutToWatcher(on: runner)
  }

  @inline(never)
  private func takeUnusualTurn(at place: UInt32, on runner: Runner, _ effects: inout Effects)
    throws(Forked)
  {
    // A seat can come up twice, or after its cell has gone to another operation.
    guard life.wantsStart, nextPlace == place, !life.has(.slot) else { return unlock() }
    if life.has(.dependencies) { watchDependencies() }
    if life.has(.blockers) || runner.isInStoppedCompound && life.phase == .queued {
      life.insert(.parked)
      return unlock()
    }
    life.remove(.parked)
    guard life.has(.needsPermit) else { return try run(on: runner, &effects) }
    life.remove(.needsPermit)
    runner.giveAwaySlot()
    Seat.unpack(nextPlace).offer(&effects)
    unlock()
  }

  /// Runs one attempt, and the ending too if that is due when the body returns. It unlocks.
  @inline(never)
  func run(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    let isRetry = life.phase == .pausing
    life.start()
    runner.didStart()
    if fields.$extras { try prepareAttempt(isRetry: isRetry, on: runner, &effects) }
    Trace.record(.start, self)
    if life.kind == .compound {
      try runChildren(on: runner, &effects)
    } else {
      try catchUp(&effects)
      try callBody(as: handle, on: runner)
    }
    guard succeedsQuietly(on: runner) else { return try bodyReturned(on: runner, &effects) }
    try deliver(on: runner, &effects)
  }

  /// It unlocks around the call.
  @inline(always)
  private func callBody(as handle: Handle, on runner: Runner) throws(Forked) {
    let (body, context) = (body, fields.context)
    unlock()
    runner.enter(handle)
    try Runner.call { body?(handle.pointer, context) }
    lock(as: handle)
  }

  /// Finishes it, if that takes nothing but a change of phase.
  @inline(always)
  private func succeedsQuietly(on runner: Runner) -> Bool {
    guard life.isHeldOnlyByBody, isBare, !fields.$error, !Trace.isOn,
      !runner.reportsSuccesses
    else { return false }
    runner.count(.succeeded)
    _ = life.lift(.body)
    life.finish()
    return true
  }

  @inline(never)
  func bodyReturned(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    runner.didStart()
    let isOver = life.lift(.body) == .end
    Trace.record(.bodyReturned, self)
    guard isOver && !isDueForRetry else { return linger(isPausing: isOver, on: runner, &effects) }
    runner.count(finish(on: life.has(.seated) ? runner.lane : nil, &effects))
    guard !life.has(.posted | .delivering) else {
      return linger(isPausing: false, on: runner, &effects)
    }
    try deliver(on: runner, &effects)
  }

  /// It goes on without its runner, and so takes the runner's slot with it.
  @inline(never)
  private func linger(isPausing: Bool, on runner: Runner, _ effects: inout Effects) {
    runner.leave()
    if life.has(.seated) && !life.has(.slot) {
      life.insert(.slot)
      runner.giveAwaySlot()
    }
    if isPausing { pause(&effects) }
    unlock()
  }

  @inline(never)
  private func prepareAttempt(isRetry: Bool, on runner: Runner, _ effects: inout Effects)
    throws(Forked)
  {
    guard let extras = fields.extras else { return }
    extras.prefetchFollower()
    extras.fields.listeners.first?.prefetchFollower()
    if isRetry {
      extras.fields.timer?.fields.retries += 1
      extras.fields.progress = 0
      fields.error?.drop(&effects)
      fields.error = nil
    }
    if extras.fields.$timer { startTimeout(&effects) }
    if isRetry {
      let result = extras.fields.result
      extras.fields.result = Parcel()
      unlock()
      try effects.perform()
      try ThreadState.call(result.destroy)
      lock()
    } else if life.has(.observed) {
      // Its observers hear of the start before the body runs, unless another runner has them.
      let isOurs = !life.has(.posted | .delivering)
      if isOurs { life.insert(.delivering) }
      tellObservers(OPRUN_RUNNING, &effects)
      if isOurs || life.isUnqueued { try deliverEvents(on: runner, &effects) }
      guard isOurs else { return }
      life.remove(.delivering)
      if life.has(.errands) { route(&effects) }
    }
  }

  /// oprun_op_start. It unlocks.
  func startHere(_ effects: inout Effects) throws(Code) {
    do { try checkStartable() } catch {
      unlock()
      throw error
    }
    // Until the body has returned, its callbacks are this thread's business, not the pool's.
    life.insert(.delivering)
    try? Runner.withoutLane { runner throws(Forked) in
      fields.holds += 1
      if life.add() == .end {
        _ = finish(on: nil, &effects)
      } else {
        try run(on: runner, &effects)
        lock()
      }
      fields.holds -= 1
      try deliver(on: runner, &effects)
    }
  }

  private func checkStartable() throws(Code) {
    try life.checkNotAdded()
    if life.kind == .compound || life.has(.timer) || (timer?.fields.maxAttempts ?? 1) > 1 {
      throw .badArgument
    }
    if life.stop == .none && isBlocked { throw .busy }
    _ = try life.kind == .async && hasOwnCallbacks(on: nil) ? Pool.start() : Pool.commonLane()
  }

  /// oprun_op_finish. A failure must never turn into a success, so a bad error is one too (E2).
  @inline(__always)
  func report(_ handle: Handle, _ effects: inout Effects) throws(Code) {
    try checkReportable()
    guard handle != .none else { return report(nil, &effects) }
    let error = try? Failure(holding: handle)
    error?.attribute(to: name)
    report(error ?? Failure(.badHandle), &effects)
    if error == nil { throw .badHandle }
  }

  /// oprun_op_fail.
  func fail(domain: CString?, code: Int64, message: CString?, _ effects: inout Effects) throws(Code)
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
    if life.kind == .compound { throw .badArgument }
    try life.checkRunning()
  }

  /// It takes over the hold on `error`.
  private func report(_ error: Failure?, _ effects: inout Effects) {
    fields.error = error
    dropHandler()
    if life.report() == .end { endAttempt(&effects) }
  }

  func lift(_ hold: Lifecycle.Marks, _ effects: inout Effects) {
    if life.lift(hold) == .end { endAttempt(&effects) }
  }

  /// Ends the attempt from outside its runner.
  @inline(never)
  func endAttempt(_ effects: inout Effects) {
    if isDueForRetry { return pause(&effects) }
    let lane = seat?.page.lane
    route(on: lane, counting: finish(on: lane, &effects), &effects)
  }
}
