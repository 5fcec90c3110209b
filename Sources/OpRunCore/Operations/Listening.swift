import COpRun

extension Operation {
  /// oprun_op_on_complete.
  @inline(__always)
  func onComplete(
    _ completion: oprun_completion_fn, _ context: UnsafeMutableRawPointer?, on: Handle,
    _ effects: inout Effects
  ) throws(Code) {
    guard !life.isFinished, fields.extras?.fields.listeners.isEmpty != false, hasRoom(for: context)
    else { return try listen(.completion(completion), context, on: on, &effects) }
    fields.completionLane = try expectCallback(on: on)
    (fields.completion, fields.context) = (completion, context)
  }

  /// The same, with no `on`, for a new operation that has no extras.
  @inline(always)
  func onCompleteQuickly(_ completion: oprun_completion_fn, _ context: UnsafeMutableRawPointer?)
    -> Bool
  {
    guard life.phase == .created, !fields.$extras, hasRoom(for: context) else { return false }
    (fields.completion, fields.context) = (completion, context)
    return true
  }

  /// Whether its own cell can keep a completion.
  @inline(always)
  private func hasRoom(for context: UnsafeMutableRawPointer?) -> Bool {
    fields.completion == nil
      && (UInt(bitPattern: context) == UInt(bitPattern: fields.context) || life.kind == .compound
        || life.kind == .promise)
  }

  /// Registers a completion or an observer.
  @inline(never)
  func listen(
    _ callback: Listener.Callback, _ context: UnsafeMutableRawPointer?, on: Handle,
    _ effects: inout Effects
  ) throws(Code) {
    let extras = try extras()
    let listener = try Listener(callback, context, of: self)
    do {
      listener.fields.lane = try expectCallback(on: on)
    } catch {
      listener.free()
      throw error
    }
    guard !life.isDelivered else {
      // Late ones on its own queue still go in order, each sent off by the one before.
      let isInLine = on == .none || on == lane?.handle
      if isInLine { extras.fields.listeners.append(listener) }
      if !isInLine || extras.fields.listeners.first == listener { handOver(listener, &effects) }
      return
    }
    extras.fields.listeners.append(listener)
    guard listener.isObserver else { return }
    if life.phase == .queued && life.has(.dependencies) { watchDependencies() }
    life.insert(.observed)
    seat?.flagPage(.observed)
    extras.fields.memberSeat?.flagPage(.observed)
    // FINISHED comes at its turn in the ending.
    if !life.isFinished { tell(listener, state, &effects) }
    route(&effects)
  }

  /// The lane that a new callback is due on, or nil if it can be part of the operation's ending.
  @inline(__always)
  private func expectCallback(on: Handle) throws(Code) -> Lane? {
    if on == .none && (life.phase == .created || life.has(.seated) && !life.isFinished) {
      return nil
    }
    return try expectCallbackElsewhere(on: on)
  }

  @inline(never)
  private func expectCallbackElsewhere(on: Handle) throws(Code) -> Lane? {
    let lane = lane
    if on != .none {
      return try Lane.expectCallback(on: on, evenIfClosed: on == lane?.handle && !life.isFinished)
    }
    if life.isDelivered {
      if let lane = try lane?.expectLateCallback() { return lane }
      return try Pool.start().expectingCallback()
    }
    if let lane { try lane.checkOpenToCallbacks() }
    if lane == nil && life.kind != .plain { _ = try Pool.start() }
    return nil
  }

  /// Whether its ending has a callback to run on `lane`, its own.
  @inline(__always)
  func hasOwnCallbacks(on lane: Lane?) -> Bool {
    if fields.completion != nil && (!fields.$completionLane || fields.completionLane == lane) {
      return true
    }
    var next = fields.extras?.fields.listeners.first
    while let listener = next {
      if !listener.fields.$lane || listener.fields.lane == lane && !listener.isObserver {
        return true
      }
      next = listener.link.wrappedValue
    }
    return false
  }

  /// Runs or hands over each listener in turn, also those that are registered meanwhile.
  @inline(never)
  func deliverListeners(on runner: Runner?, _ effects: inout Effects) throws(Forked) {
    while let listener = fields.extras?.fields.listeners.popFirst() {
      let lane = listener.fields.lane
      guard let runner, lane == nil || !listener.isObserver && isOwn(lane, on: runner) else {
        handOver(listener, &effects)
        continue
      }
      if case .completion(let completion) = listener.fields.callback {
        try call(completion, listener.fields.context, on: runner, isOwn: true, &effects)
      } else {
        listener.fields.events.append(OPRUN_FINISHED)
        _ = try listener.tellEvents(on: runner, isOwn: true, &effects)
      }
      listener.free()
      lane?.callbackReturned(&effects)
    }
  }

  /// A listener has run as a task of its own.
  func sendOffNext(after listener: Listener, _ effects: inout Effects) {
    guard let extras = fields.extras, extras.fields.listeners.first == listener else { return }
    _ = extras.fields.listeners.popFirst()
    if let next = extras.fields.listeners.first { return handOver(next, &effects) }
    if life.has(.watched) { effects.wake(Signal(for: self)) }
  }

  private func handOver(_ listener: Listener, _ effects: inout Effects) {
    fields.holds += 1
    if listener.isObserver { return tell(listener, OPRUN_FINISHED, &effects) }
    fields.extras?.fields.completionsAway += 1
    if let lane = listener.fields.lane { listener.post(to: lane, &effects) }
  }

  // MARK: Events

  @inline(__always)
  func announceState(_ effects: inout Effects) {
    if life.has(.observed) && !life.isFinished { announce(state, &effects) }
  }

  @inline(never)
  func announce(_ event: Int, _ effects: inout Effects) {
    guard life.has(.observed), !life.isFinished else { return }
    tellObservers(event, &effects)
    route(&effects)
  }

  /// Those without `on` hear it when the operation is next routed or run.
  @inline(never)
  func tellObservers(_ event: Int, _ effects: inout Effects) {
    var next = fields.extras?.fields.listeners.first
    while let listener = next {
      if listener.isObserver { tell(listener, event, &effects) }
      next = listener.link.wrappedValue
    }
  }

  private func tell(_ observer: Listener, _ event: Int, _ effects: inout Effects) {
    observer.fields.events.append(event)
    guard !observer.fields.events.isEmpty else { return }
    guard let lane = observer.fields.lane else { return life.insert(.eventsDue) }
    if !observer.fields.isPosted { observer.post(to: lane, &effects) }
  }

  /// One round for the observers without `on`. It may unlock, so it needs the `delivering` mark.
  @inline(never)
  func deliverEvents(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    life.remove(.eventsDue)
    var next = fields.extras?.fields.listeners.first
    while let listener = next {
      if !listener.fields.$lane { _ = try listener.tellEvents(on: runner, isOwn: true, &effects) }
      next = listener.link.wrappedValue
    }
  }
}
