import OpRunExecutor
import OpRunPlatform
import OpRunStorage
import Synchronization

/// One queue's order and limits. It says which ticket goes next, and asks its executor for threads.
///
/// Adders append seats to a list of pages, the backlog. A cursor follows them. A plain seat that is
/// ready is taken as the cursor reaches it; any other is passed, and goes into a heap once it is
/// ready. Nothing is claimed ahead, so starts are in order, and a slow body strands nothing.
///
/// Its lock guards all but the `Tail`, and its methods expect the lock to be held unless they say
/// otherwise. Whoever changes it calls `recruit` before unlocking.
public struct Scheduler: Checked {
  public struct Fields {
    // The first line has what changes with every operation.
    /// Nil at the end of the last page.
    var cursor: Seat?
    var inbox = Fifo<Message>()
    var readyPages = Heap<Page>()
    public internal(set) var slots: UInt32 = 0
    /// The threads that are here to run its callbacks, and how many of those are lingering.
    public internal(set) var runners: UInt32 = 0
    var lingering: UInt32 = 0
    /// Seats that the cursor has passed, and that are neither vacant nor resting.
    var passed: UInt32 = 0
    /// Messages that are promised, and whatever else keeps it from being idle without a seat.
    public var expected: UInt32 = 0
    /// How many messages in a row have been taken ahead of seats.
    var streak: UInt8 = 0
    var isPosted = false
    /// No seat from the cursor on is ready, and the tail will report the next one that is. Until
    /// then there is no need to read the line that adders are writing.
    var awaitsAdd = false
    /// A lingering runner may be listening to the bell, which has not been rung.
    var awaitsBell = false
    /// Messages may have arrived at the tail.
    var collects = false

    /// Nil until its threads are known.
    public var executor: Executor?
    /// Unlimited is the largest number.
    public var width: UInt32
    var pages = Chain<Page>()
    var entries: UInt32 = 0
    var readyEntries = Heap<Entry>()
    /// The seats that are resting, and those that have been woken from that.
    var resting: UInt32 = 0
    var rerunning: UInt32 = 0
    var markedPages: UInt32 = 0
    /// The barrier that has stopped the cursor.
    @Packed var barrier: Entry?
    @Packed var limits: Limits?
    /// The scheduler whose priority it goes by; for a queue, itself.
    @Packed public var host: Scheduler?
    /// Nothing starts while it is suspended, or while anyone has halted it for a moment.
    public var halts: UInt32 = 0
    public var isSuspended = false
    var isThrottled = false
    /// The barrier still waits for earlier seats.
    var isBarrierHeld = false
    var hasOpened = false
  }

  /// What is read or written without the lock.
  struct Atomics: ~Copyable {
    let priority = Atomic<Int64>(0)
    let barriers = Atomic<UInt32>(0)
    let hasRate = Atomic(false)
  }

  public static var kind: Handle.Kind { .queue }
  public static var slab: Slab { .queue }
  public static var fieldsOffset: Int { 8 }
  /// The cell is the client's from here on.
  public static var size: Int { 264 }
  public let address: UnsafeMutableRawPointer

  public init(address: UnsafeMutableRawPointer) { self.address = address }

  /// Makes one, already locked. Its executor calls `serve` with its address.
  public init(lockedWithWidth width: UInt32, serve: Job.Function) throws(Code) {
    precondition(Self.fieldsOffset + MemoryLayout<Fields>.size <= 128)
    self.init(
      locked: Fields(width: width == 0 ? .max : width), references: 1, at: try Self.slab.allocate())
    finishes.initialize(to: Atomic(0))
    part(at: 176).initialize(to: Atomics())
    tail.initialize(for: handle)
    bell.initialize(to: Atomic(0))
    job.initialize(serve, word: UInt64(UInt(bitPattern: address)))
  }

  var tail: Tail { Tail(address: address + 128) }
  var job: Job { Job(address: address + 192) }
  /// Any thread may end an operation, so this is not on the runners' line.
  private var finishes: UnsafeMutablePointer<Atomic<UInt64>> { part(at: 256) }

  /// Lingering runners look again when this changes. Relaxed, as they then take the lock. It shares
  /// the job's line, so that polling it disturbs neither adders nor runners.
  var bell: UnsafeMutablePointer<Atomic<UInt32>> { part(at: 252) }

  var atomics: Atomics {
    unsafeAddress { UnsafePointer(part(at: 176)) }
  }

  /// It is idle, and no thread is on its way. It unlocks for good.
  public func free() {
    tail.invalidate()
    fields.pages.first?.free()
    fields.limits?.free()
    invalidate()
    recycle()
  }

  // MARK: Counts

  /// Needs no lock. Sequentially consistent, so that a client can watch for room with a flag.
  public func countFinish() { finishes.pointee.wrappingAdd(1, ordering: .sequentiallyConsistent) }
  public var finished: UInt64 { finishes.pointee.load(ordering: .sequentiallyConsistent) }

  public var added: UInt64 {
    tail.lock()
    defer { tail.unlock() }
    return tail.fields.added
  }

  /// The operations that were added and have not finished.
  public var count: UInt64 {
    let finished = finished
    return added - finished
  }

  /// An add may be under way; `closeTail` tells.
  public var isIdle: Bool {
    fields.passed == 0 && fields.expected == 0 && fields.resting == 0 && advance() == nil
      && fields.passed == 0
  }

  public var hasThreads: Bool { fields.runners > 0 || fields.isPosted }

  // MARK: Threads

  /// Asks for a thread if there is work that one more could do, and only then.
  @inline(__always)
  public func recruit(_ wakes: inout Wakes) {
    guard fields.lingering == 0 else {
      guard fields.awaitsBell, startable(&wakes) != nil else { return }
      fields.awaitsBell = false
      return hurry()
    }
    let wantsRunner = fields.runners < fields.width && (hasWork(&wakes) || listenForAdds(&wakes))
    if wantsRunner != fields.isPosted { setPosted(wantsRunner, &wakes) }
  }

  @inline(never)
  func setPosted(_ isPosted: Bool, _ wakes: inout Wakes) {
    guard let executor = fields.executor else { return }
    if isPosted {
      job.isAlone = fields.runners == 0
      executor.post(job, priority: priority, &wakes)
      fields.isPosted = true
    } else if executor.withdraw(job, &wakes) {
      fields.isPosted = false
    }
  }

  /// Has lingering runners look now. Needs no lock.
  public func hurry() { bell.pointee.wrappingAdd(1, ordering: .relaxed) }

  /// Needs no lock once its executor is known.
  public var priority: Int64 { fields.host?.atomics.priority.load(ordering: .relaxed) ?? 0 }

  public func setPriority(_ priority: Int64, _ wakes: inout Wakes) {
    atomics.priority.store(priority, ordering: .relaxed)
    if fields.isPosted { setPosted(false, &wakes) }
  }

  @inline(__always)
  func hasWork(_ wakes: inout Wakes) -> Bool { hasMessages || startable(&wakes) != nil }
}
