import Synchronization

// How a lane gets runners, and hands them work.
//
// No work is ever stranded: under the latch, a lane that has work and room for a runner either has
// an active runner, which looks again under the latch before it leaves, or is in a run list. A
// runner that is stuck in one job stops counting as active when the watcher sees it.
extension Lane {
  /// The word that runners watch. Any change ends their claims.
  struct Halt: FlagSet {
    let rawValue: UInt32

    static var suspended: Halt { Halt(rawValue: 1) }
    static var stopped: Halt { Halt(rawValue: 2) }
    /// Only in a runner's copy: it has given its slot away.
    static var spent: Halt { Halt(rawValue: 4) }

    func isAlike(_ other: Halt) -> Bool { (rawValue ^ other.rawValue) & 7 == 0 }
  }

  enum Job {
    case task(Task)
    /// Its seats are in the runner.
    case claim(Page)
  }

  /// It is written under the latch. Relaxed is enough: a runner reads it under an operation's latch,
  /// so it sees any change that came before that operation was added or became ready.
  var halt: Halt {
    @inline(__always) get { Halt(rawValue: haltCell.pointee.load(ordering: .relaxed)) }
    @inline(__always) nonmutating set {
      haltCell.pointee.store(newValue.rawValue, ordering: .relaxed)
    }
  }

  /// On the line that only runners write often.
  @inline(__always)
  private var haltCell: UnsafeMutablePointer<Atomic<UInt32>> { (address + 124).typed() }

  /// Makes the runners come back before their next start.
  @inline(__always)
  func haltRunners() {
    guard fields.runnerCount > 0 else { return }
    halt = Halt(rawValue: halt.rawValue &+ 8)
  }

  /// Something may outrank what they have claimed. On a wide pool lane it can wait for the claims
  /// to end, which takes microseconds (Q2).
  @inline(__always)
  func haltRunnersToReorder() {
    if fields.width == 1 || has(.onLoop) || fields.runners?.fields.wholePages ?? 0 > 0 {
      haltRunners()
    }
  }

  /// Its work is so short that a second runner would only get in the way of the first.
  @inline(__always) var isBrisk: Bool { fields.stride >= Pace.briskStride }
  @inline(__always) private var hasTasks: Bool { has(.inboxFilled) || !fields.due.isEmpty }

  @inline(__always)
  private func canStart(_ effects: inout Effects) -> Bool {
    guard !fields.ready.isEmpty, fields.slots < fields.width,
      !has(.suspended | .unopened | .throttled)
    else { return false }
    return !has(.hasRate) || mayStartAtRate(&effects)
  }

  /// Whether one more runner would help, if it has this many. Brisk work must be so deep that each
  /// has whole pages to itself. Along edges, a second would only find what the first has yet to
  /// unblock. Nor should it take the CPU of a thread that is still adding.
  @inline(__always)
  private func couldUseRunner(beyond count: UInt16) -> Bool {
    count == 0 || !isBrisk
      || fields.seated > 4 &* UInt32(fields.stride) &* UInt32(count)
        && !has(.hasEdges | .suspended) && !hasTasks && (has(.watched) || Pool.cpus > count &+ 1)
  }

  /// Asks for a runner if it could use one.
  @inline(__always)
  func recruit(_ effects: inout Effects) {
    if has(.unattached | .onLoop) { return recruitOffPool(&effects) }
    if has(.listed) && (has(.listedAlone) || fields.runnerCount > 0) { return }
    if couldUseRunner(beyond: fields.activeCount) { recruitOnPool(&effects) }
  }

  @inline(never)
  private func recruitOnPool(_ effects: inout Effects) {
    guard fields.runnerCount < fields.width, hasTasks || canStart(&effects) else { return }
    Pool.list(self, isAlone: fields.runnerCount == 0, isAgain: has(.listed), &effects)
    fields.flags.insert(fields.runnerCount == 0 ? .listed | .listedAlone : .listed)
  }

