import CPlatform

/// The process-wide state, by its offset. Each region starts as zeros, on cache lines of its own.
public enum Global: Int {
  // The child of a fork keeps these.
  case settings = 0
  case process = 128
  case addressMap = 256
  // These are zeroed again there.
  case arena = 66_048
  case poolExecutor = 66_304
  case pool = 66_560
  case demand = 66_816
  case watcher = 66_944
  case timers = 67_072
  case deques = 67_200
  case graph = 67_328
  case sweeps = 67_584
  case waiters = 67_712
  case trace = 67_840
  case commonQueues = 67_968
  case signals = 68_096
  case end = 72_192

  @inlinable public var address: UnsafeMutableRawPointer { platform_global_storage() + rawValue }

  public static func forgetParent() {
    arena.address.initializeMemory(
      as: UInt8.self, repeating: 0, count: end.rawValue - arena.rawValue)
  }
}

/// What each thread keeps for itself, by its offset. It starts as zeros.
public enum ThreadLocal: Int {
  case cellCache = 0
  case lastRefusal = 16
  case thread = 24

  @inlinable public var address: UnsafeMutableRawPointer { platform_thread_storage() + rawValue }
}

extension UnsafeMutableRawPointer {
  @inlinable
  public func typed<Pointee: ~Copyable>() -> UnsafeMutablePointer<Pointee> {
    assumingMemoryBound(to: Pointee.self)
  }

  @inlinable
  public func roundedDown(to alignment: Int) -> UnsafeMutableRawPointer {
    UnsafeMutableRawPointer(bitPattern: Int(bitPattern: self) & -alignment).unsafelyUnwrapped
  }

  @inlinable public func prefetch() { platform_prefetch_for_write(self) }

  /// Cells that were made in turn lie in turn, and are mostly used in turn too.
  @inlinable public func prefetchAhead() { (self + 512).prefetch() }
}

/// Lends `count` bytes of the stack; at most 1,024, above which Swift would use the heap.
@inlinable
public func withScratch<Result>(
  _ count: Int, _ body: (UnsafeMutableBufferPointer<CChar>) -> Result
) -> Result {
  withUnsafeTemporaryAllocation(of: CChar.self, capacity: count, body)
}
