import Synchronization

/// A latch whose word also holds its record's kind and generation: the tag. So one
/// compare-and-swap both checks a handle and locks the record.
///
/// A record that is born in a stream is `leased`: while it is unlocked, only the thread that has
/// its block's `Lease` may change the word, and so a load and a store will do.
struct TaggedLatch: ~Copyable {
  static var locked: UInt32 { 1 }
  static var leased: UInt32 { 2 }

  let word = Atomic<UInt32>(0)

  @inline(__always)
  var tag: UInt32 { word.load(ordering: .relaxed) & ~(Self.locked | Self.leased) }

  /// Locks it, unless its tag is or becomes another.
  @inline(always)
  func lock(tag: UInt32) -> Bool { tryQuickly(tag: tag) || lockSlowly(tag: tag, patience: .max) }

  /// The same, for a record that is seldom leased and often written by another thread.
  @inline(always)
  func lockShared(tag: UInt32) -> Bool {
    swap(tag, for: tag | Self.locked) || lockSlowly(tag: tag, patience: .max)
  }

  @inline(always)
  func tryLock(tag: UInt32) -> Bool { tryQuickly(tag: tag) || lockSlowly(tag: tag, patience: 0) }

  /// Gives up after a tenth of a second or so.
  func lockPatiently(tag: UInt32) -> Bool { lockSlowly(tag: tag, patience: 400) }

  @inline(always)
  func unlock() { word.store(word.load(ordering: .relaxed) & ~Self.locked, ordering: .releasing) }

  /// It may fail for no reason, but makes no call.
  @inline(always)
  func tryQuickly(tag: UInt32) -> Bool {
    let open = tag &+ Self.leased
    guard word.load(ordering: .relaxed) == open else { return swap(tag, for: tag &+ Self.locked) }
    guard let tenant = ThreadState.current.tenant, tenant.enter(block) else { return false }
    let isOpen = word.load(ordering: .acquiring) == open
    if _fastPath(isOpen) { word.store(open &+ Self.locked, ordering: .relaxed) }
    tenant.leave()
    return isOpen
  }

  @inline(always)
  private func swap(_ seen: UInt32, for next: UInt32) -> Bool {
    word.compareExchange(expected: seen, desired: next, ordering: .acquiring).exchanged
  }

  @inline(always)
  private var block: Arena.Block {
    withUnsafePointer(to: word) { Arena.block(holding: UnsafeMutableRawPointer(mutating: $0)) }
  }

  @inline(never)
  private func lockSlowly(tag: UInt32, patience: Int) -> Bool {
    var backoff = Backoff()
    while true {
      // It acquires, so that the lease is read after the word: see `Lease.reopen`.
      let seen = word.load(ordering: .acquiring)
      guard seen & ~(Self.locked | Self.leased) == tag else { return false }
      if seen & Self.locked == 0 {
        let access = seen == tag ? .shared : block.lease.obtain()
        if access == .shared && swap(seen, for: tag | Self.locked) { return true }
        if access == .exclusive && tryQuickly(tag: tag) { return true }
      }
      guard backoff.tries < patience else { return false }
      Tenant.endLeases()
      backoff.wait()
    }
  }
}
