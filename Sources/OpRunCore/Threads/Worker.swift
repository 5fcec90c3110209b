import COpRun
import CPlatform
import Synchronization

/// A thread of the pool. Its slot is never freed, so the watcher may look at it at any time.
struct Worker: Chained {
  private enum Call: UInt32 { case none, asleep, called }

  private struct Fields: ~Copyable {
    /// A `Call`. Relaxed, as the worker takes the pool's latch before it acts on one.
    let futex = Futex()

    // For the watcher. Relaxed, as a stale value costs it one tick at most, and handles are checked;
    // but `isAtWork` is set with release, so that its clock and thread are known by then.
    let lanes = InlineArray<8, Atomic<UInt64>> { _ in Atomic(0) }
    /// The last operation that it started without setting its timeout.
    let untimed = Atomic<UInt64>(0)
    /// The next in the convoy that it is delivering.
    let follower = Atomic<UInt64>(0)
    let isAtWork = Atomic(false)
    let thread = Atomic<Int32>(0)
    let clock = Atomic<clockid_t>(0)

    // The pool's latch guards these.
    var chain = ChainLinks<Worker>()
    var isTaken = false
    var isSearching = false
    /// It may serve one lane even though enough workers are awake.
    var hasPass = false
    /// Where it went idle.
    var cpu: Int32 = 0

    /// Its own thread's: the serial number of the last pair of hooks that it has started.
    var lastHook: UInt32 = 0
    /// The settings' latch guards this: the pair that it is inside, or 0.
    var runningHook: UInt32 = 0

    // The watcher's.
    var seenTime = Time.zero
    var seenUntimed = Handle.none
    var untimedSince: Time?
    var seenFollower = Follower.none
    var seemsBlocked = false
  }

  let packed: UInt32

  private var fields: Fields {
    @inline(__always) unsafeAddress { UnsafePointer(address.typed()) }
    @inline(__always) nonmutating unsafeMutableAddress { address.typed() }
  }

  @inline(__always)
  private var address: UnsafeMutableRawPointer { Shared.workers.address + 192 &* Int(packed &- 1) }

  var chain: ChainLinks<Worker> {
    get { fields.chain }
    nonmutating set { fields.chain = newValue }
  }

  var runningHook: UInt32 {
    get { fields.runningHook }
    nonmutating set { fields.runningHook = newValue }
  }

  static func forEach(below slots: Int, _ visit: (Worker) -> Void) {
    for slot in 0..<slots { visit(Worker(packed: UInt32(slot + 1))) }
  }

  var isAtWork: Bool { fields.isAtWork.load(ordering: .acquiring) }
  var isCallers: Bool { fields.thread.load(ordering: .relaxed) == platform_thread_id() }

  // MARK: Under the pool's latch

  static func vacant(below slots: inout Int) -> Worker? {
    for slot in 0..<slots where !Worker(packed: UInt32(slot + 1)).fields.isTaken {
      return Worker(packed: UInt32(slot + 1))
    }
    guard slots < OPRUN_MAX_THREADS else { return nil }
    slots += 1
    let worker = Worker(packed: UInt32(slots))
    precondition(MemoryLayout<Fields>.size <= 192)
    worker.address.typed().initialize(to: Fields())
    return worker
  }

  func start(withPass: Bool) -> Bool {
    _ = call(withPass: withPass)
    let argument = UnsafeMutableRawPointer(bitPattern: UInt(packed))
    fields.isTaken = System.startThread(
      stackSize: Settings.stackSize,
      { argument in
        try? Worker(packed: UInt32(UInt(bitPattern: argument))).main()
        return nil
      }, argument)
    return fields.isTaken
  }

  /// Returns whether it needs a `wake` as well.
  func call(withPass: Bool) -> Bool {
    (fields.isSearching, fields.hasPass) = (true, withPass)
    return fields.futex.word.exchange(Call.called.rawValue, ordering: .relaxed)
      == Call.asleep.rawValue
  }

  /// Returns whether it has a pass.
  func endSearch(_ searching: inout Int) -> Bool {
    if fields.isSearching { searching -= 1 }
    defer { (fields.isSearching, fields.hasPass) = (false, false) }
    return fields.hasPass
  }

