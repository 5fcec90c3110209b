import COpRun

extension Operation {
  /// The second half of every add, once the operation has its seats.
  @inline(__always)
  func didAdd(isStopped: Bool, _ effects: inout Effects) {
    let step = life.add()
    guard step == .end || isStopped || fields.$extras || life.has(.errands) else { return }
    settleIn(step, isStopped: isStopped, &effects)
  }

  @inline(never)
  private func settleIn(_ step: Lifecycle.Step, isStopped: Bool, _ effects: inout Effects) {
    if step == .end { return endAttempt(&effects) }
    if isStopped {
      // A child with `on` may have met a queue that is stopped, which is not its compound's doing.
      let isCompounds = parent != .none && memberLane?.halt.contains(.stopped) == true
      try? stop(
        isCompounds ? .byCompound : .cancelled, reason: memberLane?.reason, by: .runtime, &effects)
      return
    }
    if life.phase == .queued && life.has(.timer) && !life.has(.dependencies) {
      startDelay(&effects)
    }
    announceState(&effects)
    route(&effects)
  }

  @inline(__always)
  func add(to queue: Handle, asBarrier: Bool = false, _ effects: inout Effects) throws(Code) {
    try life.checkNotAdded()
    if life.kind == .compound && life.has(.tied) { try checkChildren(mayShare: queue) }
    try join(queue, asBarrier: asBarrier, &effects)
    if life.kind == .compound { settleChildren(&effects) }
  }

  @inline(never)
  private func join(_ queue: Handle, asBarrier: Bool = false, _ effects: inout Effects) throws(Code)
  {
    didAdd(isStopped: try Lane.admit(self, to: queue, asBarrier: asBarrier, &effects), &effects)
  }

  /// oprun_queue_submit.
  @inline(__always)
  static func submit(
    to queue: Handle, body: oprun_fn?, on: Handle, completion: oprun_completion_fn?,
    context: UnsafeMutableRawPointer?, _ effects: inout Effects
  ) throws(Code) {
    let operation = try Operation(locked: .plain, body: body, context: context, references: 0)
    do {
      operation.fields.completion = completion
      if on != .none && on != queue && completion != nil {
        operation.fields.completionLane = try Lane.expectCallback(on: on)
      }
      try operation.join(queue, &effects)
    } catch {
      operation.fields.completionLane?.callbackReturned(&effects)
      operation.free(&effects)
      throw error
    }
    operation.unlock()
  }

  /// oprun_queue_spawn.
  @inline(__always)
  static func spawn(
    on queue: Handle, body: oprun_fn?, context: UnsafeMutableRawPointer?,
    needs: UnsafeBufferPointer<OpaquePointer?>, _ effects: inout Effects
  ) throws(Code) -> Handle {
    let operation = try Operation(locked: .plain, body: body, context: context, references: 1)
    do {
      for handle in needs {
        let dependency = try Operation.lock(Handle(handle))
        defer { dependency.unlock() }
        dependency.prefetchFollower()
        dependency.fields.ties?.prefetchFollower()
        try operation.link(to: dependency, needsSuccess: true, &effects)
      }
      try operation.join(queue, &effects)
    } catch {
      operation.dropDependencies(&effects)
      operation.free(&effects)
      throw error
    }
    defer { operation.unlock() }
    return operation.handle
  }

  /// One blocker is gone. Starts the delay or offers the seat, if it was the last.
  @inline(__always)
  func unblock(_ blocker: Lifecycle.Marks, _ effects: inout Effects) {
    life.remove(blocker)
    guard life.wantsStart, !life.has(.dependencies) else { return }
    guard !life.has(.timer) else { return startDelay(&effects) }
    announceState(&effects)
    if life.has(.parked) { unpark(&effects) }
  }

  /// The seat whose turn it is waiting for.
  @inline(__always)
  var nextSeat: Seat? { life.has(.needsPermit) ? fields.extras?.fields.memberSeat : seat }

  @inline(never)
  func unpark(_ effects: inout Effects) {
    life.remove(.parked)
    nextSeat?.offer(&effects)
  }

  /// oprun_op_set_priority. Needs no latch.
  static func setPriority(_ priority: Int32, of handle: Handle, _ effects: inout Effects)
    throws(Code)
  {
    let operation = try lock(handle)
    let children = operation.children
    do {
      defer { operation.unlock() }
      try operation.setPriority(priority, &effects)
    }
    guard children != .none else { return }
    try forEachDescendant(in: children) { descendant throws(Code) in
      try descendant.setPriority(priority, &effects)
      return true
    }
  }

  private func setPriority(_ priority: Int32, _ effects: inout Effects) throws(Code) {
    guard !life.isFinished else { return }
    guard let seat else {
      if !life.isUnqueued { fields.place = UInt32(bitPattern: priority) }
      return
    }
    try seat.setPriority(priority, &effects)
    try fields.extras?.fields.memberSeat?.setPriority(priority, &effects)
  }
}
