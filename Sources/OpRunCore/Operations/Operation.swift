import COpRun
import OpRunErrors
import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

/// An operation: one cache line, with whatever is rarer in `Extras` and `Edges`.
///
/// Its lock guards all three, and its methods expect the lock to be held unless they say otherwise.
/// It is freed when it has retired and has no references and no holds.
public struct Operation: Checked {
  public struct Fields {
    /// It belongs to the list that the operation is in as a `Message`, not to the lock.
    var link = Packed<Message>()
    var life: Lifecycle
    /// The runtime's references: dependents, waiters, and listeners that are due on a queue.
    var holds: UInt32 = 0
    /// The queue that it was added to; for a child without `on`, that of its compound's children.
    /// Once it has retired it has a hold on that.
    @Packed var queue: Queue?
    @Packed var seat: Seat?
    @Packed var extras: Extras?
    @Packed var edges: Edges?
    /// What finish reported or why a dependency failed, and from the end its outcome.
    @Packed var error: Failure?
    let body: oprun_fn?
    /// The first completion is kept here if it has no `on` and shares the body's context.
    var completion: oprun_completion_fn?
    var context: UnsafeMutableRawPointer?
  }

  public static var kind: Handle.Kind { .operation }
  public static var slab: Slab { .operation }
  public let address: UnsafeMutableRawPointer

  public init(address: UnsafeMutableRawPointer) { self.address = address }

  /// Makes one, already locked.
  @inline(__always)
  init(
    locked kind: Lifecycle.Kind, body: oprun_fn? = nil, context: UnsafeMutableRawPointer? = nil,
    references: UInt32 = 1
  ) throws(Code) {
    self.init(
      locked: Fields(life: Lifecycle(kind), body: body, context: context), references: references,
      at: try Self.slab.allocate())
  }

  public static func create(
    _ kind: Lifecycle.Kind, body: oprun_fn?, context: UnsafeMutableRawPointer?
  )
    throws(Code) -> Handle
  {
    try Operation(locked: kind, body: body, context: context).publish()
  }

  /// Makes one that has extras, which `prepare` fills in.
  static func create(_ kind: Lifecycle.Kind, prepare: (Operation, Extras) throws(Code) -> Void)
    throws(Code) -> Handle
  {
    let operation = try Operation(locked: kind)
    do { try prepare(operation, try operation.extras()) } catch {
      var effects = Effects()
      operation.free(&effects)
      try? effects.perform()
      throw error
    }
    return operation.publish()
  }

  public static func createPromise() throws(Code) -> Handle {
    try create(.promise) { promise, _ throws(Code) in try promise.demandThreads(starting: false) }
  }

  /// Unlocks it, and returns its handle.
  @inline(__always)
  func publish() -> Handle {
    defer { unlock() }
    return handle
  }

  public internal(set) var life: Lifecycle {
    get { fields.life }
    nonmutating set { fields.life = newValue }
  }

  public var name: Text? { fields.extras?.fields.name }
  public var error: Failure? { life.isFinished ? fields.error : Failure(.notFinished) }

  /// The queue of its compound's children, if it is one of them.
  var siblings: Queue? {
    guard let extras = fields.extras else { return fields.queue?.ifChildren }
    if let siblings = extras.fields.siblings { return siblings }
    return extras.fields.borrowsSlot ? nil : fields.queue?.ifChildren
  }

  /// Its seat there.
  var seatAmongSiblings: Seat? { fields.extras?.fields.secondSeat ?? fields.seat }

  public var parent: Handle { siblings?.fields.owner ?? .none }
  var delegator: Handle { fields.extras?.fields.delegator ?? .none }
  /// The operation whose slot it runs in, or none.
  var lender: Handle { fields.extras?.fields.borrowsSlot == true ? delegator : .none }

  /// What it runs inside: its lender or its compound, or none.
  var above: Handle { lender == .none ? parent : lender }

  /// Run by oprun_op_start.
  var isStartedByHand: Bool { life.has(.started) && !fields.$queue && life.kind != .promise }

