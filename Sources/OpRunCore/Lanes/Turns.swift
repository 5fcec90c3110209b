// How a runner goes through the seats that it has claimed. It needs no latch.
extension Runner {
  /// How many seats ahead to fetch. The thread that added them still has them in its cache.
  private static var lookahead: Int { 24 }

  @inline(__always)
  func runClaim(from first: Page, _ effects: inout Effects) throws(Forked) {
    var (page, seats) = (first, fields.seats)
    if page.isLarge || page.fields.$queue {
      page.prefetchOperations(in: &seats, upTo: fields.isSparse ? 128 : Self.lookahead)
    }
    while true {
      // The pages are pinned, so the links between them do not change.
      let next = fields.tally.pagesDone < fields.wholePages ? page.chain.next : nil
      next?.prefetch()
      let before = unbookedRetirements
      let stop = try run(&seats, on: page, then: next, &effects)
      fields.tally.countRetirements(unbookedRetirements &- before)
      if let stop {
        fields.tally.firstUnclaimed = UInt8(truncatingIfNeeded: stop)
        return
      }
      fields.tally.pagesDone &+= 1
      guard let next else { return }
      (page, seats) = (next, next.allSeats)
    }
  }

  /// Returns the seat at which the claim was cut short, if it was.
  @inline(never) @_optimize(speed)
  private func run(_ seats: inout BitSet, on page: Page, then next: Page?, _ effects: inout Effects)
    throws(Forked) -> Int?
  {
    let (end, firstPlace) = (seats.upperBound, page[0].packed)
    let lookahead = fields.isSparse ? 0 : Self.lookahead
    var cursor = BitSet.Cursor()
    while let number = cursor.next(in: &seats, below: end) {
      let ahead = number &+ lookahead
      // Past the end of a small family are mostly the children of the next.
      let later = ahead < end ? page[ahead].index : next?[ahead &- end].index
      (later.map(Arena.address) ?? page[number].operation.address + 64 * 22).prefetch()
      let place = firstPlace &+ UInt32(truncatingIfNeeded: number)
      if _slowPath(!effects.isEmpty) {
        // With no slot left it may as well serve a lane that it has listed, and wake nobody.
        guard hasSlot else { return number }
        try effects.perform()
      }
      guard try offerTurn(to: page[number].index, at: place, &effects) else { return number }
      fields.pace.work &+= 1
      if _slowPath(fields.kept != 0) {
        var rest = cursor
        try runKept(on: page, before: rest.next(in: &seats, below: end) ?? 256, &effects)
      }
    }
    return nil
  }

  /// Takes on a seat that has become ready, if it is on the page of its claim. That saves a chain
  /// two visits to the lane for each link. Nobody else knows of the seat, so none of the program's
  /// code may run before `runKept`.
  @inline(__always)
  func keep(_ place: UInt32) -> Bool {
    guard let page = fields.page, place &- page[0].packed < fields.ownSeats else { return false }
    fields.kept = place
    return true
  }

  /// It runs one only if that is next in order (Q2), and otherwise offers it.
  @inline(never)
  private func runKept(on page: Page, before limit: Int, _ effects: inout Effects) throws(Forked) {
    let firstPlace = page[0].packed
    while case let place = fields.kept, place != 0 {
      fields.kept = 0
      let seat = page[Int(place &- firstPlace)]
      guard seat.number < limit, effects.isEmpty, page.lane.halt == fields.halt,
        try offerTurn(to: seat.index, at: place, &effects)
      else { return seat.offer(&effects) }
      fields.pace.work &+= 1
    }
  }

  /// False if the claim is over. Out of line, it has the registers to itself.
  @inline(never) @_optimize(speed)
  private func offerTurn(to index: UInt32, at place: UInt32, _ effects: inout Effects)
    throws(Forked) -> Bool
  {
    let operation = Operation(packed: index)
    guard let tag = operation.lockIfOccupied() else { return true }
    if _slowPath(lane.unsafelyUnwrapped.halt != fields.halt), mustHalt(at: place) {
      operation.unlock()
      return false
    }
    try operation.takeTurn(at: place, as: Handle(tag: tag, index: index), on: self, &effects)
    return true
  }

  /// The first start heeds only suspension and stopping, so that halts cannot starve it.
  @inline(never)
  private func mustHalt(at place: UInt32) -> Bool {
    fields.page?[fields.seats.lowerBound].packed != place || lane?.halt.isAlike(fields.halt) != true
  }
}
