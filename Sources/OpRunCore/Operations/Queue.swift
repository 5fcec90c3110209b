import CPlatform
import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage
import Synchronization

/// A scheduler, and what it takes to run operations on it. The program's queues are these, and so
/// are each compound's children.
///
/// The scheduler's lock guards it, and its methods expect that to be held unless they say otherwise.
/// Whoever changes it unlocks with `settle`. It is freed with its last hold, and has one on itself
/// while it has references, work or threads.
public struct Queue: Record {
  public enum Role: UInt8 {
    case program, children
    /// For the callbacks of operations that have no queue.
    case common
  }

  struct Flags: FlagSet {
    let rawValue: UInt32

    static var active: Flags { Flags(bit: 0) }
    static var closed: Flags { Flags(bit: 1) }
    /// It was released and became idle, so its handle is bad for good.
    static var defunct: Flags { Flags(bit: 2) }
    /// It has work for the pool, which it keeps from ending (P6).
    static var demandsThreads: Flags { Flags(bit: 3) }
    /// A thread waits for it to be idle.
    static var awaited: Flags { Flags(bit: 4) }
    static var hasQueueWaits: Flags { Flags(bit: 5) }
    static var hasObservers: Flags { Flags(bit: 6) }
    static var hasRepeats: Flags { Flags(bit: 7) }
    static var hasNameIndex: Flags { Flags(bit: 8) }
    static var sweepDue: Flags { Flags(bit: 9) }

    // Of a compound's children.
    static var mayEnd: Flags { Flags(bit: 10) }
    static var hasFailure: Flags { Flags(bit: 11) }
    static var hasWinner: Flags { Flags(bit: 12) }
    static var hasCompounds: Flags { Flags(bit: 13) }

    // Chores: what needs an operation's lock, and so cannot be done under this one.
    static var endDue: Flags { Flags(bit: 14) }
    static var readinessDue: Flags { Flags(bit: 15) }
    static var progressDue: Flags { Flags(bit: 16) }
    static var queueWaitsDue: Flags { Flags(bit: 17) }
    static var chores: Flags { .endDue | .readinessDue | .progressDue | .queueWaitsDue }
  }

  public struct Fields {
    /// The compound whose children these are. It, the role and the policy never change.
    let owner: Handle
    let role: Role
    let policy: Policy
    /// How far it is stopped, and by whom.
    var extent = Extent.none
    var flags = Flags.active
    var stopper = Stopper.runtime
    var capacity: UInt64 = 0
    @Packed var details: Details?
    /// The children of compounds among these, while none of them has threads. It has holds on them.
    var nested = Fifo<Nested>()
    // Each belongs to the list that it is in.
    var choreLink = Packed<Chore>()
    var sweepLink = Packed<Sweeps.Item>()
    var nestedLink = Packed<Nested>()
  }

  /// What is read or written without the lock.
  struct Atomics: ~Copyable {
    /// Sequentially consistent, as is the count: a waiter sets it and then counts, and an operation
    /// that finishes is counted and then looks here.
    let isRoomAwaited = Atomic(false)
    let hasAudience = Atomic(false)
    /// It is of a compound that has not started.
    let isUnopened = Atomic(false)
    /// These children are not to be retried or repeated (C7).
    let isWindingDown = Atomic(false)
  }

  struct Counters: ~Copyable {
    let holds = Atomic<Int>(1)
    let failed = Atomic<UInt64>(0)
    let cancelled = Atomic<UInt64>(0)
  }

  public static var fieldsOffset: Int { 320 }
  public let address: UnsafeMutableRawPointer

  public init(address: UnsafeMutableRawPointer) { self.address = address }
  init(_ scheduler: Scheduler) { address = scheduler.address }

  /// Makes one, already locked.
  init(locked role: Role, width: UInt32, owner: Handle = .none, policy: Policy = .runAll)
    throws(Code)
  {
    precondition(MemoryLayout<Fields>.size <= 56)
    self.init(try Scheduler(lockedWithWidth: width) { Runner.serve(queueAt: $0) })
    initialize(Fields(owner: owner, role: role, policy: policy))
    part(at: Self.fieldsOffset + 56).initialize(to: Atomics())
    part(at: Scheduler.size).initialize(to: Counters())
    if role != .children { scheduler.fields.host = scheduler }
  }

  var scheduler: Scheduler { Scheduler(address: address) }
  public var handle: Handle { scheduler.handle }

  var atomics: Atomics {
    unsafeAddress { UnsafePointer(part(at: Self.fieldsOffset + 56)) }
  }

  var counters: Counters {
    unsafeAddress { UnsafePointer(part(at: Scheduler.size)) }
  }

  func lock() { scheduler.lock() }
  public func unlock() { scheduler.unlock() }
  func has(_ flags: Flags) -> Bool { fields.flags.has(flags) }

  /// Needs no lock.
  var ifChildren: Queue? { fields.role == .children ? self : nil }

  /// The program's queue whose threads it uses. A compound's children have a hold on it. It needs no
  /// lock once those are known.
  var host: Queue? {
    scheduler.fields.host.map(Queue.init).flatMap { $0.fields.role == .program ? $0 : nil }
  }

  func details() throws(Code) -> Details {
    if let details = fields.details { return details }
    let details = try Details()
    fields.details = details
    return details
  }

