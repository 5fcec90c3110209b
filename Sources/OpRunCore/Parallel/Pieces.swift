import COpRun

/// A loop from 0 to `count`, cut into pieces. These are unsigned, as any `size_t` is allowed.
public struct Pieces {
  public let count: UInt
  private let length: UInt
  private let body: oprun_range_fn
  private let context: UnsafeMutableRawPointer?

  /// With a grain of 0 each thread gets several dozen pieces: enough to even out uneven work, and
  /// few enough to cost nothing.
  @inline(__always)
  public init(
    count: UInt, grain: UInt, threads: @autoclosure () -> UInt, body: oprun_range_fn,
    context: UnsafeMutableRawPointer?
  ) {
    (self.count, self.body, self.context) = (count, body, context)
    length = grain != 0 ? grain : max(count / (64 * max(threads(), 1)), 1)
  }

  /// How many pieces there are.
  @inline(__always)
  public var total: UInt { length == 1 || count == 0 ? count : (count &- 1) / length &+ 1 }

  public func length(of number: UInt) -> UInt { length(from: number &* length) }
  func number(at begin: UInt) -> UInt { begin == 0 ? 0 : begin / length }

  @inline(__always)
  public func run(_ number: UInt, as operation: OpaquePointer?) {
    _ = run(from: number &* length, as: operation)
  }

  /// Returns the piece's end.
  @inline(__always)
  func run(from begin: UInt, as operation: OpaquePointer?) -> UInt {
    let end = begin &+ length(from: begin)
    body(operation, Int(bitPattern: begin), Int(bitPattern: end), context)
    return end
  }

  private func length(from begin: UInt) -> UInt { min(length, count &- begin) }
}
