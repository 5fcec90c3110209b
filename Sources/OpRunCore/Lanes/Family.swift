import COpRun
import Synchronization

/// What a family wants to hear of its children's ends, and what it does then.
struct Rules: FlagSet {
  let rawValue: UInt8

  static var gathersErrors: Rules { Rules(rawValue: 1) }
  static var stopsOnError: Rules { Rules(rawValue: 2) }
  static var stopsOnSuccess: Rules { Rules(rawValue: 4) }
  static var stopsRunning: Rules { Rules(rawValue: 8) }
  static var hasAudience: Rules { Rules(rawValue: 16) }
  /// For a queue: its handle has gone bad.
  static var isDefunct: Rules { Rules(rawValue: 32) }

  @inline(__always)
  func reports(isFailure: Bool) -> Bool {
    self & (isFailure ? .gathersErrors : .stopsOnSuccess | .hasAudience) != .empty
  }
}

extension Rules {
  @inline(always)
  init(policy: Int32) throws(Code) {
    switch Int(policy) {
    case OPRUN_RUN_ALL: self = .gathersErrors
    case OPRUN_STOP_ON_ERROR: self = .gathersErrors | .stopsOnError
    case OPRUN_CANCEL_ON_ERROR: self = .gathersErrors | .stopsOnError | .stopsRunning
    case OPRUN_CANCEL_ON_SUCCESS: self = .gathersErrors | .stopsOnSuccess | .stopsRunning
    default: throw .badArgument
    }
  }
}

/// How a compound's children did. It has holds on the errors and on the winner.
struct Summary {
  var hasFailed = false
  var errors = Buffer<Failure>()
  var winner: (child: Operation, result: UnsafeMutableRawPointer?)?

  /// Leaves out each DEPENDENCY_FAILED whose cause is listed (G5).
  static func withoutEchoes(_ errors: Buffer<Failure>, _ effects: inout Effects) -> Buffer<Failure>
  {
    guard errors.contains(where: { $0.code == .dependencyFailed }) else { return errors }
    var (errors, listed, kept) = (errors, Table(), 0)
    defer { listed.discard() }
    for error in errors { _ = try? listed.insert(UInt64(error.packed)) }
    for error in errors {
      if error.code == .dependencyFailed, let cause = error.underlying.first,
        listed[UInt64(cause.packed)] != nil
      {
        error.drop(&effects)
      } else {
        errors[kept] = error
        kept += 1
      }
    }
    while errors.count > kept { _ = errors.popLast() }
    return errors
  }
}

// The lane of a compound's children.
extension Lane {
  var rules: Rules {
    @inline(__always) get { Rules(rawValue: porch.rules.load(ordering: .relaxed)) }
    nonmutating set { porch.rules.store(newValue.rawValue, ordering: .relaxed) }
  }

  /// The compound has its one reference, until it has ended.
  @inline(__always)
  init(familyOf compound: Handle, width: UInt32, rules: Rules, in space: Slab.Space) {
    self.init(
      locked: .unattached | .unopened, width: width, owner: compound, rules: rules, in: space)
  }

  /// Nil on a loop, where no watcher would end a claim that is too long. Its compound keeps the host
  /// alive until it has ended.
  @inline(__always)
  var hostOfFamily: Lane? { has(.queue | .ended | .onLoop) ? nil : Lane(unchecked: fields.host) }

  /// For children that took no seat.
  func countEndedChildren(_ count: UInt32) {
    fields.added += UInt64(count)
    fields.departed &+= count
    fields.finished[.succeeded] += UInt64(count)
  }

  /// Gives it the threads of the lane that its compound is on, or else the pool's. That lane is
  /// attached, so what is read of it here no longer changes.
  @inline(__always)
  func attach(under lane: Lane?) {
    guard has(.unattached) else { return }
    fields.flags.remove(.unattached)
    fields.host = lane?.fields.host ?? .none
    guard let loop = lane?.porch.loop else { return }
    porch.loop = loop
    fields.flags.insert(.onLoop)
  }

  @inline(__always)
  func open(stride: UInt8) {
    fields.flags.remove(.unopened)
    fields.flags.insert(.mayEnd)
    fields.stride = stride
  }

  @inline(__always)
  func open(under lane: Lane?, stride: UInt8, _ effects: inout Effects) {
    attach(under: lane)
    open(stride: stride)
    if fields.pages.contains(where: { $0.fields.flags.contains(.observed) }) {
      request(.readinessDue, &effects)
    }
  }

  /// Compounds mostly run in the order in which they were made, so the lanes and pages of the next
  /// few lie just past this one's.
  @inline(__always)
  func prefetchFollowers() {
    for line in 6..<9 { (address + 64 * line).prefetch() }
    guard let page = fields.pages.first else { return }
    for line in 8..<10 { (page.address + 64 * line).prefetch() }
  }

  /// The child is locked. Needs no latch of its own.
  @inline(never)
  func childFinished(_ child: Operation, _ effects: inout Effects) {
    lock()
    record(child, &effects)
    publish(&effects)
  }

  func record(_ child: Operation, _ effects: inout Effects) {
    let rules = rules
    if rules.contains(.hasAudience) { request(.progressDue, &effects) }
    if let error = child.fields.error {
      gather(error, of: child)
    } else if rules.contains(.stopsOnSuccess) && !has(.hasWinner) {
      crown(child)
    }
    guard rules.contains(child.fields.$error ? .stopsOnError : .stopsOnSuccess) else { return }
    stop(
      rules.contains(.stopsRunning) ? .stopsRunning : .empty, reason: nil, by: .runtime, &effects)
  }

  private func gather(_ error: Failure, of child: Operation) {
    let isOurDoing =
      switch child.life.stop {
      case .byCompound: true
      case .dependencyCancelled: has(.stopped)
      case .abandoned: has(.abandoned)
      default: false
      }
    // Copying a long list at each level of a deep nest would be quadratic.
    guard isOurDoing, error.underlying.count <= 64 else { return list(error) }
    for own in error.underlying where own != child.fields.extras?.fields.reason { list(own) }
  }

  private func list(_ error: Failure) {
    fields.flags.insert(.hasFailure)
    (try? details())?.fields.errors.hold(error)
  }

  private func crown(_ child: Operation) {
    fields.flags.insert(.hasWinner)
    guard let result = child.result, let details = fields.details else { return }
    child.fields.holds += 1
    details.fields.winner = child
    details.fields.winnersResult = result
  }

  @inline(__always)
  func takeSummary() -> Summary {
    var summary = Summary(hasFailed: has(.hasFailure) && !has(.hasWinner))
    guard let details = fields.details else { return summary }
    summary.errors = details.fields.errors.take()
    summary.winner = details.fields.winner.map { ($0, details.fields.winnersResult) }
    details.fields.winner = nil
    return summary
  }
}
