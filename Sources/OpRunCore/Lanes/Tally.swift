import Synchronization

// What a runner has done in its present job, until the lane books it.
extension Runner {
  @inline(__always)
  func begin(_ seats: BitSet, on page: Page, of lane: Lane) {
    fields.page = page
    fields.seats = seats
    fields.halt = lane.halt
    fields.tally = Tally()
    fields.pace.isUnlimited = lane.fields.width == .max
    fields.pace.isBrisk = lane.isBrisk
  }

  @inline(__always) func didStart() { fields.tally.didStart = true }

  /// An operation keeps the slot of this runner's claim. That ends unless there is a spare one.
  @inline(never)
  func giveAwaySlot() {
    fields.wantsSpareSlots = true
    let spare = fields.spareSlots.load(ordering: .relaxed)
    fields.tally.hasSlot =
      spare > 0
      && fields.spareSlots.compareExchange(expected: spare, desired: spare - 1, ordering: .relaxed)
        .exchanged
  }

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

  /// An operation of its lane has retired.
  @inline(__always)
  func record(_ departure: Departure) {
    if fields.page == nil {
      fields.departure = departure
    } else {
      fields.tally.retired &+= 1
      if departure.leavesHold { fields.tally.holds &+= 1 }
    }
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

  @inline(__always)
  func bookCounts(in lane: Lane) {
    lane.fields.expected &-= fields.callbacks
    fields.callbacks = 0
    fields.retirements.store(0, ordering: .relaxed)
    guard fields.tally.didStart else { return }
    lane.fields.finished += unbookedOutcomes
    fields.succeeded.store(0, ordering: .relaxed)
    fields.failed.store(0, ordering: .relaxed)
    fields.cancelled.store(0, ordering: .relaxed)
  }
}

extension Atomic<UInt32> {
  /// For a counter that only one thread writes.
  @inline(__always)
  fileprivate func increment() { store(load(ordering: .relaxed) &+ 1, ordering: .relaxed) }
}
