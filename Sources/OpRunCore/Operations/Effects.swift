/// What a thread must still do once it has let go of its latches. Work that spreads (a failure
/// down a chain, a cancel through a nest) queues up here too, which is why nothing recurses.
struct Effects {
  /// Lanes whose sweep had begun already. Another thread may have that, and this one cannot wait.
  private var sharedSweeps = Buffer<Lane>()
  private var signals: UInt64 = 0
  private var sweeps = Fifo<Sweep>()
  private var secondSweeps = Fifo<Sweep>()
  private var endings = Fifo<Task>()
  private var chores = Fifo<Chore>()
  private var deadExtras = Fifo<Extras>()
  private var deadErrors = Fifo<ErrorRecord>()
  private var handlers = Fifo<Task>()
  var abandonedLanes = Fifo<Sweep>()
  var flags = Flags.empty

  struct Flags: FlagSet {
    let rawValue: UInt32

    fileprivate static var pending: Flags { Flags(rawValue: 1) }
    fileprivate static var wantsWorkers: Flags { Flags(rawValue: 2) }
    fileprivate static var wantsWatcher: Flags { Flags(rawValue: 4) }
    /// Sweeps leave the lanes of an abandoned compound in `abandonedLanes`.
    static var abandoning: Flags { Flags(rawValue: 8) }
    /// The program's own cancel is under way, so handlers may run on this thread.
    static var cancelling: Flags { Flags(rawValue: 16) }
    /// The watcher must not run the program's `destroy` functions, so it leaves endings to the pool.
    static var watchers: Flags { Flags(rawValue: 32) }
  }

  @inline(__always)
  init() {}

  @inline(__always) mutating func wakeWorkers() { flags.insert(.wantsWorkers | .pending) }
  @inline(__always) mutating func wakeWatcher() { flags.insert(.wantsWatcher | .pending) }

  @inline(__always)
  mutating func wake(_ signal: Signal) {
    signals |= 1 &<< UInt64(signal.number)
    flags.insert(.pending)
  }

  @inline(never)
  mutating func sweep(_ lane: Lane) {
    sweeps.append(Sweep(lane))
    flags.insert(.pending)
  }

  /// The lane is locked. False without memory.
  mutating func sweepAlongside(_ lane: Lane) -> Bool {
    guard (try? sharedSweeps.append(lane)) != nil else { return false }
    lane.fields.holds += 1
    flags.insert(.pending)
    return true
  }

  /// The innermost goes first, so that a lane counts as being swept until all below it are done.
  @inline(never)
  mutating func sweepAgain(_ lane: Lane) {
    secondSweeps.prepend(Sweep(lane))
    flags.insert(.pending)
  }

  /// For an operation that has no callback to run on its own lane.
  mutating func end(_ operation: Operation) {
    guard !flags.contains(.watchers) else {
      operation.life.insert(.endsOnPool)
      return Pool.existingCommonLane.post(Task(operation), &self)
    }
    endings.append(Task(operation))
    flags.insert(.pending)
  }

  @inline(never)
  mutating func tend(_ lane: Lane) {
    chores.append(Chore(lane))
    flags.insert(.pending)
  }

  mutating func bury(_ extras: Extras) {
    deadExtras.append(extras)
    flags.insert(.pending)
  }

  @inline(never)
  mutating func bury(_ error: ErrorRecord) {
    deadErrors.append(error)
    flags.insert(.pending)
  }

  /// One with a lane is posted there as soon as the sweeps are done (G6). Any other runs here.
  mutating func call(handler: Listener) {
    if handler.fields.$lane {
      handlers.prepend(Task(handler))
    } else {
      handlers.append(Task(handler))
    }
    flags.insert(.pending)
  }

  @inline(__always) var isEmpty: Bool { !flags.contains(.pending) }
  private var hasSweeps: Bool { !sweeps.isEmpty || !sharedSweeps.isEmpty }
  private var laneOfFirstHandler: Lane? { handlers.first?.listener?.fields.lane }
  @inline(__always) var hasBurials: Bool { !deadExtras.isEmpty || !deadErrors.isEmpty }

  /// Drops a retired operation's hold on its lane. A thread saves these up, as they come in runs
  /// for one lane, whose latch is busy.
  @inline(__always)
  mutating func dropHold(on lane: Packed<Lane>) {
    guard ThreadState.current.owedLane == lane, ThreadState.current.owedHolds < 4096 else {
      return owe(lane.wrappedValue)
    }
    ThreadState.current.owedHolds &+= 1
  }

  /// Pays what the thread owes, and starts a new account.
  @inline(never)
  mutating func owe(_ lane: Lane?) {
    ThreadState.current.owedLane.wrappedValue?.dropHolds(ThreadState.current.owedHolds, &self)
    let isPaidAtExit = ThreadState.current.cache != nil
    ThreadState.current.owedLane.wrappedValue = isPaidAtExit ? lane : nil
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
    if !isEmpty { try performAll(sparingWorkers: false) }
  }

  /// For a worker that may be about to look for a lane, and so could take the one that it has
  /// listed. It must `perform` before it runs the program's code, or waits.
  @inline(__always)
  mutating func performSparingWorkers() throws(Forked) {
    if !isEmpty { try performAll(sparingWorkers: true) }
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
    var (sweptOnce, sweptTwice, joined) = (0, 0, Table())
    defer { joined.discard() }
    while true {
      if let sweep = sweeps.popFirst() {
        sweep.lane.sweepUnstarted(&self)
      } else if sweptOnce < sharedSweeps.count {
        let lane = sharedSweeps[sweptOnce]
        // Each level of a nest could lead to all those below it again.
        if (try? joined.insert(lane.handle.bits)) == false {
          sharedSweeps[sweptOnce] = sharedSweeps[sharedSweeps.count - 1]
          _ = sharedSweeps.popLast()
          lane.dropHolds(1, &self)
          continue
        }
        _ = lane.sweep(includingRunning: false, isJoining: true, &self)
        sweptOnce += 1
      } else if sweptTwice < sharedSweeps.count {
        let lane = sharedSweeps[sweptTwice]
        _ = lane.sweep(includingRunning: true, isJoining: true, &self)
        lane.dropHolds(1, &self)
        sweptTwice += 1
      } else if let sweep = secondSweeps.popFirst() {
        sweep.lane.sweepRunning(&self)
      } else if let lane = laneOfFirstHandler {
        lane.post(handlers.popFirst(), &self)
      } else {
        return sharedSweeps.discard()
      }
    }
  }

  @inline(never)
  private mutating func performAll(sparingWorkers: Bool) throws(Forked) {
    while true {
      let isBrief = !hasSweeps && endings.isEmpty && handlers.isEmpty
      performWakes(sparingWorkers: sparingWorkers && isBrief)
      if hasSweeps || laneOfFirstHandler != nil {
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
        flags.set(.pending, flags.contains(.wantsWorkers))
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
  private mutating func performWakes(sparingWorkers: Bool = false) {
    if flags.contains(.wantsWorkers) && !sparingWorkers {
      flags.remove(.wantsWorkers)
      Pool.dispatch()
    }
    if flags.contains(.wantsWatcher) {
      flags.remove(.wantsWatcher)
      Watcher.wake()
    }
    while signals != 0 {
      Signal(number: signals.trailingZeroBitCount).raise()
      signals &= signals &- 1
    }
  }
}
