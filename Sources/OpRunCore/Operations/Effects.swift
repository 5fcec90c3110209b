import OpRunErrors
import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

/// What a thread must still do once it has let go of its locks. Work that spreads (a failure down
/// a chain, a cancel through a nest) queues up here too, which is why nothing recurses. The lists
/// are threaded through the records, so ending work needs no memory.
public struct Effects {
  public var wakes = Wakes()
  public var garbage = Garbage()
  var holds = HoldStock()
  private var deadExtras = Fifo<Extras>()
  private var endings = Fifo<Message>()
  private var chores = Fifo<Queue.Chore>()
  private var delegations = Fifo<Delegation>()
  /// Cancel handlers, to post to a queue or to run here. Both wait for the sweeps (G6).
  private var handlersToPost = Fifo<Listener>()
  var handlersToRun = Fifo<Listener>()
  private var mustSweep = false
  /// Whether any of the private ones may be pending.
  private var isPending = false
  /// The watcher must not run the program's `destroy` functions, so it leaves endings to the pool.
  private var isOnWatcher = false

  public init() {}

  /// For a timer's function.
  static func onWatcher(_ body: (inout Effects) -> Void) {
    var effects = Effects()
    effects.isOnWatcher = true
    body(&effects)
    try? effects.perform()
  }

  /// Whether it has more to do than to wake threads.
  var hasWork: Bool { isPending || !garbage.isEmpty }
  var hasGarbage: Bool { !deadExtras.isEmpty || !garbage.isEmpty }

  mutating func sweep() { (mustSweep, isPending) = (true, true) }

  /// For an operation that has no callback to run on its own queue.
  mutating func end(_ operation: Operation) {
    guard !isOnWatcher else { return Queue.urgent.post(Message(operation), &self) }
    endings.append(Message(operation))
    isPending = true
  }

  mutating func tend(_ queue: Queue) {
    chores.append(Queue.Chore(address: queue.address))
    isPending = true
  }

  mutating func collect(_ extras: Extras) {
    deadExtras.append(extras)
    isPending = true
  }

  mutating func forwardStop(_ delegation: Delegation) {
    delegations.append(delegation)
    isPending = true
  }

  mutating func call(handler: Listener) {
    if handler.fields.$queue {
      handlersToPost.append(handler)
    } else {
      handlersToRun.append(handler)
    }
    isPending = true
  }

  /// The caller holds no lock.
  @inline(__always)
  public mutating func perform() throws(Forked) {
    wakes.perform()
    if _slowPath(hasWork) { try performAll() }
  }

  @inline(never)
  private mutating func performAll() throws(Forked) {
    while true {
      spreadStops()
      if let operation = endings.popFirst()?.operation {
        try operation.receive(on: nil, &self)
      } else if let chore = chores.popFirst() {
        Queue(address: chore.address).doChores(&self)
      } else if hasGarbage {
        try collectGarbage()
      } else if let handler = handlersToRun.popFirst() {
        do { try handler.runHere(&self) } catch { throw abort() }
      } else {
        isPending = false
        return
      }
    }
  }

  /// Frees what is dead, which may run the program's `destroy` functions.
  @inline(never)
  mutating func collectGarbage() throws(Forked) {
    while hasGarbage {
      spreadStops()
      let value = deadExtras.popFirst()?.free(&self) ?? garbage.freeFirst()
      wakes.perform()
      guard let value, value.destroyer != nil else { continue }
      do { try destroy(value) } catch { throw abort() }
    }
  }

  /// What a thread has put off until a `destroy` function returns.
  private struct Postponed {
    var effects = Effects()
    let outer = Thread.current.postponed
  }

  /// The function may wait for an operation that this thread has yet to end. Ending those first
  /// could recurse, so such a wait passes them to the pool.
  private mutating func destroy(_ value: OwnedValue) throws(Forked) {
    var postponed = Postponed()
    swapEndings(with: &postponed.effects)
    try withUnsafeMutablePointer(to: &postponed) { address throws(Forked) in
      Thread.current.postponed = UnsafeMutableRawPointer(address)
      try Thread.call(value.destroy)
    }
    Thread.current.postponed = postponed.outer
    swapEndings(with: &postponed.effects)
  }

  /// For a call that is about to block. Only if no worker can be had does it end them here, inside
  /// the program's function.
  static func passOnPostponed() throws(Forked) {
    var next = Thread.current.postponed
    while let postponed: UnsafeMutablePointer<Postponed> = next?.typed() {
      var effects = Effects()
      effects.swapEndings(with: &postponed.pointee.effects)
      while let chore = effects.chores.popFirst() {
        Queue(address: chore.address).doChores(&effects)
      }
      while !effects.endings.isEmpty, (try? Demand.startWorker()) != nil,
        let ending = effects.endings.popFirst()
      {
        Queue.urgent.post(ending, &effects)
      }
      try effects.performAll()
      next = postponed.pointee.outer
    }
  }

  private mutating func swapEndings(with other: inout Effects) {
    swap(&endings, &other.endings)
    swap(&chores, &other.chores)
  }

  /// It runs none of the program's code, and comes before all that does (G6).
  private mutating func spreadStops() {
    while forwardStops() || mustSweep {
      if mustSweep { Sweeps.run(&self) }
      mustSweep = false
    }
    while let handler = handlersToPost.popFirst(), let queue = handler.fields.queue {
      queue.hold()
      queue.post(Message(handler), &self)
      queue.dropHold()
    }
    wakes.perform()
  }

  /// Returns whether there were any.
  mutating func forwardStops() -> Bool {
    guard !delegations.isEmpty else { return false }
    while let delegation = delegations.popFirst() { delegation.forwardStop(&self) }
    return true
  }

  /// What is left to do belongs to the parent of a fork.
  mutating func abort() -> Forked {
    self = Effects()
    return Forked()
  }
}

extension Message {
  init(_ operation: Operation) { self.init(packed: operation.packed) }
  init(_ listener: Listener) { self.init(packed: listener.packed | 1 << 31) }

  var operation: Operation? { packed >> 31 == 0 ? Operation(packed: packed) : nil }
  var listener: Listener { Listener(packed: packed & ~(1 << 31)) }
}
