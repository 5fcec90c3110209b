import Synchronization

/// Operations that one thread cancels in the order of their seats. Only the leader is posted as a
/// task. Each follower is just marked, and the runner that gets the leader goes on along the page
/// until a seat has no follower. That saves two latches an operation.
///
/// No follower is missed: it joins under its own latch, and only while the convoy is open; a runner
/// closes the convoy before it takes those latches. So relaxed accesses are enough.
///
/// Tasks keep their order: any other task closes the convoy. A runner that stops short, or is
/// blocked, has the next follower promoted to a leader. Those go before all other tasks, in the order
/// of their positions, and convoys begin in that order too.
struct Convoy: ~Copyable {
  /// The one thread that may form convoys on this queue, and write the next three; or 0 so far.
  private let canceller = Atomic<UInt64>(0)
  /// The seat after that of its last cancel, packed.
  fileprivate let nextPlace = Atomic<UInt32>(0)
  /// The position of the last leader.
  fileprivate let frontier = Atomic<UInt64>(0)
  /// All that have ever followed. They count as cancelled.
  let followers = Atomic<UInt64>(0)
  /// The page on which one is open, packed, or 0.
  fileprivate let openPage = Atomic<UInt32>(0)

  /// For a queue with a capacity, which must hear of each cancel at once; and for one with a few
  /// slots, where runners that are blocked in different convoys could take them all.
  func forbid() { canceller.store(.max, ordering: .relaxed) }

  /// A follower wakes nobody, and one may have been on its way when convoys were forbidden.
  var mayGrowUnheard: Bool { nextPlace.load(ordering: .relaxed) != 0 }

  @inline(always)
  fileprivate var isCallers: Bool {
    let canceller = canceller.load(ordering: .relaxed)
    return canceller != 0 && canceller == ThreadState.current.number
  }

  @inline(always)
  fileprivate func extend() {
    nextPlace.store(nextPlace.load(ordering: .relaxed) &+ 1, ordering: .relaxed)
    followers.store(followers.load(ordering: .relaxed) &+ 1, ordering: .relaxed)
  }

  fileprivate func close(on page: Page) {
    guard openPage.load(ordering: .relaxed) == page.packed else { return }
    _ = openPage.compareExchange(expected: page.packed, desired: 0, ordering: .relaxed)
  }

  fileprivate func claim() -> Bool {
    isCallers
      || canceller.load(ordering: .relaxed) == 0
        && canceller.compareExchange(expected: 0, desired: ThreadState.identity, ordering: .relaxed)
          .exchanged
  }
}

extension Lane {
  /// For a queue.
  @inline(never)
  func closeConvoy(before task: Task) {
    guard !task.isLeader, let details = fields.details,
      details.convoy.openPage.load(ordering: .relaxed) != 0
    else { return }
    details.convoy.openPage.store(0, ordering: .relaxed)
  }
}

extension Operation {
  /// Its pool queue's details, if a cancel would end it at once and leave only its completion to run.
  @inline(always)
  private var detailsIfOnlyQueued: Details? {
    guard life.isOnlyQueued, fields.completion != nil, !fields.$extras, !fields.$completionLane,
      !Trace.isOn
    else { return nil }
    return Seat(packed: fields.place).page.fields.queue
  }

  /// Cancels it, if it can follow the last one. It makes no call.
  @inline(always)
  func cancelAsFollower() -> Bool {
    if let details = detailsIfOnlyQueued { cancel(asFollowerIn: details) } else { false }
  }

  @inline(always)
  private func cancel(asFollowerIn details: Details) -> Bool {
    guard details.convoy.isCallers,
      details.convoy.nextPlace.load(ordering: .relaxed) == fields.place,
      details.convoy.openPage.load(ordering: .relaxed) != 0
    else { return false }
    details.convoy.extend()
    cancel(as: .follower)
    return true
  }

