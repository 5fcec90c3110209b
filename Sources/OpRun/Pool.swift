import COpRun

/// The threads that all queues share, except loop queues and hosted queues.
public enum Pool {
  /// The CPUs that the pool sizes itself by, now: a good width for work that only computes.
  public static var cpuCount: Int { Int(oprun_pool_cpu_count()) }

  /// Blocks until nothing needs the runtime's threads, then ends them. False if the time ran out.
  /// Later work starts new ones.
  @available(*, noasync)
  @discardableResult
  public static func shutdown(timeout: Duration? = nil) throws(Refusal) -> Bool {
    try isInTime(BlockingCall.make(for: .shutdown, within: timeout, oprun_shutdown))
  }

  /// From 1 to 512, which is the default.
  public static func setMaxThreads(_ count: Int) throws(Refusal) {
    try check(oprun_pool_set_max_threads(exactly(count)))
  }

  /// For workers that start from now on. At least 64 KiB; nil is the system's default.
  public static func setStackSize(_ bytes: Int?) throws(Refusal) {
    try check(oprun_pool_set_stack_size(Int(limit(bytes) as UInt)))
  }

  /// Each worker, present or future, calls `onStart` before its next callback, and `onExit` when
  /// it retires. The pair stays until it is removed.
  @discardableResult
  public static func addHooks(
    onStart: @escaping @Sendable () -> Void = {}, onExit: @escaping @Sendable () -> Void = {}
  ) throws(Refusal) -> Hooks {
    let hooks = Hooks(onStart: onStart, onExit: onExit)
    let context = Unmanaged.passRetained(hooks)
    let code = oprun_pool_add_hooks(startHook, exitHook, context.toOpaque())
    if code != OPRUN_OK { context.release() }
    try check(code)
    return hooks
  }

  public final class Hooks: Sendable {
    fileprivate let onStart, onExit: @Sendable () -> Void

    fileprivate init(
      onStart: @escaping @Sendable () -> Void, onExit: @escaping @Sendable () -> Void
    ) {
      self.onStart = onStart
      self.onExit = onExit
    }

    /// Blocks while another thread is inside one of the two.
    public func remove() throws(Refusal) {
      let context = Unmanaged.passUnretained(self).toOpaque()
      try check(oprun_pool_remove_hooks(startHook, exitHook, context))
      Unmanaged.passUnretained(self).release()
    }
  }
}

// Constants, since the runtime knows a pair by its addresses, and Swift makes a thunk at each use.
private let startHook: oprun_hook_fn = {
  Unmanaged<Pool.Hooks>.fromOpaque($0!).takeUnretainedValue().onStart()
}
private let exitHook: oprun_hook_fn = {
  Unmanaged<Pool.Hooks>.fromOpaque($0!).takeUnretainedValue().onExit()
}
