import CPlatform

/// Some free cells of one block, owned by one thread.
struct Magazine {
  var start: UnsafeMutableRawPointer?
  var floor: UInt32 = 0
  var cells = BitSet()
}

/// The cells of one kind of record. A thread takes them from one magazine and collects those that
/// it frees in a few others, so it meets other threads once a block, not once a cell.
enum Slab: Int {
  case operation = 1
  case lane, error, ties, extras, listener, timer, text, smallPage, largePage, details, loop

  static var count: Int { 13 }
  /// One to take from, and four to collect in.
  private static var magazines: Int { 5 }
  /// How many cells ahead to fetch. The thread that freed them still has them in its cache.
  private static var lookahead: Int { 8 }

  @inline(__always)
  var cellSize: Int {
    switch self {
    case .operation, .ties, .listener, .text, .loop: 64
    case .error, .extras, .timer: 128
    case .lane, .details: 192
    case .smallPage: 256
    case .largePage: 1024
    }
  }

  var cellsPerBlock: Int { Arena.blockSize / cellSize }
  var hasHandles: Bool { self == .operation || self == .lane || self == .error }

  /// A cell, and the least tag that it may be given.
  @inline(__always)
  func allocate() throws(Code) -> (cell: UnsafeMutableRawPointer, floor: UInt32) {
    while true {
      if let cache = ThreadState.current.cache {
        let magazine = cache + rawValue &* Self.magazines
        if let number = magazine.pointee.cells.popFirst() {
          let cell = magazine.pointee.start.unsafelyUnwrapped + number &* cellSize
          if magazine.pointee.cells.contains(number &+ Self.lookahead) {
            prefetch(cell + Self.lookahead &* cellSize)
          }
          return (cell, magazine.pointee.floor)
        }
      }
      try refill()
    }
  }

  @inline(__always)
  func free(_ cell: UnsafeMutableRawPointer) {
    let start = cell.roundedDown(to: Arena.blockSize)
    let number = Int(UInt(bitPattern: cell - start) / UInt(cellSize))
    if let cache = ThreadState.current.cache, case let magazine = collector(for: start, in: cache),
      magazine.pointee.start == start
    {
      return magazine.pointee.cells.insert(number)
    }
    freeSlowly(number, of: start)
  }

  /// Returns this thread's magazines to the arena.
  static func emptyCache() {
    guard let cache = ThreadState.current.cache else { return }
    for index in 0..<count * magazines {
      Arena.giveBack(cache[index])
      cache[index] = Magazine()
    }
  }

  static func discardCache() {
    CPlatform.free(ThreadState.current.cache)
    ThreadState.current.cache = nil
  }

  @inline(__always)
  private func prefetch(_ cell: UnsafeMutableRawPointer) {
    for offset in stride(from: 0, to: min(cellSize, 192), by: 64) { (cell + offset).prefetch() }
  }

  @inline(__always)
  private func collector(
    for start: UnsafeMutableRawPointer, in cache: UnsafeMutablePointer<Magazine>
  ) -> UnsafeMutablePointer<Magazine> {
    cache + (rawValue &* Self.magazines &+ 1 &+ (Int(bitPattern: start) >> 14 & 3))
  }

  @inline(never)
  private func refill() throws(Code) {
    guard let cache = Self.cache else { throw .noMemory }
    var taken = Arena.take(self)
    if taken == nil {
      Self.emptyCache()
      taken = Arena.take(self)
    }
    guard var magazine = taken, let start = magazine.start else { throw .noMemory }
    cache[rawValue * Self.magazines] = magazine
    for _ in 0..<Self.lookahead {
      if let number = magazine.cells.popFirst() { prefetch(start + number * cellSize) }
    }
  }

  @inline(never)
  private func freeSlowly(_ number: Int, of start: UnsafeMutableRawPointer) {
    var magazine = Magazine(start: start)
    magazine.cells.insert(number)
    if let cache = Self.cache { swap(&magazine, &collector(for: start, in: cache).pointee) }
    Arena.giveBack(magazine)
  }

  private static var cache: UnsafeMutablePointer<Magazine>? {
    if ThreadState.current.cache == nil, Process.watchThreadExit(),
      let memory = malloc(count * magazines * MemoryLayout<Magazine>.stride)
    {
      ThreadState.current.cache = memory.initializeMemory(
        as: Magazine.self, repeating: Magazine(), count: count * magazines)
    }
    return ThreadState.current.cache
  }
}
