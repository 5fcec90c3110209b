import Synchronization

/// Operations that one thread cancels in the order of their seats. Only the leader is posted as a
/// task. Each follower is just marked, and the runner that gets the leader goes on along the page
/// until a seat has no follower. That saves two latches an operation.
///
/// No follower is missed: it joins under its own latch, and only while the convoy is open; a runner
/// closes the convoy before it takes those latches. So relaxed accesses are enough. A follower may
/// be made a leader at any time, which is how a convoy is shared out.
struct Convoy: ~Copyable {
  /// The one thread that may form convoys on this queue, and write the next two; or 0 so far.
  private let canceller = Atomic<UInt64>(0)
  /// The seat after that of its last cancel, packed.
  fileprivate let nextPlace = Atomic<UInt32>(0)
  /// All that have ever followed. They count as cancelled.
  let followers = Atomic<UInt64>(0)
  /// The page on which one is open, packed, or 0.
  fileprivate let openPage = Atomic<UInt32>(0)

  /// For a queue that must hear of each cancel at once.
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
      let leads =
        details.convoy.nextPlace.load(ordering: .relaxed) == fields.place
        || seat.number == 0 && details.convoy.openPage.load(ordering: .relaxed) != 0
      details.convoy.nextPlace.store(fields.place &+ 1, ordering: .relaxed)
      details.convoy.openPage.store(leads ? seat.page.packed : 0, ordering: .relaxed)
      if leads {
        cancel(as: .leader)
        return seat.page.lane.post(Task(self), counting: .cancelled, &effects)
      }
    }
    try stop(.cancelled, by: .program, &effects)
  }

  @inline(always)
  private func cancel(as role: Lifecycle.Role) {
    life.cancel(as: role)
    fields.error = Failure(.cancelled)
  }

  /// Makes the operation in this cell the next task of its lane, if it is a follower. Needs no latch.
  @inline(never)
  static func promoteFollower(at index: UInt32, _ effects: inout Effects) {
    let operation = Operation(packed: index)
    guard operation.lockIfOccupied() != nil else { return }
    defer { operation.unlock() }
    guard operation.life.role == .follower, let lane = operation.lane else { return }
    operation.life.role = .leader
    lane.lock()
    lane.fields.due.prepend(Task(operation))
    lane.publish(&effects)
  }
}

extension Runner {
  /// Delivers a leader, which is locked, and as many followers as it would claim seats.
  @inline(never) @_optimize(speed)
  func runConvoy(of leader: Operation, _ effects: inout Effects) throws(Forked) {
    let first = Seat.unpack(leader.fields.place)
    let (page, lane) = (first.page, first.page.lane)
    leader.unlock()
    page.fields.queue?.convoy.close(on: page)
    page.prefetch()
    lane.lock()
    let count = Int(page.fields.count)
    let end = min(count, first.number &+ Int(lane.fields.stride))
    let isWorthSharing = !lane.isBrisk && lane.fields.width > 1
    beginWithoutSeats(on: page, of: lane)
    lane.unlock()
    if isWorthSharing && end < count { Operation.promoteFollower(at: page[end].index, &effects) }

    let firstPlace = page[0].packed
    // The leader keeps its role until now, so that no other runner can take it.
    var (next, role) = (page[first.number].index, Lifecycle.Role.leader)
    for number in first.number..<end {
      try effects.perform()
      let (index, place) = (next, firstPlace &+ UInt32(truncatingIfNeeded: number))
      next = number &+ 1 < count ? page[number &+ 1].index : 0
      worker?.show(follower: next)
      guard try deliver(role, in: index, at: place, &effects) else {
        next = 0
        break
      }
      role = .follower
      fields.pace.work &+= 1
    }
    if next != 0 { Operation.promoteFollower(at: next, &effects) }
    worker?.show(follower: 0)
    fields.tally.countRetirements(unbookedRetirements)
    fields.tally.pagesDone = 1
  }

  /// False if the seat has none.
  @inline(always)
  private func deliver(
    _ role: Lifecycle.Role, in index: UInt32, at place: UInt32, _ effects: inout Effects
  ) throws(Forked) -> Bool {
    let operation = Operation(packed: index)
    operation.prefetchFollower()
    guard let tag = operation.lockIfOccupied() else { return false }
    guard operation.life.role == role, operation.fields.place == place else {
      operation.unlock()
      return false
    }
    operation.life.role = nil
    let handle = Handle(tag: tag, index: index)
    if operation.fields.$extras {
      try operation.deliver(on: self, &effects)
    } else {
      enter(handle)
      try operation.complete(as: handle, on: self, &effects)
    }
    return true
  }
}
