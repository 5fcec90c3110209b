import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

/// Uses a scheduler from one thread, in place of operations. It knows each seat by a name.
final class FakeClient {
  let scheduler: Scheduler
  private var seats: [String: Seat] = [:]
  private var names: [UInt32: String] = [:]

  /// The scheduler stays locked throughout.
  init(width: UInt32 = 0) throws { scheduler = try Scheduler(lockedWithWidth: width) { _ in } }

  /// The tests of the bindings share this process, and their dumps would find it.
  deinit {
    _ = walk { scheduler.vacate(self[$0]) }
    withWakes(scheduler.recruit)
    scheduler.free()
  }

  subscript(name: String) -> Seat { seats[name]! }

  /// A cell that stands for an operation or a message.
  func ticket(_ name: String) throws -> UInt32 {
    let ticket = Arena.index(of: try Slab.small.allocate())
    names[ticket] = name
    return ticket
  }

  func add(
    _ names: String..., priority: Int32 = 0, key: StaticString? = nil, isBarrier: Bool = false,
    mayRerun: Bool = false, isHandedOver: Bool = false, isBlocked: Bool = false
  ) throws {
    var terms = Terms()
    (terms.priority, terms.key) = (priority, key?.cString)
    (terms.isBarrier, terms.mayRerun, terms.isHandedOver) = (isBarrier, mayRerun, isHandedOver)
    for name in names {
      let reservation = try scheduler.reserve(ticket(name), terms)
      seats[name] = scheduler.add(reservation, isBlocked: isBlocked, opensTail: true)
    }
  }

  /// Adds by way of the tail. Returns whether the scheduler awaited that, or nil if it is refused.
  func append(_ name: String, isBlocked: Bool = false, to handle: Handle? = nil) throws -> Bool? {
    let added = Scheduler.append(
      try ticket(name), isBlocked: isBlocked, to: handle ?? scheduler.handle)
    seats[name] = added?.seat
    return added?.awaited
  }

  /// Returns whether the scheduler had to be told.
  @discardableResult
  func post(_ name: String) throws -> Bool {
    guard scheduler.post(Message(packed: try ticket(name))) else { return false }
    withWakes { scheduler.didPost(&$0) }
    return true
  }

  /// Takes all that can start now.
  func start() -> [String] {
    guard var shift = Shift(helping: scheduler) else { return [] }
    defer { shift.end() }
    var started: [String] = []
    while let work = withWakes({ shift.next(&$0) }) {
      switch work {
      case .turn(let handle): started.append(names[handle.index]!)
      case .message(let message): started.append(names[message.packed]!)
      }
    }
    return started
  }

  /// Vacates these seats, and takes all that can start then.
  func finish(_ names: String...) -> [String] {
    for name in names { scheduler.vacate(self[name]) }
    return start()
  }

  /// Finishes each as soon as it has started, and returns the order.
  func runAll() -> [String] {
    var (order, next) = (start(), 0)
    while next < order.count {
      order += finish(order[next])
      next += 1
    }
    return order
  }

  func take(_ name: String, outOfTurn: Bool) -> Bool {
    withWakes { scheduler.take(self[name], outOfTurn: outOfTurn, &$0) } != nil
  }

  /// `visit` may change the scheduler between the steps.
  func walk(
    _ positions: Range<UInt64> = 0..<UInt64.max, onlyMarked: Bool = false,
    visit: (String) -> Void = { _ in }
  ) -> [String] {
    var walk = Scheduler.Walk(scheduler, positions: positions, onlyMarked: onlyMarked)
    var visited: [String] = []
    while let name = walk.next().flatMap({ names[$0.ticket] }) {
      visited.append(name)
      visit(name)
    }
    return visited
  }
}
