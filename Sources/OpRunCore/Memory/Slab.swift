import CPlatform

/// Some free cells of one block, owned by one thread.
struct Magazine {
  var start: UnsafeMutableRawPointer?
  /// How far past a cell to fetch; 0 if cells there may well be in use.
  var reach: UInt32 = 0
  /// `TaggedLatch.leased` if its records may be, or else 0.
  var lease: UInt32 = 0
  var cells = BitSet()
  /// Up to 64 cells that were moved out of `cells`, to be taken next.
  var word: UInt64 = 0
  var wordStart: UnsafeMutableRawPointer?
}

/// The cells of one kind of record. A thread takes them from one magazine and collects those that
/// it frees in a few others, so it meets other threads once a block, not once a cell.
enum Slab: Int {
  case operation = 1
  case lane, error, ties, extras, listener, timer, text, smallPage, largePage, details, loop

  /// A cell, and its magazine's `lease`.
  typealias Space = (cell: UnsafeMutableRawPointer, lease: UInt32)

  static var count: Int { 13 }
  /// One to take from, and four to collect in.
  private static var magazines: Int { 5 }
  /// After those of all slabs come the magazines that are on their way back.
  private static var mostReturns: Int { 16 }
  private static var cacheSize: Int { count * magazines + mostReturns }
  /// How many cells ahead to fetch. The thread that freed them still has them in its cache.
  private var lookahead: Int { max(1536 / cellSize, 1) }

  @inline(__always)
  var cellSize: Int {
    switch self {
    case .operation, .ties, .listener, .text, .loop: 64
    case .error, .extras, .timer: 128
    case .lane: 192
    case .details, .smallPage: 256
    case .largePage: 1024
    }
  }

  var cellsPerBlock: Int { Arena.blockSize / cellSize }
  var hasHandles: Bool { self == .operation || self == .lane || self == .error }

  @inline(__always)
  func allocate() throws(Code) -> Space {
    let stocked = if let hand { hand } else { try refill() }
    return take(from: stocked)
  }

  /// With `quickly` it takes only a cell that is at hand, and makes no call.
  @inline(always)
  func allocate(quickly: Bool) -> Space? { quickly ? hand.map(take) : try? allocate() }

  @inline(always)
  private var hand: UnsafeMutablePointer<Magazine>? {
    guard let cache = ThreadState.current.cache, case let hand = cache + rawValue &* Self.magazines,
      hand.pointee.word != 0
    else { return nil }
    return hand
  }

  @inline(always)
  private func take(from stocked: UnsafeMutablePointer<Magazine>) -> Space {
    let word = stocked.pointee.word
    stocked.pointee.word = word & (word &- 1)
    let cell = stocked.pointee.wordStart.unsafelyUnwrapped + word.trailingZeroBitCount &* cellSize
    prefetch(cell + Int(stocked.pointee.reach))
    return (cell, stocked.pointee.lease)
  }

  @inline(__always)
  func free(_ cell: UnsafeMutableRawPointer) {
    let start = cell.roundedDown(to: Arena.blockSize)
    let number = Int(UInt(bitPattern: cell - start) / UInt(cellSize))
    if let cache = ThreadState.current.cache, case let magazine = collector(for: start, in: cache),
      UInt(bitPattern: magazine.pointee.start) == UInt(bitPattern: start)
    {
      return magazine.pointee.cells.insert(number)
    }
    freeSlowly(number, of: start)
  }

  /// Returns this thread's magazines to the arena.
  static func emptyCache() {
    guard let cache = ThreadState.current.cache else { return }
    for index in 0..<count * magazines {
      if let start = cache[index].start, let wordStart = cache[index].wordStart {
        cache[index].cells[
          word: (wordStart - start) / 64 / Arena.block(holding: start).slab.cellSize] |=
          cache[index].word
      }
    }
    let all = UnsafeMutableBufferPointer(start: cache, count: cacheSize)
    Arena.giveBack(UnsafeBufferPointer(all))
    all.update(repeating: Magazine())
    ThreadState.current.returns = 0
  }

