import Synchronization

/// The scheduler of a queue, a loop or a compound's children (a "family").
///
/// Its latch guards `Fields` and its pages, and its methods expect the latch to be held unless
/// they say otherwise. Whoever changes it unlocks with `publish`. It is freed when it is idle and
/// has no references, holds, pages or runners, and is in no run list.
struct Lane: Checked, Chained {
  struct Flags: FlagSet {
    let rawValue: UInt32

    static var queue: Flags { Flags(rawValue: 1 << 0) }
    /// Its threads are a loop's one, not the pool's.
    static var onLoop: Flags { Flags(rawValue: 1 << 1) }
    static var closed: Flags { Flags(rawValue: 1 << 2) }
    static var suspended: Flags { Flags(rawValue: 1 << 3) }
    static var throttled: Flags { Flags(rawValue: 1 << 4) }
    static var hasCapacity: Flags { Flags(rawValue: 1 << 5) }
    static var hasRate: Flags { Flags(rawValue: 1 << 6) }
    static var prioritized: Flags { Flags(rawValue: 1 << 7) }
    static var hasEdges: Flags { Flags(rawValue: 1 << 8) }
    static var indexed: Flags { Flags(rawValue: 1 << 9) }
    /// It has asked for a runner; and had none at the time.
    static var listed: Flags { Flags(rawValue: 1 << 10) }
    static var listedAlone: Flags { Flags(rawValue: 1 << 11) }
    static var inboxFilled: Flags { Flags(rawValue: 1 << 12) }
    /// A thread waits for it to be idle, or to have room.
    static var watched: Flags { Flags(rawValue: 1 << 13) }
    static var roomWatched: Flags { Flags(rawValue: 1 << 14) }
    /// Its suspension has held back a retry that has a slot.
    static var holdsRetries: Flags { Flags(rawValue: 1 << 31) }

    // A family's life. It learns its threads, opens when its compound starts, and ends when idle.
    static var unattached: Flags { Flags(rawValue: 1 << 15) }
    static var attachRequested: Flags { Flags(rawValue: 1 << 16) }
    static var unopened: Flags { Flags(rawValue: 1 << 17) }
    static var mayEnd: Flags { Flags(rawValue: 1 << 18) }
    static var ended: Flags { Flags(rawValue: 1 << 19) }
    static var hasFailure: Flags { Flags(rawValue: 1 << 20) }
    static var hasWinner: Flags { Flags(rawValue: 1 << 21) }

    // How far it is stopped, and by whom.
    static var stopped: Flags { Flags(rawValue: 1 << 22) }
    static var stopsRunning: Flags { Flags(rawValue: 1 << 23) }
    static var abandoned: Flags { Flags(rawValue: 1 << 24) }
    static var stoppedByProgram: Flags { Flags(rawValue: 1 << 25) }
    static var sweeping: Flags { Flags(rawValue: 1 << 26) }

    // Chores: what needs an operation's latch, and so cannot be done under this one.
    static var endDue: Flags { Flags(rawValue: 1 << 27) }
    static var attachDue: Flags { Flags(rawValue: 1 << 28) }
    static var readinessDue: Flags { Flags(rawValue: 1 << 29) }
    static var progressDue: Flags { Flags(rawValue: 1 << 30) }
    static var chores: Flags { .endDue | .attachDue | .readinessDue | .progressDue }
  }

  /// The first cache line has all that adding needs.
  struct Fields {
    var flags: Flags
    /// Unlimited is the largest number.
    var width: UInt32
    /// Those that operations hold, and one for each runner with a claim.
    var slots: UInt32 = 0
    /// How many operations have retired. It wraps.
    var departed: UInt32 = 0
    /// Callbacks that are due here and are not part of a seated operation's ending.
    var expected: UInt32 = 0
    var pages = Chain<Page>()
    /// The pages with pending seats that no barrier holds.
    var ready = Heap<Page>()
    var runnerCount: UInt16 = 0
    /// The runners that are not stuck in one job.
    var activeCount: UInt16 = 0
    /// How many seats a runner claims at once.
    var stride: UInt8 = 1
    /// The run list's latch guards this one.
    var listing = RunList.Listing.absent
    /// See Readiness.swift.
    var owesReadiness = false
    var added: UInt64 = 0
    var runners: Runner?

