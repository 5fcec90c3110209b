import Synchronization

/// A thread of the host's, in the place of the pool: the run list of a loop queue and of the
/// compounds on it. Its own latch guards it. It lives as long as that queue's lane.
struct Loop: Record {
  struct Fields {
    let lane: Lane
    let beacon: Beacon
    var lanes = RunList()
    var owner = ThreadState.identity
    var isDraining = false
    /// Only the draining thread uses this one.
    var hasWorked = false
    var isAsleep = false
    /// Until the program has asked for the descriptor, nothing is written to it.
    var isPolled = false
    var isRaised = false
    var isClosed = false
  }

  private struct Header: ~Copyable {
    let latch = Latch()
    /// A hint for the runner that it should let another lane have a turn, so relaxed.
    let hasLanes = Atomic(false)
  }

  static var fieldsOffset: Int { 8 }
  let address: UnsafeMutableRawPointer

  private var header: Header {
    @inline(__always) unsafeAddress { UnsafePointer(address.typed()) }
  }

  static var hasEverExisted: Bool { Settings.state.hasLoops.load(ordering: .relaxed) }

  var lane: Lane { fields.lane }
  @inline(__always) var hasLanes: Bool { header.hasLanes.load(ordering: .relaxed) }

  var isCallers: Bool {
    header.latch.lock()
    defer { header.latch.unlock() }
    return fields.owner == ThreadState.identity
  }

  var descriptor: Int32 {
    header.latch.lock()
    fields.isPolled = true
    publish()
    return fields.beacon.descriptor
  }

  func list(_ lane: Lane, _ effects: inout Effects) {
    header.latch.lock()
    fields.lanes.append(lane)
    if fields.isAsleep { effects.wake(Signal(for: fields.lane)) }
    fields.isAsleep = false
    publish()
  }

  func unlist(_ lane: Lane) -> Bool {
    header.latch.lock()
    defer { publish() }
    return fields.lanes.remove(lane)
  }

  func adopt() throws(Code) {
    header.latch.lock()
    defer { header.latch.unlock() }
    if fields.isDraining { throw .busy }
    fields.owner = ThreadState.identity
  }

  func close() throws(Code) {
    header.latch.lock()
    defer { header.latch.unlock() }
    if fields.isDraining { throw .busy }
    fields.isClosed = true
    fields.beacon.destroy()
  }

  func free() { Slab.loop.free(address) }

  /// Makes the descriptor say whether a drain has something to do, and unlocks.
  private func publish(afresh: Bool = false) {
    defer { header.latch.unlock() }
    let hasLanes = fields.lanes.count > 0
    header.hasLanes.store(hasLanes, ordering: .relaxed)
    guard fields.isPolled, !fields.isDraining, !fields.isClosed else { return }
    if hasLanes && (afresh || !fields.isRaised) { fields.beacon.raise() }
    if !hasLanes && fields.isRaised { fields.beacon.lower() }
    fields.isRaised = hasLanes
  }

  // MARK: Draining

  /// oprun_loop_drain, or with `untilIdle` oprun_loop_run. Needs no latch.
  static func drain(_ handle: Handle, for time: Time, untilIdle: Bool, _ effects: inout Effects)
    throws(Code)
  {
    // While it drains, its last release is refused, which keeps it alive.
    let loop = try with(handle) { loop throws(Code) in try loop.beginDrain() }
    let deadline = time.fromNow
    var isDone = true
    do {
      try loop.serve(until: deadline, &effects)
      while untilIdle, !loop.isIdleOrSleeps(until: deadline, isDone: &isDone) {
        try loop.serve(until: deadline, &effects)
      }
    } catch {
      _ = effects.abort()
      return
    }
    loop.header.latch.lock()
    loop.fields.isDraining = false
    loop.publish(afresh: true)
    Watcher.trimIfAbsent(atOnce: false)
    if !isDone { throw .notFinished }
  }

  /// Calls `body` under the latch of the loop's lane.
  @discardableResult
  static func with(_ handle: Handle, _ body: (Loop) throws(Code) -> Void) throws(Code) -> Loop {
    let lane = try Lane.lockQueue(handle)
    defer { lane.unlock() }
    guard let loop = lane.porch.loop else { throw .badHandle }
    try body(loop)
    return loop
  }

  private func beginDrain() throws(Code) {
    header.latch.lock()
    defer { header.latch.unlock() }
    guard fields.owner == ThreadState.identity else { throw .wrongThread }
    if fields.isDraining { throw .busy }
    (fields.isDraining, fields.hasWorked) = (true, false)
  }

  private func serve(until deadline: Time, _ effects: inout Effects) throws(Forked) {
    repeat {
      header.latch.lock()
      let next = fields.lanes.popFirst()
      publish()
      guard let next else { return }
      next.lockForRunner()
      try Runner.serve(locked: next, .drain(self, until: deadline), &effects)
      next.publish(&effects)
      try effects.perform()
    } while !isSpent(deadline, false)
  }

  @inline(__always)
  func isSpent(_ deadline: Time, _ hasWorked: Bool) -> Bool {
    if hasWorked { fields.hasWorked = true }
    return fields.hasWorked && deadline.hasPassed
  }

  /// True if the run is over. Otherwise it sleeps until there may be something to do.
  private func isIdleOrSleeps(until deadline: Time, isDone: inout Bool) -> Bool {
    lane.lock()
    defer { lane.unlock() }
    isDone = lane.isIdle
    guard !isDone, !deadline.hasPassed else { return true }
    let ticket = Signal(for: lane).ticket
    header.latch.lock()
    let hasLanes = fields.lanes.count > 0
    fields.isAsleep = !hasLanes
    header.latch.unlock()
    guard !hasLanes else { return false }
    lane.fields.flags.insert(.watched)
    lane.unlock()
    Signal(for: lane).wait(from: ticket, until: deadline)
    lane.lock()
    return false
  }
}

extension Loop {
  init(for lane: Lane) throws(Code) {
    guard let beacon = Beacon() else { throw .noMemory }
    do { try self.init(Fields(lane: lane, beacon: beacon), in: .loop) } catch {
      beacon.destroy()
      throw error
    }
    address.typed().initialize(to: Header())
    Settings.state.hasLoops.store(true, ordering: .relaxed)
  }
}
