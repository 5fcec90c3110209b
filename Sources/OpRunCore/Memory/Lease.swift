import Synchronization

/// One thread's right to lock a block's records without atomic instructions, which are most of
/// what a tiny operation costs. In a stream, a block is used by one thread after another: its
/// records are made in turn, and then run in turn.
///
/// A thread that wants a block whose lease is taken waits for it to end. A tenant ends all its
/// leases every few microseconds, and whenever it waits. One that does not (it is in the program's
/// code) is evicted. A block that is evicted, fought over, or wanted by a thread that is not in a
/// stream becomes shared: its records are locked by compare-and-swap until they are all free.
struct Lease: ~Copyable {
  enum Access { case exclusive, shared, undecided }

  private static var shared: UInt64 { 1 }
  private static var mostStrain: UInt8 { 24 }

  /// A tenant's ticket, good for as long as that is its current one; or `shared`, or 0.
  let holder: Atomic<UInt64>
  /// How much its changing hands has cost. Only a hint, so relaxed.
  private let strain: Atomic<UInt8>

  /// It never waits for a latch, so the caller may hold any.
  @inline(never)
  func obtain() -> Access {
    var deadline = Time.never
    while true {
      let seen = Ticket(bits: holder.load(ordering: .acquiring))
      if seen.bits == Self.shared { return .shared }
      if seen == ThreadState.current.tenant?.ticket { return .exclusive }
      guard !seen.hasEnded else {
        let isFoughtOver = !addStrain(1)
        if isFoughtOver { ThreadState.current.making.setBack() }
        let ticket = isFoughtOver ? nil : Tenant.ticketForNewLease()
        _ = replace(seen, with: ticket?.bits ?? Self.shared)
        continue
      }
      if deadline == .never {
        _ = addStrain(4)
        Tenant.endLeases()
        deadline = seen.start + Tenant.patience
      }
      guard !waitForEnd(of: seen, until: deadline), replace(seen, with: seen.evicted.bits) else {
        continue
      }
      guard seen.tenant.waitUntilOutside() else { return .undecided }
      _ = replace(seen.evicted, with: Self.shared)
    }
  }

  /// A tenant that still needs the block gets a moment to take it again.
  private func waitForEnd(of ticket: Ticket, until deadline: Time) -> Bool {
    guard spin(for: min(deadline - .now, Tenant.patience), until: { ticket.hasEnded }) else {
      return false
    }
    _ = spin(for: .microseconds(1)) { holder.load(ordering: .relaxed) != ticket.bits }
    return true
  }

  /// For a thread that is about to make records here. Returns whether they may be leased.
  ///
  /// A thread that found the block shared may be about to swap a word that it read before that. If
  /// all the records were free since, it fails, as their generations have moved on.
  func reopen(isAllFree: Bool) -> Bool {
    guard ThreadState.current.making.streak >= 4 else { return false }
    if Pool.cpus != 0 { ProcessFence.signUpInBackground() }
    guard ProcessFence.isAvailable else { return false }
    strain.store(0, ordering: .relaxed)
    let seen = Ticket(bits: holder.load(ordering: .acquiring))
    if seen.bits == Self.shared { return isAllFree && replace(seen, with: 0) }
    return seen.hasEnded || seen == ThreadState.current.tenant?.ticket
  }

  /// For a thread that gives cells back. Whoever makes records in them should not have to wait.
  func surrender() {
    guard let ticket = ThreadState.current.tenant?.ticket,
      holder.load(ordering: .relaxed) == ticket.bits
    else { return }
    _ = replace(ticket, with: 0)
  }

  private func addStrain(_ amount: UInt8) -> Bool {
    let total = min(strain.load(ordering: .relaxed), Self.mostStrain) + amount
    strain.store(total, ordering: .relaxed)
    return total < Self.mostStrain
  }

  private func replace(_ seen: Ticket, with next: UInt64) -> Bool {
    holder.compareExchange(expected: seen.bits, desired: next, ordering: .acquiringAndReleasing)
      .exchanged
  }
}
