import Foundation
import OpRun
import Testing

/// Closures and values share blocks of memory.
@Suite(.timeLimit(.minutes(1)))
struct BoxTests {
  private struct Empty: Equatable {}
  private struct Twice<Half: Equatable & Sendable>: Equatable {
    let first, second: Half

    init(_ half: Half) { (first, second) = (half, half) }
  }

  /// Enough of them to fill several blocks, all alive at once.
  private func expectKept<Value: Equatable & Sendable>(_ value: @escaping @Sendable (Int) -> Value)
    throws
  {
    let queue = try Queue()
    let operations = try (0..<300).map { index in try queue.spawn { value(index) } }
    try queue.wait()
    #expect(try operations.map { try $0.get() } == operations.indices.map(value))
  }

  @Test func valuesOfAnySizeAndAlignmentStayWhole() throws {
    try expectKept { _ in Empty() }
    try expectKept { UInt8(truncatingIfNeeded: $0) }
    try expectKept { $0.isMultiple(of: 2) ? nil : $0 }
    try expectKept { String(repeating: "x", count: $0) }
    try expectKept { SIMD4<Float>(repeating: Float($0)) }
    try expectKept { SIMD64<Int32>(repeating: Int32($0)) }
    try expectKept { SIMD64<Int>(repeating: $0) }
    try expectKept { Twice(Twice(Twice(SIMD64<Int>(repeating: $0)))) }
  }

  @Test func valueMayBeAnExistentialOrAFunction() throws {
    let queue = try Queue()
    let error = try queue.spawn { Trouble.first as any Error }
    let function = try queue.spawn { { @Sendable (number: Int) in number + 1 } }
    #expect(try error.wait() as? Trouble == .first)
    #expect(try function.wait()(1) == 2)
  }

  @Test func bodyOutlivesItsNeighboursAndItsThread() async throws {
    let (queue, made, log) = (try Queue(), Promise<Op<Int>>(), Log<Int>())
    Thread.detachNewThread {
      let late = Op { 7 }
      for index in 0..<1000 { try? queue.submit { log.append(index) } }
      made.finish(with: .success(late))
    }
    #expect(try await queue.addBarrier(made.value).value == 7)
    #expect(log.entries.sorted() == Array(0..<1000))
  }

  @Test func bodyAndCompletionShareABox() throws {
    let (loop, log) = (try LoopQueue(), Log<Int?>())
    for index in 0..<100 {
      try loop.submit({ 2 * index }, completion: { log.append(try? $0.get()) })
      try loop.submit({ 2 * index + $0.number }, completion: { log.append(try? $0.get()) })
    }
    try loop.run()
    #expect(log.entries == Array(0..<200))
  }
}
