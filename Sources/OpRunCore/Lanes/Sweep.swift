// Stopping all of a lane's operations. It takes two passes over the whole nest: first what has not
// started, then what runs. The other way round, a body that heeds its cancel would free a slot for
// an operation that the sweep has yet to reach (G6).
//
// A lane is `sweeping` until all below it are stopped too. So whoever stops a compound and finds
// that mark cannot rely on it yet, and makes both passes itself. It leaves the lane's extent as it
// is, or the first thread could start a handler before this one has reached the rest of the nest.
extension Lane {
  /// From now on nothing starts, and newcomers are cancelled.
  @inline(never)
  func stop(
    _ extent: Flags, reason: Failure?, by stopper: Stopper, joins: Bool = false,
    _ effects: inout Effects
  ) {
    let wanted = extent | .stopped | (extent.contains(.abandoned) ? .stopsRunning : .empty)
    guard !has(.ended), has(.sweeping) || !fields.flags.contains(wanted) else { return }
    halt.insert(.stopped)
    if let reason, let details = try? details(), !details.fields.$reason {
      details.fields.reason = reason.held()
    }
    if stopper == .program {
      fields.flags.insert(.stoppedByProgram)
      effects.flags.insert(.cancelling)
    }
    if joins && has(.sweeping) && !has(.abandoned) && effects.sweepAlongside(self) { return }
    fields.flags.insert(wanted)
    guard !has(.sweeping) else { return }
    fields.flags.insert(.sweeping)
    fields.holds += 1
    effects.sweep(self)
  }

  /// Needs no latch.
  func sweepUnstarted(_ effects: inout Effects) {
    porch.isSweptInDepth = sweep(includingRunning: false, &effects) != .empty
    effects.sweepAgain(self)
  }

  /// Needs no latch.
  func sweepRunning(_ effects: inout Effects) {
    let extent = porch.isSweptInDepth ? sweep(includingRunning: true, &effects) : .empty
    lock()
    guard extent == fields.flags & (.stopsRunning | .abandoned) else {
      // Another thread has stopped it further meanwhile.
      effects.sweep(self)
      return unlock()
    }
    guard has(.abandoned) && effects.flags.contains(.abandoning) else { return endSweep(&effects) }
    effects.abandonedLanes.append(Sweep(self))
    unlock()
  }

  private func endSweep(_ effects: inout Effects) {
    fields.flags.remove(.sweeping)
    fields.holds -= 1
    publish(&effects)
  }

  /// Needs no latch. Returns how far the lane was stopped.
  func sweep(includingRunning: Bool, isJoining: Bool = false, _ effects: inout Effects) -> Flags {
    lock()
    let flags = isJoining ? fields.flags | .stopsRunning : fields.flags
    let reason = fields.details?.fields.reason?.held()
    unlock()
    let extent = flags & (.stopsRunning | .abandoned)
    let stop: Lifecycle.Stop =
      flags.contains(.abandoned) ? .abandoned : flags.contains(.queue) ? .cancelled : .byCompound
    let stopper: Stopper =
      flags.contains(.stoppedByProgram) && effects.flags.contains(.cancelling) ? .program : .runtime
    Lane.forEachOperation(in: handle, &effects) { operation, effects in
      let isCompound = operation.life.kind == .compound
      // Stopping one again does nothing, yet its first sweep may be unfinished.
      let wasStopped = operation.life.stop.isCancel || operation.life.isFinished
      if isCompound && stop == .abandoned {
        operation.stopChildren(by: .runtime, isAbandoned: true, &effects)
      } else if isCompound && wasStopped && !includingRunning && extent != .empty {
        operation.stopChildren(by: stopper, &effects)
      }
      let mayStartMore = isCompound || operation.life.phase == .pausing
      if includingRunning || !operation.life.has(.started) || mayStartMore && extent != .empty {
        try? operation.stop(stop, reason: reason, by: stopper, &effects)
      }
      return true
    }
    reason?.drop(&effects)
    return extent
  }

  /// Runs the callbacks of an abandoned compound's descendants on this thread, innermost first.
  /// Needs no latch.
  static func runAbandoned(_ effects: inout Effects) throws(Forked) {
    effects.flags.insert(.abandoning)
    try effects.perform()
    effects.flags.remove(.abandoning)
    while let lane = effects.abandonedLanes.popFirst()?.lane {
      lane.lock()
      try Runner.serve(locked: lane, .call, &effects)
      lane.endSweep(&effects)
      try effects.perform()
    }
  }
}
