/// An operation's state, and the rules by which it changes. It is pure: an event goes in, and the
/// step that the caller must take comes out.
struct Lifecycle: Equatable {
  enum Kind: UInt8 { case plain, async, promise, compound }

  /// It only advances, except that a pause goes back to running.
  enum Phase: UInt8 {
    case created, queued, running
    /// Between two attempts.
    case pausing
    /// The outcome is readable, and the completions are due.
    case finished
    /// The completions have run, and the dependents are being released.
    case closing
    /// The runtime is done with it, and waiters may wake.
    case retired
  }

  /// Why it is to end early. A later case outranks an earlier one, but the first cancel stands.
  enum Stop: UInt8 {
    case none, dependencyFailed, dependencyCancelled, abandoned, timedOut, byCompound, cancelled

    var isCancel: Bool { self == .byCompound || self == .cancelled }

    var code: Code? {
      switch self {
      case .none: nil
      case .dependencyFailed: .dependencyFailed
      case .abandoned: .abandoned
      case .timedOut: .timedOut
      case .dependencyCancelled, .byCompound, .cancelled: .cancelled
      }
    }
  }

  struct Marks: FlagSet {
    let rawValue: UInt32

    // Blockers: it cannot start while it has one.
    /// It has dependencies that it has not seen end.
    static var dependencies: Marks { Marks(rawValue: 1 << 8) }
    /// A delay or a pause.
    static var timer: Marks { Marks(rawValue: 1 << 9) }
    static var blockers: Marks { .dependencies | .timer }

    // Holds: an attempt cannot end while it has one.
    static var body: Marks { Marks(rawValue: 1 << 10) }
    static var finish: Marks { Marks(rawValue: 1 << 11) }
    static var handler: Marks { Marks(rawValue: 1 << 12) }
    static var children: Marks { Marks(rawValue: 1 << 13) }
    static var holds: Marks { .body | .finish | .handler | .children }

    static var started: Marks { Marks(rawValue: 1 << 14) }
    /// Finish was called in this attempt.
    static var reported: Marks { Marks(rawValue: 1 << 15) }

    // Its place in a lane.
    static var seated: Marks { Marks(rawValue: 1 << 16) }
    /// Its seat is not pending, so whoever lifts the last blocker must offer it again. Before the
    /// add: its one dependency had not been added either.
    static var parked: Marks { Marks(rawValue: 1 << 17) }
    /// It holds a slot of its own. While a runner has it, it uses the runner's.
    static var slot: Marks { Marks(rawValue: 1 << 18) }
    /// A child with `on` that does not hold a slot of its compound yet.
    static var needsPermit: Marks { Marks(rawValue: 1 << 19) }

    // Its callbacks. Whoever set one of the first two takes care of all that becomes due.
    /// Its link is in a lane's due list, or in some thread's effects.
    static var posted: Marks { Marks(rawValue: 1 << 20) }
    /// A thread is running its callbacks.
    static var delivering: Marks { Marks(rawValue: 1 << 21) }
    /// Its link is in the due list of its first completion's queue.
    static var handedOver: Marks { Marks(rawValue: 1 << 22) }
    /// An observer without `on` has events to hear.
    static var eventsDue: Marks { Marks(rawValue: 1 << 23) }
    /// A compound whose children have callbacks due, and no threads to run them on yet.
    static var attachDue: Marks { Marks(rawValue: 1 << 24) }
    /// Its pause is over, and it still has its slot.
    static var attemptDue: Marks { Marks(rawValue: 1 << 25) }
    /// The watcher has posted it to the common lane, only for a worker to retire it.
    static var endsOnPool: Marks { Marks(rawValue: 1 << 31) }
    static var errands: Marks { .eventsDue | .attachDue | .attemptDue }

    static var observed: Marks { Marks(rawValue: 1 << 26) }
    /// A thread waits for it, or for its cancel handler.
    static var watched: Marks { Marks(rawValue: 1 << 27) }

    // A new edge can close a cycle only from one that is awaited to one that awaits.
    static var awaits: Marks { Marks(rawValue: 1 << 28) }
    static var awaited: Marks { Marks(rawValue: 1 << 29) }
    /// A child or a compound that has one is both.
    static var tied: Marks { .awaits | .awaited }
    /// It is, or was, at one end of an edge that needed a search.
    static var contested: Marks { Marks(rawValue: 1 << 30) }
  }

  /// Its part in a `Convoy`.
  enum Role { case leader, follower }

  enum Step {
    case nothing
    /// The attempt is over: finish the operation, or pause it for a retry.
    case end
    /// Tell the running operation to stop.
    case interrupt
    /// Something changed that takes effect when the operation is added.
    case later
  }

  private var bits: UInt32

  @inline(__always)
  init(_ kind: Kind) {
    bits = UInt32(kind.rawValue) << 6
    if kind == .compound { insert(.children) }
    if kind == .promise {
      phase = .running
      insert(.started | .finish)
    }
  }

  @inline(__always) var kind: Kind { field(at: 6, mask: 3) }

  private(set) var phase: Phase {
    @inline(__always) get { field(at: 0, mask: 7) }
    @inline(__always) set { bits = bits & ~7 | UInt32(newValue.rawValue) }
  }

