import OpRunPlatform
import OpRunStorage

// What a client tells the scheduler about one of its seats.
extension Scheduler {
  /// It could start now.
  public func unblock(_ seat: Seat) {
    let word = seat.word
    switch word.state {
    case .newBlocked:
      seat.word = word.with(.newReady)
      fields.awaitsAdd = false
    case .blocked:
      file(seat)
    case .resting:
      guard let entry = word.entry else { return }
      // A barrier runs alone, and waits for no further runs once it has nothing else to wait for.
      if let barrier = fields.barrier, fields.passed <= fields.rerunning + 1,
        !fields.isBarrierHeld || barrier.seat.word.state == .ready
      {
        return move(entry, to: .afterBarrier)
      }
      entry.fields.isRerunning = true
      fields.rerunning += 1
      fields.resting -= 1
      fields.passed += 1
      // It goes behind what is waiting, or repeats that overrun would starve all else.
      entry.fields.position = added
      file(seat)
    default:
      break
    }
  }

  /// It will never start, though it stays until it is vacated.
  public func withdraw(_ seat: Seat) {
    let word = seat.word
    switch word.state {
    case .newReady:
      seat.word = word.with(.newBlocked)
    case .ready:
      unfile(seat)
      seat.word = word.with(.blocked)
      if let key = word.entry?.fields.key { offerFirst(of: key) }
    case .resting:
      unfile(seat)
    case .active:
      didHandOver(seat)
    default:
      break
    }
  }

  /// Its turn went unused, so it needs no slot.
  public func giveBack(_ seat: Seat) {
    if seat.word.state == .active { pause(seat, keepsSlot: false) }
  }

  public func didHandOver(_ seat: Seat) {
    guard let entry = seat.word.entry, entry.fields.halts else { return }
    entry.fields.halts = false
    fields.halts -= 1
  }

  /// An active seat is blocked again, as before a retry. It keeps its key. Only one that has
  /// `mayRerun` can keep its slot too.
  public func pause(_ seat: Seat, keepsSlot: Bool) {
    seat.word = seat.word.with(.blocked)
    if keepsSlot { seat.word.entry?.fields.keepsSlot = true } else { fields.slots -= 1 }
  }

  /// An active seat that has `mayRerun` gives up all that it holds, until it is unblocked.
  public func rest(_ seat: Seat) {
    seat.word = seat.word.with(.resting)
    fields.slots -= 1
    fields.passed -= 1
    fields.resting += 1
    if let entry = seat.word.entry { letGo(entry) }
  }

  /// Its operation is over. The seat must not be used again.
  @inline(__always)
  public func vacate(_ seat: Seat) {
    let word = seat.word
    if word.state == .active {
      fields.slots &-= 1
      fields.passed &-= 1
    } else {
      vacateInactive(seat)
    }
    seat.word = Seat.Word(ticket: 0, .vacant)
    if let entry = word.entry { free(entry) }
    release(seat.page)
  }

  private func vacateInactive(_ seat: Seat) {
    withdraw(seat)
    if seat.word.state == .resting { fields.resting -= 1 }
    if seat.word.state == .blocked { fields.passed -= 1 }
  }

  private func free(_ entry: Entry) {
    if entry.fields.keepsSlot { fields.slots -= 1 }
    letGo(entry)
    if let key = entry.fields.key { fields.limits?.leave(key) }
    fields.entries -= 1
    entry.free()
  }

  private func letGo(_ entry: Entry) {
    if entry.fields.isRerunning { fields.rerunning -= 1 }
    entry.fields.isRerunning = false
    if let key = entry.fields.key, entry.fields.holdsKey {
      entry.fields.holdsKey = false
      key.fields.holders -= 1
      offerFirst(of: key)
    }
    if entry.fields.isBarrier { dissolve(barrier: entry) }
  }

  @inline(__always)
  func release(_ page: Page) {
    page.fields.holds &-= 1
    if page.fields.holds == 0 { remove(page) }
  }

  private func remove(_ page: Page) {
    if fields.cursor?.page == page { fields.cursor = page.chain.next?[0] }
    if page.fields.isMarked { fields.markedPages -= 1 }
    fields.pages.remove(page)
    page.free()
  }

  /// Makes sure that `setPriority` and `pause` will not need memory.
  public func prepareForChanges(_ seat: Seat) throws(Code) {
    let word = seat.word
    guard word.entry == nil else { return }
    let entry = try Entry(Entry.Fields(ticket: word.ticket), in: .small)
    (entry.fields.seat, entry.fields.position) = (seat, seat.position)
    fields.entries += 1
    if word.state == .ready { unfile(seat) }
    seat.word = Seat.Word(entry, word.state)
    if word.state == .ready { file(seat) }
  }

  public func setPriority(_ priority: Int32, of seat: Seat) {
    guard let entry = seat.word.entry else { return }
    let (place, isOffered) = (entry.fields.place, entry.fields.key?.fields.offered == entry)
    move(entry, to: .none)
    entry.fields.priority = priority
    move(entry, to: place)
    if isOffered { entry.fields.key?.fields.offered = entry }
  }

  public func holdsSlot(_ seat: Seat) -> Bool {
    seat.word.state == .active || seat.word.entry?.fields.keepsSlot == true
  }

  /// The ticket of the barrier that keeps a resting seat from running again.
  public func barrier(ahead seat: Seat) -> UInt32? {
    seat.word.entry?.fields.place == .afterBarrier ? fields.barrier?.fields.ticket : nil
  }

  public func isBarrier(_ seat: Seat) -> Bool { seat.word.entry?.fields.isBarrier == true }
}