    var due = Fifo<Task>()
    var finished = Outcomes()
    /// A family's compound. It never changes.
    let owner: Handle
    /// The queue that its callbacks count as being in.
    var host = Handle.none
    /// Retired operations that still name it, waiters, walks, chores and sweeps. Runners report
    /// theirs late, so it can be below zero while one is here.
    var holds: Int32 = 0
    /// The first barrier's page.
    @Packed var barrier: Page?
    @Packed var details: Details?

    /// Operations that have not retired.
    @inline(__always) var seated: UInt32 { UInt32(truncatingIfNeeded: added) &- departed }
  }

  static var kind: Handle.Kind { .lane }
  static var slab: Slab { .lane }
  let address: UnsafeMutableRawPointer

  var porch: Porch {
    @inline(__always) unsafeAddress { UnsafePointer((address + 128).typed()) }
    @inline(__always) nonmutating unsafeMutableAddress { (address + 128).typed() }
  }

  var chain: ChainLinks<Lane> {
    @inline(__always) get { porch.chain }
    @inline(__always) nonmutating _modify { yield &porch.chain }
  }

  init(address: UnsafeMutableRawPointer) { self.address = address }

  /// Makes one, already locked.
  @inline(__always)
  init(
    locked flags: Flags, width: UInt32, owner: Handle = .none, rules: Rules = .empty,
    in space: Slab.Space
  ) {
    precondition(MemoryLayout<Fields>.size <= 116 && MemoryLayout<Porch>.size <= 64)
    let fields = Fields(flags: flags, width: width == 0 ? .max : width, owner: owner)
    self.init(locked: fields, references: 1, in: space, mayBeLeased: owner != .none)
    (address + 128).typed().initialize(to: Porch(rules: rules))
    halt = .empty
  }

  @inline(__always) func has(_ flags: Flags) -> Bool { fields.flags.rawValue & flags.rawValue != 0 }

  @inline(never)
  func details() throws(Code) -> Details {
    if let details = fields.details { return details }
    let details = try Details()
    fields.details = details
    return details
  }

  /// Acts on whatever has changed, and unlocks.
  @inline(never)
  func publish(_ effects: inout Effects) {
    recruit(&effects)
    if has(.roomWatched) { wakeIfRoom(&effects) }
    guard fields.seated == 0 && fields.expected == 0 else { return unlock() }
    publishIdle(&effects)
  }

  @inline(never)
  private func publishIdle(_ effects: inout Effects) {
    if has(.watched) { wakeWaiters(&effects) }
    if has(.indexed) { discardNames() }
    if has(.mayEnd) && !has(.ended) {
      fields.flags.insert(.ended | .closed)
      request(.endDue, &effects)
    }
    guard references == 0 else { return unlock() }
    fields.details?.discardName()
    guard fields.holds == 0, fields.runnerCount == 0, fields.pages.isEmpty, !has(.listed) else {
      return unlock()
    }
    let (details, loop) = (fields.details, has(.queue) ? porch.loop : nil)
    destroy()
    details?.free()
    loop?.free()
  }

  @inline(never)
  func wakeIfRoom(_ effects: inout Effects) {
    if hasRoom || has(.closed) { wakeWaiters(&effects) }
  }

  private func wakeWaiters(_ effects: inout Effects) {
    fields.flags.remove(.watched | .roomWatched)
    effects.wake(Signal(for: self))
  }

  /// Needs no latch.
  @inline(never)
  func dropHolds(_ count: Int32, _ effects: inout Effects) {
    lock()
    fields.holds -= count
    publish(&effects)
  }

  // These take the latch, for a caller that has an operation seated here.

  var isSerial: Bool { read { fields.width == 1 } }
  var ifUnattached: Lane? { read { has(.unattached) ? self : nil } }
  var reason: Failure? { read { fields.details?.fields.reason } }
  var hostLoop: Loop? { read { porch.loop } }

  var audience: Handle {
    rules.contains(.hasAudience) ? read { fields.details?.fields.audience ?? .none } : .none
  }

  @inline(__always)
  private func read<Value>(_ value: () -> Value) -> Value {
    lock()
    defer { unlock() }
    return value()
  }
}
