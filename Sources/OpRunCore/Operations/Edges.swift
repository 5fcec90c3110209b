import CPlatform
import OpRunPlatform
import OpRunStorage
import Synchronization

/// An operation's edges. The first three are in this record, and each further three in an `Annex`.
struct Edges: Record {
  struct Fields {
    @Packed var owner: Operation?
    /// How many dependencies it has.
    var count: UInt32 = 0
    @Packed fileprivate var annex: Annex?
    /// The oldest of its dependents' edges. That one's `previous` is the newest.
    @Packed var dependents: Edge?
    /// See `Graph`. They differ only for a compound.
    var startLevel: UInt32 = 0
    var endLevel: UInt32 = 0
  }

  /// It has its owner and its edges where `Edges` has. The first one lists the others.
  fileprivate struct Annex: Record {
    struct Fields {
      @Packed var owner: Operation?
      @Packed var main: Edges?
      var others = Buffer<Annex>()
    }

    let address: UnsafeMutableRawPointer
  }

  let address: UnsafeMutableRawPointer

  /// How many dependencies have yet to release it. All but the last may do so without its lock.
  private var unmet: UnsafeMutablePointer<Atomic<UInt32>> { part(at: 24) }

  // These two need the lock. Below 2 the count is then theirs alone.

  func addUnmet() {
    guard unmet.pointee.load(ordering: .acquiring) > 1 else { return unmet.pointee.increment() }
    unmet.pointee.wrappingAdd(1, ordering: .relaxed)
  }

  /// Returns whether that was the last.
  func removeUnmet() -> Bool {
    defer { platform_did_acquire(address) }
    guard unmet.pointee.load(ordering: .acquiring) == 1 else {
      return unmet.pointee.wrappingSubtract(1, ordering: .acquiring).newValue == 0
    }
    unmet.pointee.store(0, ordering: .relaxed)
    return true
  }

  /// Needs no lock, and fails for the last.
  func removeUnmetIfOthersRemain() -> Bool {
    platform_will_release(address)
    address.prefetch()
    let count = unmet.pointee.load(ordering: .relaxed)
    return count > 1
      && unmet.pointee.compareExchange(expected: count, desired: count - 1, ordering: .releasing)
        .exchanged
  }

  subscript(index: Int) -> Edge {
    guard index >= 3 else { return Edge(in: address, number: index) }
    let first = fields.annex.unsafelyUnwrapped
    return Edge(
      in: (index < 6 ? first : first.fields.others[index / 3 - 2]).address, number: index % 3)
  }

  /// Makes room for one more, which the caller fills in and counts.
  @inline(__always)
  func next() throws(Code) -> Edge {
    let index = Int(fields.count)
    if index >= 3 { try extend(to: index) }
    return self[index]
  }

  private func extend(to index: Int) throws(Code) {
    let first = fields.annex
    guard index / 3 > (first.map { 1 + $0.fields.others.count } ?? 0) else { return }
    try first?.fields.others.reserve(1)
    let annex = try Annex(Annex.Fields(), in: .small)
    (annex.fields.owner, annex.fields.main) = (fields.owner, self)
    if let first { try first.fields.others.append(annex) } else { fields.annex = annex }
  }

  func free() {
    if let annex = fields.annex {
      for other in annex.fields.others { Slab.small.free(other.address) }
      annex.fields.others.discard()
      Slab.small.free(annex.address)
    }
    Slab.small.free(address)
  }

  @inline(__always)
  func append(_ edge: Edge) {
    let added = Packed(edge)
    guard let first = fields.dependents else {
      (edge.fields.previous, fields.dependents) = (added, edge)
      return
    }
    first.fields.previous.wrappedValue?.fields.next = added
    (edge.fields.previous, first.fields.previous) = (first.fields.previous, added)
  }

  /// Taking them from the oldest on touches each dependent's cell in turn, and no other.
  @inline(__always)
  func remove(_ edge: Edge) {
    let (previous, next) = (edge.fields.previous, edge.fields.next)
    if fields.dependents == edge {
      fields.dependents = next.wrappedValue
    } else {
      previous.wrappedValue?.fields.next = next
    }
    (next.wrappedValue ?? fields.dependents)?.fields.previous = previous
    (edge.fields.previous, edge.fields.next) = (Packed(), Packed())
  }

  /// Fetches the cells that its owner's ending starts with, so that they cross between CPUs together.
  @inline(__always)
  func prefetchNeighbors() {
    fields.dependents?.address.prefetch()
    for number in 0..<min(Int(fields.count), 3) { self[number].dependency.address.prefetch() }
  }
}

extension Edges {
  @inline(__always)
  init(of operation: Operation) throws(Code) {
    precondition(MemoryLayout<Fields>.size <= 24)
    try self.init(Fields(), in: .small)
    fields.owner = operation
    unmet.initialize(to: Atomic(0))
  }
}

/// It lies in a cell of its dependent's, and has a hold on its dependency, whose lock guards its
/// links. It is in that one's list until either of the two lets go of the other.
struct Edge: Record {
  enum Kind: UInt32 {
    case follows, needs
    /// The dependent is running, and finishes with the dependency.
    case outcome
  }

  struct Fields {
    /// The dependency's index, under the kind and whether it lies in an annex.
    fileprivate let bits: UInt32
    var previous = Packed<Edge>()
    var next = Packed<Edge>()
  }

  let address: UnsafeMutableRawPointer

  var packed: UInt32 {
    Arena.index(of: cell) << 2 | UInt32(truncatingIfNeeded: address - cell) / 16
  }
  var kind: Kind { Kind(rawValue: fields.bits >> 28 & 3).unsafelyUnwrapped }
  var isListed: Bool { fields.previous.projectedValue }
  var dependency: Operation { Operation(packed: fields.bits & 0xfff_ffff) }
  var dependent: Operation { Operation(packed: cell.load(as: UInt32.self)) }

  /// The dependent's, found without touching that.
  var edges: Edges {
    fields.bits >> 30 == 0
      ? Edges(address: cell) : Edges.Annex(address: cell).fields.main.unsafelyUnwrapped
  }

  /// Fetches the edges before and after it among its dependency's.
  func prefetchSiblings() {
    fields.previous.wrappedValue?.address.prefetch()
    fields.next.wrappedValue?.address.prefetch()
  }

  private var cell: UnsafeMutableRawPointer { address.roundedDown(to: 64) }

  func initialize(_ kind: Kind, to dependency: Operation, isInAnnex: Bool = false) {
    initialize(Fields(bits: dependency.packed | kind.rawValue << 28 | (isInAnnex ? 1 << 30 : 0)))
  }
}

extension Edge {
  /// The cell starts with the dependent.
  init(in cell: UnsafeMutableRawPointer, number: Int) { address = cell + (28 &+ 12 &* number) }
  init(packed: UInt32) {
    self.init(in: Arena.address(of: packed >> 2), number: Int(packed & 3) &- 1)
  }
}
