/// One of a few agendas of timers. A thread makes its timers in a block of its own, and the block
/// picks the shelf, so separate streams seldom meet at a latch.
struct Shelf {
  private struct State: ~Copyable {
    let latch: Latch
    /// The watcher will look again by this time, so only an earlier deadline needs to wake it.
    var plannedWake: Time
    var agenda: Agenda
  }

  private static var count: Int { 8 }
  private let address: UnsafeMutableRawPointer

  private var state: State {
    unsafeAddress { UnsafePointer(address.typed()) }
    nonmutating unsafeMutableAddress { address.typed() }
  }

  private init(number: Int) {
    precondition(MemoryLayout<State>.size <= 1152)
    address = Shared.timers.address + 1152 &* number
  }

  init(for timer: Timer) { self.init(number: Int(timer.packed / 256) % Self.count) }

  /// Returns whether the watcher would sleep past it.
  func set(_ timer: Timer, to deadline: Time) -> Bool {
    locked { _ in
      state.agenda.remove(timer)
      timer.fields.deadline = deadline
      if deadline != .never { state.agenda.insert(timer) }
      guard deadline < state.plannedWake else { return false }
      state.plannedWake = deadline
      return true
    }
  }

  /// Returns when the watcher must look again.
  static func planWake(noLaterThan limit: Time) -> Time {
    (0..<count).reduce(limit) { limit, number in
      Shelf(number: number).locked { shelf in
        shelf.state.plannedWake = min(limit, shelf.state.agenda.nextDeadline())
        return shelf.state.plannedWake
      }
    }
  }

  /// The target of the first timer that is due. No shelf may go on past another's next deadline.
  static func popEarliest(at now: Time) -> Handle? {
    while true {
      var (first, earliest, limit) = (0, Time.never, now)
      for number in 0..<count {
        let next = Shelf(number: number).locked { $0.state.agenda.nextDeadline() }
        limit = min(limit, max(next, earliest))
        if next < earliest { (first, earliest) = (number, next) }
      }
      guard earliest <= now else { return nil }
      let target = Shelf(number: first).locked { $0.state.agenda.popDue(at: limit)?.fields.target }
      if let target { return target }
    }
  }

  @inline(__always)
  private func locked<Value>(_ body: (Shelf) -> Value) -> Value {
    state.latch.lock()
    defer { state.latch.unlock() }
    return body(self)
  }
}
