import Synchronization

/// What became of a runner's claim.
struct Tally {
  /// How many operations it retired on each page, a byte each.
  private var retired: UInt64 = 0
  var holds: Int32 = 0
  /// How many pages it got through, and where it stopped on the next.
  var pagesDone: UInt8 = 0
  var firstUnclaimed: UInt8 = 0
  /// Not set for an operation that simply ran and retired.
  var didStart = false

  @inline(__always)
  mutating func countRetirements(_ count: UInt32) { retired |= UInt64(count) &<< (8 &* pagesDone) }

  @inline(__always)
  func retirements(onPage index: Int) -> UInt8 {
    UInt8(truncatingIfNeeded: retired &>> (8 &* index))
  }
}

// What a runner has done in its present job, until the lane books it.
extension Runner {
  @inline(__always)
  func begin(on page: Page, of lane: Lane) {
    fields.page = page
    fields.isSparse = page.fields.flags.contains(.mixed)
    fields.halt = lane.halt
    fields.tally = Tally()
    let added = UInt16(truncatingIfNeeded: lane.fields.added)
    fields.isFed = added != fields.added && lane.fields.stride >= 2 * Pace.briskStride
    fields.added = added
    fields.pace.isUnlimited = lane.fields.width == .max
    fields.pace.isBrisk = lane.isBrisk
    fields.pace.isCrowded = !lane.isBrisk && lane.fields.runnerCount > 1
  }

  /// For tasks on one page. They are booked like a claim that has no slot.
  @inline(__always)
  func beginWithoutSeats(on page: Page, of lane: Lane) {
    page.fields.pins &+= 1
    begin(on: page, of: lane)
    (fields.seats, fields.ownSeats) = (BitSet(), 0)
    fields.halt.insert(.spent)
    didStart()
  }

  @inline(__always) var hasLongClaim: Bool { fields.wholePages > 0 && !fields.isStalled }

  func seats(on page: Page) -> BitSet { page == fields.page ? fields.seats : page.allSeats }

  /// Visits the pages of its claim, which may be freed meanwhile.
  @inline(always)
  func forEachPage(from first: Page, _ visit: (Page, _ index: Int) -> Void) {
    var page = first
    for index in 0...Int(fields.wholePages) {
      let next = page.chain.next
      visit(page, index)
      page = next ?? page
    }
  }

  @inline(__always) func didStart() { fields.tally.didStart = true }

  /// An operation keeps the slot of this runner's claim. That ends unless there is a spare one.
  @inline(never)
  func giveAwaySlot() {
    fields.wantsSpareSlots = true
    let spare = fields.spareSlots.load(ordering: .relaxed)
    let hasSpare =
      spare > 0
      && fields.spareSlots.compareExchange(expected: spare, desired: spare - 1, ordering: .relaxed)
        .exchanged
    if !hasSpare { fields.halt.insert(.spent) }
  }

  @inline(__always) var hasSlot: Bool { !fields.halt.contains(.spent) }

  @inline(__always)
  func takeSpareSlots() -> UInt32 {
    fields.spareSlots.load(ordering: .relaxed) == 0
      ? 0 : fields.spareSlots.exchange(0, ordering: .relaxed)
  }

  @inline(__always) func callbackReturned() { fields.callbacks &+= 1 }

  @inline(__always)
  func count(_ outcome: Outcome) {
    switch outcome {
    case .succeeded: fields.succeeded.increment()
    case .failed: fields.failed.increment()
    case .cancelled: fields.cancelled.increment()
    }
  }

  /// An operation of its lane is about to retire.
  @inline(__always)
  func record(_ departure: Departure) {
    if fields.page == nil {
      fields.departure = departure
    } else if departure.leavesHold {
      fields.tally.holds &+= 1
    }
  }

  @inline(__always)
  func countRetirement() {
    fields.retirements.store(fields.retirements.load(ordering: .relaxed) &+ 1, ordering: .releasing)
  }

  @inline(__always)
  func takeDeparture() -> Departure? {
    defer { fields.departure = nil }
    return fields.departure
  }

  var unbookedRetirements: UInt32 { fields.retirements.load(ordering: .acquiring) }

  @inline(__always)
  var unbookedOutcomes: Outcomes {
    var outcomes = Outcomes()
    outcomes[.succeeded] = UInt64(fields.succeeded.load(ordering: .relaxed))
    outcomes[.failed] = UInt64(fields.failed.load(ordering: .relaxed))
    outcomes[.cancelled] = UInt64(fields.cancelled.load(ordering: .relaxed))
    return outcomes
  }

  /// Returns how many operations it retired.
  @inline(__always)
  func bookCounts(in lane: Lane) -> UInt32 {
    let retired = fields.retirements.load(ordering: .relaxed)
    lane.fields.expected &-= fields.callbacks
    fields.callbacks = 0
    fields.retirements.store(0, ordering: .relaxed)
    guard fields.tally.didStart || retired > 0 else { return retired }
    lane.fields.finished += unbookedOutcomes
    fields.succeeded.store(0, ordering: .relaxed)
    fields.failed.store(0, ordering: .relaxed)
    fields.cancelled.store(0, ordering: .relaxed)
    return retired
  }
}

extension Atomic<UInt32> {
  /// For a counter that only one thread writes.
  @inline(__always)
  fileprivate func increment() { store(load(ordering: .relaxed) &+ 1, ordering: .relaxed) }
}
