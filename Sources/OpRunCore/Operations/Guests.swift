/// The queues that a new child and its descendants run on. No compound above them may be on one,
/// as they could wait for the very slot that it holds (G2). Each compound remembers all that it
/// has below it, so a climb ends at the first that knows a queue already.
struct Guests {
  private var queues = Buffer<UInt64>()

  var isEmpty: Bool { queues.isEmpty }

  mutating func collect(from children: Handle, and on: Handle) throws(Code) {
    if on != .none { try queues.append(on.bits) }
    guard let lane = Lane.lockIfAlive(children) else { return }
    defer { lane.unlock() }
    try lane.fields.details?.fields.guests.appendKeys(to: &queues)
  }

  func checkAbsent(from compound: Handle) throws(Code) {
    for queue in queues {
      var isShared = false
      climb(from: compound) { compound, family in
        isShared = compound.seat?.page.lane.handle.bits == queue
        return !isShared && family.fields.details?.fields.guests[queue] == nil
      }
      if isShared { throw .wouldDeadlock }
    }
  }

  /// Without memory a later mistake goes unrefused, and the dump shows it instead.
  func record(above compound: Handle) {
    for queue in queues {
      climb(from: compound) { _, family in
        (try? family.details().fields.guests.insert(queue)) == true
      }
    }
  }

  mutating func discard() { queues.discard() }

  private func climb(from start: Handle, while visit: (Operation, Lane) -> Bool) {
    var next = start
    while let compound = Operation.lockIfAlive(next) {
      defer { compound.unlock() }
      guard let family = Lane.lockIfAlive(compound.children) else { return }
      let goesOn = visit(compound, family)
      family.unlock()
      next = goesOn ? compound.parent : .none
    }
  }
}
