/// A set of the numbers below 256.
struct BitSet {
  private var words = InlineArray<4, UInt64>(repeating: 0)

  init() {}

  init(below count: Int) {
    for index in 0..<4 { words[index] = ~(UInt64.max << max(count - 64 * index, 0)) }
  }

  @inline(__always)
  var isEmpty: Bool { words[0] | words[1] | words[2] | words[3] == 0 }

  var count: Int { (0..<4).reduce(0) { $0 &+ words[$1].nonzeroBitCount } }

  @inline(__always)
  func contains(_ number: Int) -> Bool { words[number >> 6 & 3] & (1 &<< UInt64(number & 63)) != 0 }

  @inline(__always)
  mutating func insert(_ number: Int) { words[number >> 6 & 3] |= 1 &<< UInt64(number & 63) }

  @inline(__always)
  mutating func remove(_ number: Int) { words[number >> 6 & 3] &= ~(1 &<< UInt64(number & 63)) }

  @inline(__always)
  mutating func formUnion(_ other: BitSet) {
    for index in 0..<4 { words[index] |= other.words[index] }
  }

  @inline(__always)
  mutating func subtract(_ other: BitSet) {
    for index in 0..<4 { words[index] &= ~other.words[index] }
  }

  @inline(__always)
  mutating func popFirst() -> Int? {
    let index = words[0] != 0 ? 0 : words[1] != 0 ? 1 : words[2] != 0 ? 2 : 3
    let word = words[index]
    guard word != 0 else { return nil }
    words[index] = word & (word &- 1)
    return index &* 64 &+ word.trailingZeroBitCount
  }

  /// The lowest `limit` members.
  @inline(never)
  func prefix(_ limit: Int) -> BitSet {
    guard limit < 255 else { return self }
    var (rest, taken) = (self, BitSet())
    for _ in 0..<limit {
      guard let number = rest.popFirst() else { break }
      taken.insert(number)
    }
    return taken
  }
}
