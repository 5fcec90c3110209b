// How observers get to hear that an operation is ready, when that is the lane's doing.
//
// In a stream of quick operations the event waits in the observer until its operation's turn, which
// saves a task. The lane then `owesReadiness`, and pays as soon as a turn may be long in coming.
// While it owes, it asks for a runner as it would for a task.
extension Lane {
  @inline(__always)
  private var takesTurnsQuickly: Bool { isBrisk && !has(.prioritized | .suspended | .onLoop) }

  /// For the newest seat. False if its observers must be told now.
  @inline(never)
  func oweReadiness(_ effects: inout Effects) -> Bool {
    guard takesTurnsQuickly, let details = fields.details else { return false }
    if !fields.owesReadiness && !has(.readinessDue) { details.fields.untoldFrom = fields.added - 1 }
    fields.owesReadiness = true
    if fields.activeCount == 0 { recruit(&effects) }
    return true
  }

  /// For a runner that begins a job, or has left.
  @inline(__always)
  func reviewReadiness(_ effects: inout Effects) {
    if _slowPath(fields.owesReadiness) { payReadinessIfSlow(&effects) }
  }

  @inline(never)
  private func payReadinessIfSlow(_ effects: inout Effects) {
    if takesTurnsQuickly && (fields.activeCount > 0 || canStart(&effects)) { return }
    fields.owesReadiness = false
    request(.readinessDue, &effects)
  }

  /// A barrier or a compound has stopped holding back some observed operations.
  @inline(never)
  func requestReadinessOfAll(_ effects: inout Effects) {
    fields.details?.fields.untoldFrom = 0
    request(.readinessDue, &effects)
  }

  /// Needs no latch.
  static func announceReadiness(in lane: Handle, from start: UInt64, _ effects: inout Effects) {
    let positions = start..<UInt64.max
    forEachOperation(in: lane, onPages: .observed, at: positions, untilHeld: true, &effects) {
      $0.announceState(&$1)
      return true
    }
  }
}
