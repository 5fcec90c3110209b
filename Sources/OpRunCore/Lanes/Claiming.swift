import Synchronization

// How a lane hands its runners work, and takes back what they leave.
extension Lane {
  enum Job {
    case task(Task)
    /// Its seats are in the runner.
    case claim(Page)
    /// What follows the body of a child that was called from a plan.
    case ending(Operation)
    case readiness
  }

  /// Due tasks go first, but a steady stream of them lets a claim through after each batch.
  @inline(always)
  func nextJob(for runner: Runner, _ effects: inout Effects) -> Job? {
    guard fields.runnerCount <= fields.width else { return nil }
    guard couldUseRunner(beyond: fields.activeCount &- 1) else { return nil }
    if fields.due.isEmpty && has(.inboxFilled)
      && !(runner.fields.owesClaim && (fields.owesReadiness || canStart(&effects)))
    {
      runner.fields.hasManyTasks = emptyInbox()
      runner.fields.owesClaim = true
    }
    if let task = fields.due.popFirst() { return .task(task) }
    runner.fields.owesClaim = false
    guard runner.fields.next?.hasLongClaim != true else { return nil }
    if _slowPath(fields.owesReadiness), mustPayReadiness(&effects) { return .readiness }
    return canStart(&effects) ? .claim(claim(for: runner)) : nil
  }

  /// Whether its runners are close behind whoever adds to it.
  @inline(__always)
  var isNearlyDrained: Bool {
    fields.due.isEmpty
      && (fields.ready.isEmpty || has(.suspended) || fields.ready.first == fields.pages.last
        || fields.stride == .max && fields.seated < 1024)
  }

  /// A number that changes when work arrives.
  var arrivals: UInt64 {
    porch.inboxLatch.lock()
    defer { porch.inboxLatch.unlock() }
    return fields.added &+ UInt64(porch.inbox.last?.packed ?? 0)
  }

  /// Takes a slot, and the next few seats in the order in which they should start.
  @inline(always)
  private func claim(for runner: Runner) -> Page {
    var page = fields.ready.first.unsafelyUnwrapped
    let priority: Int32
    let limit = has(.hasRate | .roomWatched) || runner.claimsOneAtATime ? 1 : fields.stride
    if limit >= page.fields.count && page.fields.priorities == nil {
      (runner.fields.seats, page.fields.pending) = (page.fields.pending, BitSet())
      priority = page.fields.priority
      unrank(page)
    } else {
      (page, priority) = claimSome(upTo: Int(limit), for: runner)
    }
    if limit > 64 && page.fields.vacated == 0 && page != fields.pages.last { page.prefetch() }
    page.fields.pins &+= 1
    fields.slots &+= 1
    if runner.fields.wantsSpareSlots {
      lendSpareSlots(to: runner, upTo: runner.fields.seats.count - 1)
    }
    if has(.prioritized) {
      let others = fields.runnerCount > 1 ? porch.claimedPriority : .max
      porch.claimedPriority = min(others, priority)
    }
    if has(.hasRate) { runner.fields.chargedUntil = chargeStart() }
    runner.begin(on: page, of: self)
    if limit == .max && !has(.prioritized) { claimWholePages(after: page, for: runner) }
    let hasPageToItself =
      limit >= Pace.briskStride && !page.isRanked && !has(.prioritized)
      && runner.fields.wholePages == 0
    runner.fields.ownSeats = hasPageToItself ? page.fields.count : 0
    return page
  }

  @inline(never)
  private func claimSome(upTo limit: Int, for runner: Runner) -> (Page, priority: Int32) {
    let (page, urgent, next) = mostUrgent()
    let (priority, seats) = (page.fields.priority, urgent.prefix(limit))
    page.fields.pending.subtract(seats)
    if page.fields.pending.isEmpty {
      unrank(page)
    } else if page.fields.priorities != nil && seats == urgent {
      demote(page, to: next)
    }
    runner.fields.seats = seats
    if let next = fields.ready.first, next != page, next != fields.pages.last {
      next.prefetchIfMixed()
    }
    return (page, priority)
  }

