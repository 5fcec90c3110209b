/// What a lane tells an operation that it has just seated.
struct Admission {
  var cancelsNewcomers = false
  var reason: Failure?
  var audience = Handle.none
}

/// An operation that has retired.
struct Departure {
  let seat: Seat
  let freesSlot: Bool
  /// It lives on, and still names the lane.
  let leavesHold: Bool
}

// How operations come into a lane's log and leave it. Those that come are locked.
extension Lane {
  /// Needs no latch.
  @inline(__always)
  static func admit(
    _ operation: Operation, to queue: Handle, asBarrier: Bool, _ effects: inout Effects
  ) throws(Code) -> Admission {
    let lane = try lockQueue(queue)
    defer { lane.unlock() }
    try lane.checkRoom()
    let page = try lane.reserveSeat(for: operation, asBarrier: asBarrier)
    return lane.seat(operation, on: page, &effects)
  }

  /// Needs no latch.
  @inline(__always)
  static func admit(
    _ child: Operation, toFamily family: Handle, of compound: Handle, _ effects: inout Effects
  ) throws(Code) -> Admission {
    let lane = try lockFamily(family, of: compound)
    defer { lane.unlock() }
    return lane.seat(child, on: try lane.reserveSeat(for: child), &effects)
  }

  /// A child with `on` gets a seat in each lane, and takes its turn in the family first. This is
  /// the one place that holds two lanes' latches.
  @inline(never)
  static func admit(
    _ child: Operation, to queue: Handle, andFamily family: Handle, of compound: Handle,
    _ effects: inout Effects
  ) throws(Code) -> Admission {
    let own = try lockQueue(queue)
    defer { own.unlock() }
    try own.checkRoom()
    let family = try lockFamily(family, of: compound)
    defer { family.unlock() }
    let ownPage = try own.reserveSeat(for: child)
    defer { own.removeIfEmpty(ownPage, &effects) }
    let memberPage = try family.reserveSeat(for: child)

    let ownSeat = own.append(child, to: ownPage)
    var admission = family.seat(child, on: memberPage, &effects)
    child.fields.extras?.fields.memberSeat = child.seat
    child.fields.place = ownSeat.packed
    child.life.insert(.needsPermit)
    admission.cancelsNewcomers = admission.cancelsNewcomers || own.has(.stopped)
    return admission
  }

  /// It needs no seat; only its outcome counts.
  @inline(never)
  static func admit(
    finishedPromise promise: Operation, toFamily family: Handle, of compound: Handle,
    _ effects: inout Effects
  ) throws(Code) -> Admission {
    let lane = try lockFamily(family, of: compound)
    lane.fields.added += 1
    lane.fields.finished[.succeeded] += 1
    lane.record(promise, &effects)
    lane.publish(&effects)
    return Admission()
  }

  @inline(__always)
  private static func lockFamily(_ family: Handle, of compound: Handle) throws(Code) -> Lane {
    guard let lane = lockIfAlive(family) else { throw .alreadyFinished }
    guard lane.fields.owner == compound, !lane.has(.closed) else {
      lane.unlock()
      throw .alreadyFinished
    }
    return lane
  }

  @inline(__always)
  func checkRoom() throws(Code) {
    if has(.closed) { throw .closed }
    if !hasRoom { throw .full }
  }

  /// Does all that can fail, and returns a page with a free seat.
  @inline(__always)
  private func reserveSeat(for operation: Operation, asBarrier: Bool = false) throws(Code) -> Page {
    let priority = Int32(bitPattern: operation.fields.place)
    guard !asBarrier, let page = fields.pages.last, page.fields.count < page.fields.capacity else {
      return try appendPage(priority: priority, asBarrier: asBarrier)
    }
    if priority != page.fields.priority { try page.mixPriorities() }
    return page
  }

