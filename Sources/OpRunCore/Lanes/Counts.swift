import Synchronization

enum Outcome: Int { case succeeded, failed, cancelled }

/// How many operations have ended in each way.
struct Outcomes {
  private var counts = InlineArray<3, UInt64>(repeating: 0)

  subscript(outcome: Outcome) -> UInt64 {
    @inline(__always) get { counts[outcome.rawValue] }
    @inline(__always) set { counts[outcome.rawValue] = newValue }
  }

  var total: UInt64 { counts[0] &+ counts[1] &+ counts[2] }

  @inline(__always)
  static func += (sum: inout Outcomes, other: Outcomes) {
    for index in 0..<3 { sum.counts[index] &+= other.counts[index] }
  }
}

// These are exact, as runners publish what they have yet to book.
extension Lane {
  var outcomes: Outcomes {
    var outcomes = fields.finished
    outcomes[.cancelled] &+= fields.details?.convoy.followers.load(ordering: .relaxed) ?? 0
    forEachRunner { outcomes += $0.unbookedOutcomes }
    porch.inboxLatch.lock()
    outcomes += porch.finished
    porch.inboxLatch.unlock()
    return outcomes
  }

  /// The operations that have not finished.
  @inline(never)
  var count: UInt64 { fields.added - outcomes.total }

  @inline(never)
  var isIdle: Bool {
    var retired: UInt32 = 0
    forEachRunner { retired += $0.unbookedRetirements }
    return fields.seated == retired && fields.expected == 0
  }

  /// Counting takes cache lines from the runners, so it is not done for each add.
  @inline(never)
  var hasRoom: Bool {
    guard has(.hasCapacity), let details = fields.details else { return true }
    let capacity = details.fields.capacity
    if fields.seated < capacity || fields.added < details.fields.roomUntil { return true }
    details.fields.roomUntil = outcomes.total &+ min(capacity, .max / 2)
    return fields.added < details.fields.roomUntil
  }
}
