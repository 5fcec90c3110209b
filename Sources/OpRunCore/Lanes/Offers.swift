/// The seats that one ending makes ready. A run of them on one page takes the lane's latch only at
/// its start and its end. Needs no lane's latch.
struct Offers {
  private var page: Page?
  /// Their operations may be cancelled once they are unlocked, so the page is pinned for these.
  private var seats: BitSet?

  /// Its operation is locked.
  @inline(never)
  mutating func add(_ place: UInt32, isLast: Bool, _ effects: inout Effects) {
    let seat = Seat(packed: place)
    if seat.page == page, seats?.insert(seat.number) != nil { return }
    finish(&effects)
    let isRun = seat.page == page && !isLast
    seat.offer(pinning: isRun, &effects)
    (page, seats) = (seat.page, isRun ? BitSet() : nil)
  }

  @inline(__always)
  mutating func finish(_ effects: inout Effects) {
    if let seats = seats.take(), let page { Self.offer(seats, on: page, &effects) }
  }

  @inline(never)
  private static func offer(_ seats: BitSet, on page: Page, _ effects: inout Effects) {
    let lane = page.lane
    lane.lock()
    lane.giveBack(seats, to: page)
    lane.haltRunnersToReorder()
    page.fields.pins -= 1
    lane.removeIfEmpty(page, &effects)
    lane.publish(&effects)
  }
}
