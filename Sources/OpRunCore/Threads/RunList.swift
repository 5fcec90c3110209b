/// The lanes that want a runner, longest-waiting first. Its owner's latch guards it.
struct RunList {
  /// What the list knows of a lane.
  enum Listing {
    case absent, present
    /// It has had no runner at all since the tick with these low bits.
    case alone(since: UInt8)

    var isInList: Bool { if case .absent = self { false } else { true } }
    var aloneSince: UInt8? { if case .alone(let tick) = self { tick } else { nil } }
  }

  private var lanes = Chain<Lane>()
  private(set) var count = 0

  @inline(__always)
  mutating func append(_ lane: Lane) {
    lanes.append(lane)
    lane.fields.listing = .present
    count &+= 1
  }

  @inline(__always)
  mutating func popFirst() -> Lane? {
    guard let lane = lanes.first else { return nil }
    _ = remove(lane)
    return lane
  }

  /// False if a thread has already taken it.
  @inline(__always)
  mutating func remove(_ lane: Lane) -> Bool {
    guard lane.fields.listing.isInList else { return false }
    lanes.remove(lane)
    lane.fields.listing = .absent
    count &-= 1
    return true
  }

  /// Moves the first lane that has had no runner for `ticks` to the front.
  mutating func promoteStarved(for ticks: UInt8, at tick: UInt32) -> Bool {
    guard let lane = lanes.first(where: { $0.fields.listing.aloneSince != nil }),
      UInt8(truncatingIfNeeded: tick) &- (lane.fields.listing.aloneSince ?? 0) >= ticks
    else { return false }
    lanes.remove(lane)
    lanes.prepend(lane)
    return true
  }
}
