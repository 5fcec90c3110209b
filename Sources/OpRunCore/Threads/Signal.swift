import Synchronization

/// What the program's waits sleep on. Records share 64 of them, so waiting needs no memory, and
/// waking touches nothing that may have been freed. A waiter always checks its condition again.
///
/// No wake-up is lost: the waiter takes its ticket under the latch that guards the condition, and
/// whoever changes that raises the signal afterwards, which changes the word. The lowest bit says
/// that someone may be asleep. All accesses are relaxed, as the latch orders the rest.
struct Signal {
  let number: Int

  private var futex: Futex {
    unsafeAddress { UnsafePointer((Shared.signals.address + 64 * number).typed()) }
  }

  var ticket: UInt32 { futex.word.load(ordering: .relaxed) & ~1 }

  @inline(never)
  func raise() {
    var seen = futex.word.load(ordering: .relaxed)
    while case (false, let other) = futex.word.weakCompareExchange(
      expected: seen, desired: (seen &+ 2) & ~1, ordering: .relaxed)
    {
      seen = other
    }
    if seen & 1 != 0 { futex.wakeAll() }
  }

  /// Returns with the latch held again. False if the time was already up.
  func wait(unlocking record: some Checked, until deadline: Time) -> Bool {
    guard !deadline.hasPassed else { return false }
    let ticket = ticket
    record.unlock()
    wait(from: ticket, until: deadline)
    record.lock()
    return true
  }

  @inline(never)
  func wait(from ticket: UInt32, until deadline: Time) {
    let deadline = min(deadline, Watcher.retryIfMissed().fromNow)
    Patience.wait {
      self.ticket != ticket
    } sleep: {
      let seen = futex.word.compareExchange(
        expected: ticket, desired: ticket | 1, ordering: .relaxed)
      if seen.original & ~1 == ticket { futex.sleep(while: ticket | 1, until: deadline) }
    }
  }
}

extension Signal {
  @inline(__always)
  init(for record: some Record) { number = Int((record.packed &* 0x9e37_79b9) >> 26) }
}

/// Spinning saves a sleep and a wake-up, but only a thread whose last wait was short tries it, so
/// a trickle of work costs no spinning at all.
enum Patience {
  @inline(never)
  static func wait(until isDone: () -> Bool, sleep: () -> Void) {
    Tenant.endLeases()
    if ThreadState.current.expectsShortWait
      && spin(for: .microseconds(30), yields: true, until: isDone)
    {
      return
    }
    let start = Time.now
    sleep()
    ThreadState.current.expectsShortWait = Time.now - start < .microseconds(100)
  }
}
