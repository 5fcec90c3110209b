import OpRunExecutor
import OpRunStorage
import Synchronization

// Which seat goes next: the highest priority, and then the first that was added (Q2).
extension Scheduler {
  var mayStart: Bool { !fields.isSuspended && fields.halts == 0 && !fields.isThrottled }

  /// The seat that would be taken now.
  @inline(__always)
  func startable(_ wakes: inout Wakes) -> Seat? {
    guard mayStart else { return nil }
    let hasSlot = fields.slots < fields.width
    guard hasSlot || fields.readyEntries.first?.fields.keepsSlot == true, let seat = firstReady()
    else { return nil }
    return !fields.$limits || isWithinRate(&wakes) ? seat : nil
  }

  @inline(__always)
  private func firstReady() -> Seat? {
    if fields.entries > 0 { passAll() }
    let page = fields.readyPages.first
    let plain = page.map { $0[$0.fields.ready.trailingZeroBitCount] }
    guard let entry = fields.readyEntries.first else {
      return plain ?? (fields.awaitsAdd ? nil : advance())
    }
    guard let plain, entry.rank <= 0 else { return entry.seat }
    return entry.rank == 0 && entry.fields.position < plain.position ? entry.seat : plain
  }

  /// Moves the cursor up to the next plain seat that is ready, if there is one before a barrier.
  @inline(__always)
  func advance() -> Seat? {
    while let seat = fields.cursor, !fields.$barrier {
      let word = seat.word
      if word.state == .unused { break }
      if word.state == .newReady && word.entry == nil { return seat }
      pass(seat)
    }
    return nil
  }

  /// Moves the cursor as far as it may go, so that the heaps hold all that is ready.
  @inline(never)
  func passAll() {
    while let seat = advance() { pass(seat) }
    guard let barrier = fields.barrier, fields.isBarrierHeld, fields.passed == 1,
      barrier.seat.word.state == .ready
    else { return }
    (fields.isBarrierHeld, fields.hasOpened) = (false, true)
    file(barrier.seat)
  }

  @inline(never)
  private func pass(_ seat: Seat) {
    let word = seat.word
    step(over: seat)
    guard word.state != .vacant else { return }
    fields.passed &+= 1
    if let entry = word.entry, entry.fields.isBarrier {
      (fields.barrier, fields.isBarrierHeld) = (entry, true)
    }
    if word.state == .newReady { file(seat) } else { seat.word = word.with(.blocked) }
  }

  @inline(__always)
  private func step(over seat: Seat) { fields.cursor = seat.next ?? seat.page.chain.next?[0] }

  /// Gives a slot to the seat that `startable` returned, or after `passAll` to any that is ready.
  @inline(__always)
  func take(_ seat: Seat) -> Handle {
    let word = seat.word
    if word.state == .newReady {
      step(over: seat)
      fields.passed &+= 1
    } else {
      unfile(seat)
    }
    seat.word = word.with(.active)
    fields.slots &+= 1
    if let entry = word.entry { didTake(entry) }
    if fields.$limits { fields.limits?.fields.rate?.charge() }
    return Handle(cell: word.ticket)
  }

  private func didTake(_ entry: Entry) {
    if entry.fields.keepsSlot { fields.slots -= 1 }
    entry.fields.keepsSlot = false
    if entry.fields.isHandedOver {
      entry.fields.halts = true
      fields.halts += 1
    }
    guard let key = entry.fields.key, !entry.fields.holdsKey else { return }
    entry.fields.holdsKey = true
    key.fields.holders += 1
    offerFirst(of: key)
  }

  /// For a wait that helps. It takes a ready seat that has all it needs but a thread, and with
  /// `outOfTurn` also if others are ahead of it.
  public func take(_ seat: Seat, outOfTurn: Bool, _ wakes: inout Wakes) -> Handle? {
    guard let first = startable(&wakes) else { return nil }
    guard first != seat else { return take(seat) }
    guard outOfTurn, fields.slots < fields.width else { return nil }
    passAll()
    let word = seat.word
    return word.state == .ready && word.entry?.fields.place ?? .ready == .ready ? take(seat) : nil
  }

  // MARK: The heaps

  /// Makes a seat that the cursor has passed ready.
  func file(_ seat: Seat) {
    let word = seat.word
    seat.word = word.with(.ready)
    if let entry = word.entry { return file(entry) }
    let page = seat.page
    if page.fields.ready == 0 { fields.readyPages.insert(page) }
    page.fields.ready |= 1 &<< UInt64(truncatingIfNeeded: seat.number)
  }

  private func file(_ entry: Entry) {
    guard entry != fields.barrier || !fields.isBarrierHeld else { return }
    guard let key = entry.fields.key, !entry.fields.holdsKey else { return move(entry, to: .ready) }
    move(entry, to: .key)
    offerFirst(of: key)
  }

  /// The caller gives it another state.
  func unfile(_ seat: Seat) {
    guard let entry = seat.word.entry else {
      let page = seat.page
      page.fields.ready &= ~(1 &<< UInt64(truncatingIfNeeded: seat.number))
      if page.fields.ready == 0 { fields.readyPages.remove(page) }
      return
    }
    move(entry, to: .none)
  }

  func move(_ entry: Entry, to place: Entry.Place) {
    let key = entry.fields.key
    switch entry.fields.place {
    case .none: break
    case .ready: fields.readyEntries.remove(entry)
    case .key: key?.fields.waiting.remove(entry)
    case .afterBarrier: fields.limits?.fields.afterBarrier.remove(entry)
    }
    if key?.fields.offered == entry { key?.fields.offered = nil }
    entry.fields.place = place
    switch place {
    case .none: break
    case .ready: fields.readyEntries.insert(entry)
    case .key: key?.fields.waiting.insert(entry)
    case .afterBarrier: fields.limits?.fields.afterBarrier.insert(entry)
    }
  }

  // MARK: Barriers

  /// Needs no lock. If it is false, no seat is behind a barrier.
  public var hasBarriers: Bool { atomics.barriers.load(ordering: .relaxed) > 0 }

  public func isBehindBarrier(_ seat: Seat) -> Bool {
    passAll()
    guard let barrier = fields.barrier else { return false }
    return seat.word.state.isNew || seat == barrier.seat && fields.isBarrierHeld
  }

  /// Whether a barrier has let seats through since the last call.
  public func takeOpening() -> Bool {
    if fields.entries > 0 { passAll() }
    defer { fields.hasOpened = false }
    return fields.hasOpened
  }

  /// The position of the first seat that a barrier holds, or else of the next to be added.
  public var frontier: UInt64 {
    passAll()
    guard let barrier = fields.barrier else { return fields.cursor?.position ?? added }
    return barrier.fields.position + (fields.isBarrierHeld ? 0 : 1)
  }

  func dissolve(barrier: Entry) {
    barrier.fields.isBarrier = false
    atomics.barriers.wrappingSubtract(1, ordering: .relaxed)
    guard barrier == fields.barrier else { return }
    (fields.barrier, fields.isBarrierHeld, fields.hasOpened) = (nil, false, true)
    while let entry = fields.limits?.fields.afterBarrier.first {
      move(entry, to: .none)
      unblock(entry.seat)
    }
  }
}
