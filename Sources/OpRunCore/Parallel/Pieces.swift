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
  var total: UInt { length == 1 || count == 0 ? count : (count &- 1) / length &+ 1 }

  func number(at begin: UInt) -> UInt { begin == 0 ? 0 : begin / length }
  public func end(from begin: UInt) -> UInt { begin &+ min(length, count &- begin) }

  @inline(__always)
  func run(_ number: UInt, as operation: OpaquePointer?) {
    run(number &* length, end(from: number &* length), as: operation)
  }

  @inline(__always)
  public func run(_ begin: UInt, _ end: UInt, as operation: OpaquePointer?) {
    body(operation, Int(bitPattern: begin), Int(bitPattern: end), context)
  }
}
