import Synchronization

/// An operation's edges. The first two are in this record, and each further two in an `Annex`.
struct Ties: Record {
  struct Fields {
    @Packed var owner: Operation?
    /// How many dependencies it has.
    var count: UInt32 = 0
    /// Until it watches them, how many of the first have released it. Then, how many have yet to.
    var tally: UInt32 = 0
    @Packed fileprivate var annex: Annex?
    var isWatching = false
    /// Whether any dependent watches it.
    var isWatched = false
    fileprivate var isOfCompound = false
    /// An odd size would be zeroed by two stores that overlap, which stalls.
    private let padding = false
  }

  /// It has its owner and its edges where `Ties` has. The first one lists the others.
  fileprivate struct Annex: Record {
    struct Fields {
      @Packed var owner: Operation?
      var others = Buffer<Annex>()
    }

    let address: UnsafeMutableRawPointer
  }

  let address: UnsafeMutableRawPointer

  /// See `Levels`. It is atomic only so that a push may read it under a neighbour's latch. Relaxed
  /// is enough: meanwhile it can only move away from that neighbour's.
  var level: Int {
    @inline(__always) get { atomic(at: 24).pointee.load(ordering: .relaxed) }
    @inline(__always) nonmutating set { atomic(at: 24).pointee.store(newValue, ordering: .relaxed) }
  }

  /// The newest in a list of its dependents' edges. An edge in the list keeps it from being nil, so
  /// a dependent that acquires nil without the latch knows that it has been released.
  var dependents: Packed<Edge> {
    @inline(__always) get { Packed(bits: atomic(at: 20).pointee.load(ordering: .acquiring)) }
    @inline(__always) nonmutating set {
      atomic(at: 20).pointee.store(newValue.bits, ordering: .releasing)
    }
  }

  @inline(__always)
  subscript(index: Int) -> Edge { edge(at: index, step: 0) }

  /// For a pass that goes up or down by `step`. Over many edges it fetches ahead.
  @inline(__always)
  func edge(at index: Int, step: Int) -> Edge {
    _fastPath(index < 2) ? Edge(address: address + 32 + 16 &* index) : edgeInAnnex(index, step)
  }

  @inline(never)
  private func edgeInAnnex(_ index: Int, _ step: Int) -> Edge {
    // Each of three lines leads to the next.
    if step != 0, index &+ 48 &* step >= 2, index &+ 48 &* step < fields.count {
      annexed(index &+ 48 &* step).address.prefetch()
      annexed(index &+ 24 &* step).dependency.address.prefetch()
      annexed(index &+ 12 &* step).dependency.fields.ties?.address.prefetch()
    }
    return annexed(index)
  }

  @inline(__always)
  private func annexed(_ index: Int) -> Edge {
    let annex = fields.annex.unsafelyUnwrapped
    let cell = index < 4 ? annex : annex.fields.others[index >> 1 &- 2]
    return Edge(address: cell.address + 32 + 16 &* (index & 1))
  }

  @inline(__always)
  func free() {
    if fields.$annex || fields.isOfCompound { freeRareParts() }
    Slab.ties.free(address)
  }

  @inline(never)
  private func freeRareParts() {
    if fields.isOfCompound { Graph.countTiedCompounds(-1) }
    guard let annex = fields.annex else { return }
    for other in annex.fields.others { Slab.ties.free(other.address) }
    annex.fields.others.discard()
    Slab.ties.free(annex.address)
  }

  @inline(never)
  func extend() throws(Code) {
    let first = fields.annex
    try first?.fields.others.reserve(1)
    let annex = try Annex(Annex.Fields(), in: .ties)
    annex.fields.owner = fields.owner
    if let first { try first.fields.others.append(annex) } else { fields.annex = annex }
  }

  @inline(__always)
  func append(_ edge: Edge) {
    (edge.fields.previous, edge.fields.next) = (Packed(), dependents)
    dependents = Packed(edge)
  }

  @inline(__always)
  func contains(_ edge: Edge) -> Bool { dependents.projectedValue && edge.fields.isListed }

  @inline(never)
  func remove(_ edge: Edge) {
    var newer = dependents
    let isLinked = edge.fields.previous.projectedValue || newer == Packed(edge)
    while !isLinked, let next = newer.wrappedValue?.fields.next.wrappedValue,
      !next.fields.previous.projectedValue
    {
      (next.fields.previous, newer) = (newer, Packed(next))
    }
    let (previous, next) = (edge.fields.previous, edge.fields.next)
    edge.fields.isListed = false
    next.wrappedValue?.fields.previous = previous
    if let previous = previous.wrappedValue {
      previous.fields.next = next
    } else {
      dependents = next
    }
  }

  @inline(__always)
  func removeFirst(_ edge: Edge) {
    edge.fields.isListed = false
    edge.fields.next.wrappedValue?.fields.previous = Packed()
    dependents = edge.fields.next
  }

  /// Puts the oldest first.
  @inline(__always)
  func reverseDependents() {
    var (next, reversed) = (dependents, Packed<Edge>())
    while let edge = next.wrappedValue {
      edge.prefetchFollower(bytes: -3072)
      (next, edge.fields.next, reversed) = (edge.fields.next, reversed, next)
      edge.fields.previous = next
    }
    dependents = reversed
  }
}

extension Ties {
  @inline(__always)
  init(of operation: Operation) throws(Code) {
    precondition(MemoryLayout<Fields>.size <= 20)
    try self.init(Fields(), in: .ties)
    fields.owner = operation
    (dependents, level) = (Packed(), 0)
    guard operation.life.kind == .compound else { return }
    fields.isOfCompound = true
    Graph.countTiedCompounds(1)
  }
}

/// It has a hold on its dependency, whose latch guards its place in the list. It is in that one's
/// list until either of the two lets go of the other.
struct Edge: Record {
  struct Fields {
    var dependency: UInt32
    /// Most edges are never taken out of their list, so only a removal fills this in. The edges
    /// that lack it are the newest.
    var previous = Packed<Edge>()
    var next = Packed<Edge>()
    var needsSuccess: Bool
    var isListed: Bool
  }

  let address: UnsafeMutableRawPointer

  @inline(__always) var packed: UInt32 {
    ties.packed << 2 | UInt32(Int(bitPattern: address) >> 4 & 3)
  }
  @inline(__always) var dependent: Operation { ties.fields.owner.unsafelyUnwrapped }
  @inline(__always) var dependency: Operation { Operation(packed: fields.dependency) }
  @inline(__always) private var ties: Ties { Ties(address: address.roundedDown(to: 64)) }
}

extension Edge {
  @inline(__always)
  init(packed: UInt32) { address = Arena.address(of: packed >> 2) + 16 &* Int(packed & 3) }
}
