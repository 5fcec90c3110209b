/// A stretch of a lane's log: one seat for each operation, in the order in which they were added.
/// The lane's latch guards it, except that a seat never changes once it is written.
///
/// A pending seat is only a hint that its operation may be able to start. The operation's own
/// latch decides, so offering a seat twice is harmless.
struct Page: Record, Chained, Heaped {
  struct Flags: FlagSet {
    let rawValue: UInt8

    static var barrier: Flags { Flags(rawValue: 1) }
    /// It is behind a barrier, or is a barrier that has work before it.
    static var held: Flags { Flags(rawValue: 2) }
    /// It is in the heap: it has pending seats, and is not held.
    static var ranked: Flags { Flags(rawValue: 32) }
    /// It has `priorities`.
    static var mixed: Flags { Flags(rawValue: 64) }
    // What some of its operations are, so that a walk can skip the other pages.
    static var named: Flags { Flags(rawValue: 4) }
    static var observed: Flags { Flags(rawValue: 8) }
    static var progressing: Flags { Flags(rawValue: 16) }
  }

  struct Fields {
    var pending = BitSet()
    /// How many operations the lane had taken before this page's first.
    var position: UInt64
    var count: UInt8 = 0
    var capacity: UInt8
    /// The seats whose operations have retired.
    var vacated: UInt8 = 0
    var flags: Flags
    /// Runners and walks that are using it.
    var pins: UInt32 = 0
    /// That of all its seats, or with `priorities` at least that of any pending one.
    var priority: Int32
    var chain = ChainLinks<Page>()
    var heap = HeapLinks<Page>()
    /// Those who finish its operations read this, so it is on the line that changes least.
    @Packed var lane: Lane?
    /// That lane's, if it is a pool queue.
    @Packed var queue: Details?
    var priorities: UnsafeMutablePointer<Int32>?
  }

  static var headerSize: Int { 88 }
  let address: UnsafeMutableRawPointer

  @inline(__always) var lane: Lane { fields.lane.unsafelyUnwrapped }
  @inline(__always) var isRanked: Bool { fields.flags.contains(.ranked) }

  var chain: ChainLinks<Page> {
    @inline(__always) get { fields.chain }
    @inline(__always) nonmutating _modify { yield &fields.chain }
  }

  var heap: HeapLinks<Page> {
    @inline(__always) get { fields.heap }
    @inline(__always) nonmutating _modify { yield &fields.heap }
  }

  func precedes(_ other: Page) -> Bool {
    let (ours, theirs) = (fields.priority, other.fields.priority)
    return ours > theirs || ours == theirs && fields.position < other.fields.position
  }

  var allSeats: BitSet { BitSet(below: Int(Self.seats(in: .largePage))) }

  @inline(__always)
  subscript(number: Int) -> Seat { Seat(page: self, number: number) }

  @inline(__always)
  func priority(at number: Int) -> Int32 { fields.priorities?[number] ?? fields.priority }

  /// It was last written on another CPU, and is about to be used from end to end.
  @inline(never)
  func prefetch() {
    for offset in stride(from: 0, to: isLarge ? 1024 : 0, by: 64) { (address + offset).prefetch() }
  }

  /// Such a page comes up once for each priority, with others in between.
  @inline(never)
  func prefetchIfMixed() {
    guard let priorities = fields.priorities else { return }
    prefetch()
    for number in stride(from: 0, to: Int(fields.count), by: 16) {
      UnsafeMutableRawPointer(priorities + number).prefetch()
    }
  }

  @inline(never)
  func prefetchOperations(in seats: inout BitSet, upTo limit: Int) {
    var cursor = BitSet.Cursor()
    for _ in 0..<limit {
      guard let number = cursor.next(in: &seats) else { return }
      self[number].operation.address.prefetch()
    }
  }

  /// Lets its seats differ in priority.
  @inline(never)
  func mixPriorities() throws(Code) {
    guard fields.priorities == nil else { return }
    fields.priorities = try Buffer(repeating: fields.priority, count: Int(fields.capacity)).storage
    fields.flags.insert(.mixed)
  }

