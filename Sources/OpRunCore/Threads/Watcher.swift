import CPlatform
import Synchronization

/// The one thread that keeps time. It fires timers, and while workers are awake it ticks: it
/// offers the claims of stuck runners to others, and lets the pool grow. It runs no callback.
struct Watcher {
  /// The watcher acquires `futex` before it looks at anything, and whoever wakes it releases that
  /// after the change, so it either sees the change or does not sleep. The rest can be relaxed.
  struct Doorbell: ~Copyable {
    let futex: Futex
    let exists: Atomic<Bool>
    /// It could not be started.
    let isMissed: Atomic<Bool>
    /// When to give free memory back, or 0.
    let trimTime: Atomic<Int64>
  }

  private static var tickTime: Time { .milliseconds(1) }
  /// The tick between the operations of a trickle, which would otherwise pay for a tick each.
  private static var idleTickTime: Time { .milliseconds(5) }
  /// The tick while every worker is stuck and nothing waits.
  private static var slowTickTime: Time { .milliseconds(25) }
  private static var starvationTicks: UInt8 { 50 }

  private static var doorbell: Doorbell {
    unsafeAddress { UnsafePointer(Shared.doorbell.address.typed()) }
  }

  private var lastTick = Time.now
  /// Workers may be awake already, if it could not be started with them.
  private var nextTick = Time.zero
  private var seenWakeUps: UInt32 = 0
  private var quietTicks = 0

  @inline(never)
  static func start() throws(Code) {
    guard !doorbell.exists.load(ordering: .relaxed) else { return }
    Pool.state.latch.lock()
    defer { Pool.state.latch.unlock() }
    guard !doorbell.exists.load(ordering: .relaxed) else { return }
    // Workers that it starts must not get its signal mask.
    Pool.learnMachine()
    let hasStarted = System.startThread(
      stackSize: 0,
      { _ in
        var watcher = Watcher()
        try? watcher.main()
        return nil
      }, nil)
    doorbell.isMissed.store(!hasStarted, ordering: .relaxed)
    guard hasStarted else {
      Pool.state.isWatched = false
      throw .noMemory
    }
    doorbell.exists.store(true, ordering: .relaxed)
  }

  /// If it cannot be started, the next lane to be listed tries again.
  @inline(never)
  static func wake() {
    if (try? start()) != nil { ring() }
  }

  /// Without a watcher the pool cannot grow, so a thread that is about to wait tries to start it.
  /// Returns how long it may sleep before it tries again.
  static func retryIfMissed() -> Time {
    guard doorbell.isMissed.load(ordering: .relaxed) else { return .never }
    Pool.dispatch()
    return .milliseconds(10)
  }

  /// Memory is kept for a few seconds, as one burst is often followed by another.
  static func scheduleTrim() {
    let time = Time.milliseconds(3000).fromNow.nanoseconds
    let isNew = doorbell.trimTime.compareExchange(expected: 0, desired: time, ordering: .relaxed)
    if isNew.exchanged && doorbell.exists.load(ordering: .relaxed) { ring() }
  }

  /// A program with only loop queues has no watcher, so its drains do this. The last release of a
  /// loop does not wait for the time, as no drain may follow.
  static func trimIfAbsent(atOnce: Bool) {
    if !doorbell.exists.load(ordering: .relaxed) { _ = trimIfDue(atOnce: atOnce) }
  }

  /// Returns when it is due next.
  private static func trimIfDue(atOnce: Bool = false) -> Time {
    let time = Time(nanoseconds: doorbell.trimTime.load(ordering: .relaxed))
    guard time != .zero else { return .never }
    guard atOnce || time.hasPassed else { return time }
    doorbell.trimTime.store(0, ordering: .relaxed)
    Arena.trim()
    return .never
  }

  private static func ring() {
    doorbell.futex.word.wrappingAdd(1, ordering: .releasing)
    doorbell.futex.wakeAll()
  }

  private mutating func main() throws(Forked) {
    platform_name_thread(cString("oprun-watcher"))
    while true {
      let ticket = Self.doorbell.futex.word.load(ordering: .acquiring)
      var effects = Effects()
      effects.flags.insert(.watchers)
      Timer.fireDue(&effects)
      if nextTick.hasPassed { tick(&effects) } else { quickenIfAsked() }
      effects.owe(nil)
      try effects.perform()
      let deadline = Shelf.planWake(noLaterThan: min(nextTick, Self.trimIfDue()))
      Self.doorbell.futex.sleep(while: ticket, until: deadline)
    }
  }

  private mutating func quickenIfAsked() {
    Pool.state.latch.lock()
    defer { Pool.state.latch.unlock() }
    guard Pool.state.isWatched, nextTick > Self.idleTickTime.fromNow else { return }
    nextTick = Self.tickTime.fromNow
    quietTicks = 0
  }

  private mutating func tick(_ effects: inout Effects) {
    let now = Time.now
    let elapsed = now - lastTick
    lastTick = now
    Pool.tick &+= 1
    Pool.state.latch.lock()
    let slots = Pool.state.slots
    var wantsCensus = Pool.state.lanes.count > 0 || Pool.state.blocked > 0
    Pool.state.latch.unlock()

    var isActive = false
    var visited = Handle.none
    Worker.forEach(below: slots) { worker in
      if let (operation, start) = worker.takeUntimed() {
        Operation.startTimeout(of: operation, from: start, &effects)
      }
      worker.stuckFollower().promote(&effects)
      for depth in 0...Runner.deepestFamily where worker.lane(at: depth) != visited {
        let handle = worker.lane(at: depth)
        Operation.shareChildren(of: handle, &effects)
        guard let lane = Lane.lockIfAlive(handle) else { continue }
        visited = handle
        if lane.rescue(&effects) { isActive = true } else { wantsCensus = true }
        lane.publish(&effects)
      }
    }
    var blocked = 0
    Worker.forEach(below: wantsCensus ? slots : 0) { worker in
      if worker.isAtWork && worker.isBlocked(after: elapsed) { blocked += 1 }
    }
    adjustPool(blocked: blocked, isActive: isActive, &effects)
  }

  private mutating func adjustPool(blocked: Int, isActive: Bool, _ effects: inout Effects) {
    Pool.state.latch.lock()
    defer { Pool.state.latch.unlock() }
    Pool.state.blocked = blocked
    Pool.state.mayGrow = true
    let computing = Pool.state.awake - blocked
    if Pool.state.searching == 0, computing >= Pool.cpus, computing < 2 * Pool.cpus,
      Pool.state.lanes.promoteStarved(for: Self.starvationTicks, at: Pool.tick)
    {
      _ = Pool.rouse(mayHire: true, withPass: true)
    }
    Pool.updateBulletin()
    let hasLanes = Pool.state.lanes.count > 0
    if hasLanes { effects.wakeWorkers() }

    let isQuiet = !isActive && !hasLanes && seenWakeUps == Pool.state.wakeUps
    seenWakeUps = Pool.state.wakeUps
    quietTicks = isQuiet ? quietTicks + 1 : 0
    // Unless it is watched, the next lane to be listed wakes the watcher.
    Pool.state.isWatched = quietTicks < (Pool.state.awake == 0 ? 1 : 100)
    let isIdle = Pool.state.awake == 0 && !hasLanes
    let interval =
      !Pool.state.isWatched ? Self.slowTickTime : isIdle ? Self.idleTickTime : Self.tickTime
    nextTick = Pool.state.isWatched || Pool.state.awake > 0 ? interval.fromNow : .never
  }
}
