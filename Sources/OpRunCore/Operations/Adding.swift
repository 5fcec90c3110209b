import COpRun

extension Operation {
  /// The second half of every add, once the operation has its seats.
  @inline(__always)
  func didAdd(_ admission: Admission, _ effects: inout Effects) {
    if admission != .settled { settleIn(admission, &effects) }
  }

  @inline(never)
  private func settleIn(_ admission: Admission, _ effects: inout Effects) {
    if admission == .soon { return tellObservers(OPRUN_READY, &effects) }
    if admission == .ready { return announce(OPRUN_READY, &effects) }
    if life.phase == .queued && life.stop != .none {
      if !life.stop.isCancel { stopChildren(by: .runtime, &effects) }
      return endAttempt(&effects)
    }
    if admission == .stopped {
      // A child with `on` may have met a queue that is stopped, which is not its compound's doing.
      let isCompounds = parent != .none && memberLane?.halt.contains(.stopped) == true
      try? stop(
        isCompounds ? .byCompound : .cancelled, reason: memberLane?.reason, by: .runtime, &effects)
      return
    }
    if life.has(.dependencies) { watchDependencies() }
    proceed(&effects)
    if life.has(.blockers) { announceState(&effects) }
    if life.has(.errands) { route(&effects) }
  }

  /// With nothing set but a completion and edges, the compiler can leave out most of what `join` asks.
  @inline(always)
  func addInLine(to queue: Handle, _ effects: inout Effects) throws(Code) {
    guard life.isPlainAndNew, fields.place == 0, !fields.$extras else {
      return try add(to: queue, &effects)
    }
    try join(queue, &effects)
  }

  @inline(never) @_optimize(speed)
  func add(to queue: Handle, asBarrier: Bool = false, _ effects: inout Effects) throws(Code) {
    try life.checkNotAdded()
    if life.kind == .compound && life.has(.tied) { try checkChildren(mayShare: queue) }
    try join(queue, asBarrier: asBarrier, &effects)
    if life.kind == .compound { settleChildren(&effects) }
  }

  @inline(always)
  private func join(_ queue: Handle, asBarrier: Bool = false, _ effects: inout Effects) throws(Code)
  {
    didAdd(try Lane.admit(self, to: queue, asBarrier: asBarrier, &effects), &effects)
  }

  /// oprun_queue_submit.
  @inline(always)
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
  @inline(always)
  static func spawn(
    on queue: Handle, body: oprun_fn?, context: UnsafeMutableRawPointer?,
    needs: UnsafeBufferPointer<OpaquePointer?>, _ effects: inout Effects
  ) throws(Code) -> Handle {
    let operation = try Operation(locked: .plain, body: body, context: context, references: 1)
    do {
      if !needs.isEmpty {
        let ties = try operation.ties()
        for pointer in needs {
          let dependency = try Operation.lockInLine(Handle(pointer))
          defer { dependency.unlock() }
          dependency.prefetchFollower()
          try operation.link(
            to: dependency, Handle(pointer), in: ties, needsSuccess: true, &effects)
        }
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

  /// Starts the delay or offers the seat, if it waits for nothing else.
  @inline(__always)
  func proceed(_ effects: inout Effects) {
    if getReady(&effects) { Seat.unpack(nextPlace).offer(&effects) }
  }

  /// The same, but it leaves the offer to the caller, and returns whether one is due.
  @inline(__always)
  func getReady(_ effects: inout Effects) -> Bool {
    guard life.wantsStart, !life.has(.dependencies) else { return false }
    guard !life.has(.timer) else {
      startDelay(&effects)
      return false
    }
    announceState(&effects)
    defer { life.remove(.parked) }
    return life.has(.parked)
  }

  /// The seat whose turn it is waiting for, packed.
  @inline(__always)
  var nextPlace: UInt32 {
    life.has(.needsPermit) ? fields.extras?.fields.memberPlace ?? 0 : fields.place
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

  /// False unless it has no seat and no children.
  @inline(always)
  func setPriorityQuickly(_ priority: Int32) -> Bool {
    guard life.phase == .created, life.kind != .compound else { return false }
    fields.place = UInt32(bitPattern: priority)
    return true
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