  /// Takes the lock, for a caller that keeps it alive.
  @inline(__always)
  func read<Value>(_ value: () -> Value) -> Value {
    lock()
    defer { unlock() }
    return value()
  }

  /// The same, for a change.
  @inline(__always)
  func change(_ effects: inout Effects, _ body: (inout Effects) -> Void) {
    lock()
    body(&effects)
    settle(&effects)
  }

  // MARK: Settling

  /// Acts on whatever has changed, and unlocks.
  @inline(never)
  public func settle(_ effects: inout Effects) {
    scheduler.recruit(&effects.wakes)
    let isActive = !react(&effects) || scheduler.references > 0 || scheduler.hasThreads
    guard isActive != has(.active) else { return unlock() }
    if isActive { hold() }
    if isActive { fields.flags.insert(.active) } else { fields.flags.remove(.active) }
    unlock()
    if !isActive { dropHold() }
  }

  /// Tells whoever waits for a change. Returns whether it is idle.
  @inline(__always)
  func react(_ effects: inout Effects) -> Bool {
    if has(.hasObservers) && scheduler.takeOpening() { request(.readinessDue, &effects) }
    if atomics.isRoomAwaited.load(ordering: .relaxed) { announceRoom(&effects) }
    return scheduler.isIdle && reactToIdleness(&effects)
  }

  @inline(never)
  private func reactToIdleness(_ effects: inout Effects) -> Bool {
    if has(.hasQueueWaits) && endQueueWaits(for: .idleness, &effects) { return false }
    if has(.awaited) {
      fields.flags.remove(.awaited)
      effects.wakes.raise(Signal(for: self))
      if let executor = scheduler.fields.executor,
        executor.kind == .loop || executor.kind == .hosted && has(.closed)
      {
        executor.interrupt(&effects.wakes)
      }
    }
    if has(.hasNameIndex) { discardNames() }
    let isOver = has(.mayEnd) || scheduler.references == 0 && !has(.defunct)
    guard isOver || has(.demandsThreads) && scheduler.fields.runners == 0 else { return true }
    // These are final, so no add may slip in.
    scheduler.closeTail()
    guard scheduler.isIdle else { return false }
    if has(.demandsThreads) { Demand.remove(.work, &effects.wakes) }
    fields.flags.remove(.demandsThreads)
    if has(.mayEnd) { request(.endDue, &effects) }
    if has(.mayEnd) { fields.flags.insert(.closed) }
    if isOver { fields.flags.insert(.defunct) }
    fields.flags.remove(.mayEnd)
    return true
  }

  /// For work that it is about to accept. A compound's children are covered by their host.
  func demandThreads(starting: Bool = true) throws(Code) {
    let isOnPool = scheduler.fields.executor == .pool
    guard fields.role != .children, isOnPool || scheduler.hasRate else { return }
    if !has(.demandsThreads) { Demand.add(.work) }
    fields.flags.insert(.demandsThreads)
    if starting && isOnPool { try Demand.startWorker() }
    if starting && scheduler.hasRate { try Demand.startWatcher() }
  }

  // MARK: Without the lock

  /// For a caller that keeps it alive by other means, or has the lock and has seen it active.
  func hold(_ count: Int = 1) { counters.holds.wrappingAdd(count, ordering: .relaxed) }

  /// The caller must not have its lock, unless it keeps it alive by other means.
  @inline(__always)
  func dropHold(_ count: Int = 1) {
    platform_will_release(address + 8)
    let left = counters.holds.wrappingSubtract(count, ordering: .acquiringAndReleasing).newValue
    if left == 0 { free() }
  }

  @inline(never)
  private func free() {
    platform_did_acquire(address + 8)
    lock()
    let (details, host) = (fields.details, fields.role == .children ? host : nil)
    let executor = fields.role == .program ? scheduler.fields.executor : nil
    scheduler.free()
    details?.free()
    if executor != .pool { executor?.free() }
    host?.dropHold()
  }

  /// The caller keeps it alive, as by having the lock of the message's operation.
  func post(_ message: Message, _ effects: inout Effects) {
    if scheduler.post(message) { change(&effects) { scheduler.didPost(&$0.wakes) } }
  }

  /// Counts one of its own operations as finished.
  @inline(__always)
  func countFinish(_ effects: inout Effects) {
    scheduler.countFinish()
    if atomics.isRoomAwaited.load(ordering: .sequentiallyConsistent) { change(&effects) { _ in } }
  }

  func holdsBack(_ seat: Seat) -> Bool {
    atomics.isUnopened.load(ordering: .relaxed)
      || scheduler.hasBarriers && read { scheduler.isBehindBarrier(seat) }
  }

  /// Visits the operations that have not retired, each locked, in the order in which they were
  /// added, until `visit` returns false. The caller has a hold.
  func forEachOperation(
    at positions: Range<UInt64> = 0..<UInt64.max, onlyMarked: Bool = false,
    _ visit: (Operation) -> Bool
  ) {
    lock()
    var walk = Scheduler.Walk(scheduler, positions: positions, onlyMarked: onlyMarked)
    while let (ticket, seat) = walk.next() {
      unlock()
      let operation = Operation(packed: ticket)
      var goesOn = true
      if operation.lockIfOccupied() {
        if operation.fields.seat == seat || operation.seatAmongSiblings == seat {
          goesOn = visit(operation)
        }
        operation.unlock()
      }
      lock()
      if !goesOn { walk.stop() }
    }
    unlock()
  }
}