  func beginIdling() {
    fields.futex.word.store(Call.none.rawValue, ordering: .relaxed)
    fields.cpu = platform_current_cpu()
  }

  /// It is not asleep, so no wake-up would move it off the caller's CPU.
  var isQueuedBehindCaller: Bool {
    fields.futex.word.load(ordering: .relaxed) == Call.none.rawValue
      && fields.cpu == platform_current_cpu()
  }

  var isCalled: Bool { fields.futex.word.load(ordering: .relaxed) == Call.called.rawValue }

  // MARK: With no latch

  func wake() { fields.futex.wakeAll() }

  func sleep(until deadline: Time) {
    Patience.wait {
      isCalled
    } sleep: {
      Effects.payOwedHolds()
      let seen = fields.futex.word.compareExchange(
        expected: Call.none.rawValue, desired: Call.asleep.rawValue, ordering: .relaxed)
      guard seen.original != Call.called.rawValue else { return }
      fields.futex.sleep(while: Call.asleep.rawValue, until: deadline)
    }
  }

  /// Tells the watcher which lane it serves at this depth of compounds, or whose plan it follows.
  @inline(__always)
  func show(_ lane: Handle, at depth: Int) {
    fields.lanes[depth].store(lane.bits, ordering: .relaxed)
  }

  func lane(at depth: Int) -> Handle { Handle(bits: fields.lanes[depth].load(ordering: .relaxed)) }

  @inline(__always)
  func show(untimed operation: Handle) { fields.untimed.store(operation.bits, ordering: .relaxed) }

  /// For the watcher. It is told of an operation once, at the second tick that finds it here.
  func takeUntimed() -> (operation: Handle, since: Time)? {
    let operation = Handle(bits: fields.untimed.load(ordering: .relaxed))
    if operation == fields.seenUntimed { return fields.untimedSince.take().map { (operation, $0) } }
    (fields.seenUntimed, fields.untimedSince) = (operation, .now)
    return nil
  }

  @inline(__always)
  func show(_ follower: Follower) { fields.follower.store(follower.bits, ordering: .relaxed) }

  /// For the watcher: one that was waiting at the last tick too.
  func stuckFollower() -> Follower {
    let follower = Follower(bits: fields.follower.load(ordering: .relaxed))
    defer { fields.seenFollower = follower }
    return follower == fields.seenFollower ? follower : .none
  }

  @inline(__always)
  func runNewHooks() throws(Forked) {
    if fields.lastHook != Hooks.latest { try Hooks.runStarts(after: &fields.lastHook, on: self) }
  }

  /// For the watcher: whether it is neither on a CPU nor queued for one. Its CPU time tells
  /// cheaply if it is surely computing or still blocked; otherwise the kernel is asked.
  func isBlocked(after elapsed: Time) -> Bool {
    let time = Time(clock: fields.clock.load(ordering: .relaxed))
    let used = time - fields.seenTime
    fields.seenTime = time
    if used * 4 >= elapsed * 3 {
      fields.seemsBlocked = false
    } else if used != .zero || !fields.seemsBlocked {
      let isRunnable = Processors.isRunnable(thread: fields.thread.load(ordering: .relaxed))
      fields.seemsBlocked = !(isRunnable ?? (used * 4 >= elapsed))
    }
    return fields.seemsBlocked
  }

  private func main() throws(Forked) {
    platform_name_thread(cString("oprun-worker"))
    System.signalMask = Pool.state.signalMask
    fields.thread.store(platform_thread_id(), ordering: .relaxed)
    fields.clock.store(System.threadClock, ordering: .relaxed)
    fields.lastHook = 0
    try runNewHooks()
    var effects = Effects()
    while let lane = Pool.nextLane(for: self, &effects) {
      fields.isAtWork.store(true, ordering: .releasing)
      lane.lockForRunner()
      try Runner.serve(locked: lane, .worker(self), &effects)
      lane.publish(&effects)
      try effects.performSparingWorkers()
      fields.isAtWork.store(false, ordering: .relaxed)
    }
    try Hooks.runExits(from: fields.lastHook, on: self)
    Pool.state.latch.lock()
    fields.isTaken = false
    Pool.state.latch.unlock()
  }
}
