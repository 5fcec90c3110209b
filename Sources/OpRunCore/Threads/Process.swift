import COpRun
import CPlatform
import Synchronization

/// What the program has set for the whole process. The child of a fork keeps it.
enum Settings {
  /// Each atomic stands alone and guards nothing, so all their accesses are relaxed.
  struct State: ~Copyable {
    let latestHook: Atomic<UInt32>
    let hasLoops: Atomic<Bool>
    /// 0 stands for the default in these two.
    let maxThreads: Atomic<Int>
    let stackSize: Atomic<Int>
    let threadNumbers: Atomic<UInt64>
    /// It is held across a fork, and comes before the pool's.
    let latch: Latch
    var hooks: Buffer<Hooks.Pair>

    // Set once, by `Process.start`.
    var exitKey: pthread_key_t
    var isReady: Bool
    var printsRefusals: Bool
  }

  static var state: State {
    @inline(__always) unsafeAddress { UnsafePointer(Shared.settings.address.typed()) }
    @inline(__always) unsafeMutableAddress { Shared.settings.address.typed() }
  }

  static var maxThreads: Int {
    get {
      let count = state.maxThreads.load(ordering: .relaxed)
      return count == 0 ? Int(OPRUN_MAX_THREADS) : count
    }
    set { state.maxThreads.store(newValue, ordering: .relaxed) }
  }

  static var stackSize: Int { state.stackSize.load(ordering: .relaxed) }

  static func setStackSize(_ size: Int) throws(Code) {
    guard size == 0 || size >= 64 << 10 else { throw .badArgument }
    state.stackSize.store(size, ordering: .relaxed)
  }
}

/// The runtime as a guest in its host's process: first use, threads that exit, and fork.
enum Process {
  /// Nothing happens when the library is loaded; this does at its first use.
  static func start() -> Bool {
    pthread_once(Shared.once.address.typed()) { Process.setUp() }
    return Settings.state.isReady
  }

  /// Has this thread's cache emptied when it exits.
  static func watchThreadExit() -> Bool {
    start() && pthread_setspecific(Settings.state.exitKey, Shared.settings.address) == 0
  }

  static func newThreadNumber() -> UInt64 {
    Settings.state.threadNumbers.add(1, ordering: .relaxed).newValue
  }

  static func environment(_ name: StaticString) -> CString? {
    platform_secure_getenv(name.cString).flatMap { $0.pointee == 0 ? nil : $0 }
  }

  private static func setUp() {
    precondition(MemoryLayout<ThreadState>.size <= PLATFORM_THREAD_BYTES)
    let debug = environment("OPRUN_DEBUG")
    Settings.state.printsRefusals = debug?.equals(cString("0")) == false
    Settings.state.isReady =
      pthread_key_create(&Settings.state.exitKey, { _ in Process.threadWillExit() }) == 0
      && pthread_atfork(
        { Settings.state.latch.lock() }, { Settings.state.latch.unlock() }, { Process.didFork() })
        == 0
    Trace.startIfAsked()
  }

  private static func threadWillExit() {
    Effects.payOwedHolds()
    Tenant.resign()
    Slab.emptyCache()
    Slab.discardCache()
  }

  /// The child starts afresh, since the other threads may have been in the middle of anything.
  private static func didFork() {
    Settings.state.latch.unlock()
    ThreadState.current.forks += 1
    ThreadState.current.runner = nil
    ThreadState.current.owedLane = Packed()
    ThreadState.current.tenant = nil
    Slab.discardCache()
    Arena.forgetParent()
    Shared.forgetParent()
  }
}
