import Synchronization

/// A lock for short stretches that never run the program's code. Taking it is one atomic
/// instruction, and dropping it one store. Records with handles have a `TaggedLatch` instead.
///
/// Lock order: a queue's names, the graph, an operation, a lane, then any one of the rest (inbox,
/// loop, pool, shelf, trace, error), and last the arena. A second operation or error is only
/// ever tried, with two exceptions that cannot form a circle: the first is so new that no other
/// thread has its handle, or it is unfinished and the second is its dependency. Only a child with
/// `on` takes two lanes: its queue's, then its family's.
///
/// Memory order: taking acquires and dropping releases. The relaxed loads only pick the value for
/// a compare-and-swap, or are made by the holder, whom nobody else can overwrite.
struct Latch: ~Copyable {
  private let word = Atomic<UInt32>(0)

  @inline(__always)
  func tryLock() -> Bool { word.exchange(1, ordering: .acquiring) == 0 }

  @inline(__always)
  func lock() {
    if !tryLock() { lockSlowly() }
  }

  @inline(__always)
  func unlock() { word.store(0, ordering: .releasing) }

  @inline(never)
  private func lockSlowly() {
    var backoff = Backoff()
    repeat { backoff.wait() } while word.load(ordering: .relaxed) != 0 || !tryLock()
  }
}
