import Synchronization

/// The memory of every record. Segments are cut into blocks, and each block into the cells of one
/// slab. Nothing is ever unmapped and no block changes its slab, so a stale handle still leads to
/// a latch. A cell's index counts 64-byte lines; index 0 is never a cell.
enum Arena {
  static var blockSize: Int { 16 << 10 }
  private static var segmentSize: Int { 2 << 20 }
  private static var linesPerSegment: UInt32 { 1 << 15 }
  /// How many wholly free blocks are worth giving back.
  private static var surplusBlocks: Int32 { 64 }

  /// It outlives a fork, so that the child's cells get new indices.
  private struct AddressMap: ~Copyable {
    /// The indices from here on are this process's own.
    var firstIndex: UInt32
    /// How many of them are mapped. Stored with release, after the segment's address.
    let indexCount: Atomic<UInt32>
    /// For each segment, where index 0 would be if all were in one piece with it; or 0 if it is not
    /// this process's. Stored with release, for `address(checking:)`.
    var origins: InlineArray<8192, UInt>
  }

  private struct State: ~Copyable {
    let latch: Latch
    /// For each slab, the blocks that have free cells. Atomic only for `prefetchNextBlock`.
    let stocks: InlineArray<13, Atomic<UInt32>>
    var lastInStock: InlineArray<13, Block?>
    var idleBlocks: Int32
    var uncut: UnsafeMutableRawPointer?

    subscript(slab: Slab) -> Block? {
      get {
        let index = stocks[slab.rawValue].load(ordering: .acquiring)
        return index == 0 ? nil : Block(label: address(of: index))
      }
      nonmutating set {
        stocks[slab.rawValue].store(newValue.map { index(of: $0.label) } ?? 0, ordering: .releasing)
      }
    }
  }

  private static var map: AddressMap {
    @inline(__always) unsafeAddress { UnsafePointer(Shared.addressMap.address.typed()) }
    @inline(__always) unsafeMutableAddress { Shared.addressMap.address.typed() }
  }

  private static var state: State {
    @inline(__always) unsafeAddress { UnsafePointer(Shared.arena.address.typed()) }
    @inline(__always) unsafeMutableAddress { Shared.arena.address.typed() }
  }

  @inline(__always)
  static func address(of index: UInt32) -> UnsafeMutableRawPointer {
    let address = map.origins[unchecked: Int(index / linesPerSegment)] &+ UInt(index) &* 64
    return UnsafeMutableRawPointer(bitPattern: address).unsafelyUnwrapped
  }

  /// For an index below 2^28 that the program has given.
  @inline(always)
  static func address(checking index: UInt32) -> UnsafeMutableRawPointer? {
    let origin = origin(of: Int(index / linesPerSegment)).pointee.load(ordering: .acquiring)
    guard origin != 0 else { return nil }
    return UnsafeMutableRawPointer(bitPattern: origin &+ UInt(index) &* 64).unsafelyUnwrapped
  }

  @inline(always)
  private static func origin(of segment: Int) -> UnsafeMutablePointer<Atomic<UInt>> {
    (Shared.addressMap.address + (8 &+ 8 &* segment)).typed()
  }

  /// A segment's first word is its origin.
  @inline(__always)
  static func index(of address: UnsafeMutableRawPointer) -> UInt32 {
    let origin = address.roundedDown(to: segmentSize).load(as: UInt.self)
    return UInt32(truncatingIfNeeded: (UInt(bitPattern: address) &- origin) >> 6)
  }

  @inline(__always)
  static func block(holding address: UnsafeMutableRawPointer) -> Block {
    let segment = address.roundedDown(to: segmentSize)
    return Block(label: segment + ((address - segment) >> 14) &* 64)
  }

  /// The child of a fork leaves its parent's cells alone, as other threads may have held them.
  static func forgetParent() {
    let first = map.firstIndex
    map.firstIndex += map.indexCount.exchange(0, ordering: .relaxed)
    for segment in first / linesPerSegment..<map.firstIndex / linesPerSegment {
      map.origins[Int(segment)] = 0
    }
  }

