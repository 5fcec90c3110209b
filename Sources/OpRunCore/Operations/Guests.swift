/// The queues that a new child and its descendants run on. No compound above them may be on one,
/// as they could wait for the very slot that it holds (G2). Each compound remembers all that it
/// has below it, so a climb ends at the first that knows a queue already.
///
/// A compound is checked and told in one step, under its latch, and before the child is added. So
/// an add of that compound to such a queue either comes first and is seen, or is refused. All of
/// it, and any retraction, happens under the graph's latch.
struct Guests {
  /// The families that it has told of a queue.
  private var told = Buffer<(family: Handle, queue: UInt64)>()

  static func exist(in children: Handle) -> Bool {
    guard let lane = Lane.lockIfAlive(children) else { return false }
    defer { lane.unlock() }
    return lane.fields.details?.fields.guests.count ?? 0 > 0
  }

  mutating func announce(_ on: Handle, andThoseOf children: Handle, above compound: Handle)
    throws(Code)
  {
    var queues = Buffer<UInt64>()
    defer { queues.discard() }
    if on != .none { try queues.append(on.bits) }
    if let lane = Lane.lockIfAlive(children) {
      defer { lane.unlock() }
      try lane.fields.details?.fields.guests.appendKeys(withValue: 1, to: &queues)
    }
    for queue in queues { try announce(queue, from: compound) }
  }

  /// The child was refused after all. An add that met its queue meanwhile stays refused.
  func retract() {
    for (family, queue) in told {
      guard let lane = Lane.lockIfAlive(family) else { continue }
      if lane.hasGuest(queue) { _ = try? lane.fields.details?.fields.guests.insert(queue, 0) }
      lane.unlock()
    }
  }

  mutating func discard() { told.discard() }

  private mutating func announce(_ queue: UInt64, from start: Handle) throws(Code) {
    var next = start
    while let compound = Operation.lockIfAlive(next) {
      defer { compound.unlock() }
      if compound.seat?.page.lane.handle.bits == queue { throw .wouldDeadlock }
      guard let family = Lane.lockIfAlive(compound.children) else { return }
      defer { family.unlock() }
      guard !family.hasGuest(queue) else { return }
      try told.append((compound.children, queue))
      try family.details().fields.guests.insert(queue, 1)
      next = compound.parent
    }
  }
}

extension Lane {
  func hasGuest(_ queue: UInt64) -> Bool { fields.details?.fields.guests[queue] == 1 }
}
