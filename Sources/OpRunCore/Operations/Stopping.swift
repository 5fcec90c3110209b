import COpRun

/// Who stops an operation, which decides where its cancel handler runs (C4).
enum Stopper { case program, runtime }

extension Operation {
  /// The one way to end early: cancel, a timeout, a failed dependency, abandonment or a policy.
  @inline(never)
  func stop(
    _ stop: Lifecycle.Stop, reason: Failure? = nil, by stopper: Stopper, _ effects: inout Effects
  ) throws(Code) {
    let step = try life.stop(stop)
    guard step != .nothing else {
      // Another thread's cancel may have yet to reach the children.
      if stop == .cancelled && life.kind == .compound { stopChildren(by: stopper, &effects) }
      return
    }
    if reason != nil || fields.$extras || fields.$error || life.kind == .compound
      || life.kind == .promise
    {
      spread(stop, step, reason: reason, by: stopper, &effects)
    }
    if step == .end { endAttempt(&effects) }
  }

  /// oprun_op_cancel_with.
  func cancel(with handle: Handle, _ effects: inout Effects) throws(Code) {
    if life.isFinished { throw .alreadyFinished }
    let reason = handle == .none ? nil : try Failure(holding: handle)
    defer { reason?.drop(&effects) }
    try stop(.cancelled, reason: reason, by: .program, &effects)
  }

  @inline(never)
  private func spread(
    _ stop: Lifecycle.Stop, _ step: Lifecycle.Step, reason: Failure?, by stopper: Stopper,
    _ effects: inout Effects
  ) {
    // What ends without starting has no error of its own, only that of a dependency.
    if stop != .dependencyFailed && !life.has(.started) {
      fields.error?.drop(&effects)
      fields.error = nil
    }
    if let reason, let extras = try? extras() {
      extras.fields.reason?.drop(&effects)
      extras.fields.reason = reason.held()
    }
    if stop.isCancel || stop == .timedOut { announce(OPRUN_CANCEL_REQUESTED, &effects) }
    if life.kind == .compound && (step != .later || stop.isCancel) {
      stopChildren(by: stopper, &effects)
    }
    guard step == .interrupt else { return }
    if stop == .abandoned { dropHandler() }
    // A promise with a handler ends when that has run.
    let hasHandler = triggerHandler(by: stopper, &effects)
    if life.kind == .promise && !hasHandler { lift(.finish, &effects) }
  }

  /// The last reference is gone, and nothing could ever finish it. It unlocks.
  @inline(never)
  func abandon(_ effects: inout Effects) {
    guard life.kind != .promise else {
      try? stop(.abandoned, by: .runtime, &effects)
      return unlock()
    }
    life.insert(.delivering)
    try? stop(.abandoned, by: .runtime, &effects)
    _ = life.add()
    if life.kind == .compound { stopChildren(by: .runtime, isAbandoned: true, &effects) }
    _ = finish(on: nil, &effects)
    try? Runner.withoutLane { runner throws(Forked) in
      if life.kind == .compound {
        unlock()
        try Lane.runAbandoned(&effects)
        lock()
      }
      try deliver(on: runner, &effects)
    }
  }

  // MARK: Cancel handlers

  /// oprun_op_on_cancel. It may unlock for a while.
  func setHandler(_ handler: oprun_fn?, context: UnsafeMutableRawPointer?, _ effects: inout Effects)
    throws(Code)
  {
    while let thread = fields.extras?.fields.handlerThread, thread != 0,
      thread != ThreadState.identity
    {
      _ = waitForChange(until: .never)
    }
    try life.checkRunning()
    guard let handler else { return dropHandler() }
    _ = try Pool.commonLane()
    let extras = try extras()
    let listener = try Listener(.handler(handler), context, of: self)
    dropHandler()
    extras.fields.handler = listener
    if life.stop != .none { _ = triggerHandler(by: .program, &effects) }
  }

  /// A handler that is already due is freed by whoever finds it dropped.
  @inline(__always)
  func dropHandler() {
    guard let extras = fields.extras, let handler = extras.fields.handler else { return }
    extras.fields.handler = nil
    if !handler.fields.isPosted { handler.free() }
  }

  private func triggerHandler(by stopper: Stopper, _ effects: inout Effects) -> Bool {
    guard let handler = fields.extras?.fields.handler else { return false }
    guard !handler.fields.isPosted else { return true }
    fields.holds += 1
    handler.fields.isPosted = true
    let away = lane?.hostLoop?.lane ?? (stopper == .program ? nil : Pool.existingCommonLane)
    handler.fields.lane = away?.expectingCallback()
    // Of what runs, a sweep's first pass stops only compounds, so only their handlers must wait.
    if let away, life.kind != .compound {
      handler.post(to: away, &effects)
    } else {
      effects.call(handler: handler)
    }
    return true
  }

  /// It may unlock for a while.
  func runHandler(
    _ listener: Listener, _ handler: oprun_fn, on runner: Runner, _ effects: inout Effects
  ) throws(Forked) {
    if let extras = fields.extras, extras.fields.handler == listener {
      // A handler may set another, which then runs inside it.
      let isOutermost = extras.fields.handlerThread == 0
      extras.fields.handler = nil
      extras.fields.handlerThread = ThreadState.identity
      life.insert(.handler)
      let handle = handle
      unlock()
      try runner.call(for: handle) { handler(handle.pointer, listener.fields.context) }
      lock()
      if isOutermost {
        extras.fields.handlerThread = 0
        if life.has(.watched) { effects.wake(Signal(for: self)) }
        lift(.handler, &effects)
      }
    }
    if life.kind == .promise && fields.extras?.fields.handler == nil { lift(.finish, &effects) }
  }
}
