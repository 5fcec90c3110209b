import CPlatform
import Synchronization

/// Names a tenant and one stretch of its leases: from the top, when that began, a bit that says
/// that it is being evicted, and the tenant's number. A tenant's tickets only rise.
struct Ticket: Equatable {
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

/// Tells a stream from a trickle, by the time between two steps from block to block. One pause does
/// not end a stream.
struct Cadence {
  private var last: Time
  private(set) var streak: Int

  mutating func step(at now: Time) {
    if last != .never { streak = now - last < Tenant.patience ? min(streak + 1, 8) : streak / 2 }
    last = now
  }

  /// Its records are used in no order, so the next few blocks would be fought over too.
  mutating func setBack() { streak = max(streak - 6, -32) }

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
  static var patience: Time { .microseconds(40) }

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

  init(number: Int) { address = Shared.tenants.address + 128 * number }

  var ticket: Ticket { Ticket(bits: fields.ticket.load(ordering: .acquiring)) }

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
  static func ticketForNewLease() -> Ticket? {
    let now = Time.now
    ThreadState.current.leasing.step(at: now)
    guard ThreadState.current.leasing.streak > 0, ProcessFence.isAvailable,
      !Runner.contains(where: { $0.fields.pace.isCrowded }),
      let tenant = ThreadState.current.tenant ?? enrol()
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
      guard !tenant.fields.isTaken.load(ordering: .relaxed),
        !tenant.fields.isTaken.exchange(true, ordering: .acquiring)
      else { continue }
      tenant.fields.ticket.store(tenant.ticket.bits | UInt64(number) | 0x200, ordering: .releasing)
      ThreadState.current.tenant = tenant
      return tenant
    }
    return nil
  }

  /// False if it stays inside, as it does when a debugger has stopped it there.
  func waitUntilOutside() -> Bool {
    ProcessFence.run()
    return spin(for: Self.patience, yields: true) { !fields.isInside.load(ordering: .acquiring) }
  }
}
