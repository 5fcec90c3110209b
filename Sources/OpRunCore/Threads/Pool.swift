import COpRun
import CPlatform
import Synchronization

/// The threads that all pool queues share.
///
/// No wake-up is lost: a worker goes idle under the latch only if no lane is listed or too many
/// are awake, and whoever lists a lane checks under the latch whether one should be woken. If all
/// that may be awake are busy, the watcher is ticking, and allows more when they block.
enum Pool {
  struct State: ~Copyable {
    let latch: Latch
    var lanes: RunList
    /// The latest to go idle is woken first, so that the others can retire.
    var idle: Chain<Worker>
    var total: Int
    var awake: Int
    /// Woken, and yet to look at the list.
    var searching: Int
    /// Those of them that a listed lane counts on. One whose lane was taken by another worker
    /// does not count for the next: it may be queued behind a busy thread.
    var promised: Int
    /// As of the watcher's last tick.
    var blocked: Int
    /// Whether it may grow past one thread a CPU before the next tick.
    var mayGrow: Bool
    /// It goes up whenever a worker is woken.
    var wakeUps: UInt32
    var isWatched: Bool
    /// How many of the workers' slots have ever been used.
    var slots: Int
    var signalMask: sigset_t
  }

  /// What runners read between jobs. Only hints, so all accesses are relaxed, except that the
  /// common lane is stored with release after it is made.
  private struct Bulletin: ~Copyable {
    let isContended: Atomic<Bool>
    let tick: Atomic<UInt32>
    let cpus: Atomic<Int>
    let commonLane: Atomic<UInt32>
  }

  static var state: State {
    @inline(__always) unsafeAddress { UnsafePointer(Shared.pool.address.typed()) }
    @inline(__always) unsafeMutableAddress { Shared.pool.address.typed() }
  }

  private static var bulletin: Bulletin {
    @inline(__always) unsafeAddress { UnsafePointer(Shared.bulletin.address.typed()) }
  }

  /// Whether runners should take turns.
  @inline(__always) static var isContended: Bool { bulletin.isContended.load(ordering: .relaxed) }

  @inline(__always) static var cpus: Int { bulletin.cpus.load(ordering: .relaxed) }

  static var tick: UInt32 {
    @inline(__always) get { bulletin.tick.load(ordering: .relaxed) }
    set { bulletin.tick.store(newValue, ordering: .relaxed) }
  }

  private static var allowance: Int { min(cpus + state.blocked, Settings.maxThreads) }

  /// The lane for callbacks that have no queue. Making it starts no thread.
  @inline(__always)
  static func commonLane() throws(Code) -> Lane {
    let packed = bulletin.commonLane.load(ordering: .acquiring)
    return packed != 0 ? Lane(packed: packed) : try makeCommonLane()
  }

  /// Whatever can lead to a callback without a queue has made it first.
  static var existingCommonLane: Lane {
    Lane(packed: bulletin.commonLane.load(ordering: .acquiring))
  }

  @inline(never)
  private static func makeCommonLane() throws(Code) -> Lane {
    let lane = Lane(locked: .empty, width: 0, in: try Lane.slab.allocate())
    lane.unlock()
    let race = bulletin.commonLane.compareExchange(
      expected: 0, desired: lane.packed, ordering: .acquiringAndReleasing)
    if !race.exchanged {
      lane.lock()
      lane.destroy()
    }
    return existingCommonLane
  }

  /// Makes sure that there is a worker, and returns the common lane.
  static func start() throws(Code) -> Lane {
    let lane = try commonLane()
    state.latch.lock()
    learnMachine()
    let hasWorker = state.total > 0 || hire()
    state.latch.unlock()
    guard hasWorker else { throw .noMemory }
    try? Watcher.start()
    return lane
  }

  /// Needs the latch.
  static func learnMachine() {
    guard cpus == 0 else { return }
    bulletin.cpus.store(Processors.count(), ordering: .relaxed)
    state.signalMask = System.signalMask
  }

