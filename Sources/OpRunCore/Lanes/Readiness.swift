// In a stream of quick operations, READY waits in the observer until its operation's turn, which
// saves a task. The lane then `owesReadiness`, and its runners pay as soon as a turn may be long in
// coming. While it owes, it has an active runner or asks for one.
extension Lane {
  @inline(__always)
  private var takesTurnsQuickly: Bool { isBrisk && !has(.prioritized | .suspended | .onLoop) }

  /// For the newest seat. False if its observers must be told now.
  @inline(never)
  func oweReadiness(_ effects: inout Effects) -> Bool {
    guard takesTurnsQuickly, let details = fields.details else { return false }
    if !fields.owesReadiness { details.fields.untold.from = fields.added &- 1 }
    (details.fields.untold.upTo, fields.owesReadiness) = (fields.added, true)
    if fields.activeCount == 0 { recruit(&effects) }
    return true
  }

  @inline(never)
  func mustPayReadiness(_ effects: inout Effects) -> Bool {
    !takesTurnsQuickly || !canStart(&effects)
  }

  /// It pays a part, as the lane may only have stumbled. Finding that part takes a walk over the
  /// pages, so it grows with the debt. Needs no latch.
  @inline(never)
  func payReadiness(_ effects: inout Effects) {
    lock()
    guard fields.owesReadiness, let details = fields.details else { return unlock() }
    let (from, upTo) = details.fields.untold
    let start = min(max(from, fields.pages.first?.fields.position ?? upTo), upTo)
    let end = min(start + 256 + (upTo - start) / 64, upTo)
    (details.fields.untold.from, fields.owesReadiness) = (end, end < upTo)
    unlock()
    if start < end { Lane.announceReadiness(in: handle, at: start..<end, &effects) }
  }

  /// Needs no latch.
  @inline(never)
  static func announceReadiness(
    in lane: Handle, at positions: Range<UInt64>, _ effects: inout Effects
  ) {
    forEachOperation(in: lane, onPages: .observed, at: positions, untilHeld: true, &effects) {
      $0.announceState(&$1)
      return true
    }
  }
}
