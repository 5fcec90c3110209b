/// Flags in one word. It is not an OptionSet, whose array literals sometimes end up on the heap.
protocol FlagSet: Equatable {
  associatedtype Bits: FixedWidthInteger
  var rawValue: Bits { get }
  init(rawValue: Bits)
}

extension FlagSet {
  @inline(__always) static var empty: Self { Self(rawValue: 0) }

  @inline(__always)
  static func | (left: Self, right: Self) -> Self { Self(rawValue: left.rawValue | right.rawValue) }

  @inline(__always)
  static func & (left: Self, right: Self) -> Self { Self(rawValue: left.rawValue & right.rawValue) }

  @inline(__always) func contains(_ all: Self) -> Bool { self & all == all }
  @inline(__always) mutating func insert(_ flags: Self) { self = self | flags }

  @inline(__always)
  mutating func remove(_ flags: Self) { self = Self(rawValue: rawValue & ~flags.rawValue) }

  mutating func set(_ flags: Self, _ isOn: Bool) {
    if isOn { insert(flags) } else { remove(flags) }
  }
}