  private(set) var stop: Stop {
    @inline(__always) get { field(at: 3, mask: 7) }
    @inline(__always) set { bits = bits & ~0x38 | UInt32(newValue.rawValue) << 3 }
  }

  /// Whether it has any of these.
  @inline(__always) func has(_ marks: Marks) -> Bool { bits & marks.rawValue != 0 }
  @inline(__always) mutating func insert(_ marks: Marks) { bits |= marks.rawValue }
  @inline(__always) mutating func remove(_ marks: Marks) { bits &= ~marks.rawValue }

  @inline(__always) var isFinished: Bool { phase.rawValue >= Phase.finished.rawValue }
  /// A completion that is registered from now on is not part of the ending.
  @inline(__always) var isDelivered: Bool { phase.rawValue >= Phase.closing.rawValue }
  /// A compound that was stopped before its start is finished, yet its children go first.
  @inline(__always) var canDeliver: Bool { phase == .finished && !has(.children) }
  @inline(__always) var wantsStart: Bool { phase == .queued || phase == .pausing }

  /// Not yet added, and with nothing but edges.
  @inline(__always)
  var isPlainAndNew: Bool { bits & ~(.tied | .dependencies | .parked as Marks).rawValue == 0 }

  /// Queued, with nothing to wait for and no earlier turn behind it.
  @inline(__always)
  var isPlainAndReady: Bool {
    isSimply(.queued, with: .empty, without: .blockers | .parked | .slot | .needsPermit)
      && kind == .plain
  }

  @inline(__always)
  var isHeldOnlyByBody: Bool {
    isSimply(.running, with: .body, without: .holds | .posted | .delivering | .errands)
  }

  /// Plain, waiting for its first turn, and with no callback due.
  @inline(__always)
  var isOnlyQueued: Bool {
    isSimply(.queued, with: .seated, without: .seated | .posted | .delivering | .errands)
      && kind == .plain
  }

  /// It is kept in two marks that have no use before the start. One with a role is `posted`.
  var role: Role? {
    @inline(__always) get {
      has(.started) ? nil : has(.reported) ? .leader : has(.finish) ? .follower : nil
    }
    @inline(__always) set {
      remove(.reported | .finish | .posted)
      if let newValue { insert(newValue == .leader ? .posted | .reported : .posted | .finish) }
    }
  }

  /// Blocked at most by dependencies that have been added, and so may well end before its turn.
  @inline(__always)
  var mayStartAtItsTurn: Bool { isSimply(.created, with: .empty, without: .timer | .parked) }

  /// In this phase, not stopped, and with no other mark from `without`.
  @inline(__always)
  private func isSimply(_ phase: Phase, with marks: Marks, without others: Marks) -> Bool {
    bits & (0x3f | others.rawValue) == UInt32(phase.rawValue) | marks.rawValue
  }

  var isCancelled: Bool { stop.code == .cancelled || stop == .timedOut }
  /// Run by oprun_op_start.
  var isUnqueued: Bool { has(.started) && !has(.seated) && kind != .promise }

  @inline(__always)
  func checkNotAdded() throws(Code) {
    if kind == .promise { throw .badArgument }
    if phase != .created { throw .alreadyAdded }
  }

  func checkRunning() throws(Code) {
    if phase == .created || phase == .queued { throw .notStarted }
    if phase != .running || has(.reported) { throw .alreadyFinished }
  }

  @inline(__always)
  mutating func add() -> Step {
    guard phase == .created else { return .nothing }
    phase = .queued
    return stop == .none ? .nothing : .end
  }

  @inline(__always)
  mutating func start() {
    phase = .running
    remove(.reported | .attemptDue)
    insert(kind == .async ? .started | .body | .finish : .started | .body)
  }

  /// Finish is called.
  @inline(__always)
  mutating func report() -> Step {
    insert(.reported)
    return lift(.finish)
  }

  @inline(__always)
  mutating func lift(_ hold: Marks) -> Step {
    remove(hold)
    return phase == .running && !has(.holds) ? .end : .nothing
  }

  @inline(__always)
  mutating func stop(_ reason: Stop) throws(Code) -> Step {
    if isFinished { throw .alreadyFinished }
    if stop.isCancel || reason.rawValue <= stop.rawValue { return .nothing }
    if phase == .created || stop == .none || reason.isCancel { stop = reason }
    return phase == .created ? .later : phase == .running ? .interrupt : .end
  }

  /// For one that `isOnlyQueued`.
  @inline(__always)
  mutating func cancel(as role: Role) { (stop, phase, self.role) = (.cancelled, .finished, role) }

  /// Whether the attempt that just ended with an error may be repeated.
  var allowsRetry: Bool { phase == .running && (stop == .none || stop == .timedOut) }

  mutating func pause() {
    phase = .pausing
    stop = .none
    insert(.timer)
  }

  @inline(__always)
  mutating func finish() {
    phase = .finished
    remove(.attemptDue)
  }

  @inline(__always) mutating func close() { phase = .closing }

  @inline(__always)
  mutating func retire() {
    phase = .retired
    remove(.seated | .delivering | .slot)
  }

  @inline(__always)
  private func field<Value>(at shift: UInt32, mask: UInt32) -> Value {
    unsafeBitCast(UInt8(truncatingIfNeeded: bits >> shift & mask), to: Value.self)
  }
}
