import Synchronization

/// The memory of every record. Segments are cut into blocks, and each block into the cells of one
/// slab. Nothing is ever unmapped and no block changes its slab, so a stale handle still leads to
/// a latch. A cell's index counts 64-byte lines; index 0 is never a cell.
enum Arena {
  static var blockSize: Int { 16 << 10 }
  private static var segmentSize: Int { 2 << 20 }
  private static var linesPerSegment: UInt32 { 1 << 15 }
  /// How many wholly free blocks are worth giving back.
  private static var surplusBlocks: Int { 64 }

  /// It outlives a fork, so that the child's cells get new indices.
  private struct AddressMap: ~Copyable {
    /// The indices from here on are this process's own.
    var firstIndex: UInt32
    /// How many of them are mapped. Stored with release, after the segment's address.
    let indexCount: Atomic<UInt32>
    /// For each segment, where index 0 would be if all were in one piece with it.
    var origins: InlineArray<8192, UInt>
  }

  private struct State: ~Copyable {
    let latch: Latch
    var uncut: UnsafeMutableRawPointer?
    /// For each slab, the blocks that have free cells.
    var stocks: InlineArray<16, Block?>
    var idleBlocks: Int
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

  @inline(__always)
  static func contains(_ index: UInt32) -> Bool {
    index &- map.firstIndex < map.indexCount.load(ordering: .acquiring)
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
    map.firstIndex += map.indexCount.exchange(0, ordering: .relaxed)
  }

  /// Takes all the free cells of one block.
  static func take(_ slab: Slab) -> Magazine? {
    state.latch.lock()
    defer { state.latch.unlock() }
    if map.indexCount.load(ordering: .relaxed) == 0 { reserve() }
    guard let block = state.stocks[slab.rawValue] ?? cut(for: slab) else { return nil }
    state.stocks[slab.rawValue] = block.fields.next
    if block.fields.isIdle { state.idleBlocks -= 1 }
    block.fields.isIdle = false
    defer { block.fields.free = BitSet() }
    return Magazine(start: block.start, floor: block.fields.floor, cells: block.fields.free)
  }

  static func giveBack(_ magazine: Magazine) {
    guard let start = magazine.start, !magazine.cells.isEmpty else { return }
    let block = block(holding: start)
    state.latch.lock()
    if block.fields.free.isEmpty { stock(block) }
    block.fields.free.formUnion(magazine.cells)
    block.fields.isIdle = block.fields.free.count == block.slab.cellsPerBlock
    if block.fields.isIdle { state.idleBlocks += 1 }
    let hasNewSurplus = block.fields.isIdle && state.idleBlocks == surplusBlocks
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
      let latch: UnsafeMutablePointer<Latch> = (block.start + cell * block.slab.cellSize).typed()
      return max(highest, latch.pointee.tag)
    }
  }

  /// Each slab gets a few blocks at the start, as a flood of one kind may later take all the rest.
  private static func reserve() {
    for number in 0..<6 * (Slab.count - 1) {
      guard let slab = Slab(rawValue: 1 + number / 6), let block = cut(for: slab) else { return }
      stock(block)
    }
  }

  private static func stock(_ block: Block) {
    block.fields.next = state.stocks[block.slab.rawValue]
    state.stocks[block.slab.rawValue] = block
  }

  @inline(never)
  private static func cut(for slab: Slab) -> Block? {
    guard let start = state.uncut ?? mapSegment() else { return nil }
    let next = start + blockSize
    state.uncut = next == next.roundedDown(to: segmentSize) ? nil : next
    let block = block(holding: start)
    block.fields.slab.store(slab.rawValue, ordering: .relaxed)
    block.fields.free = BitSet(below: slab.cellsPerBlock)
    return block
  }

  /// Returns the segment's second block. The first holds the labels.
  private static func mapSegment() -> UnsafeMutableRawPointer? {
    let count = map.indexCount.load(ordering: .relaxed)
    let number = Int((map.firstIndex + count) / linesPerSegment)
    guard number < 8192, let segment = System.mapAligned(segmentSize) else { return nil }
    map.origins[number] = UInt(bitPattern: segment) &- UInt(number * segmentSize)
    segment.storeBytes(of: map.origins[number], as: UInt.self)
    map.indexCount.store(count + linesPerSegment, ordering: .releasing)
    return segment + blockSize
  }

  /// A block's label, guarded by the arena's latch.
  struct Block {
    struct Fields: ~Copyable {
      var free: BitSet
      var next: Block?
      /// Set once, before any of its cells is handed out, so relaxed loads are enough.
      let slab: Atomic<Int>
      /// Trimming zeroes the cells' generations. They go on from here.
      var floor: UInt32
      /// Wholly free, and not yet trimmed.
      var isIdle: Bool
    }

    let label: UnsafeMutableRawPointer

    var fields: Fields {
      @inline(__always) unsafeAddress { UnsafePointer(label.typed()) }
      @inline(__always) nonmutating unsafeMutableAddress { label.typed() }
    }

    var slab: Slab { Slab(rawValue: fields.slab.load(ordering: .relaxed)).unsafelyUnwrapped }

    @inline(__always)
    func belongs(to slab: Slab) -> Bool { fields.slab.load(ordering: .relaxed) == slab.rawValue }

    var start: UnsafeMutableRawPointer {
      let segment = label.roundedDown(to: segmentSize)
      return segment + (label - segment) / 64 * blockSize
    }
  }
}
