import CPlatform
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
  fileprivate let holder: Atomic<UInt64>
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
        let ticket = addStrain(1) ? Tenant.ticketForNewLease() : nil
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

/// Names a tenant and one stretch of its leases: from the top, when that began, a bit that says
/// that it is being evicted, and the tenant's number. A tenant's tickets only rise.
private struct Ticket: Equatable {
  let bits: UInt64

  var tenant: Tenant { Tenant(number: Int(bits & 0xff)) }
  var evicted: Ticket { Ticket(bits: bits | 0x100) }
  var start: Time { Time(nanoseconds: Int64((bits >> 9) << 6)) }

  /// It acquires what the tenant did under it.
  var hasEnded: Bool { bits == 0 || tenant.ticket.bits != bits & ~0x100 }

  func successor(at time: Time) -> Ticket {
    Ticket(bits: max((bits >> 9) + 1, UInt64(time.nanoseconds) >> 6) << 9 | bits & 0xff)
  }
}

/// Tells a stream from a trickle, by the time between two steps from block to block.
struct Cadence {
  private var last: Time
  private(set) var streak: Int

  mutating func step(at now: Time) {
    if last != .never { streak = now - last < Tenant.patience ? streak + 1 : 0 }
    last = now
  }

  /// The time until the next step does not count.
  mutating func excuse() { last = .never }
}

/// A thread that takes leases. Its slot is never freed, so others may look at it at any time.
///
/// A tenant says that it is inside, reads the lease, locks the record, and says that it is outside,
/// with no fence. An evictor spoils the lease, has the kernel fence every thread, and waits until
/// the tenant is outside. So either the tenant finds the lease spoilt, or the evictor waits for it.
struct Tenant {
  /// How long it keeps a ticket while it takes new leases, and how long others wait for that.
  private static var term: Time { .microseconds(8) }
  fileprivate static var patience: Time { .microseconds(40) }

  private let address: UnsafeMutableRawPointer

  private struct Fields: ~Copyable {
    let isInside: Atomic<Bool>
    let isTaken: Atomic<Bool>
    /// The first is written for each lock, and the next is read by those who wait.
    let gap: InlineArray<62, UInt8>
    let ticket: Atomic<UInt64>
  }

  private var fields: Fields {
    @inline(__always) unsafeAddress { UnsafePointer(address.typed()) }
  }

  fileprivate init(number: Int) { address = Shared.tenants.address + 128 * number }

  fileprivate var ticket: Ticket { Ticket(bits: fields.ticket.load(ordering: .acquiring)) }

  /// Whether it has the block's lease. If so, it must `leave` within a few instructions.
  @inline(always)
  func enter(_ block: Arena.Block) -> Bool {
    fields.isInside.store(true, ordering: .relaxed)
    platform_compiler_fence()
    let isOurs =
      block.lease.holder.load(ordering: .relaxed) == fields.ticket.load(ordering: .relaxed)
    if _slowPath(!isOurs) { leave() }
    return isOurs
  }

  @inline(always)
  func leave() { fields.isInside.store(false, ordering: .releasing) }

  /// For a thread that is about to wait.
  @inline(never)
  static func endLeases() {
    guard let tenant = ThreadState.current.tenant else { return }
    ThreadState.current.leasing.excuse()
    tenant.renew(at: .zero)
  }

  static func resign() {
    endLeases()
    ThreadState.current.tenant?.fields.isTaken.store(false, ordering: .releasing)
    ThreadState.current.tenant = nil
  }

  /// Nil if this thread is not in a stream.
  fileprivate static func ticketForNewLease() -> Ticket? {
    let now = Time.now
    ThreadState.current.leasing.step(at: now)
    guard ThreadState.current.leasing.streak > 0, let tenant = ThreadState.current.tenant ?? enrol()
    else { return nil }
    if now - tenant.ticket.start > term { tenant.renew(at: now) }
    return tenant.ticket
  }

  private func renew(at time: Time) {
    fields.ticket.store(ticket.successor(at: time).bits, ordering: .releasing)
  }

  private static func enrol() -> Tenant? {
    guard Process.watchThreadExit() else { return nil }
    for number in 0..<256 {
      let tenant = Tenant(number: number)
      guard !tenant.fields.isTaken.exchange(true, ordering: .acquiring) else { continue }
      tenant.fields.ticket.store(tenant.ticket.bits | UInt64(number) | 0x200, ordering: .releasing)
      ThreadState.current.tenant = tenant
      return tenant
    }
    return nil
  }

  /// False if it stays inside, as it does when a debugger has stopped it there.
  fileprivate func waitUntilOutside() -> Bool {
    ProcessFence.run()
    return spin(for: Self.patience, yields: true) { !fields.isInside.load(ordering: .acquiring) }
  }
}
