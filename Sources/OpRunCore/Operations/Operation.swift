import COpRun
import Synchronization

/// An operation: one cache line, with whatever is rarer in `Extras` and `Ties`.
///
/// Its latch guards all three, and its methods expect the latch to be held unless they say
/// otherwise. It is freed when it has retired and has no references, no holds and no completion
/// that is handed over.
struct Operation: Checked {
  struct Fields {
    var life: Lifecycle
    /// Dependents, waiters, and listeners that are due on a lane.
    var holds: UInt32 = 0
    /// Its priority before it is added, then its seat, and once it has retired its lane.
    var place: UInt32 = 0
    /// It belongs to the list that the operation is in, not to the latch.
    var link = Packed<Task>()
    @Packed var extras: Extras?
    @Packed var ties: Ties?
    /// What finish reported or why a dependency failed, and from the end its outcome.
    @Packed var error: Failure?
    /// The first completion is kept here if it shares the body's context.
    @Packed var completionLane: Lane?
    var completion: oprun_completion_fn?
    var context: UnsafeMutableRawPointer?
  }

  static var kind: Handle.Kind { .operation }
  static var slab: Slab { .operation }
  let address: UnsafeMutableRawPointer

  /// The body, or a compound's plan or family. It is atomic so that it can be peeked at without the
  /// latch, by those who then check what they read. A reader that no longer finds a sketch's
  /// compound here also sees the cell's new tag.
  var work: UInt {
    @inline(__always) get { atomic(at: 56).pointee.load(ordering: .acquiring) }
    @inline(__always) nonmutating set {
      atomic(at: 56).pointee.store(newValue, ordering: .releasing)
    }
  }

  var life: Lifecycle {
    @inline(__always) get { fields.life }
    @inline(__always) nonmutating set { fields.life = newValue }
  }

  @inline(__always)
  var body: oprun_fn? { unsafeBitCast(work, to: oprun_fn?.self) }

  /// Makes one, already locked.
  @inline(__always)
  init(
    locked kind: Lifecycle.Kind, body: oprun_fn?, context: UnsafeMutableRawPointer?,
    references: UInt32, in space: Slab.Space
  ) {
    precondition(MemoryLayout<Fields>.size == 48)
    self.init(
      locked: Fields(life: Lifecycle(kind), context: context), references: references, in: space,
      mayBeLeased: kind == .plain || kind == .compound)
    work = unsafeBitCast(body, to: UInt.self)
  }

  @inline(__always)
  init(
    locked kind: Lifecycle.Kind, body: oprun_fn?, context: UnsafeMutableRawPointer?,
    references: UInt32
  ) throws(Code) {
    self.init(
      locked: kind, body: body, context: context, references: references,
      in: try Self.slab.allocate())
  }

  init(address: UnsafeMutableRawPointer) { self.address = address }

  @inline(__always)
  static func create(_ kind: Lifecycle.Kind, body: oprun_fn?, context: UnsafeMutableRawPointer?)
    throws(Code) -> Handle
  {
    let operation = try Operation(locked: kind, body: body, context: context, references: 1)
    defer { operation.unlock() }
    return operation.handle
  }

  @inline(__always)
  var seat: Seat? { life.has(.seated) ? Seat.unpack(fields.place) : nil }

  /// The lane that it was added to, or for a child with `on`, that queue.
  @inline(never)
  var lane: Lane? {
    if let seat { return seat.page.lane }
    return life.phase == .retired && fields.place != 0 ? Lane(packed: fields.place) : nil
  }

  @inline(never)
  var parent: Handle {
    if let parent = fields.extras?.fields.parent, parent != .none { return parent }
    return lane?.fields.owner ?? .none
  }

  @inline(__always) var hasActiveExtras: Bool { fields.$extras && fields.extras?.isInert == false }

  var name: Text? { fields.extras?.fields.name }

  @inline(never)
  var state: Int {
    switch life.phase {
    case .created: OPRUN_CREATED
    case .queued: isBlocked || isHeldBack ? OPRUN_WAITING : OPRUN_READY
    case .running, .pausing: OPRUN_RUNNING
    case .finished, .closing, .retired: OPRUN_FINISHED
    }
  }

