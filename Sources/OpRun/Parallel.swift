import COpRun
import Synchronization

/// Loops that run on the calling thread and on idle workers, and return when all is done. They can
/// be called from anywhere, and nested to any depth.
///
/// `grain` is the longest piece that a thread takes at once. It must be positive, and with nil the
/// runtime chooses. The first error is thrown, and the pieces that have not begun are skipped.
public enum Parallel {
  /// Calls `body` on disjoint pieces that cover `range`.
  @inlinable
  public static func forEachPiece<Failure>(
    of range: Range<Int>, grain: Int? = nil, _ body: @Sendable (Range<Int>) throws(Failure) -> Void
  ) throws(Failure) {
    let failure = FirstError<Failure>()
    apply(to: range, grain: grain) { piece in
      guard !failure.exists else { return }
      do throws(Failure) { try body(piece) } catch { failure.record(error) }
    }
    try failure.check()
  }

  @inlinable
  public static func forEach<Failure>(
    _ range: Range<Int>, grain: Int? = nil, _ body: @Sendable (Int) throws(Failure) -> Void
  ) throws(Failure) {
    try forEachPiece(of: range, grain: grain) { piece throws(Failure) in
      for index in piece { try body(index) }
    }
  }

  /// The results are in the order of the elements.
  @inlinable
  public static func map<Elements: RandomAccessCollection & Sendable, Output: Sendable, Failure>(
    _ elements: Elements, grain: Int? = nil,
    _ transform: @Sendable (Elements.Element) throws(Failure) -> Output
  ) throws(Failure) -> [Output] {
    let failure = FirstError<Failure>()
    let (count, gaps) = (elements.count, Gaps())
    let outputs = [Output](unsafeUninitializedCapacity: count) { buffer, initialized in
      let slots = buffer
      apply(to: 0..<count, grain: grain) { piece in
        guard !failure.exists else { return gaps.add(piece) }
        var index = elements.index(elements.startIndex, offsetBy: piece.lowerBound)
        for offset in piece {
          do throws(Failure) {
            slots.initializeElement(at: offset, to: try transform(elements[index]))
          } catch {
            failure.record(error)
            return gaps.add(offset..<piece.upperBound)
          }
          elements.formIndex(after: &index)
        }
      }
      guard failure.exists else {
        initialized = count
        return
      }
      for filled in gaps.complement(upTo: count) { slots[filled].deinitialize() }
    }
    try failure.check()
    return outputs
  }

  /// Fork and join: runs both, at once if a worker is free.
  @inlinable
  public static func join<First: Sendable, Second: Sendable, Failure>(
    _ first: @Sendable () throws(Failure) -> First, _ second: @Sendable () throws(Failure) -> Second
  ) throws(Failure) -> (First, Second) {
    // Each piece writes its own.
    nonisolated(unsafe) var firstValue: First?
    nonisolated(unsafe) var secondValue: Second?
    try forEachPiece(of: 0..<2, grain: 1) { piece throws(Failure) in
      if piece.lowerBound == 0 { firstValue = try first() } else { secondValue = try second() }
    }
    return (firstValue!, secondValue!)
  }

  @usableFromInline
  static func apply(to range: Range<Int>, grain: Int?, _ body: (Range<Int>) -> Void) {
    precondition(grain ?? 1 > 0, "The grain must be positive")
    guard let work = ActorWork.atRisk else { return run(range, grain: grain, body) }
    run(range, grain: grain) { piece in work.asCurrent { body(piece) } }
  }

  private static func run(_ range: Range<Int>, grain: Int?, _ body: (Range<Int>) -> Void) {
    withoutActuallyEscaping(body) { body in
      var job = RangeJob(start: range.lowerBound, body: body)
      withUnsafeMutablePointer(to: &job) { _ = oprun_apply(range.width, grain ?? 0, runPiece, $0) }
    }
  }
}

extension Op where Value == Void {
  /// A parallel loop as one operation in one slot, with at most `width` pieces at a time. Pieces
  /// may block. A cancel, a timeout or the first error stops those that have not begun.
  public static func forEachPiece(
    of range: Range<Int>, grain: Int? = nil, width: Int? = nil,
    _ body: @escaping @Sendable (Range<Int>) throws -> Void
  ) throws(Refusal) -> Op<Void> {
    let (grain, width): (UInt, UInt32) = (try limit(grain), try limit(width))
    let job = Box.make(
      RangeJob(start: range.lowerBound) { piece in
        do { try body(piece) } catch { finish(oprun_op_current(), throwing: error) }
      })
    let op = oprun_op_create_range(range.width, Int(grain), width, runPiece, job)
    return Op(owning: completing(op, context: job, with: freeJob))
  }
}

private struct RangeJob {
  let start: Int
  let body: (Range<Int>) -> Void
}

private func runPiece(op: OpaquePointer?, begin: Int, end: Int, job: UnsafeMutableRawPointer?) {
  let job = job!.assumingMemoryBound(to: RangeJob.self)
  job.pointee.body(job.pointee.start &+ begin..<job.pointee.start &+ end)
}

extension Range<Int> {
  /// The count as a `size_t`, which C reads as unsigned, so no range is too long.
  fileprivate var width: Int { upperBound &- lowerBound }
}

/// The error of the first piece to throw.
@usableFromInline
struct FirstError<Failure: Error>: ~Copyable {
  @usableFromInline let isSet: Atomic<Bool>
  @usableFromInline let error: Mutex<Failure?>

  @inlinable
  init() {
    isSet = Atomic(false)
    error = Mutex(nil)
  }

  @inlinable
  var exists: Bool { isSet.load(ordering: .relaxed) }

  @inlinable
  func record(_ failure: Failure) {
    if !isSet.exchange(true, ordering: .relaxed) { error.withLock { $0 = failure } }
  }

  @inlinable
  func check() throws(Failure) {
    if exists { throw error.withLock { $0! } }
  }
}

/// The parts of a map's output that an error left without values.
@usableFromInline
final class Gaps {
  private let ranges = Mutex<[Range<Int>]>([])

  @usableFromInline
  init() {}

  @usableFromInline
  func add(_ gap: Range<Int>) { ranges.withLock { $0.append(gap) } }

  @usableFromInline
  func complement(upTo count: Int) -> [Range<Int>] {
    let gaps = ranges.withLock { $0 }.sorted { $0.lowerBound < $1.lowerBound }
    return zip([0] + gaps.map(\.upperBound), gaps.map(\.lowerBound) + [count]).map(..<)
  }
}
