import CPlatform
import OpRunPlatform
import OpRunStorage
import Synchronization

/// A thread's place in an executor.
public struct Worker: Record, Chained {
  enum Call: UInt32 { case none, asleep, called }

  public struct Fields {
    // Its own thread's.
    public internal(set) var executor: Executor
    /// When a drain's or a serve's time is up. That counts once `finishes` has left `firstFinish`.
    var deadline = Time.never
    var firstFinish: UInt32 = 0
    /// The serial number of the last pair of hooks that it has started.
    var lastHook: UInt32 = 0
    var stackSize = 0
    var stackMiddle: UInt = .max

    // The executor's lock guards these.
    var chain = ChainLinks<Worker>()
    var isSearching = false
    /// Its thread, once that has left the pool and waits to be joined.
    var thread: UInt = 0

    // The settings' lock guards these: the pair of hooks that it is inside, or 0.
    var runningHook: UInt32 = 0
    var hookThread: UInt64 = 0
  }

  /// What other threads see. All relaxed, as a stale value costs the watcher one look at most; but
  /// `activity` is stored with release, so that the probe is known by then.
  struct Status: ~Copyable {
    /// A `Call`. The worker takes the executor's lock before it acts on one.
    let futex = Futex()
    let finishes = Atomic<UInt32>(0)
    let activity = Atomic(Activity.idle)
    let isOnUrgentJob = Atomic(false)
    let probe = Atomic<UInt64>(0)
  }

  public enum Activity: UInt8, AtomicRepresentable {
    case idle, working
    /// It is asleep, but only for a moment, or in one of the runtime's own waits.
    case napping, waiting
  }

  public static var fieldsOffset: Int { 8 }
  public let address: UnsafeMutableRawPointer

  public init(address: UnsafeMutableRawPointer) { self.address = address }

  /// One for a thread of the program's. Freed by hand.
  init(for executor: Executor) throws(Code) {
    try self.init(Fields(executor: executor), in: .large)
    part(at: 128).initialize(to: Status())
  }

  func free() { Slab.large.free(address) }

  var status: Status {
    unsafeAddress { UnsafePointer(part(at: 128)) }
  }

  /// The watcher's own notes.
  var sample: Census.Sample {
    unsafeAddress { UnsafePointer(part(at: 256)) }
    nonmutating unsafeMutableAddress { part(at: 256) }
  }

  public var chain: ChainLinks<Worker> {
    get { fields.chain }
    nonmutating _modify { yield &fields.chain }
  }

  var isCalled: Bool { status.futex.word.load(ordering: .relaxed) == Call.called.rawValue }

  func wake() { status.futex.wakeAll() }

  // The rest are for its own thread.

  /// Whether a wait may run more work on top of its stack.
  public var mayHelp: Bool { platform_stack_pointer() > fields.stackMiddle }

  /// Whether the time that it was lent for is up.
  public var isOutOfTime: Bool {
    fields.deadline != .never && status.finishes.load(ordering: .relaxed) != fields.firstFinish
      && fields.deadline.hasPassed
  }

  /// Runs one of the program's callbacks or pieces.
  @inline(__always)
  public func call(_ code: () -> Void) throws(Forked) {
    try runNewHooks()
    try Thread.call(code)
    status.finishes.increment()
  }

  /// Tells the watcher why it is about to sleep.
  public func sleep(as activity: Activity, _ body: () -> Void) {
    let before = status.activity.load(ordering: .relaxed)
    status.activity.store(activity, ordering: .releasing)
    body()
    status.activity.store(before, ordering: .releasing)
  }

  @inline(__always)
  func runNewHooks() throws(Forked) {
    if fields.lastHook != Hooks.latest && fields.executor == .pool {
      try Hooks.runStarts(on: self)
    }
  }

  func run(_ work: Executor.Work) throws(Forked) {
    status.activity.store(.working, ordering: .releasing)
    switch work {
    case .job(let function, let word):
      try Thread.call { function(word) }
    case .frames:
      while let frame = Deque.steal(for: fields.executor, nestedIn: nil) {
        try call { frame.help() }
        guard !fields.executor.hasJobs, !isOutOfTime else { break }
      }
    }
    status.activity.store(.idle, ordering: .relaxed)
  }
}

/// One stay of a worker on a job. Jobs share threads by ending their stays.
public struct TimeSlice {
  private var end = Time.zero

  public init() {}

  /// `isPosted` says whether the job itself waits for another thread.
  @inline(__always)
  public mutating func isOver(for worker: Worker, isPosted: Bool) -> Bool {
    worker.isOutOfTime
      || worker.fields.executor.isContended(besides: isPosted ? 1 : 0) && hasRunOut()
  }

  @inline(never)
  private mutating func hasRunOut() -> Bool {
    let now = Time.now
    if end == .zero { end = now + .microseconds(100) }
    return now >= end
  }
}