  var isBlocked: Bool {
    if life.has(.dependencies) { checkDependencies() }
    return life.has(.blockers)
  }

  private var isHeldBack: Bool {
    seat?.isHeldBack == true || fields.extras?.fields.memberSeat?.isHeldBack == true
  }

  var attempts: UInt32 { life.has(.started) ? 1 + (timer?.fields.retries ?? 0) : 0 }

  var result: UnsafeMutableRawPointer? {
    guard let extras = fields.extras else { return nil }
    return extras.fields.$winner ? extras.fields.winnersResult : extras.fields.result.value
  }

  @inline(never)
  func extras() throws(Code) -> Extras {
    if let extras = fields.extras { return extras }
    let extras = try Extras(Extras.Fields(), in: .extras)
    fields.extras = extras
    return extras
  }

  /// A promise is never added to a queue, so it can be set up until it ends.
  func checkConfigurable() throws(Code) {
    guard life.kind == .promise else { return try life.checkNotAdded() }
    if life.isFinished { throw .alreadyFinished }
  }

  func setName(_ string: CString?) throws(Code) {
    try checkConfigurable()
    let extras = try extras()
    let name = try Text(optional: string)
    extras.fields.name?.discard()
    extras.fields.name = name
    extras.fields.born = .roughlyNow
  }

  /// Returns the result that it replaced.
  func setResult(_ result: Parcel) throws(Code) -> Parcel {
    try life.checkRunning()
    let extras = try extras()
    defer { extras.fields.result = result }
    return extras.fields.result
  }

  /// `release`, if it is still in the runtime's hands, so that nothing follows.
  @inline(always)
  func releaseQuietly() -> Bool {
    guard references > 0, life.has(.seated), life.kind != .promise else { return false }
    references &-= 1
    unlock()
    return true
  }

  /// Drops one of the program's references, and unlocks.
  @inline(never)
  func release(_ effects: inout Effects) throws(Code) {
    do { try dropReference() } catch {
      unlock()
      throw error
    }
    guard references == 0 else { return unlock() }
    let isStranded = life.phase == .created || life.kind == .promise && !life.isFinished
    if isStranded { abandon(&effects) } else { unlockOrFree(&effects) }
  }

  @inline(__always)
  var isUnheld: Bool { references == 0 && fields.holds == 0 && !life.has(.handedOver) }

  @inline(__always) var isDead: Bool { life.phase == .retired && isUnheld }

  /// Drops a hold, and unlocks.
  @inline(always)
  func dropHold(inLine: Bool = false, _ effects: inout Effects) {
    fields.holds &-= 1
    if inLine && isDead { freeRetiredInLine(&effects) } else { unlockOrFree(&effects) }
  }

  @inline(__always)
  func unlockOrFree(_ effects: inout Effects) {
    if isDead { freeRetired(&effects) } else { unlock() }
  }

  @inline(never)
  private func freeRetired(_ effects: inout Effects) { freeRetiredInLine(&effects) }

  @inline(always)
  private func freeRetiredInLine(_ effects: inout Effects) {
    if fields.place != 0 { effects.dropHold(on: Packed(bits: fields.place)) }
    freeInLine(&effects)
  }

  /// Unlocks it for good. Whatever runs the program's code is left to `effects`.
  @inline(never)
  func free(_ effects: inout Effects) { freeInLine(&effects) }

  @inline(__always)
  func freeInLine(_ effects: inout Effects) {
    if _slowPath(hasParts) { freeParts(&effects) }
    freeCell()
  }

  @inline(always)
  func freeCell() {
    fields.ties?.free()
    destroy()
  }

  @inline(__always) var hasParts: Bool { fields.$extras || fields.error?.isRecord == true }

  @inline(never)
  private func freeParts(_ effects: inout Effects) {
    fields.error?.drop(&effects)
    guard let extras = fields.extras else { return }
    if extras.isOnlyMemory { _ = extras.dispose(&effects) } else { effects.bury(extras) }
  }
}
