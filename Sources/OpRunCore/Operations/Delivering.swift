import COpRun

// The rest of the end, in the order of rule O3: completions, dependents, the slot, waiters.
extension Operation {
  /// Whether its only callback can be a completion for its own lane.
  @inline(__always) var isBare: Bool { !hasActiveExtras && !fields.$completionLane }

  /// Runs its due callbacks, and retires it if it has ended. It unlocks. Without a runner there
  /// must be no callbacks but those that are handed to another lane.
  @inline(never) @_optimize(speed)
  func deliver(on runner: Runner?, _ effects: inout Effects) throws(Forked) {
    if let runner, isBare, life.canDeliver, life.has(.seated), !runner.isInCall, effects.isEmpty {
      let handle = handle
      if fields.completion != nil { runner.enter(handle) }
      return try complete(as: handle, on: runner, &effects)
    }
    life.insert(.delivering)
    var isHome = true
    if life.has(.eventsDue), let runner {
      try deliverEvents(on: runner, &effects)
      isHome = !isAway(from: runner)
    }
    guard life.canDeliver && isHome else {
      life.remove(.delivering)
      route(&effects)
      return unlock()
    }
    if fields.completion != nil { try deliverCompletion(on: runner, &effects) }
    try deliverRest(on: runner, &effects)
  }

  /// The whole delivery of a bare operation on its own lane, when no effects are pending and
  /// the runner has entered it.
  @inline(always)
  func complete(
    as handle: Handle, on runner: Runner, expectsTies: Bool = false, _ effects: inout Effects
  ) throws(Forked) {
    life.insert(.delivering)
    if let completion = fields.completion {
      try call(completion, handle, fields.context)
      if hasActiveExtras { return try deliverRest(on: runner, &effects) }
    }
    if !expectsTies && fields.$ties { return try deliverRest(on: runner, &effects) }
    if expectsTies, let ties = fields.ties {
      life.close()
      ties.prefetchFollower()
      dropDependencies(in: ties, &effects)
      releaseDependents(in: ties, on: runner, &effects)
      if _slowPath(!effects.isEmpty) { try bury(&effects) }
    }
    let departure = departure
    runner.record(departure)
    guard departure.leavesHold else {
      try leaveForGood(&effects)
      return runner.countRetirement()
    }
    stayOn(naming: runner.lane, &effects)
    runner.countRetirement()
    unlock()
  }

  private func deliverCompletion(on runner: Runner?, _ effects: inout Effects) throws(Forked) {
    guard let completion = fields.completion else { return }
    let lane = fields.completionLane
    guard let runner, lane == nil || isOwn(lane, on: runner) else {
      life.insert(.handedOver)
      lane?.post(Task(self), &effects)
      return
    }
    try call(completion, fields.context, on: runner, isOwn: true, &effects)
    lane?.callbackReturned(&effects)
  }

  /// Whether a completion for `lane` belongs to the ending that `runner` is in.
  @inline(__always)
  func isOwn(_ lane: Lane?, on runner: Runner) -> Bool {
    lane == runner.lane && lane == seat?.page.lane
  }

  /// Calls a completion, unlocking around it.
  @inline(never)
  func call(
    _ completion: oprun_completion_fn, _ context: UnsafeMutableRawPointer?, on runner: Runner,
    isOwn: Bool, _ effects: inout Effects
  ) throws(Forked) {
    try catchUp(&effects)
    runner.enter(isOwn ? handle : .none)
    try call(completion, handle, context)
    runner.leave()
  }

  @inline(always)
  private func call(
    _ completion: oprun_completion_fn, _ handle: Handle, _ context: UnsafeMutableRawPointer?
  ) throws(Forked) {
    let error = fields.error?.handle ?? .none
    unlock()
    try Runner.call { completion(handle.pointer, error.pointer, context) }
    lock(as: handle)
  }

  /// Effects come before the program's code. It may unlock for a while.
  @inline(__always)
  func catchUp(_ effects: inout Effects) throws(Forked) {
    guard !effects.isEmpty else { return }
    unlock()
    try effects.perform()
    lock()
  }

  @inline(__always)
  func runHandedOverCompletion(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    if let completion = fields.completion {
      try call(completion, fields.context, on: runner, isOwn: false, &effects)
    }
    fields.completion = nil
    // Dropping dependencies may unlock, so the mark keeps it alive until then.
    dropDependenciesIfDone(&effects)
    life.remove(.handedOver)
    runner.callbackReturned()
    unlockOrFree(&effects)
  }

  /// Bodies and completions read their inputs through the dependencies, so those stay till then.
  @inline(__always)
  private var hasCompletionsAway: Bool {
    life.has(.handedOver) && fields.completion != nil
      || fields.extras?.fields.completionsAway ?? 0 != 0
  }

  /// A completion that was handed over has run.
  func dropDependenciesIfDone(_ effects: inout Effects) {
    if fields.$ties && life.isDelivered && !hasCompletionsAway { dropDependencies(&effects) }
  }

  /// The runtime lets go before it wakes a waiter (H6).
  @inline(never)
  private func bury(_ effects: inout Effects) throws(Forked) {
    guard effects.hasBurials else { return }
    unlock()
    try effects.performBurials()
    lock()
  }

  /// All that follows the first completion. It may have two seats, or none, and its lane need not
  /// be the runner's.
  @inline(never)
  private func deliverRest(on runner: Runner?, _ effects: inout Effects) throws(Forked) {
    if fields.extras?.fields.listeners.isEmpty == false {
      try deliverListeners(on: runner, &effects)
    }
    life.close()
    if let ties = fields.ties {
      dropDependenciesIfDone(&effects)
      releaseDependents(in: ties, on: nil, &effects)
    }
    if !effects.isEmpty { try bury(&effects) }
    // What a runner has from a claim is on its lane.
    let (lane, own) = (runner?.fields.page == nil ? seat?.page.lane : runner?.lane, departure)
    let (memberSeat, hasPermit) = (fields.extras?.fields.memberSeat, !life.has(.needsPermit))
    fields.extras?.fields.memberSeat = nil
    if own.leavesHold { stayOn(naming: lane, &effects) } else { try leaveForGood(&effects) }
    if let runner, !runner.isInCall, lane == runner.lane {
      runner.record(own)
      runner.countRetirement()
    } else {
      lane?.vacate(own, &effects)
    }
    if let seat = memberSeat {
      seat.page.lane.vacate(
        Departure(place: seat.packed, freesSlot: hasPermit, leavesHold: false), &effects)
    }
    if own.leavesHold { unlock() }
  }

  @inline(__always)
  private var departure: Departure {
    Departure(place: fields.place, freesSlot: life.has(.slot), leavesHold: !isUnheld)
  }

  /// It stays locked, so that no waiter wakes before its seat is given up.
  @inline(always)
  private func stayOn(naming lane: Lane?, _ effects: inout Effects) {
    life.retire()
    fields.place = lane?.packed ?? 0
    if life.has(.watched) { effects.wake(Signal(for: self)) }
  }

  @inline(always)
  private func leaveForGood(_ effects: inout Effects) throws(Forked) {
    guard hasParts else { return freeCell() }
    free(&effects)
    if effects.hasBurials { try effects.performBurials() }
  }
}