  /// A lane starts with a small page, since most compounds and many queues never fill one.
  @inline(never)
  private func appendPage(priority: Int32, asBarrier: Bool) throws(Code) -> Page {
    let last = fields.pages.last
    let isLarge = !asBarrier && last?.fields.flags.contains(.barrier) == false
    var flags: Page.Flags = asBarrier ? .barrier : .empty
    if fields.$barrier || asBarrier && last != nil { flags.insert(.held) }
    let capacity = asBarrier ? 1 : Page.seats(in: isLarge ? .largePage : .smallPage)
    let header = Page.Fields(
      position: fields.added, capacity: capacity, flags: flags, priority: priority)
    precondition(MemoryLayout<Page.Fields>.size <= Page.headerSize)
    let page = try isLarge ? Page(header, in: .largePage) : Page(header, in: .smallPage)
    page.fields.lane = self
    fields.pages.append(page)
    if asBarrier && !fields.$barrier { fields.barrier = page }
    return page
  }

  @inline(__always)
  private func append(_ operation: Operation, to page: Page) -> Seat {
    let seat = page[Int(page.fields.count)]
    seat.operation = operation
    page.fields.count &+= 1
    page.fields.occupied &+= 1
    fields.seated &+= 1
    fields.added &+= 1
    let priority = Int32(bitPattern: operation.fields.place)
    if priority != 0 || has(.prioritized) {
      page.fields.priorities?[seat.number] = priority
      fields.flags.insert(.prioritized)
      if priority > porch.claimedPriority { haltRunners() }
    }
    if operation.life.kind == .compound { page.fields.flags.insert(.progressing) }
    if let extras = operation.fields.extras {
      if extras.fields.name != nil { page.fields.flags.insert(.named) }
      if extras.fields.progress > 0 { page.fields.flags.insert(.progressing) }
      if operation.life.has(.observed) { page.fields.flags.insert(.observed) }
    }
    return seat
  }

  @inline(__always)
  private func seat(_ operation: Operation, on page: Page, _ effects: inout Effects) -> Admission {
    let seat = append(operation, to: page)
    operation.fields.place = seat.packed
    operation.life.insert(.seated)
    let life = operation.life
    if life.has(.dependencies) { fields.flags.insert(.hasEdges) }
    // On the pool, dependencies have mostly ended by the time that the seat comes up.
    if life.has(has(.onLoop) ? .blockers : .timer) || life.stop != .none || life.kind == .promise {
      operation.life.insert(.parked)
    } else {
      makePending(seat)
      if fields.activeCount == 0 || !isBrisk { recruit(&effects) }
    }
    guard has(.stopped) || fields.$details && !has(.queue) else { return Admission() }
    let details = fields.details
    return Admission(
      cancelsNewcomers: has(.stopped), reason: details?.fields.reason,
      audience: details?.fields.audience ?? .none)
  }

  @inline(__always)
  func makePending(_ seat: Seat) {
    let page = seat.page
    let wasReady = page.isReady
    page.fields.pending.insert(seat.number)
    rank(page, wasReady: wasReady, priority: page.priority(at: seat.number))
  }

  /// Puts a page that has gained pending seats of this priority in its place in the heap.
  @inline(__always)
  func rank(_ page: Page, wasReady: Bool, priority: Int32) {
    guard !wasReady || priority > page.fields.priority else { return }
    if wasReady { fields.ready.remove(page) }
    page.fields.priority = max(priority, page.fields.priority)
    if page.isReady { fields.ready.insert(page) }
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
    let page = departure.seat.page
    if page.fields.pending.contains(departure.seat.number) {
      let wasReady = page.isReady
      page.fields.pending.remove(departure.seat.number)
      if wasReady && !page.isReady { fields.ready.remove(page) }
    }
    if departure.freesSlot { fields.slots &-= 1 }
    if departure.leavesHold { fields.holds &+= 1 }
    fields.seated &-= 1
    page.fields.occupied &-= 1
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
    if page.fields.occupied == 0 && page.fields.pins == 0 { remove(page, &effects) }
  }

  @inline(never)
  private func remove(_ page: Page, _ effects: inout Effects) {
    if page.isReady { fields.ready.remove(page) }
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
    if page.isReady { fields.ready.insert(page) }
    if page.fields.flags.contains(.observed) { request(.readinessDue, &effects) }
    haltRunners()
  }
}
