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
  }

  enum Job {
    case task(Task)
    /// Its seats are in the runner.
    case claim(Page)
  }

  @inline(__always)
  var halt: Halt { Halt(rawValue: porch.halt.load(ordering: .relaxed)) }

  /// Makes the runners come back before their next start.
  @inline(__always)
  func haltRunners() {
    guard fields.runnerCount > 0 else { return }
    porch.halt.store(halt.rawValue &+ 4, ordering: .relaxed)
  }

  /// Something may outrank what they have claimed. On a wide pool lane it can wait for the claims
  /// to end, which takes microseconds (Q2).
  @inline(__always)
  func haltRunnersToReorder() {
    if fields.width == 1 || has(.onLoop) { haltRunners() }
  }

  func set(_ flag: Halt, _ isOn: Bool) {
    var halt = halt
    halt.set(flag, isOn)
    porch.halt.store(halt.rawValue, ordering: .relaxed)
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
    guard isWanted != has(.listed), let loop = fields.loop else { return }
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
      && (fields.ready.isEmpty || has(.suspended) || fields.ready.first == fields.pages.last)
  }

  /// A number that changes when work arrives.
  var arrivals: UInt64 {
    porch.inboxLatch.lock()
    defer { porch.inboxLatch.unlock() }
    return fields.added &+ UInt64(porch.inbox.last?.packed ?? 0)
  }

  /// Takes a slot, and the next few seats in the order in which they should start.
  @inline(__always)
  private func claim(for runner: Runner) -> Page {
    let first = fields.ready.first.unsafelyUnwrapped
    let (page, urgent, next) =
      first.fields.priorities == nil ? (first, first.fields.pending, 0) : mostUrgent()
    let priority = page.fields.priority
    let isExact = has(.hasRate | .roomWatched) || runner.claimsOneAtATime
    let limit = isExact ? 1 : fields.stride
    let seats = limit < page.fields.count ? urgent.prefix(Int(limit)) : urgent
    page.fields.pending.subtract(seats)
    if page.fields.pending.isEmpty {
      unrank(page)
    } else if page.fields.priorities != nil && seats.count == urgent.count {
      demote(page, to: next)
    }
    if limit > 64, let next = page.chain.next, next != fields.pages.last { next.prefetch() }
    if limit > 64 && page != fields.pages.last { page.prefetch() }
    page.fields.pins &+= 1
    fields.slots &+= 1
    if runner.fields.wantsSpareSlots { lendSpareSlots(to: runner, upTo: seats.count - 1) }
    if has(.prioritized) {
      let others = fields.runnerCount > 1 ? porch.claimedPriority : .max
      porch.claimedPriority = min(others, priority)
    }
    if has(.hasRate) { fields.details?.fields.rate.take() }
    runner.begin(seats, on: page, of: self)
    return page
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
  @inline(never)
  private func mostUrgent() -> (Page, seats: BitSet, next: Int32) {
    while true {
      let page = fields.ready.first.unsafelyUnwrapped
      guard page.fields.priorities != nil else { return (page, page.fields.pending, 0) }
      let (priority, seats, next) = page.mostUrgent()
      if priority < page.fields.priority { demote(page, to: priority) }
      if fields.ready.first == page { return (page, seats, next) }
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
    var priority = page.fields.priority
    if page.fields.priorities != nil { priority = page.mostUrgent().priority }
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
    runner.bookCounts(in: self)
    guard let page = runner.fields.page else {
      if let departure = runner.takeDeparture() { remove(departure, &effects) }
      return
    }
    let tally = runner.fields.tally
    runner.fields.page = nil
    if !tally.unclaimed.isEmpty { giveBack(tally.unclaimed, to: page) }
    fields.slots &-= runner.takeSpareSlots() &+ (tally.hasSlot ? 1 : 0)
    if has(.hasRate) && !tally.didStart { fields.details?.fields.rate.refund() }
    fields.holds &+= tally.holds
    fields.seated &-= UInt32(tally.retired)
    page.fields.occupied &-= tally.retired
    page.fields.pins &-= 1
    removeIfEmpty(page, &effects)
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
      guard let page = runner.fields.page, runner.fields.seats.count > 1 else { return }
      giveBack(runner.fields.seats, to: page)
      haltRunners()
    }
    return fields.activeCount > 0
  }
}
