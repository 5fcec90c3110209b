/// An operation that has retired.
struct Departure {
  /// Its seat, packed.
  let place: UInt32
  let freesSlot: Bool
  /// It lives on, and still names the lane.
  let leavesHold: Bool
}

/// What a lane must know of an operation that comes to it. It is read before the lane's latch is
/// taken, so that for a new operation the compiler knows it all.
private struct Arrival {
  let operation: Operation
  let life: Lifecycle
  let priority: Int32
  let hasExtras: Bool

  @inline(always)
  init(_ operation: Operation) {
    self.operation = operation
    (life, hasExtras) = (operation.life, operation.fields.$extras)
    priority = Int32(bitPattern: operation.fields.place)
  }
}

/// What is left to do for an operation that has got its seats.
enum Admission {
  case settled, unsettled
  /// Only its observers have yet to hear that nothing holds it back.
  case ready
  /// The same, and those without `on` can hear it at its turn.
  case soon
  /// A lane is stopped, and so cancels newcomers.
  case stopped
}

// How operations come into a lane's log and leave it. Those that come are locked.
extension Lane {
  /// Needs no latch.
  @inline(always)
  static func admit(
    _ operation: Operation, to queue: Handle, asBarrier: Bool, _ effects: inout Effects
  ) throws(Code) -> Admission {
    let arrival = Arrival(operation)
    let lane = try Lane(lockingQueue: queue)
    defer { lane.unlock() }
    try lane.checkRoom()
    let page = try lane.reserveSeat(for: arrival, asBarrier: asBarrier)
    return lane.seat(arrival, on: page, &effects)
  }

  /// Needs no latch.
  @inline(always)
  static func admit(
    _ child: Operation, toFamily family: Handle, of compound: Handle, _ effects: inout Effects
  ) throws(Code) -> Admission {
    let arrival = Arrival(child)
    let lane = try lockFamily(family, of: compound)
    defer { lane.unlock() }
    return lane.seat(arrival, on: try lane.reserveSeat(for: arrival), &effects)
  }

  /// The same, out of line.
  @inline(never) @_optimize(speed)
  static func admitOutOfLine(
    _ child: Operation, toFamily family: Handle, of compound: Handle, _ effects: inout Effects
  ) throws(Code) -> Admission {
    try admit(child, toFamily: family, of: compound, &effects)
  }

  /// A child with `on` gets a seat in each lane, and takes its turn in the family first. This is
  /// the one place that holds two lanes' latches.
  @inline(never)
  static func admit(
    _ child: Operation, to queue: Handle, andFamily family: Handle, of compound: Handle,
    _ effects: inout Effects
  ) throws(Code) -> Admission {
    let arrival = Arrival(child)
    let own = try lockQueue(queue)
    defer { own.unlock() }
    try own.checkRoom()
    let ownPage = try own.reserveSeat(for: arrival)
    defer { own.removeIfEmpty(ownPage, &effects) }
    let admission = try admitOutOfLine(child, toFamily: family, of: compound, &effects)
    let ownSeat = own.append(arrival, to: ownPage)
    child.fields.extras?.fields.memberSeat = child.seat
    child.fields.place = ownSeat.packed
    child.life.insert(.needsPermit)
    if own.has(.stopped) { return .stopped }
    return admission == .ready || admission == .soon ? .unsettled : admission
  }

  /// It needs no seat; only its outcome counts.
  @inline(never)
  static func admit(
    finishedPromise promise: Operation, toFamily family: Handle, of compound: Handle,
    _ effects: inout Effects
  ) throws(Code) -> Admission {
    let lane = try lockFamily(family, of: compound)
    lane.countEndedChildren(1)
    lane.record(promise, &effects)
    lane.publish(&effects)
    return .settled
  }

  @inline(__always)
  private static func lockFamily(_ family: Handle, of compound: Handle) throws(Code) -> Lane {
    guard let lane = Lane(locking: family) else { throw .alreadyFinished }
    guard lane.fields.owner == compound, !lane.has(.closed) else {
      lane.unlock()
      throw .alreadyFinished
    }
    return lane
  }

