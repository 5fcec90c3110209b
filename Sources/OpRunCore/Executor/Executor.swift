import OpRunPlatform
import OpRunStorage
import Synchronization

/// Threads that run jobs: the pool's, a loop's owner, or the servers of a hosted queue.
///
/// No wake-up is lost. Under the lock, each listed job is matched by a searching worker, or all the
/// workers that may be awake are; and a worker looks at the list under the lock before it idles.
/// If the pool has too few awake, the watcher is watching, and allows more when they block.
public struct Executor: Equatable {
  public enum Kind: UInt8 { case pool, hosted, loop }

  enum Work {
    case job(Job.Function, UInt64)
    case frames
  }

  struct State: ~Copyable {
    let lock = Lock()
    var jobs = JobList()
    /// The latest to go idle is woken first, so that the others can retire.
    var idle = Chain<Worker>()
    var total = 0
    var awake = 0
    /// Awake, and sure to look at the list before they do anything else.
    var searching = 0
    /// The signals of the waits that help, to raise when a job finds no thread.
    var helpers: UInt64 = 0
    /// The workers that are helping with frames.
    var onFrames = 0
    /// For a thread of the program's, so that one can always join. The pool never reads these two.
    var spare: Worker?
    var loop: Loop?
  }

  /// What threads read between callbacks, without the lock. All relaxed unless they say otherwise.
  struct Hints: ~Copyable {
    let kind: Kind
    let listed = Atomic<Int32>(0)
    let searching = Atomic<Int32>(0)
    /// More are awake than should be.
    let isCrowded = Atomic(false)
    /// How many more may be awake, if a new frame should call one of them; or else 0.
    let spare = Atomic<Int32>(0)
    /// The program's threads that are in a parallel loop, and so use a CPU of the pool's.
    let guests = Atomic<Int32>(0)
    let interrupts = Atomic<UInt32>(0)
  }

  public let address: UnsafeMutableRawPointer

  public static var pool: Executor { Executor(address: Global.poolExecutor.address) }

  var state: State {
    unsafeAddress { UnsafePointer(address.typed()) }
    nonmutating unsafeMutableAddress { address.typed() }
  }

  var hints: Hints {
    unsafeAddress { UnsafePointer((address + 192).typed()) }
  }

  public var kind: Kind { hints.kind }
  public var hasJobs: Bool { hints.listed.load(ordering: .relaxed) > 0 }

  public func isContended(besides own: Int32) -> Bool {
    hints.listed.load(ordering: .relaxed) > own || hints.isCrowded.load(ordering: .relaxed)
  }

  public func post(_ job: Job, priority: Int64, _ wakes: inout Wakes) {
    state.lock.lock()
    state.jobs.insert(job, priority: priority)
    unlock(&wakes)
  }

  /// False if a thread has already taken it, and is about to run it.
  public func withdraw(_ job: Job, _ wakes: inout Wakes) -> Bool {
    state.lock.lock()
    defer { unlock(&wakes) }
    guard job.fields.isListed else { return false }
    state.jobs.remove(job)
    return true
  }

  /// Whether a job that is posted now would find no thread, nor could one start.
  public var isExhausted: Bool {
    state.lock.lock()
    defer { state.lock.unlock() }
    return state.searching == 0 && state.idle.isEmpty && !canGrow
  }

  /// For a wait that helps, and has found nothing to do. The signal is raised when a job finds no
  /// thread and none can start. It gives false if that is so already.
  public func raiseWhenShort(_ signal: Signal) -> Bool {
    state.lock.lock()
    defer { state.lock.unlock() }
    guard state.jobs.count <= state.searching || canGrow else { return false }
    state.helpers |= signal.bit
    return true
  }

  // MARK: Under the lock

  var allowance: Int { kind == .pool ? Pool.allowance : 1 << 20 }

  /// The owner of a frame has one of the CPUs.
  var hasCPUForFrames: Bool {
    kind == .hosted || kind == .pool && state.onFrames + 1 < Pool.knownCPUs
  }

  private var canGrow: Bool { kind == .pool && Pool.canGrow }

  /// Acts on whatever has changed, and unlocks.
  func unlock(_ wakes: inout Wakes) {
    while state.jobs.count > state.searching, state.awake < allowance, callIdleWorker(&wakes) {}
    if state.jobs.count > state.searching {
      if state.helpers != 0 && !canGrow {
        wakes.raise(all: state.helpers)
        state.helpers = 0
      }
      if kind == .pool { Pool.isShort(&wakes) }
    }
    if kind == .loop { state.loop?.publish(hasJobs: state.jobs.count > 0) }
    let canCall = !state.idle.isEmpty || kind == .pool && Pool.mayHire
    hints.listed.update(state.jobs.count)
    hints.searching.update(Int32(state.searching))
    hints.spare.update(
      state.searching == 0 && canCall && hasCPUForFrames ? Int32(allowance - state.awake) : 0)
    let isCrowded = kind == .pool && state.awake > Pool.limit
    if isCrowded != hints.isCrowded.load(ordering: .relaxed) {
      hints.isCrowded.store(isCrowded, ordering: .relaxed)
    }
    state.lock.unlock()
  }

  func callIdleWorker(_ wakes: inout Wakes) -> Bool {
    guard let worker = state.idle.last else { return false }
    state.idle.remove(worker)
    state.awake += 1
    setSearching(worker, true)
    let before = worker.status.futex.word.exchange(Worker.Call.called.rawValue, ordering: .relaxed)
    if before == Worker.Call.asleep.rawValue { wakes.wake(worker) }
    return true
  }

  func setSearching(_ worker: Worker, _ isSearching: Bool) {
    state.searching += (isSearching ? 1 : 0) - (worker.fields.isSearching ? 1 : 0)
    worker.fields.isSearching = isSearching
  }
}

extension Atomic where Value == Int32 {
  /// It writes only a change, as other CPUs keep the line in their caches.
  fileprivate func update(_ value: Int32) {
    if load(ordering: .relaxed) != value { store(value, ordering: .relaxed) }
  }
}
