// A lane as the program sees it: a pool queue or a loop queue.
extension Lane {
  static func createQueue(name: CString?, width: UInt32, isLoop: Bool) throws(Code) -> Handle {
    if !isLoop { _ = try Pool.start() }
    let lane = Lane(locked: .queue, width: width, in: try slab.allocate())
    let handle = lane.handle
    lane.fields.host = handle
    var effects = Effects()
    defer { lane.publish(&effects) }
    do {
      try lane.details().fields.name = try Text(optional: name)
      lane.setWidth(width)
      if isLoop {
        lane.porch.loop = try Loop(for: lane)
        lane.fields.flags.insert(.onLoop)
      }
    } catch {
      lane.references = 0
      throw error
    }
    return handle
  }

  /// A released queue's handle is good for as long as it has work, since callbacks can borrow it.
  @inline(__always)
  init(lockingQueue handle: Handle) throws(Code) {
    guard let lane = Lane(unchecked: handle), lane.latch.lockShared(tag: handle.tag) else {
      throw .badHandle
    }
    guard lane.has(.queue), lane.references > 0 || lane.isBorrowable else {
      lane.unlock()
      throw .badHandle
    }
    self = lane
  }

  /// Once its handle has been refused it stays bad, even if a late completion gives it work again.
  @inline(never)
  private var isBorrowable: Bool {
    if isIdle { rules.insert(.isDefunct) }
    return !rules.contains(.isDefunct)
  }

  /// The same, out of line.
  @inline(never)
  static func lockQueue(_ handle: Handle) throws(Code) -> Lane { try Lane(lockingQueue: handle) }

  var name: Text? { fields.details?.fields.name }

  func release(_ effects: inout Effects) throws(Code) {
    if references == 1, let loop = porch.loop {
      guard isIdle else { throw .busy }
      try loop.close()
      fields.flags.insert(.closed)
      Watcher.trimIfAbsent(atOnce: true)
    }
    try dropReference()
    cancelIfStuck(&effects)
  }

  func setSuspended(_ isSuspended: Bool, _ effects: inout Effects) {
    fields.flags.set(.suspended, isSuspended)
    halt.set(.suspended, isSuspended)
    if !isSuspended && !has(.sweeping) {
      fields.flags.remove(.stopped | .stopsRunning)
      halt.remove(.stopped)
    }
    cancelIfStuck(&effects)
  }

  /// Needs no latch.
  static func resume(_ queue: Handle, _ effects: inout Effects) throws(Code) {
    let lane = try lockQueue(queue)
    let holdsRetries = lane.has(.holdsRetries)
    lane.fields.flags.remove(.holdsRetries)
    lane.setSuspended(false, &effects)
    lane.publish(&effects)
    guard holdsRetries else { return }
    forEachOperation(in: queue, &effects) { operation, effects in
      operation.retryInSlotIfDue(&effects)
      return true
    }
  }

  /// Nobody is left to resume it (Q7).
  private func cancelIfStuck(_ effects: inout Effects) {
    guard references == 0, has(.suspended) else { return }
    stop(.stopsRunning, reason: nil, by: .runtime, &effects)
  }

  @inline(never)
  func setWidth(_ width: UInt32) {
    fields.width = width == 0 ? .max : width
    if width > 1 { fields.details?.convoy.forbid() }
    haltRunners()
  }

  func setCapacity(_ capacity: UInt64) {
    fields.details?.fields.capacity = capacity
    fields.details?.fields.roomUntil = 0
    fields.flags.set(.hasCapacity, capacity != 0)
    if capacity != 0 { fields.details?.convoy.forbid() }
  }

  /// Needs no latch. What has not started goes first, for the reason given in Sweep.swift.
  static func cancelAll(in queue: Handle, _ effects: inout Effects) throws(Code) {
    let lane = try lockQueue(queue)
    let positions = 0..<lane.fields.added
    lane.unlock()
    for pass in 0..<2 {
      forEachOperation(in: queue, at: positions, &effects) { operation, effects in
        if pass == 1 || !operation.life.has(.started) {
          try? operation.cancel(&effects)
        }
        return true
      }
    }
  }

  /// Needs no latch.
  static func waitUntilIdle(_ queue: Handle, for timeout: Time, _ effects: inout Effects)
    throws(Code)
  {
    let lane = try lockQueue(queue)
    lane.fields.holds += 1
    lane.unlock()
    defer { lane.dropHolds(1, &effects) }
    if timeout > .zero { try Deadlock.check(waitingForQueue: queue) }
    let deadline = timeout.fromNow
    lane.lock()
    defer { lane.unlock() }
    if timeout > .zero { lane.haltRunners() }
    while !lane.isIdle {
      guard timeout > .zero, lane.waitForChange(.watched, until: deadline) else {
        throw .notFinished
      }
    }
  }

  /// Needs no latch.
  static func waitForRoom(in queue: Handle, for timeout: Time, _ effects: inout Effects)
    throws(Code)
  {
    let lane = try lockQueue(queue)
    lane.fields.holds += 1
    defer {
      lane.fields.holds -= 1
      lane.publish(&effects)
    }
    var deadline: Time?
    while true {
      // The ticket comes first, as operations also finish without this latch.
      let ticket = Signal(for: lane).ticket
      lane.porch.inboxLatch.lock()
      lane.porch.isRoomWatched = true
      lane.porch.inboxLatch.unlock()
      if lane.has(.closed) { throw .closed }
      if lane.hasRoom { return }
      guard timeout > .zero, deadline?.hasPassed != true else { throw .notFinished }
      lane.fields.flags.insert(.roomWatched)
      lane.haltRunners()
      let capacity = lane.fields.details?.fields.capacity ?? 0
      let mayMissRoom = lane.fields.details?.convoy.mayGrowUnheard == true
      lane.unlock()
      defer { lane.lock() }
      if deadline == nil { try Deadlock.check(waitingForRoomIn: queue, capacity: capacity) }
      deadline = deadline ?? timeout.fromNow
      let nextLook = mayMissRoom ? Time.milliseconds(10).fromNow : .never
      Signal(for: lane).wait(from: ticket, until: min(deadline ?? .never, nextLook))
    }
  }

  /// Unlocks until it may have changed. False if the time was already up.
  func waitForChange(_ watch: Flags, until deadline: Time) -> Bool {
    fields.flags.insert(watch)
    return Signal(for: self).wait(unlocking: self, until: deadline)
  }

  /// oprun_queue_current.
  static var current: Handle {
    var host = Handle.none
    _ = Runner.contains { runner in
      host = runner.lane?.fields.host ?? .none
      return runner.lane != nil
    }
    return host
  }
}
