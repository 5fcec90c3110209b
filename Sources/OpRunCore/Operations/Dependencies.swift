import Synchronization

/// An operation's edges. The first two are in this record, and each further two in an `Annex`.
struct Ties: Record {
  struct Fields {
    @Packed var owner: Operation?
    /// How many dependencies it has, and how many of them have yet to release it.
    var count: UInt32 = 0
    var blockers: UInt32 = 0
    /// The oldest in a ring of its dependents' edges.
    var dependents = Packed<Edge>()
    @Packed fileprivate var annex: Annex?
    fileprivate var isOfCompound = false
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
    @inline(__always) get { levelCell.pointee.load(ordering: .relaxed) }
    @inline(__always) nonmutating set { levelCell.pointee.store(newValue, ordering: .relaxed) }
  }

  @inline(__always)
  private var levelCell: UnsafeMutablePointer<Atomic<Int>> { (address + 24).typed() }

  @inline(__always)
  subscript(index: Int) -> Edge {
    guard index >= 2, let annex = fields.annex else { return Edge(index, in: address) }
    return Edge(index, in: (index < 4 ? annex : annex.fields.others[index / 2 &- 2]).address)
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

  @inline(__always)
  fileprivate func append(_ edge: Edge) {
    let link = Packed(edge)
    guard let first = fields.dependents.wrappedValue else {
      (edge.fields.previous, edge.fields.next, fields.dependents) = (link, link, link)
      return
    }
    (edge.fields.previous, edge.fields.next) = (first.fields.previous, fields.dependents)
    first.fields.previous.wrappedValue?.fields.next = link
    first.fields.previous = link
  }

  /// `link` is the edge, packed.
  @inline(__always)
  fileprivate func remove(_ edge: Edge, _ link: Packed<Edge>) {
    let (previous, next) = (edge.fields.previous, edge.fields.next)
    edge.fields.next = Packed()
    if fields.dependents == link { fields.dependents = next == link ? Packed() : next }
    guard next != link else { return }
    previous.wrappedValue?.fields.next = next
    next.wrappedValue?.fields.previous = previous
  }
}

/// It has a hold on its dependency, whose latch guards `previous` and `next`. It is in that one's
/// ring until either of the two lets go of the other.
struct Edge: Record {
  struct Fields {
    @Packed var dependency: Operation?
    var previous = Packed<Edge>()
    var next = Packed<Edge>()
    var needsSuccess: Bool
  }

  let address: UnsafeMutableRawPointer

  @inline(__always) var packed: UInt32 {
    ties.packed << 2 | UInt32(Int(bitPattern: address) >> 4 & 3)
  }
  @inline(__always) var dependent: Operation { ties.fields.owner.unsafelyUnwrapped }
  @inline(__always) var dependency: Operation { fields.dependency.unsafelyUnwrapped }
  @inline(__always) private var ties: Ties { Ties(address: address.roundedDown(to: 64)) }
}

extension Edge {
  @inline(__always)
  init(packed: UInt32) { address = Arena.address(of: packed >> 2) + 16 &* Int(packed & 3) }

  @inline(__always)
  fileprivate init(_ index: Int, in cell: UnsafeMutableRawPointer) {
    address = cell + 32 + 16 &* (index & 1)
  }
}

extension Operation {
  /// oprun_op_needs and oprun_op_follows. Needs no latch.
  @inline(never)
  static func depend(
    _ handle: Handle, on other: Handle, needsSuccess: Bool, _ effects: inout Effects
  ) throws(Code) {
    try Graph.connect(handle, other) { operation, dependency, isChecked throws(Code) in
      try operation.life.checkNotAdded()
      let isSafe = !operation.life.has(.awaited) || !dependency.life.has(.awaits)
      guard isChecked || isSafe || dependency.life.isFinished else {
        // The check needs their levels, and to have counted a compound.
        _ = (try operation.ties(), try dependency.ties())
        return false
      }
      try operation.link(to: dependency, needsSuccess: needsSuccess, &effects)
      return true
    } check: { () throws(Code) in
      try Graph.prepareEdge(from: handle, to: other, &effects)
    }
  }

