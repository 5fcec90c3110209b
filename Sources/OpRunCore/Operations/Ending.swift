// The start of the end (O3): the outcome, and who is to deliver it.
extension Operation {
  /// Makes the state and the error readable. `lane` is the one that it is seated on.
  @inline(never)
  func finish(on lane: Lane?, _ effects: inout Effects) -> Outcome {
    if life.kind == .compound && life.has(.children) { closeFamily(&effects) }
    life.finish()
    if let code = life.stop.code {
      if fields.$error || fields.$extras {
        wrapError(in: code, &effects)
      } else {
        fields.error = Failure(code)
      }
    }
    let family = fields.$extras ? finishExtras(&effects) ?? lane : lane
    Trace.record(.finish, self)
    if let family, family.rules.reports(isFailure: fields.$error) {
      family.childFinished(self, &effects)
    }
    guard let error = fields.error else { return .succeeded }
    return life.stop.isCancel || error.code == .cancelled ? .cancelled : .failed
  }

  /// The lane of its compound's children, if it is a child; otherwise its own.
  @inline(never)
  var memberLane: Lane? { (fields.extras?.fields.memberSeat ?? seat)?.page.lane }

  /// Nothing is lost: the reason, then whatever it had to say itself, go under the new error.
  @inline(never)
  private func wrapError(in code: Code, _ effects: inout Effects) {
    var underlying = Buffer<Failure>()
    if let reason = fields.extras?.fields.reason { underlying.hold(reason) }
    if let own = fields.error {
      if life.kind == .compound && life.stop != .dependencyFailed && own.code == .childFailed {
        for failure in own.underlying { underlying.hold(failure) }
      } else {
        underlying.hold(own)
      }
      own.drop(&effects)
    }
    fields.error = Failure(code, underlying: underlying, name: name, &effects)
  }

  /// Returns its family, if it is a child with `on`.
  @inline(never)
  private func finishExtras(_ effects: inout Effects) -> Lane? {
    dropHandler()
    timer?.disarm()
    let family = fields.extras?.fields.memberSeat?.page.lane
    family?.post(nil, counting: .succeeded, &effects)
    return family
  }

  /// Sends it to whoever must take the next step, if nobody has it already.
  @inline(never)
  func route(_ effects: inout Effects) {
    guard isUnattended, life.has(.errands) || life.canDeliver else { return }
    route(on: seat?.page.lane, counting: nil, &effects)
  }

  @inline(__always)
  private var isUnattended: Bool { !life.has(.posted | .delivering) && life.phase != .created }

  /// The same, and tells `lane`, its own, how it has finished.
  @inline(never)
  func route(on lane: Lane?, counting outcome: Outcome?, _ effects: inout Effects) {
    var task: Task?
    if isUnattended {
      if life.has(.errands) || life.canDeliver && hasOwnCallbacks(on: lane) {
        life.insert(.posted)
        task = Task(self)
      } else if life.canDeliver {
        life.insert(.posted)
        effects.end(self)
      }
    }
    if let task, lane == nil || life.has(.needsPermit) {
      // Callbacks of a child wait for its compound to be added, even if it has `on` (G3).
      let held = fields.extras?.fields.memberSeat?.page.lane.ifUnattached
      (held ?? lane ?? Pool.existingCommonLane).post(task, &effects)
      lane?.post(nil, counting: outcome, &effects)
    } else if task != nil || outcome != nil {
      lane?.post(task, counting: outcome, &effects)
    }
  }

  /// A lane's runner found it among the due tasks. Needs no latch.
  @inline(never)
  func runDue(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    lock()
    guard !life.has(.handedOver) else { return try runHandedOverCompletion(on: runner, &effects) }
    guard life.role != .leader else { return try runner.runConvoy(of: self, &effects) }
    guard !life.has(.endsOnPool) else {
      life.remove(.endsOnPool)
      unlock()
      return try endWithoutCallbacks(&effects)
    }
    fields.extras?.prefetchFollower()
    if fields.$extras, isAway(from: runner) {
      lane?.post(Task(self), &effects)
      return unlock()
    }
    life.remove(.posted)
    if life.has(.attachDue) { attachChildren(on: runner, &effects) }
    guard life.has(.attemptDue) else { return try deliver(on: runner, &effects) }
    try resume(on: runner, &effects)
  }

  /// A child with `on` can be due in its family, and a promise can be adopted at any moment.
  @inline(never)
  func isAway(from runner: Runner) -> Bool {
    life.has(.seated) && lane != runner.lane && !runner.isInCall
  }

  @inline(never)
  private func resume(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    life.remove(.attemptDue)
    if life.has(.eventsDue) {
      life.insert(.delivering)
      try deliverEvents(on: runner, &effects)
      life.remove(.delivering)
    }
    let isDue = life.phase == .pausing && !life.has(.timer)
    let admission = isDue ? seat?.page.lane.admitRetry() : nil
    if case .now = admission {
      route(&effects)
      return try run(on: runner, &effects)
    }
    if case .at(let time) = admission {
      life.insert(.timer)
      timer?.arm(at: time, &effects)
    }
    try deliver(on: runner, &effects)
  }

  /// Needs no latch.
  @inline(never)
  func endWithoutCallbacks(_ effects: inout Effects) throws(Forked) {
    lock()
    life.remove(.posted)
    if life.has(.errands) || hasOwnCallbacks(on: seat?.page.lane) {
      route(&effects)
      return unlock()
    }
    try deliver(on: nil, &effects)
  }
}