  @inline(__always)
  private func recruitOffPool(_ effects: inout Effects) {
    if has(.onLoop) {
      if fields.runnerCount == 0 { recruitOnLoop(&effects) }
    } else if has(.inboxFilled) && !has(.attachRequested) {
      fields.flags.insert(.attachRequested)
      request(.attachDue, &effects)
    }
  }

  /// A loop's descriptor must not be readable for nothing, so a lane also leaves its list.
  @inline(never)
  private func recruitOnLoop(_ effects: inout Effects) {
    let isWanted = hasTasks || canStart(&effects)
    guard isWanted != has(.listed), let loop = porch.loop else { return }
    if isWanted {
      loop.list(self, &effects)
      fields.flags.insert(.listed)
    } else if loop.unlist(self) {
      fields.flags.remove(.listed)
    }
  }

  /// For whoever took it off a run list.
  @inline(__always)
  func lockForRunner() {
    lock()
    fields.flags.remove(.listed | .listedAlone)
  }

  @inline(__always)
  func add(_ runner: Runner) {
    runner.fields.next = fields.runners
    fields.runners = runner
    fields.runnerCount &+= 1
    fields.activeCount &+= 1
  }

  @inline(__always)
  func remove(_ runner: Runner) {
    fields.runnerCount &-= 1
    fields.activeCount &-= 1
    guard fields.runners != runner else {
      fields.runners = runner.fields.next
      return
    }
    forEachRunner { if $0.fields.next == runner { $0.fields.next = runner.fields.next } }
  }

  @inline(__always)
  func forEachRunner(_ visit: (Runner) -> Void) {
    var next = fields.runners
    while let runner = next {
      visit(runner)
      next = runner.fields.next
    }
  }

  /// Due tasks go first, but a steady stream of them lets a claim through after each batch.
  @inline(__always)
  func nextJob(for runner: Runner, _ effects: inout Effects) -> Job? {
    guard fields.runnerCount <= fields.width else { return nil }
    guard couldUseRunner(beyond: fields.activeCount &- 1) else { return nil }
    if fields.due.isEmpty && has(.inboxFilled) && !(runner.fields.owesClaim && canStart(&effects)) {
      emptyInbox()
      runner.fields.owesClaim = true
    }
    if let task = fields.due.popFirst() { return .task(task) }
    runner.fields.owesClaim = false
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
    if has(.hasRate) { fields.details?.fields.rate.take() }
    runner.begin(on: page, of: self)
    if limit == .max && !has(.prioritized) { claimWholePages(after: page, for: runner) }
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
    return (page, priority)
  }

  /// Each visit to the lane takes its cache line from whoever is adding to it. A second runner
  /// would overtake all of these (Q2).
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
  private func giveBack(_ seats: BitSet, to page: Page) {
    page.fields.pending.formUnion(seats)
    var (seats, cursor, priority) = (seats, BitSet.Cursor(), page.fields.priority)
    while let priorities = page.fields.priorities, let number = cursor.next(in: &seats) {
      priority = max(priority, priorities[number])
    }
    rank(page, priority: priority)
  }

  @inline(__always)
  func welcomeBack(_ runner: Runner) {
    guard runner.fields.isStalled else { return }
    runner.fields.isStalled = false
    fields.activeCount &+= 1
  }

  /// Books what a runner did in its last job.
  @inline(__always)
  func settle(_ runner: Runner, _ effects: inout Effects) {
    welcomeBack(runner)
    let retired = runner.bookCounts(in: self)
    guard let page = runner.fields.page else {
      if let departure = runner.takeDeparture() { remove(departure, &effects) }
      return
    }
    fields.slots &-= runner.takeSpareSlots() &+ (runner.fields.tally.hasSlot ? 1 : 0)
    if has(.hasRate) && !runner.fields.tally.didStart && retired == 0 {
      fields.details?.fields.rate.refund()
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
    runner.fields.page = nil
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
      guard let page = runner.fields.page,
        runner.fields.seats.count > 1 || runner.fields.wholePages > 0
      else { return }
      runner.forEachPage(from: page) { page, _ in giveBack(runner.seats(on: page), to: page) }
      haltRunners()
    }
    return fields.activeCount > 0
  }
}
