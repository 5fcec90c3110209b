import COpRun
import Synchronization

/// The program's functions for a worker's start and exit. The settings' latch guards the list.
enum Hooks {
  struct Pair {
    let onStart: oprun_hook_fn?
    let onExit: oprun_hook_fn?
    let context: UnsafeMutableRawPointer?
    var serial: UInt32 = 0

    fileprivate func matches(_ other: Pair) -> Bool {
      func bits(_ hook: oprun_hook_fn?) -> UInt { unsafeBitCast(hook, to: UInt.self) }
      return bits(onStart) == bits(other.onStart) && bits(onExit) == bits(other.onExit)
        && context == other.context
    }
  }

  /// Relaxed is enough: a worker reads it after taking a job, so it sees any pair that was added
  /// before that job was.
  @inline(__always)
  static var latest: UInt32 { Settings.state.latestHook.load(ordering: .relaxed) }

  private static var signal: Signal { Signal(number: 0) }

  static func add(_ pair: Pair) throws(Code) {
    guard Process.start() else { throw .noMemory }
    Settings.state.latch.lock()
    defer { Settings.state.latch.unlock() }
    var pair = pair
    pair.serial = latest + 1
    try Settings.state.hooks.append(pair)
    Settings.state.latestHook.store(pair.serial, ordering: .relaxed)
  }

  static func remove(_ pair: Pair) throws(Code) {
    Settings.state.latch.lock()
    defer { Settings.state.latch.unlock() }
    guard let index = Settings.state.hooks.lastIndex(where: pair.matches) else {
      throw .badArgument
    }
    let serial = Settings.state.hooks[index].serial
    for later in index + 1..<Settings.state.hooks.count {
      Settings.state.hooks[later - 1] = Settings.state.hooks[later]
    }
    _ = Settings.state.hooks.popLast()
    while isRunningElsewhere(serial) {
      let ticket = signal.ticket
      Settings.state.latch.unlock()
      signal.wait(from: ticket, until: .never)
      Settings.state.latch.lock()
    }
  }

  @inline(never)
  static func runStarts(after last: inout UInt32, on worker: Worker) throws(Forked) {
    Settings.state.latch.lock()
    while let pair = Settings.state.hooks.first(where: { $0.serial > last }) {
      last = pair.serial
      try run(pair.onStart, of: pair, on: worker)
    }
    last = latest
    Settings.state.latch.unlock()
  }

  static func runExits(from last: UInt32, on worker: Worker) throws(Forked) {
    Settings.state.latch.lock()
    var limit = last
    while let pair = Settings.state.hooks.last(where: { $0.serial <= limit }) {
      limit = pair.serial - 1
      try run(pair.onExit, of: pair, on: worker)
    }
    Settings.state.latch.unlock()
  }

  private static func run(_ hook: oprun_hook_fn?, of pair: Pair, on worker: Worker) throws(Forked) {
    worker.runningHook = pair.serial
    Settings.state.latch.unlock()
    try ThreadState.call { hook?(pair.context) }
    Settings.state.latch.lock()
    worker.runningHook = 0
    signal.raise()
  }

  private static func isRunningElsewhere(_ serial: UInt32) -> Bool {
    Pool.state.latch.lock()
    defer { Pool.state.latch.unlock() }
    var isRunning = false
    Worker.forEach(below: Pool.state.slots) {
      if $0.runningHook == serial && !$0.isCallers { isRunning = true }
    }
    return isRunning
  }
}
