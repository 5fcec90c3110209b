import CPlatform

/// The process-wide state. Each region starts as zeros, on cache lines of its own, and those from
/// `arena` to `workers` are zeroed again in the child of a fork.
enum Shared: Int {
  case settings = 0
  case once = 128
  case addressMap = 256
  case arena = 66_048
  case pool = 66_304
  case bulletin = 66_816
  case doorbell = 67_008
  case graph = 67_072
  case trace = 67_200
  case signals = 67_328
  case fence = 71_424
  case timers = 71_552
  case tenants = 80_768
  case workers = 113_536

  @inline(__always)
  var address: UnsafeMutableRawPointer { platform_shared_storage() + rawValue }

  static func forgetParent() {
    memset(arena.address, 0, workers.rawValue - arena.rawValue)
  }
}

/// What each thread keeps for itself. It starts as zeros.
struct ThreadState {
  var cache: UnsafeMutablePointer<Magazine>?
  /// The innermost run of callbacks on this thread.
  var runner: Runner?
  /// Holds on one lane that this thread has yet to drop.
  var owedLane: Packed<Lane>
  var owedHolds: Int32
  /// How many magazines in the cache are on their way back.
  var returns: UInt32
  var lastRefusal: Int32
  /// Its `identity`, or 0 so far.
  fileprivate(set) var number: UInt64
  /// Whether its last wait was so short that the next should spin first.
  var expectsShortWait: Bool
  /// How often it has become the child of a fork.
  var forks: UInt32
  var tenant: Tenant?
  /// How quickly it takes leases, and blocks to make operations in.
  var leasing: Cadence
  var making: Cadence

  /// Runs the program's code, which may fork. No latch may be held.
  @inline(__always)
  static func call(_ code: () -> Void) throws(Forked) {
    let forks = current.forks
    code()
    if current.forks != forks { throw Forked() }
  }

  static var current: ThreadState {
    @inline(__always) unsafeAddress { UnsafePointer(platform_thread_storage().typed()) }
    @inline(__always) unsafeMutableAddress { platform_thread_storage().typed() }
  }

  /// Not zero, and never used again, unlike a pthread_t or a thread id.
  static var identity: UInt64 {
    if current.number == 0 { current.number = Process.newThreadNumber() }
    return current.number
  }
}

extension UnsafeMutableRawPointer {
  @inline(__always)
  func typed<Pointee: ~Copyable>() -> UnsafeMutablePointer<Pointee> {
    assumingMemoryBound(to: Pointee.self)
  }

  @inline(__always)
  func roundedDown(to alignment: Int) -> UnsafeMutableRawPointer {
    UnsafeMutableRawPointer(bitPattern: Int(bitPattern: self) & -alignment).unsafelyUnwrapped
  }

  @inline(__always)
  func prefetch() { platform_prefetch_for_write(self) }
}
