extension Operation {
  /// oprun_op_wait. Needs no latch.
  @inline(__always)
  static func wait(_ handle: Handle, for timeout: Time, _ effects: inout Effects) throws(Code) {
    let operation = try lock(handle)
    operation.fields.holds += 1
    defer { operation.dropHold(&effects) }
    if !operation.isOver {
      guard timeout > .zero else { throw .notFinished }
      if ThreadState.current.runner != nil || Loop.hasEverExisted {
        operation.unlock()
        defer { operation.lock() }
        try Deadlock.check(waitingFor: handle)
      }
      let deadline = timeout.fromNow
      while !operation.isOver {
        guard operation.waitForChange(until: deadline) else { throw .notFinished }
      }
    }
    if operation.fields.$error { throw .failed }
  }

  /// A completion that just missed the end is waited for too, as the program cannot tell, unless
  /// the caller might be in its way.
  private var isOver: Bool {
    guard life.phase == .retired else { return false }
    guard let late = fields.extras?.fields.listeners.first else { return true }
    return ThreadState.current.runner != nil || late.fields.lane?.hostLoop?.isCallers == true
  }

  /// Unlocks until it may have changed. The caller has a hold. False if the time was already up.
  func waitForChange(until deadline: Time) -> Bool {
    life.insert(.watched)
    return Signal(for: self).wait(unlocking: self, until: deadline)
  }
}

/// The waits that could never end because the caller itself is in the way (Q8).
enum Deadlock {
  /// What a wait needs to know about an operation or one of its compounds.
  private struct Rung {
    let operation: Handle
    let lanes: (own: Handle, member: Handle)
    let hasStarted: Bool
    let isFinished: Bool
    let isOnCallersLoop: Bool

    func isOn(_ lane: Handle) -> Bool { lane == lanes.own || lane == lanes.member }
  }

  @inline(never)
  static func check(waitingFor target: Handle) throws(Code) {
    try refuse(
      climb(from: target) { rung in
        if rung.isOnCallersLoop { return true }
        guard ThreadState.current.runner != nil else { return false }
        // A compound that has started needs no more of its lane to let a child finish.
        guard rung.operation == target || !rung.hasStarted else { return false }
        return occupies(serial: rung.lanes.own) || occupies(serial: rung.lanes.member)
      } || isInside { $0.operation == target })
  }

  @inline(never)
  static func check(waitingForQueue queue: Handle) throws(Code) {
    try refuse(isOwnLoop(queue) || occupies(queue))
  }

  static func check(waitingForRoomIn queue: Handle, capacity: UInt64) throws(Code) {
    try refuse(
      isOwnLoop(queue) || occupies(serial: queue)
        || capacity == 1 && isInside { $0.isOn(queue) && !$0.isFinished })
  }

  private static func refuse(_ isStuck: Bool) throws(Code) {
    if isStuck { throw .wouldDeadlock }
  }

  private static func isOwnLoop(_ queue: Handle) -> Bool {
    guard let lane = Lane.lockIfAlive(queue) else { return false }
    defer { lane.unlock() }
    return lane.porch.loop?.isCallers == true
  }

  private static func occupies(serial lane: Handle) -> Bool {
    guard let locked = Lane.lockIfAlive(lane) else { return false }
    let isSerial = locked.fields.width == 1
    locked.unlock()
    return isSerial && occupies(lane)
  }

  /// Whether the caller is in one of the lane's callbacks, or in work that holds one of its slots.
  private static func occupies(_ lane: Handle) -> Bool {
    Runner.contains { $0.lane?.handle == lane } || isInside { $0.isOn(lane) }
  }

  /// Tests each operation whose callback the caller is in, and their compounds.
  private static func isInside(_ test: (Rung) -> Bool) -> Bool {
    Runner.contains { climb(from: $0.operation, until: test) }
  }

  private static func climb(from start: Handle, until test: (Rung) -> Bool) -> Bool {
    var next = start
    while let operation = Operation.lockIfAlive(next) {
      guard operation.life.phase != .retired else {
        operation.unlock()
        break
      }
      let lane = operation.seat?.page.lane
      let rung = Rung(
        operation: next, lanes: (lane?.handle ?? .none, operation.memberLane?.handle ?? .none),
        hasStarted: operation.life.has(.started), isFinished: operation.life.isFinished,
        isOnCallersLoop: (next == start || !operation.life.has(.started))
          && Loop.hasEverExisted && lane?.hostLoop?.isCallers == true)
      next = operation.parent
      operation.unlock()
      if test(rung) { return true }
    }
    return false
  }
}
