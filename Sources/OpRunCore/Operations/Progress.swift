import COpRun

/// A compound's progress is worked out when it is asked for, so children pay nothing for it. For
/// events, each family knows its audience: the nearest compound above it that has an observer.
enum Progress {
  /// Needs no latch.
  static func of(_ handle: Handle) throws(Code) -> Double {
    let operation = try Operation.lock(handle)
    let (own, children) = (
      operation.ownProgress, operation.life.isFinished ? .none : operation.children
    )
    operation.unlock()
    guard children != .none else { return own }

    var total = 0.0
    var pending = Buffer<(children: Handle, weight: Double)>()
    defer { pending.discard() }
    var next: (children: Handle, weight: Double)? = (children, 1)
    while let (children, weight) = next {
      defer { next = pending.popLast() }
      guard let lane = Lane.lockIfAlive(children) else {
        total += weight
        continue
      }
      let (added, unfinished) = (Double(lane.fields.added), Double(lane.count))
      lane.unlock()
      guard added > 0 else { continue }
      total += weight * (added - unfinished) / added
      Lane.forEachOperation(in: children, onPages: .progressing) { child in
        guard !child.life.isFinished else { return true }
        total += weight * child.ownProgress / added
        if child.children != .none { try? pending.append((child.children, weight / added)) }
        return true
      }
    }
    return min(total, 1)
  }

  /// Needs no latch.
  static func set(_ fraction: Double, of handle: Handle, _ effects: inout Effects) throws(Code) {
    let operation = try Operation.lock(handle)
    let audience: Handle
    do {
      defer { operation.unlock() }
      audience = try operation.setProgress(fraction, &effects)
    }
    announce(to: audience, &effects)
  }

  /// Makes a compound the audience of its family, and of those below that have no nearer one.
  static func spread(_ audience: Handle, through children: Handle) {
    guard setAudience(audience, of: children) else { return }
    try? Operation.forEachDescendant(in: children) { setAudience(audience, of: $0.children) }
  }

  private static func setAudience(_ audience: Handle, of children: Handle) -> Bool {
    guard let lane = Lane.lockIfAlive(children) else { return false }
    defer { lane.unlock() }
    guard let details = try? lane.details(), details.fields.audience != lane.fields.owner else {
      return false
    }
    details.fields.audience = audience
    lane.rules.insert(.hasAudience)
    return true
  }

  /// Tells each observed compound from `audience` upwards. Needs no latch.
  static func announce(to audience: Handle, _ effects: inout Effects) {
    var next = audience
    while let compound = Operation.lockIfAlive(next) {
      compound.announce(OPRUN_PROGRESSED, &effects)
      next = compound.life.isFinished ? .none : compound.memberLane?.audience ?? .none
      compound.unlock()
    }
  }
}

extension Operation {
  fileprivate var ownProgress: Double { life.isFinished ? 1 : fields.extras?.fields.progress ?? 0 }

  /// Returns who else should hear of it.
  fileprivate func setProgress(_ fraction: Double, _ effects: inout Effects) throws(Code) -> Handle
  {
    guard life.kind != .compound, fraction >= 0, fraction <= 1 else { throw .badArgument }
    try life.checkRunning()
    let extras = try extras()
    let family = memberLane.flatMap { $0.fields.owner == .none ? nil : $0 }
    if family != nil && extras.fields.progress == 0 {
      (extras.fields.memberSeat ?? seat)?.flagPage(.progressing)
    }
    extras.fields.progress = fraction
    announce(OPRUN_PROGRESSED, &effects)
    return family?.audience ?? .none
  }
}