  static func discardCache() {
    CPlatform.free(ThreadState.current.cache)
    (ThreadState.current.cache, ThreadState.current.returns) = (nil, 0)
  }

  @inline(__always)
  private func prefetch(_ cell: UnsafeMutableRawPointer) {
    for offset in stride(from: 0, to: cellSize > 192 ? 128 : cellSize, by: 64) {
      (cell + offset).prefetch()
    }
  }

  @inline(__always)
  private func collector(
    for start: UnsafeMutableRawPointer, in cache: UnsafeMutablePointer<Magazine>
  ) -> UnsafeMutablePointer<Magazine> {
    cache + (rawValue &* Self.magazines &+ 1 &+ (Int(bitPattern: start) >> 14 & 3))
  }

  @inline(never)
  private func refill() throws(Code) -> UnsafeMutablePointer<Magazine> {
    guard let cache = Self.cache else { throw .noMemory }
    let hand = cache + rawValue * Self.magazines
    let isNew = hand.pointee.cells.isEmpty
    if isNew { hand.pointee = try takeBlock() }
    let index = (0..<3).first { hand.pointee.cells[word: $0] != 0 } ?? 3
    let start = hand.pointee.start.unsafelyUnwrapped + index * 64 * cellSize
    var word = hand.pointee.cells[word: index]
    (hand.pointee.word, hand.pointee.wordStart) = (word, start)
    hand.pointee.cells[word: index] = 0
    if hand.pointee.reach != 0 && cellSize == 64 && index >= 2 {
      if index == 2 { Arena.prefetch() } else { Arena.prefetchNextBlock(of: self, bytes: 1536) }
    }
    // These are the cells that taking earlier ones has not fetched.
    for _ in 0..<(hand.pointee.reach == 0 ? 64 : isNew ? lookahead : 0) where word != 0 {
      prefetch(start + word.trailingZeroBitCount * cellSize)
      word &= word - 1
    }
    return hand
  }

  private func takeBlock() throws(Code) -> Magazine {
    var taken = Arena.take(self)
    if taken == nil {
      Self.emptyCache()
      taken = Arena.take(self)
    }
    guard var magazine = taken else { throw .noMemory }
    let count = magazine.cells.count
    if self == .operation { ThreadState.current.making.step(at: .now) }
    if self == .operation || self == .lane, let start = magazine.start,
      Arena.block(holding: start).lease.reopen(isAllFree: count == cellsPerBlock)
    {
      magazine.lease = TaggedLatch.leased
    }
    if 8 * count > 7 * cellsPerBlock {
      magazine.reach = UInt32(lookahead * cellSize)
    }
    return magazine
  }

  @inline(never)
  private func freeSlowly(_ number: Int, of start: UnsafeMutableRawPointer) {
    var magazine = Magazine(start: start)
    magazine.cells.insert(number)
    guard let cache = Self.cache else {
      return withUnsafePointer(to: magazine) { Arena.giveBack(.init(start: $0, count: 1)) }
    }
    swap(&magazine, &collector(for: start, in: cache).pointee)
    guard let old = magazine.start else { return }
    // Cells that are freed in no order go back a few blocks at a time, as all share the arena.
    Arena.block(holding: old).label.prefetch()
    let returns = cache + Self.count * Self.magazines
    let count = Int(ThreadState.current.returns) + 1
    returns[count - 1] = magazine
    ThreadState.current.returns = UInt32(count)
    guard count == Self.mostReturns || magazine.cells.roughCount >= 8 else { return }
    Arena.giveBack(UnsafeBufferPointer(start: returns, count: count))
    returns.update(repeating: Magazine(), count: count)
    ThreadState.current.returns = 0
  }

  private static var cache: UnsafeMutablePointer<Magazine>? {
    if ThreadState.current.cache == nil, Process.watchThreadExit() {
      // Zeros are empty magazines.
      ThreadState.current.cache = calloc(cacheSize, MemoryLayout<Magazine>.stride)?.typed()
    }
    return ThreadState.current.cache
  }
}