  /// Each visit to the lane takes its cache line from whoever is adding to it.
  @inline(never)
  private func claimWholePages(after first: Page, for runner: Runner) {
    guard fields.runnerCount == 1, fields.width == 1 || !couldUseRunner(beyond: 1), !first.isRanked
    else { return }
    var last = first
    while runner.fields.wholePages < runner.fields.pace.wholePages, let page = fields.ready.first,
      page == last.chain.next, page.fields.pending == page.allSeats
    {
      page.fields.pending = BitSet()
      unrank(page)
      page.fields.pins &+= 1
      runner.fields.wholePages &+= 1
      last = page
    }
  }

  /// Saves async work a claim for each operation.
  @inline(never)
  private func lendSpareSlots(to runner: Runner, upTo count: Int) {
    runner.fields.wantsSpareSlots = false
    guard isBrisk, fields.runnerCount == 1, !has(.onLoop) else { return }
    let spare = min(UInt32(count), fields.width - fields.slots)
    fields.slots += spare
    runner.fields.spareSlots.store(spare, ordering: .relaxed)
  }

  /// A page's rank can be too high, as cancelling or a new priority does not lower it.
  private func mostUrgent() -> (Page, seats: BitSet, next: Int32) {
    while true {
      let page = fields.ready.first.unsafelyUnwrapped
      let (seats, next) = page.mostUrgent()
      guard seats.isEmpty else { return (page, seats, next) }
      demote(page, to: next)
    }
  }

  private func demote(_ page: Page, to priority: Int32) {
    unrank(page)
    page.fields.priority = priority
    rank(page, priority: priority)
  }

  @inline(never)
  func giveBack(_ seats: BitSet, to page: Page) {
    page.fields.pending.formUnion(seats)
    var (seats, cursor, priority) = (seats, BitSet.Cursor(), page.fields.priority)
    while let priorities = page.fields.priorities, let number = cursor.next(in: &seats) {
      priority = max(priority, priorities[number])
    }
    rank(page, priority: priority)
  }

  /// The watcher may have slowed down while it was stuck, and quickens when workers are asked for.
  @inline(__always)
  func welcomeBack(_ runner: Runner, _ effects: inout Effects) {
    guard runner.fields.isStalled else { return }
    runner.fields.isStalled = false
    fields.activeCount &+= 1
    effects.wakeWorkers()
  }

  /// Books what a runner did in its last job.
  @inline(always)
  func settle(_ runner: Runner, _ effects: inout Effects) {
    welcomeBack(runner, &effects)
    let retired = runner.bookCounts(in: self)
    guard let page = runner.fields.page else {
      if let departure = runner.takeDeparture() { remove(departure, &effects) }
      return
    }
    fields.slots &-= runner.takeSpareSlots() &+ (runner.hasSlot ? 1 : 0)
    if has(.hasRate) && !runner.fields.tally.didStart && retired == 0 {
      refundStart(chargedUntil: runner.fields.chargedUntil)
    }
    fields.holds &+= runner.fields.tally.holds
    fields.departed &+= retired
    let done = Int(runner.fields.tally.pagesDone)
    if done <= runner.fields.wholePages { runner.fields.pace.wholePages = 0 }
    runner.forEachPage(from: page) { page, index in
      if index >= done {
        let from = index == done ? Int(runner.fields.tally.firstUnclaimed) : 0
        giveBack(runner.seats(on: page).suffix(from: from), to: page)
      }
      page.fields.vacated &+= runner.fields.tally.retirements(onPage: index)
      page.fields.pins &-= 1
      removeIfEmpty(page, &effects)
    }
    (runner.fields.page, runner.fields.wholePages) = (nil, 0)
  }

  /// The watcher's visit. A runner that has been in one job for a whole tick may be blocked, so
  /// the rest of its claim is offered to others. Returns whether any runner is still active.
  func rescue(_ effects: inout Effects) -> Bool {
    forEachRunner { runner in
      guard !runner.fields.isStalled, Pool.tick &- runner.fields.tick >= 2 else { return }
      runner.fields.isStalled = true
      fields.activeCount -= 1
      fields.slots -= runner.takeSpareSlots()
      fields.stride = 1
      porch.familyStride.store(1, ordering: .relaxed)
      guard let page = runner.fields.page else { return }
      haltRunners()
      guard runner.fields.seats.count > 1 || runner.fields.wholePages > 0 else { return }
      runner.forEachPage(from: page) { page, _ in giveBack(runner.seats(on: page), to: page) }
    }
    return fields.activeCount > 0
  }
}
