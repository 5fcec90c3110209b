import CPlatform
import Synchronization

/// A word that threads can sleep on.
struct Futex: ~Copyable {
  let word = Atomic<UInt32>(0)

  /// Sleeps while the word is `expected`. It may return early for no reason.
  func sleep(while expected: UInt32, until deadline: Time) {
    withUnsafePointer(to: word) { address in
      let address = UnsafeMutableRawPointer(mutating: address)
      guard deadline != .never else { return platform_futex_wait(address, expected, nil) }
      var limit = deadline.asTimespec
      platform_futex_wait(address, expected, &limit)
    }
  }

  func wakeAll() {
    withUnsafePointer(to: word) { platform_futex_wake(UnsafeMutableRawPointer(mutating: $0)) }
  }
}

/// Waits a little longer at each try for a lock. It ends in real sleeps, so that a holder of
/// lower priority gets to run.
struct Backoff {
  private(set) var tries = 0

  @inline(never)
  mutating func wait() {
    tries += 1
    if tries <= 6 {
      for _ in 0..<(1 << tries) { platform_pause() }
    } else if tries <= 40 {
      sched_yield()
    } else {
      var nap = Time.microseconds(Int64(min(tries, 1000))).asTimespec
      nanosleep(&nap, nil)
    }
  }
}

/// Spins until `isDone`, or for about `limit`. Yielding helps if the thread that it waits for is
/// queued on the same CPU, but a busy one may then keep that for milliseconds.
@inline(never)
func spin(for limit: Time, yields: Bool = false, until isDone: () -> Bool) -> Bool {
  let deadline = limit.fromNow
  for _ in 0..<max(limit.nanoseconds, 0) / 500 {
    for _ in 0..<24 {
      if isDone() { return true }
      platform_pause()
    }
    if deadline.hasPassed { break }
    if yields { sched_yield() }
  }
  return isDone()
}
