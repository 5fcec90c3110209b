/// A set of the numbers below 256.
struct BitSet {
  private var words = InlineArray<4, UInt64>(repeating: 0)

  init() {}

  init(below count: Int) {
    for index in 0..<4 { words[index] = ~(UInt64.max << max(count - 64 * index, 0)) }
  }

  /// Word by word, since a vector load would stall on the word that was just stored.
  @inline(__always)
  var isEmpty: Bool { words[3] == 0 && words[2] == 0 && words[1] == 0 && words[0] == 0 }

  static func == (left: BitSet, right: BitSet) -> Bool {
    (0..<4).allSatisfy { left.words[$0] == right.words[$0] }
  }

  /// At least a quarter of `count`, and much quicker.
  var roughCount: Int { (words[0] | words[1] | words[2] | words[3]).nonzeroBitCount }

  subscript(word index: Int) -> UInt64 {
    get { words[index] }
    set { words[index] = newValue }
  }

  @inline(never)
  var count: Int { (0..<4).reduce(0) { $0 &+ words[$1].nonzeroBitCount } }

  var lowerBound: Int {
    var (set, cursor) = (self, Cursor())
    return cursor.next(in: &set) ?? 256
  }

  /// One past its highest member.
  @inline(__always)
  var upperBound: Int {
    if words[3] != 0 { return 256 &- words[3].leadingZeroBitCount }
    if words[2] != 0 { return 192 &- words[2].leadingZeroBitCount }
    return words[1] != 0 ? 128 &- words[1].leadingZeroBitCount : 64 &- words[0].leadingZeroBitCount
  }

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

  /// Its members from `number` on.
  @inline(never)
  func suffix(from number: Int) -> BitSet {
    var rest = self
    rest.subtract(BitSet(below: number))
    return rest
  }

  @inline(__always)
  mutating func subtract(_ other: BitSet) {
    for index in 0..<4 { words[index] &= ~other.words[index] }
  }

  /// The lowest `limit` members.
  @inline(never)
  func prefix(_ limit: Int) -> BitSet {
    var (taken, room) = (self, limit)
    for index in 0..<4 {
      var rest = words[index]
      if rest.nonzeroBitCount > room {
        for _ in 0..<room { rest &= rest &- 1 }
        taken.words[index] ^= rest
      }
      room &-= taken.words[index].nonzeroBitCount
    }
    return taken
  }

  /// Goes through a set that stays where it is, keeping only one word in hand.
  struct Cursor {
    private var word: UInt64 = 0
    private var base = -64

    @inline(__always)
    mutating func next(in set: inout BitSet, below end: Int = 256) -> Int? {
      while _slowPath(word == 0) {
        guard base &+ 64 < end else { return nil }
        base &+= 64
        word = set.words[unchecked: base >> 6]
      }
      defer { word &= word &- 1 }
      return base &+ word.trailingZeroBitCount
    }
  }
}
