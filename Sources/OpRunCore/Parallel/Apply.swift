import OpRunExecutor
import OpRunPlatform
import OpRunStorage

/// oprun_apply: a loop on the caller's stack, whose pieces it offers in a frame of its deque. A
/// thief takes half of those that are left, and offers them in turn.
public struct Apply {
  private let pieces: Pieces
  private let operation: OpaquePointer?
  /// The frame's pieces are the last ones before this.
  private let end: UInt

  /// Lazy splitting: while every thread is busy and this one has work to spare already, offering
  /// more would only cost time. It asks again before each piece.
  @inline(__always)
  public static func run(_ pieces: Pieces, as operation: OpaquePointer?) {
    var begin: UInt = 0
    if let deque = Thread.current.deque, executor.isBusy {
      while begin < pieces.count, deque.offersPlenty {
        let end = pieces.end(from: begin)
        pieces.run(begin, end, as: operation)
        begin = end
      }
    }
    guard begin < pieces.count else { return }
    offer(pieces.number(at: begin)..<pieces.total, of: pieces, as: operation)
  }

  /// A hosted queue's loops use its servers, and all others the pool.
  @inline(__always)
  private static var executor: Executor {
    guard let own = Thread.current.worker?.fields.executor, own.kind == .hosted else {
      return .pool
    }
    return own
  }

  @inline(never)
  private static func offer(
    _ numbers: Range<UInt>, of pieces: Pieces, as operation: OpaquePointer?
  ) {
    Thread.current.loopDepth &+= 1
    var begin = numbers.lowerBound
    while begin < numbers.upperBound {
      let end = begin &+ min(numbers.upperBound &- begin, Frame.mostPieces)
      var apply = Apply(pieces: pieces, operation: operation, end: end)
      share(&apply, from: begin)
      begin = end
    }
    Thread.current.loopDepth &-= 1
  }

  /// The first piece is the caller's from the start, so a fork and join costs one claim.
  @inline(__always)
  private static func share(_ apply: UnsafeMutablePointer<Apply>, from begin: UInt) {
    let (executor, forks, rest) = (executor, Thread.current.forks, apply.pointee.end &- begin &- 1)
    guard rest > 0, let deque = Deque.current else { return apply.pointee.runAlone(from: begin) }
    let depth = deque.count
    let isGuest = depth == 0 && Thread.current.worker?.fields.executor != executor
    if isGuest { enterAsGuest() }
    let frame = deque.push(pieces: rest, for: executor, help, apply)
    guard let frame else { return apply.pointee.runAlone(from: begin) }
    var number = begin
    while true {
      apply.pointee.pieces.run(number, as: apply.pointee.operation)
      guard let (left, hasHelpers) = frame.claim() else { break }
      number = apply.pointee.end &- left
      // A spent frame must not pass for work to spare. The first stays, as it marks a guest.
      guard left > 1 || hasHelpers || depth == 0 else {
        deque.count = depth
        return apply.pointee.runAlone(from: number)
      }
    }
    // The child of a fork has run what was left, but has no helpers to wait for.
    guard Thread.current.forks == forks, (try? frame.waitForHelpers(on: executor)) != nil else {
      return
    }
    deque.count = depth
    if isGuest { executor.countGuest(-1) }
  }

  @inline(never)
  private static func enterAsGuest() {
    _ = Pool.cpus
    Executor.pool.countGuest(1)
  }

  private static var help: Frame.Function {
    { argument in
      let apply = (argument.typed() as UnsafeMutablePointer<Apply>).pointee
      while let (left, count) = Thread.current.stolen?.claimHalf() {
        let first = apply.end &- left
        Apply.offer(first..<first &+ count, of: apply.pieces, as: apply.operation)
      }
    }
  }

  private func runAlone(from begin: UInt) {
    for number in begin..<end { pieces.run(number, as: operation) }
  }
}
