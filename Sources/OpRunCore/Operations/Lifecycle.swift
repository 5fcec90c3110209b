import OpRunExecutor
import OpRunPlatform
import OpRunStorage

/// An operation's state, and the rules by which it changes. It is pure: an event goes in, and the
/// step that the caller must take comes out.
public struct Lifecycle: Equatable {
  public enum Kind: UInt8 { case plain, async, promise, compound, range }

  /// It only advances, except that a pause or a rest goes back to running.
  public enum Phase: UInt8 {
    case created, queued, running
    /// Between two attempts.
    case pausing
    /// Between two runs of a repeat.
    case resting
    /// The outcome is readable, and the completions are due.
    case finished
    /// The completions have run, and the dependents are being released.
    case closing
    /// The runtime is done with it, and waiters may wake.
    case retired
  }

  /// Why it is to end early. A later case outranks an earlier one, but the first cancel stands.
  public enum Stop: UInt8 {
    case none, dependencyFailed, dependencyCancelled, abandoned, timedOut, byCompound, cancelled

    var isCancel: Bool { self == .byCompound || self == .cancelled }

    public var code: Code? {
      switch self {
      case .none: nil
      case .dependencyFailed: .dependencyFailed
      case .abandoned: .abandoned
      case .timedOut: .timedOut
      case .dependencyCancelled, .byCompound, .cancelled: .cancelled
      }
    }
  }

  public struct Flags: FlagSet {
    public let rawValue: UInt32

    public init(rawValue: UInt32) { self.rawValue = rawValue }

    // What it waits for before it can start.
    public static var dependencies: Flags { Flags(bit: 9) }
    /// A delay, a pause or a rest.
    public static var timer: Flags { Flags(bit: 10) }
    /// The return of the body whose slot it borrows.
    public static var lender: Flags { Flags(bit: 11) }
    public static var blockers: Flags { .dependencies | .timer | .lender }
    /// A child with `on` gets a slot of its compound before it asks its queue for one.
    public static var needsCompoundSlot: Flags { Flags(bit: 12) }

    // What an attempt waits for before it can end.
    public static var body: Flags { Flags(bit: 13) }
    public static var finish: Flags { Flags(bit: 14) }
    public static var handler: Flags { Flags(bit: 15) }
    public static var children: Flags { Flags(bit: 16) }
    public static var pieces: Flags { Flags(bit: 17) }
    public static var delegate: Flags { Flags(bit: 18) }
    static var parts: Flags { .body | .finish | .handler | .children | .pieces | .delegate }

    public static var started: Flags { Flags(bit: 19) }
    /// Finish was called in this attempt.
    static var reported: Flags { Flags(bit: 20) }

    // Its callbacks. Whoever set one of the first two takes care of all that becomes due.
    /// It is in an inbox, or in some thread's effects.
    static var posted: Flags { Flags(bit: 21) }
    /// A thread is running its callbacks.
    static var delivering: Flags { Flags(bit: 22) }
    /// An observer without `on` has events to hear.
    static var eventsDue: Flags { Flags(bit: 23) }
    /// It borrows a slot, and can start.
    static var startDue: Flags { Flags(bit: 24) }

    /// It is posted, and to an inbox.
    static var inInbox: Flags { Flags(bit: 30) }

    static var observed: Flags { Flags(bit: 25) }
    /// A thread waits for it, or for its cancel handler.
    static var awaited: Flags { Flags(bit: 26) }

    // Which ways a cycle could pass through it: see `Graph`.
    static var hasPredecessors: Flags { Flags(bit: 27) }
    static var hasSuccessors: Flags { Flags(bit: 28) }
    static var hasEdgesBelow: Flags { Flags(bit: 29) }
  }

  enum Step {
    case nothing
    /// The attempt is over: finish the operation, or let it run again.
    case end
    /// Tell the running operation to stop.
    case interrupt
    /// Something changed that takes effect when the operation is added.
    case later
  }

  private var bits: UInt32

  init(_ kind: Kind) {
    bits = UInt32(kind.rawValue) << 6
    if kind == .compound { insert(.children) }
    if kind == .promise {
      phase = .running
      insert(.started | .finish)
    }
  }

  public var kind: Kind { field(at: 6) }

  public private(set) var phase: Phase {
    get { field(at: 0) }
    set { bits = bits & ~7 | UInt32(newValue.rawValue) }
  }

  public private(set) var stop: Stop {
    get { field(at: 3) }
    set { bits = bits & ~0x38 | UInt32(newValue.rawValue) << 3 }
  }

  /// Whether it has any of these.
  public func has(_ flags: Flags) -> Bool { bits & flags.rawValue != 0 }
  mutating func insert(_ flags: Flags) { bits |= flags.rawValue }
  mutating func remove(_ flags: Flags) { bits &= ~flags.rawValue }

  public var isFinished: Bool { phase.rawValue >= Phase.finished.rawValue }
  /// A completion that is registered from now on is not part of the ending.
  var isDelivered: Bool { phase.rawValue >= Phase.closing.rawValue }
  /// A compound that was stopped before its start is finished, yet its children go first.
  var canDeliver: Bool { phase == .finished && !has(.children) }
  public var wantsStart: Bool { phase == .queued || phase == .pausing || phase == .resting }
  public var isCancelled: Bool { stop.code == .cancelled || stop == .timedOut }

  func checkNotAdded() throws(Code) {
    if kind == .promise { throw .badArgument }
    if phase != .created { throw .alreadyAdded }
  }

  func checkRunning() throws(Code) {
    if phase == .created || phase == .queued { throw .notStarted }
    if phase != .running || has(.reported) { throw .alreadyFinished }
  }

  mutating func add() -> Step {
    guard phase == .created else { return .nothing }
    phase = .queued
    return stop == .none ? .nothing : .end
  }

  mutating func start() {
    phase = .running
    remove(.reported | .startDue)
    insert(.started | .body | (kind == .async ? .finish : kind == .range ? .pieces : .empty))
  }

  /// Finish is called.
  mutating func report() -> Step {
    insert(.reported)
    return lift(.finish)
  }

  mutating func lift(_ part: Flags) -> Step {
    remove(part)
    return phase == .running && !has(.parts) ? .end : .nothing
  }

  mutating func stop(_ reason: Stop) throws(Code) -> Step {
    if isFinished { throw .alreadyFinished }
    if stop.isCancel || reason.rawValue <= stop.rawValue { return .nothing }
    if phase == .created || stop == .none || reason.isCancel { stop = reason }
    return phase == .created ? .later : phase == .running ? .interrupt : .end
  }

  /// Whether the attempt that just ended may be followed by another.
  var allowsRetry: Bool { phase == .running && (stop == .none || stop == .timedOut) }

  /// `gap` is pausing or resting.
  mutating func awaitRerun(_ gap: Phase) {
    phase = gap
    stop = .none
    insert(.timer)
  }

  mutating func finish() {
    phase = .finished
    remove(.startDue)
  }

  mutating func close() { phase = .closing }

  mutating func retire() {
    phase = .retired
    remove(.delivering)
  }

  private func field<Value>(at shift: UInt32) -> Value {
    unsafeBitCast(UInt8(truncatingIfNeeded: bits >> shift & 7), to: Value.self)
  }
}
