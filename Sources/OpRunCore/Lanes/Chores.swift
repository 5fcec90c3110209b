// What a lane needs done under an operation's latch, and so leaves to the thread's effects.
extension Lane {
  /// Whoever asks for the first chore does all that are asked for by the time it gets to them.
  @inline(never)
  func request(_ chore: Flags, _ effects: inout Effects) {
    if !has(.chores) {
      fields.holds &+= 1
      effects.tend(self)
    }
    fields.flags.insert(chore)
  }

  /// Needs no latch.
  func doChores(_ effects: inout Effects) {
    lock()
    let chores = fields.flags & .chores
    let (handle, owner) = (handle, fields.owner)
    let audience = fields.details?.fields.audience ?? .none
    let summary = chores.contains(.endDue) ? end(&effects) : nil
    fields.flags.remove(.chores)
    fields.holds &-= 1
    publish(&effects)

    if chores.contains(.readinessDue) {
      Lane.announceReadiness(in: handle, at: 0..<UInt64.max, &effects)
    }
    if chores.contains(.progressDue) { Progress.announce(to: audience, &effects) }
    guard summary != nil || chores.contains(.attachDue), let compound = Operation.lockIfAlive(owner)
    else { return }
    if let summary {
      compound.childrenEnded(summary, &effects)
    } else if compound.life.has(.children) && !compound.life.has(.started) {
      compound.life.insert(.attachDue)
      compound.route(&effects)
    }
    compound.unlock()
  }

  @inline(__always)
  func endIfIdle(_ effects: inout Effects) -> Summary? {
    guard fields.seated == 0, fields.expected == 0, !has(.ended | .chores) else { return nil }
    fields.flags.insert(.ended | .closed)
    return end(&effects)
  }

  /// Parts a family from its compound.
  @inline(__always)
  private func end(_ effects: inout Effects) -> Summary {
    references = 0
    if let details = fields.details {
      details.fields.reason?.drop(&effects)
      details.fields.reason = nil
      details.fields.guests.discard()
    }
    return takeSummary()
  }
}
