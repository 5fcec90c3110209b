/// Holds on a runner's queue that it has taken in bulk. Each operation that outlives its end needs
/// one, and a graph would otherwise change a count that all runners share twice for each node.
struct HoldStock {
  private var queue: Queue?
  private var count = 0

  init(for queue: Queue? = nil) { self.queue = queue }

  mutating func hold(_ wanted: Queue) {
    guard wanted == queue else { return wanted.hold() }
    if count == 0 {
      count = 256
      wanted.hold(count)
    }
    count &-= 1
  }

  mutating func dropHold(_ held: Queue) {
    if held == queue { count &+= 1 } else { held.dropHold() }
  }

  mutating func replace(with other: HoldStock) -> HoldStock {
    defer { self = other }
    return self
  }

  /// For the end of the shift, until which the queue has a hold on itself.
  func giveBack() {
    if count > 0 { queue?.dropHold(count) }
  }
}