  @inline(__always)
  func checkRoom() throws(Code) {
    guard has(.closed | .hasCapacity) else { return }
    if has(.closed) { throw .closed }
    if !hasRoom { throw .full }
  }

  /// Does all that can fail, and returns a page with a free seat.
  @inline(__always)
  private func reserveSeat(for arrival: Arrival, asBarrier: Bool = false) throws(Code) -> Page {
    let priority = arrival.priority
    // A later page may have come and gone, and then this one's seats would be out of order.
    guard !asBarrier, let page = fields.pages.last, page.fields.count < page.fields.capacity,
      page.fields.position &+ UInt64(page.fields.count) == fields.added
    else {
      return try appendPage(priority: priority, asBarrier: asBarrier)
    }
    if priority != page.fields.priority { try page.mixPriorities() }
    return page
  }

  /// A lane starts with a small page, since most compounds and many queues never fill one.
  @inline(never)
  private func appendPage(priority: Int32, asBarrier: Bool) throws(Code) -> Page {
    let last = fields.pages.last
    let isLarge = !asBarrier && last?.fields.count ?? 0 >= Page.seats(in: .smallPage)
    var flags: Page.Flags = asBarrier ? .barrier : .empty
    if fields.$barrier || asBarrier && last != nil { flags.insert(.held) }
    let capacity = asBarrier ? 1 : Page.seats(in: isLarge ? .largePage : .smallPage)
    let page = Page(
      address: try (isLarge ? Slab.largePage.allocate() : Slab.smallPage.allocate()).cell)
    append(page, capacity: capacity, flags: flags, priority: priority)
    if has(.queue) && !has(.onLoop) { page.fields.queue = fields.details }
    page.prefetch()
    if asBarrier && !fields.$barrier { fields.barrier = page }
    return page
  }

  /// The page's cell is new.
  @inline(__always)
  func append(_ page: Page, capacity: UInt8, flags: Page.Flags, priority: Int32) {
    precondition(MemoryLayout<Page.Fields>.size <= Page.headerSize)
    page.initialize(
      Page.Fields(position: fields.added, capacity: capacity, flags: flags, priority: priority))
    page.fields.lane = self
    fields.pages.append(page)
  }

  /// For a family that is being unfolded.
  @inline(__always)
  func seat(planned child: Operation, on page: Page, isRunning: Bool) {
    let seat = append(Arrival(child), to: page)
    _ = child.life.add()
    child.life.insert(.seated)
    child.fields.place = seat.packed
    guard isRunning else { return makePending(seat) }
    child.life.start()
    child.life.insert(.slot)
    (fields.slots, fields.runnerCount) = (1, 1)
  }

  @inline(__always)
  private func append(_ arrival: Arrival, to page: Page) -> Seat {
    let seat = page[Int(page.fields.count)]
    seat.index = arrival.operation.packed
    page.fields.count &+= 1
    fields.added &+= 1
    if arrival.priority != 0 || has(.prioritized) || arrival.hasExtras {
      note(arrival.operation, priority: arrival.priority, at: seat)
    }
    if arrival.life.kind == .compound { page.fields.flags.insert(.progressing) }
    return seat
  }

  @inline(never)
  private func note(_ operation: Operation, priority: Int32, at seat: Seat) {
    seat.page.fields.priorities?[seat.number] = priority
    if priority != 0 { fields.flags.insert(.prioritized) }
    if has(.prioritized) && priority > porch.claimedPriority { haltRunnersToReorder() }
    guard let extras = operation.fields.extras else { return }
    if extras.fields.name != nil { seat.page.fields.flags.insert(.named) }
    if extras.fields.progress > 0 { seat.page.fields.flags.insert(.progressing) }
    if operation.life.has(.observed) { seat.page.fields.flags.insert(.observed) }
  }

