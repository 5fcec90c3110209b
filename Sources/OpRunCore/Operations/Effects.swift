/// What a thread must still do once it has let go of its latches. Work that spreads (a failure
/// down a chain, a cancel through a nest) queues up here too, which is why nothing recurses.
struct Effects {
  private var isPending = false
  private var wantsWorkers = false
  private var wantsWatcher = false
  private var signals: UInt64 = 0
  private var sweeps = Fifo<Sweep>()
  private var secondSweeps = Fifo<Sweep>()
  private var endings = Fifo<Task>()
  private var chores = Fifo<Chore>()
  private var deadExtras = Fifo<Extras>()
  private var deadErrors = Fifo<ErrorRecord>()
  private var handlers = Fifo<Task>()
  /// While this is set, sweeps leave the lanes of an abandoned compound in the list below.
  var isAbandoning = false
  /// The program's own cancel is under way, so handlers may run on this thread.
  var isCancelling = false
  /// It must not run the program's `destroy` functions, so it leaves endings to the pool.
  var isWatchers = false
  /// A lane that another thread is sweeping, and that the program's cancel cannot wait for.
  @Packed private var sharedSweep: Lane?
  var abandonedLanes = Fifo<Sweep>()

  @inline(__always)
  init() {}

  @inline(__always) mutating func wakeWorkers() { (wantsWorkers, isPending) = (true, true) }
  @inline(__always) mutating func wakeWatcher() { (wantsWatcher, isPending) = (true, true) }

  @inline(__always)
  mutating func wake(_ signal: Signal) {
    signals |= 1 &<< UInt64(signal.number)
    isPending = true
  }

  mutating func sweep(_ lane: Lane) {
    sweeps.append(Sweep(lane))
    isPending = true
  }

  /// The lane is locked.
  mutating func sweepAlongside(_ lane: Lane) {
    guard !$sharedSweep else { return }
    lane.fields.holds += 1
    sharedSweep = lane
    isPending = true
  }

  mutating func sweepAgain(_ lane: Lane) {
    secondSweeps.append(Sweep(lane))
    isPending = true
  }

  /// For an operation that has no callback to run on its own lane.
  mutating func end(_ operation: Operation) {
    guard !isWatchers else {
      operation.life.insert(.endsOnPool)
      return Pool.existingCommonLane.post(Task(operation), &self)
    }
    endings.append(Task(operation))
    isPending = true
  }

  mutating func tend(_ lane: Lane) {
    chores.append(Chore(lane))
    isPending = true
  }

  mutating func bury(_ extras: Extras) {
    deadExtras.append(extras)
    isPending = true
  }

  mutating func bury(_ error: ErrorRecord) {
    deadErrors.append(error)
    isPending = true
  }

  mutating func call(handler: Listener) {
    handlers.append(Task(handler))
    isPending = true
  }

  @inline(__always) var hasBurials: Bool { !deadExtras.isEmpty || !deadErrors.isEmpty }

  /// Drops a retired operation's hold on its lane. A thread saves these up, as they come in runs
  /// for one lane, whose latch is busy.
  @inline(__always)
  mutating func dropHold(on lane: Lane) {
    guard ThreadState.current.owedLane == lane, ThreadState.current.owedHolds < 4096 else {
      return owe(lane)
    }
    ThreadState.current.owedHolds &+= 1
  }

  /// Pays what the thread owes, and starts a new account.
  @inline(never)
  mutating func owe(_ lane: Lane?) {
    ThreadState.current.owedLane?.dropHolds(ThreadState.current.owedHolds, &self)
    let isPaidAtExit = ThreadState.current.cache != nil
    ThreadState.current.owedLane = isPaidAtExit ? lane : nil
    ThreadState.current.owedHolds = 1
    if !isPaidAtExit { lane?.dropHolds(1, &self) }
  }

  /// Freeing a lane runs none of the program's code.
  static func payOwedHolds() {
    var effects = Effects()
    effects.owe(nil)
    try? effects.perform()
  }

  @inline(__always)
  mutating func perform() throws(Forked) {
    if isPending { try performAll() }
  }

  /// Frees what is dead, which may run the program's `destroy` functions.
  @inline(never)
  mutating func performBurials() throws(Forked) {
    while hasBurials {
      performSweeps()
      performWakes()
      let parcel = deadExtras.popFirst()?.dispose(&self) ?? deadErrors.popFirst()?.dispose(&self)
      do { try ThreadState.call { parcel?.destroy() } } catch { throw abort() }
    }
  }

  /// They run none of the program's code, and all end before any of that does (G6).
  @inline(never)
  private mutating func performSweeps() {
    var shared: Lane?
    while true {
      if let sweep = sweeps.popFirst() {
        sweep.lane.sweepUnstarted(&self)
      } else if shared == nil, let lane = sharedSweep {
        shared = lane
        _ = lane.sweep(includingRunning: false, &self)
      } else if let sweep = secondSweeps.popFirst() {
        sweep.lane.sweepRunning(&self)
      } else if let lane = shared {
        (shared, sharedSweep) = (nil, nil)
        _ = lane.sweep(includingRunning: true, &self)
        lane.dropHolds(1, &self)
      } else {
        return
      }
    }
  }

  @inline(never)
  private mutating func performAll() throws(Forked) {
    while true {
      performWakes()
      if $sharedSweep || !sweeps.isEmpty {
        performSweeps()
      } else if let operation = endings.popFirst()?.operation {
        try operation.endWithoutCallbacks(&self)
      } else if let chore = chores.popFirst() {
        chore.lane.doChores(&self)
      } else if hasBurials {
        try performBurials()
      } else if let handler = handlers.popFirst()?.listener {
        do { try handler.runHere(&self) } catch { throw abort() }
      } else {
        isPending = false
        return
      }
    }
  }

  /// What is left to do belongs to the parent of a fork.
  mutating func abort() -> Forked {
    self = Effects()
    return Forked()
  }

  @inline(never)
  private mutating func performWakes() {
    if wantsWorkers {
      wantsWorkers = false
      Pool.dispatch()
    }
    if wantsWatcher {
      wantsWatcher = false
      Watcher.wake()
    }
    while signals != 0 {
      Signal(number: signals.trailingZeroBitCount).raise()
      signals &= signals &- 1
    }
  }
}