  /// Takes all the free cells of one block.
  static func take(_ slab: Slab) -> Magazine? {
    state.latch.lock()
    if map.indexCount.load(ordering: .relaxed) == 0 { reserve() }
    guard let block = state[slab] ?? cut(for: slab) else {
      state.latch.unlock()
      return nil
    }
    state[slab] = block.fields.next
    if block.fields.isIdle { state.idleBlocks -= 1 }
    let (magazine, wasWritten) = (
      Magazine(start: block.start, cells: block.fields.free), block.fields.isWritten
    )
    let floor = block.fields.floor
    (block.fields.free, block.fields.isIdle, block.fields.isWritten) = (BitSet(), false, true)
    state.latch.unlock()
    // Reading a blank page before writing it would cost a second fault, too.
    for cell in 0..<(slab.hasHandles && !wasWritten ? slab.cellsPerBlock : 0) {
      block.latch(of: cell).pointee.word.store(floor, ordering: .relaxed)
    }
    return magazine
  }

  /// In two steps, as the arena must have arrived before it can say which block is next.
  static func prefetch() { Shared.arena.address.prefetch() }

  static func prefetchNextBlock(of slab: Slab, bytes: Int) {
    guard let block = state[slab] else { return }
    block.label.prefetch()
    for offset in stride(from: 0, to: bytes, by: 64) { (block.start + offset).prefetch() }
  }

  static func giveBack(_ magazines: UnsafeBufferPointer<Magazine>) {
    for magazine in magazines {
      if let start = magazine.start { block(holding: start).lease.surrender() }
    }
    state.latch.lock()
    let hadSurplus = state.idleBlocks >= surplusBlocks
    for magazine in magazines {
      guard let start = magazine.start, !magazine.cells.isEmpty else { continue }
      let block = block(holding: start)
      let isInStock = !block.fields.free.isEmpty
      block.fields.free.formUnion(magazine.cells)
      block.fields.isIdle = block.isAllFree
      if !isInStock { stock(block) }
      if block.fields.isIdle { state.idleBlocks += 1 }
    }
    let hasNewSurplus = !hadSurplus && state.idleBlocks >= surplusBlocks
    state.latch.unlock()
    if hasNewSurplus { Watcher.scheduleTrim() }
  }

  /// Gives the memory of wholly free blocks back to the system.
  static func trim() {
    forEachBlock { block in
      state.latch.lock()
      defer { state.latch.unlock() }
      guard block.fields.isIdle else { return }
      block.fields.isIdle = false
      state.idleBlocks -= 1
      if block.slab.hasHandles { block.fields.floor = highestTag(in: block) }
      block.fields.isWritten = false
      System.discard(block.start, blockSize)
    }
    System.trimHeap()
    state.latch.lock()
    let hasSurplus = state.idleBlocks >= surplusBlocks
    state.latch.unlock()
    if hasSurplus { Watcher.scheduleTrim() }
  }

  /// Visits every cell of a slab, in use or not. It takes no lock, so that a debugger can call it.
  static func forEachCell(of slab: Slab, _ visit: (UnsafeMutableRawPointer) -> Void) {
    forEachBlock { block in
      guard block.belongs(to: slab) else { return }
      for cell in 0..<slab.cellsPerBlock { visit(block.start + cell * slab.cellSize) }
    }
  }

  private static func forEachBlock(_ visit: (Block) -> Void) {
    let count = map.indexCount.load(ordering: .acquiring)
    for offset in stride(from: 0, to: count, by: blockSize / 64) where offset % linesPerSegment > 0
    {
      visit(block(holding: address(of: map.firstIndex + offset)))
    }
  }

