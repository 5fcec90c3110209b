import Synchronization

// How a lane gets runners, and calls them back.
//
// No work is ever stranded: under the latch, a lane that has work and room for a runner either has
// an active runner, which looks again under the latch before it leaves, or is in a run list. A
// runner that is stuck in one job stops counting as active when the watcher sees it. For a family
// that is made while a child runs, see `unfoldPlan`.
extension Lane {
  /// The word that runners watch. Any change ends their claims.
  struct Halt: FlagSet {
    let rawValue: UInt32

    static var suspended: Halt { Halt(rawValue: 1) }
    static var stopped: Halt { Halt(rawValue: 2) }
    /// Only in a runner's copy: it has given its slot away.
    static var spent: Halt { Halt(rawValue: 4) }

    func isAlike(_ other: Halt) -> Bool { (rawValue ^ other.rawValue) & 7 == 0 }
  }

  /// It is written under the latch. Relaxed is enough: a runner reads it under an operation's
  /// latch, so it sees any change that came before that operation was added or became ready. It
  /// is on the line that only runners write often.
  var halt: Halt {
    @inline(__always) get { Halt(rawValue: atomic(at: 124).pointee.load(ordering: .relaxed)) }
    @inline(__always) nonmutating set {
      atomic(at: 124).pointee.store(newValue.rawValue, ordering: .relaxed)
    }
  }

  /// Makes the runners come back before their next start.
  @inline(__always)
  func haltRunners() {
    guard fields.runnerCount > 0 else { return }
    halt = Halt(rawValue: halt.rawValue &+ 8)
  }

  /// Something may outrank what they have claimed. On a wide pool lane it can wait for the claims
  /// to end, which takes microseconds (Q2).
  @inline(__always)
  func haltRunnersToReorder() {
    if keepsExactOrder || hasLongClaim { haltRunners() }
  }

  @inline(__always) var keepsExactOrder: Bool { fields.width == 1 || has(.onLoop) }

  /// Only a lone runner has one. Until it ends no other may claim, and overtake it all (Q2).
  @inline(__always)
  private var hasLongClaim: Bool { fields.runners?.hasLongClaim == true }

  /// Its work is so short that a second runner would only get in the way of the first.
  @inline(__always) var isBrisk: Bool { fields.stride >= Pace.briskStride }
  @inline(__always) var hasTasks: Bool { has(.inboxFilled) || !fields.due.isEmpty }

  @inline(__always)
  func canStart(_ effects: inout Effects) -> Bool {
    guard !fields.ready.isEmpty, fields.slots < fields.width,
      !has(.suspended | .unopened | .throttled)
    else { return false }
    return !has(.hasRate) || mayStartAtRate(&effects)
  }

  /// Whether one more runner would help, if it has this many. Brisk work must be so deep that each
  /// has whole pages to itself. Along edges, a second would only find what the first has yet to
  /// unblock. Nor should it take the CPU of a thread that is still adding, or join tiny work that
  /// is still growing.
  @inline(__always)
  func couldUseRunner(beyond count: UInt16) -> Bool {
    count == 0 || !isBrisk
      || fields.seated > 4 &* UInt32(fields.stride) &* UInt32(count)
        && !has(.hasEdges | .suspended) && !hasTasks
        && (has(.watched) && fields.runners?.fields.isFed != true || Pool.cpus > count &+ 1)
  }

  /// Asks for a runner if it could use one.
  @inline(__always)
  func recruit(_ effects: inout Effects) {
    if has(.unattached | .onLoop) { return recruitOffPool(&effects) }
    if has(.listed) && (has(.listedAlone) || fields.runnerCount > 0) { return }
    if couldUseRunner(beyond: fields.activeCount) { recruitOnPool(&effects) }
  }

  @inline(never)
  private func recruitOnPool(_ effects: inout Effects) {
    guard fields.runnerCount < fields.width, !hasLongClaim,
      hasTasks || canStart(&effects) || fields.owesReadiness && fields.activeCount == 0
    else { return }
    Pool.list(self, isAlone: fields.runnerCount == 0, isAgain: has(.listed), &effects)
    fields.flags.insert(fields.runnerCount == 0 ? .listed | .listedAlone : .listed)
  }

  @inline(never)
  private func recruitOffPool(_ effects: inout Effects) {
    if has(.onLoop) {
      if fields.runnerCount == 0 { recruitOnLoop(&effects) }
    } else if has(.inboxFilled) && !has(.attachRequested) {
      fields.flags.insert(.attachRequested)
      request(.attachDue, &effects)
    }
  }

  /// A loop's descriptor must not be readable for nothing, so a lane also leaves its list.
  @inline(never)
  private func recruitOnLoop(_ effects: inout Effects) {
    let isWanted = hasTasks || canStart(&effects)
    guard isWanted != has(.listed), let loop = porch.loop else { return }
    if isWanted {
      loop.list(self, &effects)
      fields.flags.insert(.listed)
    } else if loop.unlist(self) {
      fields.flags.remove(.listed)
    }
  }

  /// For whoever took it off a run list.
  @inline(__always)
  func lockForRunner() {
    lock()
    fields.flags.remove(.listed | .listedAlone)
  }

  @inline(__always)
  func add(_ runner: Runner) {
    runner.fields.added = UInt16(truncatingIfNeeded: fields.added)
    runner.fields.next = fields.runners
    fields.runners = runner
    fields.runnerCount &+= 1
    fields.activeCount &+= 1
  }

  @inline(__always)
  func remove(_ runner: Runner) {
    fields.runnerCount &-= 1
    fields.activeCount &-= 1
    guard fields.runners != runner else {
      fields.runners = runner.fields.next
      return
    }
    forEachRunner { if $0.fields.next == runner { $0.fields.next = runner.fields.next } }
  }

  @inline(__always)
  func forEachRunner(_ visit: (Runner) -> Void) {
    var next = fields.runners
    while let runner = next {
      visit(runner)
      next = runner.fields.next
    }
  }
}
