/// The one timer of an operation or a rate-limited queue. Its owner's latch guards it; setting
/// `deadline` takes its shelf's latch as well, which also guards its place in the agenda.
struct Timer: Record, Chained {
  struct Fields {
    var deadline = Time.never
    let target: Handle
    var chain = ChainLinks<Timer>()
    var place = Agenda.Place.none

    // An operation's plans.
    var maxAttempts: UInt32 = 1
    var retries: UInt32 = 0
    var timeout = Time.never
    var delay = Time.zero
    var firstPause = Time.zero
    var maxPause = Time.zero
  }

  let address: UnsafeMutableRawPointer

  var chain: ChainLinks<Timer> {
    @inline(__always) get { fields.chain }
    @inline(__always) nonmutating _modify { yield &fields.chain }
  }

  @inline(__always) var isSet: Bool { fields.deadline != .never }
  var isDue: Bool { fields.deadline.hasPassed }

  @inline(never)
  func arm(at deadline: Time, _ effects: inout Effects) {
    if set(deadline) { effects.wakeWatcher() }
  }

  @inline(__always) func disarm() { if isSet { _ = set(.never) } }

  func free() {
    disarm()
    Slab.timer.free(address)
  }

  /// Returns whether the watcher would sleep past it.
  @inline(never)
  private func set(_ deadline: Time) -> Bool {
    guard deadline != .never || isSet else { return false }
    return Shelf(for: self).set(self, to: deadline)
  }

  /// For the watcher. It stops after a batch, so that a flood of timers does not hold up a tick.
  static func fireDue(_ effects: inout Effects) {
    let now = Time.now
    for _ in 0..<256 {
      guard let target = Shelf.popEarliest(at: now) else { return }
      if let operation = Operation.lockIfAlive(target) {
        operation.timerFired(&effects)
        operation.unlock()
      } else if let lane = Lane.lockIfAlive(target) {
        lane.unthrottle()
        lane.publish(&effects)
      }
    }
  }
}

extension Timer {
  init(for target: Handle) throws(Code) {
    _ = try Pool.commonLane()
    try Watcher.start()
    try self.init(Fields(target: target), in: .timer)
  }
}