  /// Both are locked.
  @inline(__always)
  func link(to dependency: Operation, needsSuccess: Bool, _ effects: inout Effects) throws(Code) {
    let isPending = !dependency.life.isDelivered
    let theirs = isPending ? try dependency.ties() : nil
    let ours = try ties()
    let index = Int(ours.fields.count)
    if index >= 2 && index & 1 == 0 { try extend(ours) }
    let edge = ours[index]
    edge.initialize(Edge.Fields(needsSuccess: needsSuccess))
    edge.fields.dependency = dependency
    ours.fields.count &+= 1
    dependency.fields.holds &+= 1
    life.insert(.awaits)
    dependency.life.insert(.awaited)
    Trace.record(.edge, dependency, self)
    if let theirs {
      if theirs.level >= ours.level {
        // Unless `Levels` has made them agree, one end is free to move.
        if life.has(.awaited) {
          theirs.level = ours.level &- 1
        } else {
          ours.level = theirs.level &+ 1
        }
      }
      theirs.append(edge)
      ours.fields.blockers &+= 1
      life.insert(.dependencies)
    } else if needsSuccess, let error = dependency.fields.error {
      fail(because: dependency, error, &effects)
    }
  }

  func dependency(at index: Int) -> Operation? {
    guard let ties = fields.ties, index >= 0, index < ties.fields.count else { return nil }
    return ties[index].dependency
  }

  /// Stops at the first `false`.
  func forEachDependent(_ visit: (Operation) -> Bool) {
    guard let first = fields.ties?.fields.dependents.wrappedValue else { return }
    var edge = first
    while visit(edge.dependent), let next = edge.fields.next.wrappedValue, next != first {
      edge = next
    }
  }

  /// It may unlock for a while.
  @inline(always)
  func releaseDependents(_ effects: inout Effects) {
    guard let ties = fields.ties else { return }
    var backoff = Backoff()
    while let edge = ties.fields.dependents.wrappedValue {
      let dependent = edge.dependent
      edge.prefetchFollower()
      dependent.prefetchFollower()
      guard dependent.tryLock() else {
        standAside(&backoff)
        continue
      }
      ties.remove(edge, ties.fields.dependents)
      dependent.dependencyEnded(self, needsSuccess: edge.fields.needsSuccess, &effects)
      dependent.unlock()
      backoff = Backoff()
    }
  }

  /// It may unlock for a while.
  @inline(never)
  func dropDependencies(keeping kept: UInt32 = 0, _ effects: inout Effects) {
    guard let ties = fields.ties else { return }
    var backoff = Backoff()
    while ties.fields.count > kept {
      let edge = ties[Int(ties.fields.count) &- 1]
      let dependency = edge.dependency
      guard dependency.tryLock() else {
        standAside(&backoff)
        continue
      }
      ties.fields.count &-= 1
      if edge.fields.next.projectedValue {
        dependency.fields.ties?.remove(edge, Packed(edge))
        ties.fields.blockers &-= 1
        if ties.fields.blockers == 0 { life.remove(.dependencies) }
      }
      dependency.dropHold(&effects)
      backoff = Backoff()
    }
  }

  /// Whoever has the other end of the edge may be trying for this one.
  @inline(never)
  private func standAside(_ backoff: inout Backoff) {
    unlock()
    backoff.wait()
    lock()
  }

  @inline(__always)
  private func dependencyEnded(_ other: Operation, needsSuccess: Bool, _ effects: inout Effects) {
    let ties = fields.ties.unsafelyUnwrapped
    ties.fields.blockers &-= 1
    if needsSuccess, let error = other.fields.error { fail(because: other, error, &effects) }
    if ties.fields.blockers == 0 { unblock(.dependencies, &effects) }
  }

  @inline(never)
  private func fail(because dependency: Operation, _ error: Failure, _ effects: inout Effects) {
    guard !life.isFinished, life.stop == .none else { return }
    switch error.code {
    case .cancelled:
      let reason = dependency.fields.extras?.fields.reason
      try? stop(.dependencyCancelled, reason: reason, by: .runtime, &effects)
    case let code:
      let cause = code == .dependencyFailed ? error.underlying.first ?? error : error
      fields.error = cause.held()
      try? stop(.dependencyFailed, by: .runtime, &effects)
    }
  }

  @inline(__always)
  private func ties() throws(Code) -> Ties {
    if let ties = fields.ties { return ties }
    precondition(MemoryLayout<Ties.Fields>.size <= 24)
    let ties = try Ties(Ties.Fields(), in: .ties)
    ties.fields.owner = self
    ties.level = 0
    if life.kind == .compound {
      ties.fields.isOfCompound = true
      Graph.countTiedCompounds(1)
    }
    fields.ties = ties
    return ties
  }

  @inline(never)
  private func extend(_ ties: Ties) throws(Code) {
    let first = ties.fields.annex
    try first?.fields.others.reserve(1)
    let annex = try Ties.Annex(Ties.Annex.Fields(), in: .ties)
    annex.fields.owner = self
    if let first { try first.fields.others.append(annex) } else { ties.fields.annex = annex }
  }
}
