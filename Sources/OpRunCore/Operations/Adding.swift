import COpRun
import OpRunErrors
import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

extension Operation {
  /// oprun_queue_submit.
  @inline(__always)
  public static func submit(
    to queue: Handle, body: oprun_fn?, on: Handle, completion: oprun_completion_fn?,
    context: UnsafeMutableRawPointer?, _ effects: inout Effects
  ) throws(Code) {
    let operation = try Operation(locked: .plain, body: body, context: context, references: 0)
    do {
      if let completion {
        try operation.onComplete(completion, context, on: on == queue ? .none : on, &effects)
      }
      try operation.add(to: queue, &effects)
    } catch {
      operation.discard(&effects)
      throw error
    }
    operation.unlock()
  }

  /// oprun_queue_spawn.
  @inline(__always)
  public static func spawn(
    on queue: Handle, body: oprun_fn?, context: UnsafeMutableRawPointer?,
    needs: UnsafeBufferPointer<OpaquePointer?>, _ effects: inout Effects
  ) throws(Code) -> Handle {
    let operation = try Operation(locked: .plain, body: body, context: context)
    do {
      for pointer in needs { try operation.needWhileNew(Handle(pointer), &effects) }
      try operation.add(to: queue, &effects)
    } catch {
      operation.discard(&effects)
      throw error
    }
    return operation.publish()
  }

  /// Frees one that the program has never seen, and calls nothing.
  @inline(never)
  func discard(_ effects: inout Effects) {
    dropDependencies(&effects)
    if let listener = fields.extras?.fields.listeners.popFirst() {
      listener.fields.queue?.callbackReturned(&effects)
      listener.free()
    }
    free(&effects)
  }

  /// oprun_queue_add.
  @inline(__always)
  public func add(to handle: Handle, asBarrier: Bool = false, _ effects: inout Effects) throws(Code)
  {
    try life.checkNotAdded()
    guard !fields.$extras, !asBarrier, append(to: handle, &effects) else {
      return try addWithTerms(to: handle, asBarrier: asBarrier, &effects)
    }
    didAdd(stoppedBy: nil, &effects)
  }

  @inline(never)
  private func addWithTerms(to handle: Handle, asBarrier: Bool, _ effects: inout Effects)
    throws(Code)
  {
    try checkChildren(mayShare: handle)
    var terms = terms
    terms.isBarrier = asBarrier
    let order = try withTimers(&effects) { effects throws(Code) in
      terms.isPlain && append(to: handle, &effects)
        ? nil : try takeSeat(in: try Queue.lock(handle), terms, &effects)
    }
    children?.attach(under: fields.queue, &effects)
    didAdd(stoppedBy: order, &effects)
  }

  var terms: Terms {
    var terms = Terms()
    guard let extras = fields.extras else { return terms }
    (terms.priority, terms.key) = (extras.fields.priority, extras.fields.key?.cString)
    terms.mayRerun = extras.fields.timing?.mayRerun == true
    return terms
  }

  var isBlockedAtFirst: Bool { life.has(.blockers) || life.stop != .none || life.kind == .promise }

  /// Takes a plain seat without the queue's lock. A queue that has more to check keeps its tail closed.
  @inline(__always)
  func append(to handle: Handle, _ effects: inout Effects) -> Bool {
    guard
      let (scheduler, seat, awaited) = Scheduler.append(
        packed, isBlocked: isBlockedAtFirst, to: handle)
    else { return false }
    (fields.queue, fields.seat) = (Queue(scheduler), seat)
    if awaited { Queue(scheduler).change(&effects) { scheduler.didAppend(&$0.wakes) } }
    return true
  }

  /// It unlocks the queue. Returns how that has been stopped, if it has.
  func takeSeat(in queue: Queue, _ terms: Terms, _ effects: inout Effects) throws(Code)
    -> StopOrder?
  {
    defer { queue.settle(&effects) }
    let reservation = try queue.reserve(for: self, terms)
    let order = queue.stopOrder(for: self)
    fields.seat = queue.seat(reservation, isBlocked: isBlockedAtFirst || order != nil)
    fields.queue = queue
    return order
  }

