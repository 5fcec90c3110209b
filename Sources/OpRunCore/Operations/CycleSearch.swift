import OpRunPlatform
import OpRunStorage

/// The two-way search of Bender, Fineman, Gilbert and Tarjan, which takes O(m^1.5) steps for m edges
/// in any order. An edge that goes up a level closes no cycle. For any other it searches back within
/// the tail's level, for about as many steps as that level's number, and then raises levels forwards
/// from the head. The edge closes a cycle if the two searches meet.
///
/// It locks one operation at a time. An edge that skips the graph's lock takes its tail's level under
/// that one's lock, so a raise either sees the edge or is seen by it.
struct CycleSearch {
  private typealias Node = Graph.Node

  /// The nodes to raise to `level`. If memory runs out they stay for the next search, and so does
  /// the one that was raised while its successors may not have been.
  private var toRaise: Buffer<Node>
  private var level: UInt32
  private var interrupted: Node

  mutating func insertEdge(from tail: Graph.Node, to head: Graph.Node) throws(Code) {
    var ancestors = Table()
    defer { ancestors.discard() }
    _ = try raise(watchingFor: ancestors)
    guard let low = try Self.visit(tail), let high = try Self.visit(head), low.level >= high.level
    else { return }
    let isComplete = try Self.searchBack(from: tail, at: low.level, for: high.node, &ancestors)
    guard !isComplete || high.level < low.level else { return }
    try toRaise.append(head)
    level = isComplete ? low.level : low.level + 1
    if try raise(watchingFor: ancestors) { throw .cycle }
  }

  /// Returns whether it found all that the tail waits for within its level.
  private static func searchBack(
    from tail: Node, at level: UInt32, for goal: Node, _ seen: inout Table
  )
    throws(Code) -> Bool
  {
    var (pending, steps, next) = (Buffer<Node>(), Int(level) + 8, Node?.some(tail))
    defer { pending.discard() }
    while steps >= 0, let node = next {
      try visit(node, forwards: false) { node, own throws(Code) in
        if node == goal { throw .cycle }
        guard own == level else { return false }
        return try seen.insert(node.bits)
      } neighbour: { neighbour throws(Code) in
        try pending.append(neighbour)
        steps -= 1
        return steps >= 0
      }
      next = pending.popLast()
    }
    return steps >= 0
  }

  /// Returns whether it met one of these. It goes on even so, as the levels must end up in order.
  private mutating func raise(watchingFor ancestors: Table) throws(Code) -> Bool {
    var (hasMet, level) = (false, level)
    while let next = interrupted.bits != 0 ? interrupted : toRaise.popLast() {
      let isResumed = next == interrupted
      interrupted = next
      try Self.visit(next, forwards: true) { node, own in
        if ancestors[node.bits] != nil { hasMet = true }
        guard own < level || isResumed else { return false }
        own = max(own, level)
        return true
      } neighbour: { neighbour throws(Code) in
        try toRaise.append(neighbour)
        return true
      }
      interrupted = Node(bits: 0)
    }
    toRaise.discard()
    return hasMet
  }

  /// Calls `enter` with the node's one name and its level, unless it has finished or is not in the
  /// graph. If that says so, it then calls `neighbour` for each on one side, until the first `false`.
  @inline(__always) @discardableResult
  private static func visit(
    _ node: Node, forwards: Bool = true,
    enter: (Node, inout UInt32) throws(Code) -> Bool = { _, _ in false },
    neighbour: (Node) throws(Code) -> Bool = { _ in false }
  ) throws(Code) -> (node: Node, level: UInt32)? {
    let handle = node.operation
    guard let operation = Operation.lockIfAlive(handle) else { return nil }
    guard !operation.life.isFinished, let edges = operation.fields.edges else {
      operation.unlock()
      return nil
    }
    let isCompound = operation.life.kind == .compound
    let node = isCompound ? node : .start(handle)
    var (level, refusal) = (
      node.isEnd ? edges.fields.endLevel : edges.fields.startLevel, Code?.none
    )
    func reach(_ next: Node) -> Bool {
      do { return try neighbour(next) } catch { refusal = error }
      return false
    }
    var entersChildren = false
    do {
      defer { operation.unlock() }
      guard try enter(node, &level) else { return (node, level) }
      if !node.isEnd { edges.fields.startLevel = level }
      if node.isEnd || !isCompound { edges.fields.endLevel = level }
      if isCompound && node.isEnd != forwards {
        entersChildren =
          reach(forwards ? .end(handle) : .start(handle)) && operation.life.has(.hasEdgesBelow)
      } else if operation.parent == .none
        || reach(forwards ? .end(operation.parent) : .start(operation.parent))
      {
        if forwards {
          edges.forEachDependent(reach)
        } else {
          operation.forEachAwaited { reach(.end($0)) }
        }
      }
    }
    if entersChildren {
      Operation.withChildren(of: handle) { children in
        children.forEachOperation { reach(forwards ? .start($0.handle) : .end($0.handle)) }
      }
    }
    if let refusal { throw refusal }
    return (node, level)
  }
}

extension Edges {
  fileprivate func forEachDependent(_ visit: (Graph.Node) -> Bool) {
    var next = fields.dependents
    while let edge = next, visit(.start(edge.dependent.handle)) {
      next = edge.fields.next.wrappedValue
    }
  }
}

extension Operation {
  /// Visits the operations whose ends it may still be waiting for, until the first `false`.
  func forEachAwaited(_ visit: (Handle) -> Bool) {
    if let delegate, !visit(delegate) { return }
    forEachDependency { visit($0.handle) }
  }
}
