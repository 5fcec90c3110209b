import COpRun
import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

extension Operation {
  /// oprun_op_on_complete.
  @inline(__always)
  public func onComplete(
    _ completion: oprun_completion_fn, _ context: UnsafeMutableRawPointer?, on: Handle,
    _ effects: inout Effects
  ) throws(Code) {
    guard on == .none, life.phase == .created, fields.completion == nil,
      fields.extras?.fields.listeners.isEmpty != false,
      fields.body == nil || context == fields.context
    else { return try listen(.completion(completion), context, on: on, &effects) }
    (fields.completion, fields.context) = (completion, context)
  }

  /// oprun_op_observe. Needs no lock.
  public static func observe(
    _ handle: Handle, _ observer: oprun_observer_fn?, _ context: UnsafeMutableRawPointer?,
    on: Handle,
    _ effects: inout Effects
  ) throws(Code) {
    let operation = try lock(handle)
    do {
      defer { operation.unlock() }
      guard let observer else { throw .badArgument }
      try operation.listen(.observer(observer), context, on: on, &effects)
    }
    Progress.follow(handle)
  }

  @inline(never)
  private func listen(
    _ callback: Listener.Callback, _ context: UnsafeMutableRawPointer?, on: Handle,
    _ effects: inout Effects
  ) throws(Code) {
    let extras = try extras()
    let listener = try Listener(callback, context, of: self)
    do { listener.fields.queue = try expectCallback(on: on, &effects) } catch {
      listener.free()
      throw error
    }
    guard !life.isDelivered else {
      // Late ones on its own queue still go in order, each sent off by the one before.
      let isInLine = on == .none || on == fields.queue?.handle
      if isInLine { extras.fields.listeners.append(listener) }
      if !isInLine || extras.fields.listeners.first == listener { handOver(listener, &effects) }
      return
    }
    extras.fields.listeners.append(listener)
    guard listener.isObserver else { return }
    life.insert(.observed)
    noteObservers()
    // FINISHED comes at its turn in the ending.
    if !life.isFinished { tell(listener, state, &effects) }
    route(&effects)
  }

  /// Has its queues say when a barrier or a compound makes way.
  func noteObservers() {
    forEachSeat { queue, _ in queue.read { queue.fields.flags.insert(.hasObservers) } }
  }

  /// The queue that a new callback is due on, or nil if it can be part of the operation's ending.
  private func expectCallback(on: Handle, _ effects: inout Effects) throws(Code) -> Queue? {
    if on != .none {
      let queue = try Queue.lock(on)
      defer { queue.settle(&effects) }
      if queue.has(.closed) && (queue != fields.queue || life.isFinished) { throw .closed }
      // Otherwise the queue could never be idle (Q11). The promise counts it when it finishes.
      if queue == queueWait?.fields.queue && !life.isFinished { return queue }
      return try queue.expectCallback()
    }
    guard life.phase != .created else { return nil }
    let host = fields.queue.flatMap { queue in queue.read { queue.host } }
    if life.isFinished, let host, host.read({ host.has(.closed) }) { throw .closed }
    guard life.isDelivered else {
      if !fields.$queue && life.kind != .plain { try Demand.startWorker() }
      return nil
    }
    var queue = home
    queue.lock()
    if queue.fields.role == .children && queue.has(.defunct) {
      queue.unlock()
      queue = host ?? .common
      queue.lock()
    }
    defer { queue.settle(&effects) }
    if queue.fields.role == .program && queue.has(.closed) { throw .closed }
    return try queue.expectCallback()
  }

  /// Whether its ending has a callback to run on its own queue.
  var hasOwnCallbacks: Bool {
    guard fields.completion == nil else { return true }
    var next = fields.extras?.fields.listeners.first
    while let listener = next, !isPartOfEnding(listener) { next = listener.link.wrappedValue }
    return next != nil
  }

  /// A completion whose `on` is its own queue is, too.
  private func isPartOfEnding(_ listener: Listener) -> Bool {
    !listener.fields.$queue || listener.fields.queue == fields.queue && !listener.isObserver
  }

  /// Runs or hands over each listener in turn, also those that are registered meanwhile.
  @inline(never)
  func deliverListeners(on runner: Runner?, _ effects: inout Effects) throws(Forked) {
    while let listener = fields.extras?.fields.listeners.popFirst() {
      if runner?.isAlone == true { listener.address.prefetchAhead() }
      let queue = listener.fields.queue
      guard let runner, isPartOfEnding(listener), queue == nil || runner.fields.role != .inline
      else {
        handOver(listener, &effects)
        continue
      }
      if case .completion(let completion) = listener.fields.callback {
        try call(completion, listener.fields.context, on: runner, &effects)
      } else {
        listener.fields.events.append(OPRUN_FINISHED)
        _ = try listener.tellEvents(on: runner, isOwn: true, &effects)
      }
      listener.free()
      queue?.callbackReturned(&effects)
    }
  }

  /// A listener has run as a message of its own.
  func sendOffNext(after listener: Listener, _ effects: inout Effects) {
    guard let extras = fields.extras, extras.fields.listeners.first == listener else { return }
    _ = extras.fields.listeners.popFirst()
    if let next = extras.fields.listeners.first { return handOver(next, &effects) }
    if life.has(.awaited) { effects.wakes.raise(Signal(for: self)) }
  }

  private func handOver(_ listener: Listener, _ effects: inout Effects) {
    fields.holds += 1
    if listener.isObserver { return tell(listener, OPRUN_FINISHED, &effects) }
    fields.extras?.fields.completionsAway += 1
    listener.post(&effects)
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
    guard observer.fields.$queue else { return life.insert(.eventsDue) }
    if !observer.fields.isPosted { observer.post(&effects) }
  }

  /// One round for the observers without `on`. It may unlock, so it needs the `delivering` flag.
  @inline(never)
  func deliverEvents(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    life.remove(.eventsDue)
    var next = fields.extras?.fields.listeners.first
    while let listener = next {
      if !listener.fields.$queue { _ = try listener.tellEvents(on: runner, isOwn: true, &effects) }
      next = listener.link.wrappedValue
    }
  }
}

extension Queue {
  /// It is not idle until the callback has returned (Q6).
  func expectCallback(startingThreads: Bool = true) throws(Code) -> Queue {
    try demandThreads(starting: startingThreads)
    scheduler.fields.expected += 1
    return self
  }

  /// Needs no lock.
  func callbackReturned(_ effects: inout Effects) {
    change(&effects) { _ in scheduler.fields.expected -= 1 }
  }
}