  /// The pending seats that have its priority, and the highest among the rest. Priorities follow
  /// no pattern, so it avoids branching on them.
  @inline(never)
  func mostUrgent() -> (seats: BitSet, next: Int32) {
    guard let priorities = fields.priorities else { return (fields.pending, .min) }
    var (seats, next) = (BitSet(), Int32.min)
    for index in 0..<4 {
      var (rest, best) = (fields.pending[word: index], UInt64(0))
      while rest != 0 {
        let priority = priorities[64 &* index &+ rest.trailingZeroBitCount]
        let isBest = priority >= fields.priority
        best |= isBest ? rest & (0 &- rest) : 0
        next = max(next, isBest ? .min : priority)
        rest &= rest &- 1
      }
      seats[word: index] = best
    }
    return (seats, next)
  }

  @inline(__always)
  func free() {
    var priorities = Buffer(storage: fields.priorities)
    priorities.discard()
    if isLarge { Slab.largePage.free(address) } else { Slab.smallPage.free(address) }
  }

  var isLarge: Bool { fields.capacity > Self.seats(in: .smallPage) }

  @inline(__always)
  static func seats(in slab: Slab) -> UInt8 { UInt8((slab.cellSize - headerSize) / 4) }
}

/// An operation's place in a lane, which it keeps until it retires.
struct Seat: Packable {
  let page: Page
  let number: Int

  @inline(__always)
  private var address: UnsafeMutableRawPointer { page.address + Page.headerSize + 4 &* number }

  /// Its address in the arena, in words.
  @inline(__always)
  var packed: UInt32 {
    page.packed << 4 &+ UInt32(truncatingIfNeeded: Page.headerSize / 4 &+ number)
  }

  /// The cell that its operation had. That may be free by now, or another's.
  var index: UInt32 {
    @inline(__always) get { address.load(as: UInt32.self) }
    @inline(__always) nonmutating set { address.storeBytes(of: newValue, as: UInt32.self) }
  }

  @inline(__always) var operation: Operation { Operation(packed: index) }

  /// How many operations its lane had taken before.
  @inline(__always) var position: UInt64 {
    page.fields.position &+ UInt64(truncatingIfNeeded: number)
  }

  /// Locks its operation, if that has not retired. The page must be pinned.
  @inline(never)
  func lockOperation() -> Operation? {
    let operation = operation
    guard operation.lockIfOccupied() != nil else { return nil }
    if operation.life.has(.seated),
      operation.fields.place == packed || operation.fields.extras?.fields.memberSeat == self
    {
      return operation
    }
    operation.unlock()
    return nil
  }

  // The rest take the lane's latch.

  /// Whether it waits for a barrier, or for its compound to start.
  var isHeldBack: Bool {
    page.lane.lock()
    defer { page.lane.unlock() }
    return page.fields.flags.contains(.held) || page.lane.fields.flags.contains(.unopened)
  }

  func flagPage(_ flag: Page.Flags) {
    page.lane.lock()
    page.fields.flags.insert(flag)
    page.lane.unlock()
  }

  /// Its operation can start after all, and may outrank what the runners have claimed.
  @inline(never)
  func offer(_ effects: inout Effects) {
    page.lane.lock()
    offerAndUnlock(&effects)
  }

  /// The lane is locked.
  @inline(__always)
  func offerAndUnlock(_ effects: inout Effects) {
    let lane = page.lane
    lane.makePending(self)
    lane.haltRunnersToReorder()
    lane.publish(&effects)
  }

  func setPriority(_ priority: Int32, _ effects: inout Effects) throws(Code) {
    let lane = page.lane
    lane.lock()
    defer { lane.publish(&effects) }
    guard priority != page.priority(at: number) else { return }
    try page.mixPriorities()
    page.fields.priorities?[number] = priority
    lane.fields.flags.insert(.prioritized)
    if page.fields.pending.contains(number) { lane.makePending(self) }
    lane.haltRunners()
  }
}

extension Seat {
  @inline(never)
  static func unpack(_ packed: UInt32) -> Seat { Seat(packed: packed) }

  @inline(__always)
  init(packed: UInt32) {
    let address = Arena.address(of: packed >> 4) + Int(packed & 15) &* 4
    let isLarge = Arena.block(holding: address).belongs(to: .largePage)
    page = Page(address: address.roundedDown(to: (isLarge ? Slab.largePage : .smallPage).cellSize))
    number = (address - page.address &- Page.headerSize) >> 2
  }
}