  /// The program's cancel, without a reason.
  @inline(never)
  func cancel(_ effects: inout Effects) throws(Code) {
    if let details = detailsIfOnlyQueued, details.convoy.claim() {
      if cancel(asFollowerIn: details) { return }
      let seat = Seat.unpack(fields.place)
      let isNext =
        details.convoy.nextPlace.load(ordering: .relaxed) == fields.place
        || seat.number == 0 && details.convoy.openPage.load(ordering: .relaxed) != 0
      let leads = isNext && seat.position > details.convoy.frontier.load(ordering: .relaxed)
      details.convoy.nextPlace.store(fields.place &+ 1, ordering: .relaxed)
      details.convoy.openPage.store(leads ? seat.page.packed : 0, ordering: .relaxed)
      if leads {
        details.convoy.frontier.store(seat.position, ordering: .relaxed)
        cancel(as: .leader)
        return seat.page.lane.post(Task(leader: self), counting: .cancelled, &effects)
      }
    }
    try stop(.cancelled, by: .program, &effects)
  }

  @inline(always)
  private func cancel(as role: Lifecycle.Role) {
    life.cancel(as: role)
    fields.error = Failure(.cancelled)
  }
}

/// Where a follower would be. By the time that it is looked at, the cell may be free, or another's.
struct Follower: Equatable {
  let bits: UInt64

  static var none: Follower { Follower(bits: 0) }

  @inline(always) fileprivate var index: UInt32 { UInt32(truncatingIfNeeded: bits) }
  @inline(always) fileprivate var cell: Operation { Operation(packed: index) }

  /// Whether the operation in its cell is the one, and has this role. If not, it unlocks that.
  @inline(always)
  fileprivate func isThere(as role: Lifecycle.Role) -> Bool {
    if cell.life.role == role && cell.fields.place == bits >> 32 { return true }
    cell.unlock()
    return false
  }

  /// Needs no latch.
  @inline(never)
  func promote(_ effects: inout Effects) {
    guard self != .none, let operation = Operation.lockIfAlive(cell.handle), isThere(as: .follower)
    else { return }
    operation.life.role = .leader
    let seat = Seat.unpack(operation.fields.place)
    let lane = seat.page.lane
    lane.lock()
    // A leader's seat does not change while it is due.
    lane.fields.due.insert(Task(leader: operation)) {
      $0.isLeader
        && Seat.unpack(Operation(address: $0.address).fields.place).position < seat.position
    }
    lane.publish(&effects)
    operation.unlock()
  }
}

extension Follower {
  @inline(always)
  fileprivate init(index: UInt32, place: UInt32) { bits = UInt64(place) << 32 | UInt64(index) }
}

extension Runner {
  /// Delivers a leader, which is locked, and as many followers as it would claim seats.
  @inline(never) @_optimize(speed)
  func runConvoy(of leader: Operation, _ effects: inout Effects) throws(Forked) {
    var place = leader.fields.place
    let first = Seat.unpack(place)
    let (page, lane) = (first.page, first.page.lane)
    leader.unlock()
    page.fields.queue?.convoy.close(on: page)
    page.prefetch()
    lane.lock()
    let count = Int(page.fields.count)
    let isWorthSharing = !lane.isBrisk && !lane.keepsExactOrder
    let end = min(count, first.number &+ (isWorthSharing ? 1 : Int(lane.fields.stride)))
    let halt = lane.halt
    beginWithoutSeats(on: page, of: lane)
    lane.unlock()

    // The leader keeps its role until now, so that no other runner can take it.
    var (next, role) = (Follower(index: first.index, place: place), Lifecycle.Role.leader)
    for number in first.number &+ 1...end {
      let current = next
      place &+= 1
      next = number < count ? Follower(index: page[number].index, place: place) : .none
      if _slowPath(isWorthSharing) { next.promote(&effects) }
      worker?.show(next)
      try effects.perform()
      current.cell.prefetchFollower()
      guard let tag = current.cell.lockIfOccupied(), current.isThere(as: role) else {
        next = .none
        break
      }
      try deliver(current.cell, as: Handle(tag: tag, index: current.index), &effects)
      role = .follower
      fields.pace.work &+= 1
      if _slowPath(lane.halt != halt) { break }
    }
    next.promote(&effects)
    worker?.show(Follower.none)
    fields.tally.countRetirements(unbookedRetirements)
    fields.tally.pagesDone = 1
  }

  @inline(always)
  private func deliver(_ operation: Operation, as handle: Handle, _ effects: inout Effects)
    throws(Forked)
  {
    operation.life.role = nil
    guard !operation.fields.$extras else { return try operation.deliver(on: self, &effects) }
    enter(handle)
    try operation.complete(as: handle, on: self, &effects)
  }
}
