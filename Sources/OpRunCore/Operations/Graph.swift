import Synchronization

/// Finds cycles. Each operation is two nodes: its end waits for its start and its children's
/// ends, and its start for its dependencies' ends and its compound's start.
///
/// Most edges need no search (see `Marks.awaits`). One that does first marks both operations, then
/// searches and links under the graph's latch. So whichever edge would come last in a cycle finds
/// both marks, takes the latch, and sees all the others.
///
/// A path can pass between a child and its compound only if it enters or leaves some compound by
/// an edge. So while no compound has one, `Levels` alone can judge a new edge.
enum Graph {
  /// An operation's handle, with the clear bit of its tag standing for the end.
  struct Node: Equatable {
    let bits: UInt64

    static func start(_ operation: Handle) -> Node { Node(bits: operation.bits) }
    static func end(_ operation: Handle) -> Node { Node(bits: operation.bits | 1 << 32) }

    var operation: Handle { Handle(bits: bits & ~(1 << 32)) }
    var isEnd: Bool { bits & 1 << 32 != 0 }
  }

  private struct State: ~Copyable {
    let latch: Latch
    /// Compounds that have `Ties`. Relaxed is enough: it rises under the operations' latches
    /// before an edge is made, so whoever must see the edge sees this too.
    let tiedCompounds: Atomic<Int>
    var levels: Levels
    var pending: Buffer<Node>
  }

  private static var state: State {
    unsafeAddress { UnsafePointer(Shared.graph.address.typed()) }
    unsafeMutableAddress { Shared.graph.address.typed() }
  }

  static var firstBudget: Int { 16 }

  @inline(never)
  static func countTiedCompounds(_ change: Int) {
    state.tiedCompounds.wrappingAdd(change, ordering: .relaxed)
  }

  /// Empties a buffer, and keeps its memory for the next search unless this one was large.
  static func tidy<Element>(_ buffer: inout Buffer<Element>, after budget: Int) {
    if budget > 256 { buffer.discard() }
    while buffer.popLast() != nil {}
  }

  /// An edge between these two needs a search. Both are locked.
  @inline(__always)
  static func contest(_ one: Operation, _ other: Operation) {
    one.life.insert(.tied | .contested)
    other.life.insert(.tied | .contested)
  }

  /// For a search, and the linking that follows it.
  @inline(__always)
  static func check(_ body: () throws(Code) -> Void) throws(Code) {
    state.latch.lock()
    defer { state.latch.unlock() }
    try body()
  }

  /// Refuses an edge that would close a cycle, and makes the levels agree with any other.
  static func prepareEdge(from dependent: Handle, to dependency: Handle, _ effects: inout Effects)
    throws(Code)
  {
    try state.levels.order(dependency, below: dependent)
    guard state.levels.areLost || state.tiedCompounds.load(ordering: .relaxed) > 0 else { return }
    try checkNoPath(from: .end(dependency), to: .start(dependent), &effects)
  }

  /// Searches from either side in turn, with a budget that doubles, so the cost is that of the
  /// smaller side.
  @inline(never)
  static func checkNoPath(from: Node, to: Node, _ effects: inout Effects) throws(Code) {
    var budget = firstBudget
    while try !Search.isClear(from: from, to: to, isForward: true, budget: budget, &effects),
      try !Search.isClear(from: to, to: from, isForward: false, budget: budget, &effects)
    {
      budget *= 2
    }
  }

  private struct Search {
    let goal: Node
    let isForward: Bool
    var budget: Int
    /// A small search would rather visit a node twice than allocate.
    let remembers: Bool
    var seen = Table()
    var refusal: Code?

    /// False if the budget ran out.
    static func isClear(
      from: Node, to: Node, isForward: Bool, budget: Int, _ effects: inout Effects
    ) throws(Code) -> Bool {
      var search = Search(
        goal: to, isForward: isForward, budget: budget, remembers: budget > firstBudget)
      var goesOn = search.reach(from)
      while goesOn, let node = state.pending.popLast() {
        search.expand(node, &effects)
        goesOn = search.goesOn
      }
      tidy(&state.pending, after: budget)
      search.seen.discard()
      if let refusal = search.refusal { throw refusal }
      return goesOn
    }

    private var goesOn: Bool { refusal == nil && budget >= 0 }

    @discardableResult
    private mutating func reach(_ node: Node) -> Bool {
      budget -= 1
      if node == goal { refusal = .cycle }
      do {
        let isNew = remembers ? try seen.insert(node.bits) : true
        if isNew { try state.pending.append(node) }
      } catch {
        refusal = refusal ?? error
      }
      return goesOn
    }

    private mutating func expand(_ node: Node, _ effects: inout Effects) {
      guard let operation = Operation.lockIfAlive(node.operation) else { return }
      guard !operation.life.isFinished else { return operation.unlock() }
      let side = node.isEnd ? Node.end : Node.start
      guard node.isEnd != isForward else {
        // Inwards: to its other node, and to the same node of each child.
        let children = operation.children
        operation.unlock()
        reach(node.isEnd ? .start(node.operation) : .end(node.operation))
        return Lane.forEachOperation(in: children, &effects) { child, _ in reach(side(child.handle))
        }
      }
      defer { operation.unlock() }
      if operation.parent != .none { reach(side(operation.parent)) }
      let otherSide = node.isEnd ? Node.start : Node.end
      operation.forEachNeighbour(isDependent: node.isEnd) { reach(otherSide($0.handle)) }
    }
  }
}

extension Operation {
  /// Visits its dependents, or its dependencies if it still waits for any, until the first `false`.
  @inline(__always)
  func forEachNeighbour(isDependent: Bool, _ visit: (Operation) -> Bool) {
    guard !isDependent else { return forEachDependent(visit) }
    guard life.has(.dependencies) else { return }
    var index = 0
    while let dependency = dependency(at: index), visit(dependency) { index += 1 }
  }
}