  /// The second half of every add, once the operation has its seats.
  @inline(__always)
  func didAdd(stoppedBy order: StopOrder?, _ effects: inout Effects) {
    let step = life.add()
    if step == .end || order != nil || fields.$extras { settleIn(step, order, &effects) }
  }

  @inline(never)
  private func settleIn(_ step: Lifecycle.Step, _ order: StopOrder?, _ effects: inout Effects) {
    defer { order?.reason?.drop(&effects.garbage) }
    guard step != .end else {
      if !life.stop.isCancel { stopChildren(.shielded, by: .runtime, &effects) }
      return endAttempt(&effects)
    }
    if let order { return obey(order, &effects) }
    if life.has(.observed) { noteObservers() }
    if life.has(.timer) || lender != .none { proceed(&effects) }
    announceState(&effects)
    route(&effects)
  }

  /// One of its blockers has gone. If it waits for nothing else, this starts its delay or makes it
  /// ready.
  func proceed(_ effects: inout Effects) {
    if becomeReady(&effects) { unblock(&effects) }
  }

  /// The first half of `proceed`. If true, its seat must be unblocked before its lock is dropped.
  @inline(__always)
  func becomeReady(_ effects: inout Effects) -> Bool {
    guard life.wantsStart, !life.has(.dependencies | .lender) else { return false }
    guard !life.has(.timer) else {
      startDelay(&effects)
      return false
    }
    if life.has(.awaited) { effects.wakes.raise(Signal(for: self)) }
    announceState(&effects)
    return true
  }

  func unblock(_ effects: inout Effects) {
    guard let (queue, seat) = nextSeat else {
      life.insert(.startDue)
      return route(&effects)
    }
    queue.change(&effects) { _ in queue.scheduler.unblock(seat) }
  }

  /// The seat whose turn it needs next. One that borrows a slot has none.
  var nextSeat: (queue: Queue, seat: Seat)? {
    let isSecond = life.has(.needsCompoundSlot)
    guard let seat = isSecond ? fields.extras?.fields.secondSeat : fields.seat,
      let queue = isSecond ? fields.extras?.fields.siblings : fields.queue
    else { return nil }
    return (queue, seat)
  }

  /// oprun_op_set_priority. Needs no lock.
  public static func setPriority(_ priority: Int32, of handle: Handle, _ effects: inout Effects)
    throws(Code)
  {
    let operation = try lock(handle)
    let children = operation.holdChildren()
    defer { children?.dropHold() }
    do {
      defer { operation.unlock() }
      try operation.setPriority(priority, &effects)
    }
    try children?.forEachDescendant { descendant throws(Code) in
      try descendant.setPriority(priority, &effects)
      return true
    }
  }

  private func setPriority(_ priority: Int32, _ effects: inout Effects) throws(Code) {
    guard !life.isFinished, priority != fields.extras?.fields.priority ?? 0 else { return }
    let extras = try extras()
    try prepareSeatsForChanges()
    extras.fields.priority = priority
    forEachSeat { queue, seat in
      queue.change(&effects) { _ in queue.scheduler.setPriority(priority, of: seat) }
    }
  }

  func prepareSeatsForChanges() throws(Code) {
    var isPrepared = true
    forEachSeat { queue, seat in
      isPrepared =
        isPrepared && queue.read { (try? queue.scheduler.prepareForChanges(seat)) != nil }
    }
    guard isPrepared else { throw .noMemory }
  }
}

extension Queue {
  /// Refuses an add, or makes sure that `seat` will succeed.
  func reserve(for operation: Operation, _ terms: Terms) throws(Code) -> Reservation {
    if has(.closed) { throw fields.role == .children ? .alreadyFinished : .closed }
    guard hasRoom else { throw .full }
    try demandThreads()
    return try scheduler.reserve(operation.packed, terms)
  }

  func seat(_ reservation: Reservation, isBlocked: Bool) -> Seat {
    let needsNoChecks = fields.capacity == 0 && fields.extent == .none
    return scheduler.add(reservation, isBlocked: isBlocked, opensTail: needsNoChecks)
  }
}
