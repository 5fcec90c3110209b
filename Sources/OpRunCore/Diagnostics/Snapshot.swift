/// A copy of every lane and unfinished operation. It reads the arena cell by cell and gives up on
/// a latch that stays held, so it also works in a thread that a debugger stopped anywhere.
struct Snapshot {
  struct LaneFacts {
    let handle: Handle
    let flags: Lane.Flags
    let width: UInt32
    let slots: UInt32
    let expected: UInt32
    let owner: Handle
    /// Its stretch of `seats`.
    var seats = 0..<0

    func has(_ wanted: Lane.Flags) -> Bool { flags & wanted != .empty }
    var isFull: Bool { slots >= width }
  }

  struct OperationFacts {
    let handle: Handle
    let life: Lifecycle
    let born: Time
    /// Its stretch of `dependencies`.
    let dependencies: Range<Int>
    var isBarrier = false
    /// By a barrier, or by a compound that has not started.
    var isHeldBack = false
  }

  struct SeatFacts {
    let lane: Int
    let position: UInt64
    let operation: Int
    let isBarrier: Bool
    let holdsSlot: Bool
    /// The last barrier before it, as an operation.
    var barrier: Int?
  }

  var lanes = Buffer<LaneFacts>()
  var operations = Buffer<OperationFacts>()
  /// By lane, then in the order of adding.
  var seats = Buffer<SeatFacts>()
  var dependencies = Buffer<(handle: Handle, needsSuccess: Bool)>()
  /// How many records stayed locked.
  var missed = 0
  private var indices = Table()

  static func write(to descriptor: Int32, _ body: (Snapshot, inout Writer) throws(Code) -> Void)
    throws(Code)
  {
    var snapshot = Snapshot()
    defer { snapshot.discard() }
    try snapshot.take()
    var refusal: Code?
    let isWritten = Writer.send(to: descriptor) { writer in
      do throws(Code) { try body(snapshot, &writer) } catch { refusal = error }
    }
    if let refusal { throw refusal }
    guard isWritten else { throw .badArgument }
  }

  /// Where a lane or an operation is in its list.
  func index(of handle: Handle) -> Int? {
    handle == .none ? nil : indices[handle.bits].map(Int.init)
  }

  private mutating func discard() {
    lanes.discard()
    operations.discard()
    seats.discard()
    dependencies.discard()
    indices.discard()
  }

  private mutating func take() throws(Code) {
    // Plans become lanes, which go before the operations, as seats refer to them.
    _ = try Self.visitCells(of: .operation) { cell in
      let operation = Operation(address: cell)
      // An empty one may free a page, which takes locks.
      if operation.plan?.fields.count ?? 0 > 0 { operation.unfoldPlan() }
    }
    missed = try Self.visitCells(of: .lane) { cell throws(Code) in try copy(Lane(address: cell)) }
    missed += try Self.visitCells(of: .operation) { cell throws(Code) in
      try copy(Operation(address: cell))
    }
    seats.heapSort { ($0.lane, $0.position) < ($1.lane, $1.position) }
    var barrier: Int?
    for (index, seat) in seats.enumerated() {
      let earlier = lanes[seat.lane].seats
      if earlier.isEmpty { barrier = nil }
      lanes[seat.lane].seats = (earlier.isEmpty ? index : earlier.lowerBound)..<index + 1
      seats[index].barrier = barrier
      if barrier != nil || lanes[seat.lane].has(.unopened) || seat.isBarrier && !earlier.isEmpty {
        operations[seat.operation].isHeldBack = true
      }
      if seat.isBarrier { (barrier, operations[seat.operation].isBarrier) = (seat.operation, true) }
    }
  }

  /// Visits each record, locked. Returns how many it missed.
  @inline(never)
  private static func visitCells(
    of slab: Slab, _ visit: (UnsafeMutableRawPointer) throws(Code) -> Void
  ) throws(Code) -> Int {
    var (isComplete, missed) = (true, 0)
    Arena.forEachCell(of: slab) { cell in
      let latch: UnsafeMutablePointer<TaggedLatch> = cell.typed()
      let tag = latch.pointee.tag
      guard isComplete, tag >> 30 != 0 else { return }
      guard latch.pointee.lockPatiently(tag: tag) else {
        missed += latch.pointee.tag == tag ? 1 : 0
        return
      }
      defer { latch.pointee.unlock() }
      isComplete = (try? visit(cell)) != nil
    }
    guard isComplete else { throw .noMemory }
    return missed
  }

  private mutating func copy(_ lane: Lane) throws(Code) {
    let isWanted = lane.has(.queue) || lane.fields.owner != .none
    guard isWanted, lane.references > 0 || lane.fields.seated > 0 || lane.fields.expected > 0 else {
      return
    }
    try indices.insert(lane.handle.bits, UInt32(lanes.count))
    try lanes.append(
      LaneFacts(
        handle: lane.handle, flags: lane.fields.flags, width: lane.fields.width,
        slots: lane.fields.slots, expected: lane.fields.expected, owner: lane.fields.owner))
  }

  private mutating func copy(_ operation: Operation) throws(Code) {
    _ = operation.isBlocked
    let life = operation.life
    guard life.phase != .retired else { return }
    let first = dependencies.count
    if let ties = operation.fields.ties {
      for index in 0..<Int(ties.fields.count) {
        try dependencies.append((ties[index].dependency.handle, ties[index].fields.needsSuccess))
      }
    }
    let isAtWork = life.phase == .running && life.kind != .promise
    try copy(operation.seat, holdsSlot: life.has(.slot) || isAtWork)
    try copy(operation.fields.extras?.fields.memberSeat, holdsSlot: !life.has(.needsPermit))
    try indices.insert(operation.handle.bits, UInt32(operations.count))
    try operations.append(
      OperationFacts(
        handle: operation.handle, life: life, born: operation.fields.extras?.fields.born ?? .zero,
        dependencies: first..<dependencies.count))
  }

  private mutating func copy(_ seat: Seat?, holdsSlot: Bool) throws(Code) {
    guard let seat, let lane = index(of: seat.page.lane.handle) else { return }
    try seats.append(
      SeatFacts(
        lane: lane, position: seat.position,
        operation: operations.count, isBarrier: seat.page.fields.capacity == 1, holdsSlot: holdsSlot
      ))
  }
}

extension Writer {
  /// An operation's or a queue's name in quotes, or else a word and its cell's number.
  @inline(never)
  mutating func writeName(of handle: Handle, quotes: StaticString = "\"") {
    let isQueue = handle.isOf(.lane)
    let cell = isQueue ? Lane(unchecked: handle)?.address : Operation(unchecked: handle)?.address
    withScratch(256) { copy in
      var name: Text?
      if let cell, case let latch = cell.typed() as UnsafeMutablePointer<TaggedLatch>,
        latch.pointee.lockPatiently(tag: handle.tag)
      {
        name = isQueue ? Lane(address: cell).name : Operation(address: cell).name
        name?.copy(to: UnsafeMutableRawBufferPointer(copy))
        latch.pointee.unlock()
      }
      guard name != nil else { return write("#", Int(handle.index)) }
      write(quotes)
      write(escaping: UnsafePointer(copy.baseAddress!).bytes)
      write(quotes)
    }
  }
}
