import Synchronization

/// An operation that needs attention on a lane, or a listener that is due there.
struct Task: Queued {
  let packed: UInt32

  @inline(__always) init(packed: UInt32) { self.packed = packed }
  @inline(__always) init(_ operation: Operation) { packed = operation.packed }
  @inline(__always) init(_ listener: Listener) { packed = listener.packed | 1 << 31 }
  /// See `Convoy`.
  @inline(__always) init(leader: Operation) { packed = leader.packed | 1 << 30 }

  @inline(__always) var address: UnsafeMutableRawPointer { Arena.address(of: packed & ~(3 << 30)) }
  @inline(__always) var isLeader: Bool { packed & 1 << 30 != 0 }
  @inline(__always) var operation: Operation? { isListener ? nil : Operation(address: address) }
  @inline(__always) var listener: Listener? { isListener ? Listener(address: address) : nil }
  @inline(__always) private var isListener: Bool { packed >> 31 != 0 }

  var link: Packed<Task> {
    @inline(__always) get {
      isListener ? Listener(address: address).fields.link : Operation(address: address).fields.link
    }
    @inline(__always) nonmutating set {
      operation?.fields.link = newValue
      listener?.fields.link = newValue
    }
  }
}

/// A lane in one of a thread's lists: of those with chores, or of those that it must sweep.
struct ListedLane<let list: Int>: Queued {
  let lane: Lane

  init(_ lane: Lane) { self.lane = lane }
  init(packed: UInt32) { lane = Lane(packed: packed) }
  var packed: UInt32 { lane.packed }

  var link: Packed<Self> {
    get { Packed(bits: lane.porch.links[list]) }
    nonmutating set { lane.porch.links[list] = newValue.bits }
  }
}

typealias Chore = ListedLane<0>
typealias Sweep = ListedLane<1>

/// The part of a lane that is used without its latch, on a cache line of its own, so that those
/// who finish operations do not get in the way of those who add them.
struct Porch: ~Copyable {
  /// It is set under the lane's latch, before the lane has any runner.
  @Packed var loop: Loop?

  /// It guards the next three. The inbox is filled and emptied under the lane's latch as well, so
  /// while it is not empty, a runner is sure to come for it.
  let inboxLatch = Latch()
  var inbox = Fifo<Task>()
  /// What finished away from the lane's runners.
  var finished = Outcomes()
  var isRoomWatched = false

  /// Written under the lane's latch. Relaxed is enough: the policy is set before the lane is
  /// shared, and a new audience is owed only the events that come after it was registered.
  let rules: Atomic<UInt8>
  /// The stride that the last family under this lane reached. Only a hint, so relaxed.
  let familyStride = Atomic<UInt8>(1)

  /// Whether a sweep's first pass took in the running compounds. It belongs to that sweep.
  var isSweptInDepth = false

  /// The run list's latch guards this.
  var chain = ChainLinks<Lane>()

  /// The lowest priority that a runner may have claimed. The lane's latch guards it.
  var claimedPriority: Int32 = 0
  /// They belong to the effects that the lane is in.
  var links = InlineArray<2, UInt32>(repeating: 0)

  @inline(__always)
  init(rules: Rules) { self.rules = Atomic(rules.rawValue) }
}

extension Lane {
  /// Queues a task, and counts an operation that has finished. Needs no latch.
  @inline(never)
  func post(_ task: Task?, counting outcome: Outcome? = nil, _ effects: inout Effects) {
    porch.inboxLatch.lock()
    if let outcome {
      porch.finished[outcome] &+= 1
      if porch.isRoomWatched {
        porch.isRoomWatched = false
        effects.wake(Signal(for: self))
      }
    }
    let isFirst = porch.inbox.isEmpty
    if let task, !isFirst {
      if _slowPath(porch.inbox.last?.isLeader == true) { closeConvoy(before: task) }
      porch.inbox.append(task)
    }
    porch.inboxLatch.unlock()
    if let task, isFirst { postFirst(task, &effects) }
  }

  @inline(never)
  private func postFirst(_ task: Task, _ effects: inout Effects) {
    lock()
    porch.inboxLatch.lock()
    if has(.queue) { closeConvoy(before: task) }
    porch.inbox.append(task)
    porch.inboxLatch.unlock()
    fields.flags.insert(.inboxFilled)
    // A brisk claim ends within microseconds, or else the watcher ends it.
    if !isBrisk || has(.onLoop) { haltRunners() }
    publish(&effects)
  }

  /// Returns whether the tasks seem to be many. They are mostly in the order of their cells, and
  /// the cells past the last are still in use on another CPU.
  @inline(never)
  func emptyInbox() -> Bool {
    porch.inboxLatch.lock()
    swap(&fields.due, &porch.inbox)
    porch.inboxLatch.unlock()
    fields.flags.remove(.inboxFilled)
    guard let first = fields.due.first?.address, let last = fields.due.last?.address else {
      return false
    }
    let isLong = !(0..<4096).contains(last - first)
    for offset in stride(from: 0, to: isLong ? 1024 : last - first, by: 64) {
      (first + offset).prefetch()
    }
    return isLong
  }

  // MARK: Callbacks that are due here. None of these needs the latch.

  @inline(__always)
  static func expectCallback(on queue: Handle, evenIfClosed: Bool = false) throws(Code) -> Lane {
    let lane = try lockQueue(queue)
    defer { lane.unlock() }
    if lane.has(.closed) && !evenIfClosed { throw .closed }
    lane.fields.expected &+= 1
    return lane
  }

  func expectingCallback() -> Lane {
    lock()
    fields.expected += 1
    unlock()
    return self
  }

  /// For a callback of an operation whose own have run. A family that has ended passes it to its
  /// host; nil stands for the pool.
  func expectLateCallback() throws(Code) -> Lane? {
    lock()
    var lane = self
    if has(.ended) {
      let (host, isOnLoop) = (fields.host, has(.onLoop))
      unlock()
      guard let host = Lane.lockIfAlive(host) else {
        if isOnLoop { throw .closed }
        return nil
      }
      lane = host
    }
    defer { lane.unlock() }
    if lane.has(.queue) && lane.has(.closed) { throw .closed }
    lane.fields.expected += 1
    return lane
  }

  func checkOpenToCallbacks() throws(Code) {
    lock()
    defer { unlock() }
    if has(.queue) && has(.closed) { throw .closed }
  }

  @inline(never)
  func callbackReturned(_ effects: inout Effects) {
    lock()
    fields.expected -= 1
    publish(&effects)
  }
}