  /// The lane is locked. One that is already listed has lost its last runner.
  @inline(never)
  static func list(_ lane: Lane, isAlone: Bool, isAgain: Bool, _ effects: inout Effects) {
    state.latch.lock()
    if !isAgain { state.lanes.append(lane) }
    if isAlone && lane.fields.listing.isInList {
      lane.fields.listing = .alone(since: UInt8(truncatingIfNeeded: tick))
    }
    if wantsWorker || !state.isWatched { effects.wakeWorkers() }
    updateBulletin()
    state.latch.unlock()
  }

  private static var wantsWorker: Bool {
    state.lanes.count > state.promised && (state.awake < allowance || state.total == 0)
  }

  /// Wakes or starts workers for the listed lanes, and has the watcher keep an eye on them.
  @inline(never)
  static func dispatch() {
    state.latch.lock()
    learnMachine()
    while wantsWorker, rouse(mayHire: state.total < cpus || state.mayGrow) {}
    let needsWatcher = !state.isWatched
    state.isWatched = true
    state.latch.unlock()
    if needsWatcher { Watcher.wake() }
  }

  /// Puts one more worker to work. It needs the latch, and lets go of it for a while.
  static func rouse(mayHire: Bool, withPass: Bool = false) -> Bool {
    guard var worker = state.idle.last else { return mayHire && hire(withPass: withPass) }
    if let other = worker.chain.previous, worker.isQueuedBehindCaller { worker = other }
    state.idle.remove(worker)
    let isAsleep = worker.call(withPass: withPass)
    didWake()
    guard isAsleep else { return true }
    state.latch.unlock()
    worker.wake()
    state.latch.lock()
    return true
  }

  /// Starting a thread under the latch is slow, but rare, and keeps `total` true.
  private static func hire(withPass: Bool = false) -> Bool {
    guard state.total < Settings.maxThreads, let worker = Worker.vacant(below: &state.slots),
      worker.start(withPass: withPass)
    else { return false }
    if state.total >= cpus { state.mayGrow = false }
    state.total += 1
    didWake()
    return true
  }

  private static func didWake() {
    state.awake += 1
    state.searching += 1
    state.promised += 1
    state.wakeUps &+= 1
  }

  /// Sleeps until there is a lane to serve. Nil when the worker should retire. The only effect that
  /// may be pending is the waking of workers.
  static func nextLane(for worker: Worker, _ effects: inout Effects) -> Lane? {
    state.latch.lock()
    defer {
      updateBulletin()
      state.latch.unlock()
    }
    while true {
      let hasPass = worker.endSearch(&state.searching)
      let lane = state.awake <= allowance || hasPass ? state.lanes.popFirst() : nil
      state.promised = min(max(state.promised - (lane == nil ? 0 : 1), 0), state.searching)
      if let lane { return lane }
      guard effects.isEmpty else {
        state.latch.unlock()
        try? effects.perform()
        state.latch.lock()
        continue
      }
      state.awake -= 1
      updateBulletin()
      guard idle(worker) else {
        state.total -= 1
        return nil
      }
    }
  }

  /// Returns whether it was called back. It needs the latch, and lets go of it meanwhile.
  private static func idle(_ worker: Worker) -> Bool {
    state.idle.append(worker)
    worker.beginIdling()
    var deadline: Time?
    while !worker.isCalled {
      if state.total > Settings.maxThreads || state.total > 1 && deadline?.hasPassed == true {
        state.idle.remove(worker)
        return false
      }
      // The last worker stays, and wakes for nothing.
      deadline = state.total > 1 ? deadline ?? Time.milliseconds(4000).fromNow : nil
      state.latch.unlock()
      worker.sleep(until: deadline ?? .never)
      state.latch.lock()
    }
    return true
  }

  /// Lets idle workers see a new limit.
  static func setMaxThreads(_ count: UInt32) throws(Code) {
    guard count >= 1, count <= OPRUN_MAX_THREADS else { throw .badArgument }
    state.latch.lock()
    Settings.maxThreads = Int(count)
    var surplus = state.total - Int(count)
    while surplus > 0, rouse(mayHire: false) { surplus -= 1 }
    updateBulletin()
    let isInUse = state.total > 0
    state.latch.unlock()
    if isInUse { dispatch() }
  }

  /// Needs the latch.
  static func updateBulletin() {
    let isContended = state.lanes.count > state.searching || state.awake > allowance
    if isContended != Self.isContended {
      bulletin.isContended.store(isContended, ordering: .relaxed)
    }
  }
}
