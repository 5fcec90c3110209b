import OpRunPlatform
import OpRunStorage
import Synchronization

/// What each thread keeps for itself. It starts as zeros.
public struct Thread {
  /// What it runs jobs as, if it is in the pool or inside a drain or a serve.
  public var worker: Worker?
  /// What the layers above are running here. A thread that helps with a frame borrows its owner's.
  public var context: UnsafeMutableRawPointer?
  /// What they have put off until the program's code returns.
  public var postponed: UnsafeMutableRawPointer?
  public var deque: Deque?
  /// The latest frame that it is helping with.
  public var stolen: Frame?
  /// How many parallel loops it is inside.
  public var loopDepth: Int
  /// How often it has become the child of a fork.
  public var forks: UInt32
  /// Whether its last wait was so short that the next should spin first.
  var expectsShortWait: Bool
  public internal(set) var isInPool: Bool
  public internal(set) var hasOwnedLoop: Bool
  private var number: UInt64

  public static var current: Thread {
    unsafeAddress { UnsafePointer(ThreadLocal.thread.address.typed()) }
    unsafeMutableAddress { ThreadLocal.thread.address.typed() }
  }

  /// Not zero, and never used again, unlike the system's own numbers.
  public static var identity: UInt64 {
    if current.number == 0 {
      current.number = Settings.state.threadNumbers.add(1, ordering: .relaxed).newValue
    }
    return current.number
  }

  /// Runs the program's code, which may fork. No lock may be held.
  @inline(__always)
  public static func call(_ code: () -> Void) throws(Forked) {
    let forks = current.forks
    code()
    if current.forks != forks { throw Forked() }
  }

  public static func willExit() {
    if let deque = current.deque.take() { deque.leave() }
    Slab.emptyCache()
    Slab.discardCache()
  }

  public static func didFork() {
    current.forks += 1
    (current.worker, current.context, current.deque, current.stolen) = (nil, nil, nil, nil)
    (current.postponed, current.isInPool) = (nil, false)
    Slab.discardCache()
  }

  /// Spinning saves a sleep and a wake-up, but only a thread whose last wait was short tries it, so
  /// a trickle of work costs no spinning at all.
  static func spinIfHopeful(until isDone: () -> Bool) -> Bool {
    current.expectsShortWait && spin(for: .microseconds(40), until: isDone)
  }

  static func sleep(on futex: borrowing Futex, while expected: UInt32, until deadline: Time) {
    let start = Time.now
    futex.sleep(while: expected, until: deadline)
    current.expectsShortWait = Time.now - start < .microseconds(150)
  }
}
