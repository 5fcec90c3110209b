/// The seats that one ending makes ready. A run of them on one page takes the lane's latch only at
/// its start and its end. Those read as READY before they are pending, so a lane that keeps an exact
/// order has no such runs. Needs no lane's latch.
struct Offers {
  private var page: Page?
  /// Their operations may be cancelled once they are unlocked, so the page is pinned for these.
  private var seats = BitSet()
  private var firstPlace: UInt32 = 0
  /// The page's, or 0 if it is not pinned.
  private var capacity: UInt32 = 0

  /// Its operation is locked.
  @inline(__always)
  mutating func add(_ place: UInt32, isLast: Bool, _ effects: inout Effects) {
    guard place &- firstPlace < capacity else {
      return offer(Seat.unpack(place), isLast: isLast, &effects)
    }
    seats.insert(Int(place &- firstPlace))
  }

  @inline(never)
  private mutating func offer(_ seat: Seat, isLast: Bool, _ effects: inout Effects) {
    finish(&effects)
    seat.page.lane.lock()
    let isRun = seat.page == page && !isLast && !seat.page.lane.keepsExactOrder
    (page, seats, firstPlace) = (seat.page, BitSet(), seat.page[0].packed)
    capacity = isRun ? UInt32(seat.page.fields.capacity) : 0
    if isRun { seat.page.fields.pins += 1 }
    seat.offerAndUnlock(&effects)
  }

  @inline(__always)
  mutating func finish(_ effects: inout Effects) {
    if capacity != 0, let page { Self.offer(seats, on: page, &effects) }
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