  @inline(always)
  private func seat(_ arrival: Arrival, on page: Page, _ effects: inout Effects) -> Admission {
    let seat = append(arrival, to: page)
    var life = arrival.life
    let hasDependencies = life.has(.dependencies)
    if hasDependencies && !has(.hasEdges) { fields.flags.insert(.hasEdges) }
    // A loop's descriptor must not be readable for a seat that cannot start.
    let isPending = life.mayStartAtItsTurn && !(hasDependencies && has(.onLoop))
    life.insert(isPending ? .seated : .seated | .parked)
    _ = life.add()
    (arrival.operation.life, arrival.operation.fields.place) = (life, seat.packed)
    if isPending {
      makePending(seat)
      if !has(.suspended | .unopened) && (fields.activeCount == 0 || !isBrisk) { recruit(&effects) }
    }
    if has(.stopped) { return .stopped }
    guard isPending else { return .unsettled }
    guard life.has(.errands | .observed) else { return .settled }
    let mayWait = hasDependencies || has(.unopened) || page.fields.flags.contains(.held)
    return mayWait || life.has(.errands) ? .unsettled : oweReadiness(&effects) ? .soon : .ready
  }

  @inline(__always)
  func makePending(_ seat: Seat) {
    let page = seat.page
    page.fields.pending.insert(seat.number)
    if page.fields.flags & (.ranked | .mixed) != .ranked {
      rank(page, priority: page.priority(at: seat.number))
    }
  }

  /// Puts a page that has gained pending seats of this priority in its place in the heap.
  @inline(never)
  func rank(_ page: Page, priority: Int32) {
    guard !page.isRanked || priority > page.fields.priority else { return }
    unrank(page)
    page.fields.priority = max(priority, page.fields.priority)
    guard !page.fields.flags.contains(.held), !page.fields.pending.isEmpty else { return }
    fields.ready.insert(page)
    page.fields.flags.insert(.ranked)
  }

  @inline(__always)
  func unrank(_ page: Page) {
    guard page.isRanked else { return }
    fields.ready.remove(page)
    page.fields.flags.remove(.ranked)
  }

  /// Needs no latch.
  @inline(never)
  func vacate(_ departure: Departure, _ effects: inout Effects) {
    lock()
    remove(departure, &effects)
    publish(&effects)
  }

  @inline(__always)
  func remove(_ departure: Departure, _ effects: inout Effects) {
    let seat = Seat(packed: departure.place)
    let page = seat.page
    page.fields.pending.remove(seat.number)
    if page.fields.pending.isEmpty { unrank(page) }
    if departure.freesSlot { fields.slots &-= 1 }
    if departure.leavesHold { fields.holds &+= 1 }
    fields.departed &+= 1
    page.fields.vacated &+= 1
    removeIfEmpty(page, &effects)
  }

  /// Needs no latch.
  func freeSlot(_ effects: inout Effects) {
    lock()
    fields.slots -= 1
    publish(&effects)
  }

  @inline(__always)
  func removeIfEmpty(_ page: Page, _ effects: inout Effects) {
    if page.fields.vacated == page.fields.count && page.fields.pins == 0 { remove(page, &effects) }
  }

  @inline(never)
  private func remove(_ page: Page, _ effects: inout Effects) {
    unrank(page)
    if fields.$barrier { advanceBarrier(past: page, &effects) }
    fields.pages.remove(page)
    page.free()
  }

  /// A page is about to go. Opens those that were held for it.
  @inline(never)
  private func advanceBarrier(past page: Page, _ effects: inout Effects) {
    if fields.barrier == page {
      var next = page.chain.next
      while let held = next, !held.fields.flags.contains(.barrier) {
        open(held, &effects)
        next = held.chain.next
      }
      fields.barrier = next
    }
    if page == fields.pages.first, let barrier = fields.barrier, barrier == page.chain.next {
      open(barrier, &effects)
    }
  }

  private func open(_ page: Page, _ effects: inout Effects) {
    page.fields.flags.remove(.held)
    rank(page, priority: page.fields.priority)
    if page.fields.flags.contains(.observed) { request(.readinessDue, &effects) }
    haltRunners()
  }
}