  public var state: Int {
    switch life.phase {
    case .created: OPRUN_CREATED
    case .queued: life.has(.blockers) || isHeldBack ? OPRUN_WAITING : OPRUN_READY
    case .running, .pausing, .resting: OPRUN_RUNNING
    case .finished, .closing, .retired: OPRUN_FINISHED
    }
  }

  /// By a barrier, or by a compound that has not started.
  private var isHeldBack: Bool {
    var isHeldBack = false
    forEachSeat { queue, seat in isHeldBack = isHeldBack || queue.holdsBack(seat) }
    return isHeldBack
  }

  /// A child with `on` has two: on that queue, and among its compound's children.
  @inline(__always)
  func forEachSeat(_ visit: (Queue, Seat) -> Void) {
    if let seat = fields.seat, let queue = fields.queue { visit(queue, seat) }
    guard let extras = fields.extras, let seat = extras.fields.secondSeat else { return }
    visit(extras.fields.siblings.unsafelyUnwrapped, seat)
  }

  public var result: UnsafeMutableRawPointer? {
    guard let extras = fields.extras else { return nil }
    let winners = life.has(.children) ? nil : children?.winnersResult
    return extras.fields.delegation?.fields.result ?? winners
      ?? extras.fields.result.value
  }

  @inline(never)
  func extras() throws(Code) -> Extras {
    if let extras = fields.extras { return extras }
    let extras = try Extras(Extras.Fields(), in: .medium)
    fields.extras = extras
    return extras
  }

  // MARK: Setting up

  /// A promise is never added to a queue, so it can be set up until it ends.
  func checkConfigurable() throws(Code) {
    guard life.kind == .promise else { return try life.checkNotAdded() }
    if life.isFinished { throw .alreadyFinished }
  }

  public func setName(_ string: CString?) throws(Code) {
    try checkConfigurable()
    let extras = try extras()
    let name = try Text(optional: string)
    extras.fields.name?.discard()
    extras.fields.name = name
    extras.fields.namedAt = Extras.tenths(.roughlyNow)
  }

  public func setKey(_ string: CString) throws(Code) {
    try life.checkNotAdded()
    let extras = try extras()
    let key = try Text(string)
    extras.fields.key?.discard()
    extras.fields.key = key
  }

  public func shield() throws(Code) {
    try life.checkNotAdded()
    try extras().fields.isShielded = true
  }

  /// Returns the result that it replaced.
  public func setResult(_ result: OwnedValue) throws(Code) -> OwnedValue {
    try life.checkRunning()
    let extras = try extras()
    defer { extras.fields.result = result }
    return extras.fields.result
  }

  /// Keeps the runtime's threads from ending until it has retired (P6).
  func demandThreads(starting: Bool = true) throws(Code) {
    let extras = try extras()
    if !extras.fields.demandsThreads { Demand.add(.work) }
    extras.fields.demandsThreads = true
    if starting { try Demand.startWorker() }
  }

  // MARK: Lifetime

  /// Drops one of the program's references, and unlocks.
  @inline(__always)
  public func release(_ effects: inout Effects) throws(Code) {
    do { try dropReference() } catch {
      unlock()
      throw error
    }
    guard references == 0 else { return unlock() }
    let isStranded =
      life.phase == .created
      || life.kind == .promise && !life.isFinished && fields.extras?.fields.isRetained != true
    if isStranded { abandon(&effects) } else { unlockOrFree(&effects) }
  }

  var isHeld: Bool { references > 0 || fields.holds > 0 }

  /// Drops a hold, and unlocks.
  @inline(__always)
  func dropHold(_ effects: inout Effects) {
    fields.holds &-= 1
    unlockOrFree(&effects)
  }

  @inline(__always)
  private func unlockOrFree(_ effects: inout Effects) {
    if life.phase == .retired && !isHeld { free(&effects) } else { unlock() }
  }

  /// Unlocks it for good. Whatever runs the program's code is left to `effects`.
  func free(_ effects: inout Effects) {
    let queue = life.phase == .retired ? fields.queue : nil
    fields.error?.drop(&effects.garbage)
    fields.extras?.discard(&effects)
    fields.edges?.free()
    // A leak checker must not take a free cell for a use of the context.
    fields.context = nil
    invalidate()
    recycle()
    if let queue { effects.holds.dropHold(queue) }
  }
}
