/// Keeps the level of every unfinished operation above those of its unfinished dependencies. A new
/// edge that agrees with the levels then closes no cycle of edges. One that does not agree pushes
/// aside the operations in its way, and closes a cycle if the push comes round to its other end.
///
/// An edge that skips the graph's latch raises a dependent that nothing awaits, or lowers a
/// dependency that awaits nothing, which only widens the gaps at that operation's other edges. A
/// push moves an operation and reads its edges under its latch, so it either sees such an edge or
/// is seen by it. Neither end of the edge that it makes room for can move: they have both marks.
///
/// No level can overflow: the highest and the lowest move by at most one for each step of work.
struct Levels {
  /// Levels count downwards in a push towards the dependencies.
  private enum Direction: Int {
    case up = 1
    case down = -1
  }

  /// An operation that is in the way of a push.
  private struct Move {
    let operation: Handle
    let from: Int
    let to: Int

    /// By their old levels, an operation comes after all that push it. Its own moves then come
    /// together, the longest first, so it is visited once.
    func precedes(_ other: Move) -> Bool {
      (from, operation.bits, other.to) < (other.from, other.operation.bits, to)
    }
  }

  /// A binary heap.
  private var moves = Buffer<Move>()
  /// Memory ran out in the middle of a push, so levels mean nothing any more.
  private(set) var areLost = false

  /// Gets `dependency` below `dependent`, or gives CYCLE. It rehearses both ways with a budget
  /// that doubles, so the cost is that of the cheaper. Both have `Ties`, and neither is locked.
  @inline(never)
  mutating func order(_ dependency: Handle, below dependent: Handle) throws(Code) {
    guard !areLost, let low = Self.level(of: dependency), let high = Self.level(of: dependent),
      low >= high
    else { return }
    var (move, goal) = (Move(operation: dependent, from: high, to: low + 1), dependency)
    var other = Move(operation: dependency, from: -low, to: 1 - high)
    var (direction, budget) = (Direction.up, Graph.firstBudget)
    defer { Graph.tidy(&moves, after: budget) }
    while try !push(move, direction, avoiding: goal, rehearsing: budget) {
      (goal, move, other) = (move.operation, other, move)
      if direction == .down { budget *= 2 }
      direction = direction == .up ? .down : .up
    }
    // This needs more memory than the rehearsal only for edges that have come since.
    areLost = (try? push(move, direction, avoiding: goal, rehearsing: nil)) == nil
    if areLost { throw .noMemory }
  }

  private static func level(of handle: Handle) -> Int? {
    guard let operation = Operation.lockIfAlive(handle) else { return nil }
    defer { operation.unlock() }
    return operation.life.isFinished ? nil : operation.fields.ties?.level
  }

  /// With a budget of edges it changes nothing, and returns false if that runs out.
  @inline(never)
  private mutating func push(
    _ first: Move, _ direction: Direction, avoiding goal: Handle, rehearsing budget: Int?
  ) throws(Code) -> Bool {
    var left = budget ?? .max
    var previous: Move?
    var next: Move? = first
    Graph.tidy(&moves, after: 0)
    while left >= 0, let move = next {
      if move.operation != previous?.operation || move.to > previous?.to ?? .min {
        try visit(move, direction, avoiding: goal, isReal: budget == nil, &left)
        previous = move
      }
      next = popFirst()
    }
    return left >= 0
  }

  private mutating func visit(
    _ move: Move, _ direction: Direction, avoiding goal: Handle, isReal: Bool, _ budget: inout Int
  ) throws(Code) {
    guard let operation = Operation.lockIfAlive(move.operation) else { return }
    defer { operation.unlock() }
    let sign = direction.rawValue
    guard !operation.life.isFinished, let ties = operation.fields.ties, sign * ties.level < move.to
    else { return }
    if isReal { ties.level = sign * move.to }
    var refusal: Code?
    operation.forEachNeighbour(isDependent: direction == .up) { neighbour in
      budget -= 1
      if neighbour.handle == goal {
        refusal = .cycle
      } else if let level = neighbour.fields.ties?.level, sign * level <= move.to {
        let next = Move(operation: neighbour.handle, from: sign * level, to: move.to + 1)
        if (try? insert(next)) == nil { refusal = .noMemory }
      }
      return refusal == nil && budget >= 0
    }
    if let refusal { throw refusal }
  }

  private mutating func insert(_ move: Move) throws(Code) {
    var hole = moves.count
    try moves.append(move)
    while hole > 0, case let parent = (hole - 1) / 2, move.precedes(moves[parent]) {
      moves[hole] = moves[parent]
      hole = parent
    }
    moves[hole] = move
  }

  private mutating func popFirst() -> Move? {
    guard let last = moves.popLast() else { return nil }
    guard let first = moves.first else { return last }
    var hole = 0
    while case var child = 2 * hole + 1, child < moves.count {
      if child + 1 < moves.count && moves[child + 1].precedes(moves[child]) { child += 1 }
      guard moves[child].precedes(last) else { break }
      moves[hole] = moves[child]
      hole = child
    }
    moves[hole] = last
    return first
  }
}
