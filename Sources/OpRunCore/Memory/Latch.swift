import Synchronization

/// A lock for short stretches that never run the program's code. Taking it is one
/// compare-and-swap, and dropping it one store. The lowest bit is the lock; a record with a
/// handle keeps its kind and generation in the others.
///
/// Lock order: a queue's names, the graph, an operation, a lane, then any one of the rest (inbox,
/// loop, pool, timers, trace, error), and last the arena. A second operation or error is only
/// ever tried, unless the first is so new that no other thread has its handle. Only a child
/// with `on` takes two lanes: its queue's, then its family's.
///
/// Memory order: taking acquires and dropping releases. The relaxed loads only pick the value for
/// a compare-and-swap, or are made by the holder, whom nobody else can overwrite.
struct Latch: ~Copyable {
  let word = Atomic<UInt32>(0)

  /// The word without the lock.
  @inline(__always)
  var tag: UInt32 { word.load(ordering: .relaxed) & ~1 }

  @inline(__always)
  func tryLock(tag: UInt32) -> Bool {
    word.compareExchange(expected: tag, desired: tag | 1, ordering: .acquiring).exchanged
  }

  /// Locks it, unless its tag is or becomes another.
  @inline(__always)
  func lock(tag: UInt32) -> Bool { tryLock(tag: tag) || lockSlowly(tag: tag, patience: .max) }

  @inline(__always)
  func lock() {
    if !tryLock() { lockSlowly() }
  }

  @inline(__always)
  func tryLock() -> Bool { word.bitwiseOr(1, ordering: .acquiring).oldValue & 1 == 0 }

  @inline(never)
  private func lockSlowly() { _ = lockSlowly(tag: tag, patience: .max) }

  @inline(__always)
  func unlock() { word.store(tag, ordering: .releasing) }

  /// Gives up after a tenth of a second or so.
  func lockPatiently(tag: UInt32) -> Bool { lockSlowly(tag: tag, patience: 400) }

  @inline(never)
  private func lockSlowly(tag: UInt32, patience: Int) -> Bool {
    var backoff = Backoff()
    while backoff.tries < patience {
      let seen = word.load(ordering: .relaxed)
      if seen & ~1 != tag { return false }
      if seen == tag && tryLock(tag: tag) { return true }
      backoff.wait()
    }
    return false
  }
}