  private static func highestTag(in block: Block) -> UInt32 {
    (0..<block.slab.cellsPerBlock).reduce(block.fields.floor) { highest, cell in
      max(highest, block.latch(of: cell).pointee.tag)
    }
  }

  /// Each slab gets a few blocks at the start, as a flood of one kind may later take all the rest.
  private static func reserve() {
    ProcessFence.signUpIfFree()
    for number in 0..<6 * (Slab.count - 1) {
      guard let slab = Slab(rawValue: 1 + number / 6), let block = cut(for: slab) else { return }
      stock(block)
    }
  }

  /// One that is partly in use goes last, which gives the rest of its cells time to come back.
  private static func stock(_ block: Block) {
    let (slab, first) = (block.slab, state[block.slab])
    if first == nil || block.fields.isIdle {
      (block.fields.next, state[slab]) = (first, block)
    } else {
      block.fields.next = nil
      state.lastInStock[slab.rawValue]?.fields.next = block
    }
    if block.fields.next == nil { state.lastInStock[slab.rawValue] = block }
  }

  @inline(never)
  private static func cut(for slab: Slab) -> Block? {
    guard let start = state.uncut ?? mapSegment() else { return nil }
    let next = start + blockSize
    state.uncut = next == next.roundedDown(to: segmentSize) ? nil : next
    let block = block(holding: start)
    block.fields.slab.store(UInt8(slab.rawValue), ordering: .relaxed)
    block.fields.free = BitSet(below: slab.cellsPerBlock)
    return block
  }

  /// Returns the segment's second block. The first holds the labels.
  private static func mapSegment() -> UnsafeMutableRawPointer? {
    let count = map.indexCount.load(ordering: .relaxed)
    let number = Int((map.firstIndex + count) / linesPerSegment)
    guard number < 8192, let segment = System.mapAligned(segmentSize) else { return nil }
    let origin = UInt(bitPattern: segment) &- UInt(number * segmentSize)
    guard origin != 0 else { return mapSegment() }
    segment.storeBytes(of: origin, as: UInt.self)
    Self.origin(of: number).pointee.store(origin, ordering: .releasing)
    map.indexCount.store(count + linesPerSegment, ordering: .releasing)
    return segment + blockSize
  }

  /// A block's label, guarded by the arena's latch.
  struct Block {
    struct Fields: ~Copyable {
      var free: BitSet
      var next: Block?
      let lease: Lease
      /// Set once, before any of its cells is handed out, so relaxed loads are enough.
      let slab: Atomic<UInt8>
      /// Trimming zeroes the cells' generations. They go on from here.
      var floor: UInt32
      /// Wholly free, and not yet trimmed.
      var isIdle: Bool
      /// Not blank, as it is when it is new or trimmed.
      var isWritten: Bool
    }

    let label: UnsafeMutableRawPointer

    var fields: Fields {
      @inline(__always) unsafeAddress { UnsafePointer(label.typed()) }
      @inline(__always) nonmutating unsafeMutableAddress { label.typed() }
    }

    var lease: Lease {
      @inline(__always) unsafeAddress { UnsafePointer((label + 40).typed()) }
    }

    var slab: Slab { Slab(rawValue: Int(fields.slab.load(ordering: .relaxed))).unsafelyUnwrapped }

    /// Its first and last cells mostly settle it.
    var isAllFree: Bool {
      let count = slab.cellsPerBlock
      return fields.free.contains(0) && fields.free.contains(count &- 1)
        && fields.free == BitSet(below: count)
    }

    @inline(__always)
    func belongs(to slab: Slab) -> Bool { fields.slab.load(ordering: .relaxed) == slab.rawValue }

    func latch(of cell: Int) -> UnsafeMutablePointer<TaggedLatch> {
      (start + cell * slab.cellSize).typed()
    }

    var start: UnsafeMutableRawPointer {
      let segment = label.roundedDown(to: segmentSize)
      return segment + (label - segment) / 64 * blockSize
    }
  }
}
