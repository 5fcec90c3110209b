import COpRun

// A compound, seen from its operation. Its children's lane is in Lanes/Family.swift.
extension Operation {
  @inline(always)
  static func createCompound(width: UInt32, rules: Rules) throws(Code) -> Handle {
    _ = try Pool.commonLane()
    let plan = try Plan(width: width, rules: rules)
    guard let compound = try? Operation(locked: .compound, body: nil, context: nil, references: 1)
    else {
      plan.free()
      throw .noMemory
    }
    compound.work = UInt(bitPattern: plan.address)
    if rules.contains(.stopsOnSuccess) { try compound.makeRoomForWinner() }
    defer { compound.unlock() }
    return compound.handle
  }

  /// Without memory it frees the compound.
  @inline(never)
  private func makeRoomForWinner() throws(Code) {
    let lane = try Lane.lock(children)
    guard (try? extras()) == nil || (try? lane.details()) == nil else { return lane.unlock() }
    lane.destroy()
    var effects = Effects()
    free(&effects)
    throw .noMemory
  }

  /// Returns false if there is no plan, or is none any more. Needs no latch.
  @inline(never)
  private static func plan(_ call: Sketch.Fields, in handle: Handle) throws(Code) -> Bool {
    let compound = try lock(handle)
    defer { compound.unlock() }
    guard let plan = compound.plan else { return false }
    if plan.hasRoom {
      guard plan.append(call, of: handle, quickly: false) else { throw .noMemory }
      return true
    }
    compound.unfoldPlan()
    return false
  }

  /// oprun_compound_submit. Needs no latch. For a family it takes only the lane's, which names its
  /// owner.
  @inline(always)
  static func submit(
    toCompound handle: Handle, body: oprun_fn?, context: UnsafeMutableRawPointer?,
    _ effects: inout Effects
  ) throws(Code) {
    guard let cell = Operation(unchecked: handle) else { throw .badHandle }
    if cell.mayHavePlan, try plan(Sketch.Fields(body: body, context: context), in: handle) {
      return
    }
    let children = Handle(bits: UInt64(cell.work))
    let child = try Operation(locked: .plain, body: body, context: context, references: 0)
    do {
      let admission = try Lane.admit(child, toFamily: children, of: handle, &effects)
      child.didAdd(admission, &effects)
      child.unlock()
    } catch {
      child.free(&effects)
      let compound = try lock(handle)
      defer { compound.unlock() }
      throw compound.life.kind == .compound ? error : .badArgument
    }
  }

  /// oprun_compound_add. Needs no latch.
  @inline(always)
  static func add(_ child: Handle, toCompound parent: Handle, on: Handle, _ effects: inout Effects)
    throws(Code)
  {
    var nest = Nest()
    if try !connect(child, toCompound: parent, on: on, isChecked: false, &nest, &effects) {
      try checkAndConnect(child, toCompound: parent, on: on, &nest, &effects)
    }
    if nest.audience != .none { Progress.spread(nest.audience, through: nest.grandchildren) }
  }

  /// What is below a new child, and the nearest observed compound above it.
  private struct Nest {
    var grandchildren = Handle.none
    var audience = Handle.none
  }

  @inline(never)
  private static func checkAndConnect(
    _ child: Handle, toCompound parent: Handle, on: Handle, _ nest: inout Nest,
    _ effects: inout Effects
  ) throws(Code) {
    var guests = Guests()
    defer { guests.discard() }
    try Graph.check { () throws(Code) in
      do throws(Code) {
        try Graph.checkNoPath(from: .start(parent), to: .start(child), &effects)
        try Graph.checkNoPath(from: .end(child), to: .end(parent), &effects)
        try guests.announce(on, andThoseOf: nest.grandchildren, above: parent)
        _ = try connect(child, toCompound: parent, on: on, isChecked: true, &nest, &effects)
      } catch {
        guests.retract()
        throw error
      }
    }
  }

  /// False if the child needs a check first.
  @inline(never) @_optimize(speed)
  private static func connect(
    _ child: Handle, toCompound parent: Handle, on: Handle, isChecked: Bool, _ nest: inout Nest,
    _ effects: inout Effects
  ) throws(Code) -> Bool {
    let (compound, child) = try lock(parent, child)
    defer {
      child.unlock()
      compound.unlock()
    }
    guard compound.life.kind == .compound else { throw .badArgument }
    try child.checkAdoptable(on: on)
    if compound.life.isFinished { throw .alreadyFinished }
    let isNest = child.life.kind == .compound
    if isNest { nest.grandchildren = child.children }
    let isSafe = on == .none && !(child.life.has(.tied) && compound.isTied)
    guard isChecked || isSafe && !(isNest && Guests.exist(in: nest.grandchildren)) else {
      Graph.contest(compound, child)
      return false
    }
    try compound.adopt(child, as: parent, on: on, &effects)
    if isNest { nest.audience = child.memberLane?.audience ?? .none }
    compound.life.insert(.tied)
    child.life.insert(.tied)
    return true
  }

  /// Whether it has an edge or a compound of its own, which a cycle through a new child needs.
  @inline(never)
  private var isTied: Bool { fields.$ties || parent != .none || life.has(.contested) }

  @inline(__always)
  private func checkAdoptable(on: Handle) throws(Code) {
    guard life.kind == .promise else { return try life.checkNotAdded() }
    if on != .none { throw .badArgument }
    if parent != .none { throw .alreadyAdded }
  }

  /// Both are locked.
  @inline(always)
  private func adopt(_ child: Operation, as handle: Handle, on: Handle, _ effects: inout Effects)
    throws(Code)
  {
    if mayHavePlan { unfoldPlan() }
    let family = Handle(bits: UInt64(work))
    let admission =
      if on == .none && !child.life.isFinished {
        try Lane.admitOutOfLine(child, toFamily: family, of: handle, &effects)
      } else {
        try adopt(outsider: child, on: on, &effects)
      }
    if child.life.kind == .compound { child.settleChildren(&effects) }
    if !child.life.isFinished { child.didAdd(admission, &effects) }
  }

  /// For a child whose lane will not name its compound: it has `on`, or is a finished promise.
  @inline(never)
  private func adopt(outsider child: Operation, on: Handle, _ effects: inout Effects) throws(Code)
    -> Admission
  {
    let extras = try child.extras()
    try child.checkChildren(mayShare: on)
    let admission =
      if on != .none {
        try Lane.admit(child, to: on, andFamily: children, of: handle, &effects)
      } else {
        try Lane.admit(finishedPromise: child, toFamily: children, of: handle, &effects)
      }
    extras.fields.parent = handle
    return admission
  }

  /// Refuses a queue that a descendant is on (G2).
  @inline(never)
  func checkChildren(mayShare queue: Handle) throws(Code) {
    guard queue != .none, plan == nil, let lane = Lane.lockIfAlive(children) else { return }
    defer { lane.unlock() }
    if lane.hasGuest(queue.bits) { throw .wouldDeadlock }
  }

  /// It has been added. If it has no children by now, it takes none (G3).
  @inline(never)
  func settleChildren(_ effects: inout Effects) {
    guard plan?.fields.count ?? 0 == 0, let lane = lockChildren() else { return }
    if lane.fields.added == 0 { lane.fields.flags.insert(.closed) }
    lane.publish(&effects)
  }

  /// Locks its children's lane, and gives that its threads if they are known by now.
  @inline(never)
  private func lockChildren() -> Lane? {
    guard children != .none else { return nil }
    let host = seat?.page.lane
    let isKnown = host != nil && (parent == .none || memberLane?.ifUnattached == nil)
    let lane = Lane.lockIfAlive(children)
    if isKnown { lane?.attach(under: host) }
    return lane
  }

  /// A compound's body. It unlocks for a while.
  @inline(never) @_optimize(speed)
  func runChildren(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    var returned: Operation?
    if let plan, runner.mayFollow(plan), effects.isEmpty { returned = try follow(plan, on: runner) }
    if work != 0 { try runFamily(after: returned, on: runner, &effects) }
  }

  @inline(never) @_optimize(speed)
  private func runFamily(after returned: Operation?, on runner: Runner, _ effects: inout Effects)
    throws(Forked)
  {
    guard let lane = Lane(locking: children) else { return }
    unlock()
    lane.prefetchFollowers()
    lane.open(under: runner.lane, stride: runner.familyStride, &effects)
    // Until now this thread has counted as a runner that is stuck in that child.
    if returned != nil { lane.fields.runnerCount -= 1 }
    if runner.mayServeChildren {
      try Runner.serve(
        locked: lane, runner.fields.shift, outer: runner, first: returned.map { .ending($0) },
        &effects)
    }
    // Mostly they have all ended by now, and no chore is needed to say so.
    let summary = lane.endIfIdle(&effects)
    lane.publish(&effects)
    lock()
    if let summary { childrenEnded(summary, &effects) }
  }

  @inline(never)
  func attachChildren(on runner: Runner, _ effects: inout Effects) {
    life.remove(.attachDue)
    guard let lane = Lane.lockIfAlive(children) else { return }
    lane.attach(under: runner.lane)
    lane.publish(&effects)
  }

  @inline(never)
  func stopChildren(by stopper: Stopper, isAbandoned: Bool = false, _ effects: inout Effects) {
    guard let lane = lockChildren() else { return }
    let reason = fields.extras?.fields.reason
    let extent: Lane.Flags = isAbandoned ? .abandoned : .stopsRunning
    lane.stop(extent, reason: reason, by: stopper, joins: !isAbandoned, &effects)
    lane.publish(&effects)
  }

  /// It ends without starting, and has stopped its children. It takes the errors of those that have
  /// ended so far.
  @inline(never)
  func closeFamily(_ effects: inout Effects) {
    guard let lane = lockChildren() else { return }
    lane.fields.flags.insert(.closed | .mayEnd)
    let summary = lane.takeSummary()
    lane.publish(&effects)
    accept(summary, &effects)
  }

  /// Its last child has retired.
  func childrenEnded(_ summary: Summary, _ effects: inout Effects) {
    accept(summary, &effects)
    lift(.children, &effects)
    if life.isFinished { route(&effects) }
  }

  private func accept(_ summary: Summary, _ effects: inout Effects) {
    if let (child, result) = summary.winner, let extras = fields.extras {
      extras.fields.winner = child
      extras.fields.winnersResult = result
    }
    guard summary.hasFailed || !summary.errors.isEmpty else { return }
    guard summary.hasFailed, !life.isFinished, !fields.$error else {
      return Failure.drop(summary.errors, &effects)
    }
    let errors = Summary.withoutEchoes(summary.errors, &effects)
    fields.error = Failure(.childFailed, underlying: errors, name: name, &effects)
  }

  /// Visits each unfinished descendant, locked. Needs no latch.
  static func forEachDescendant(
    in children: Handle, _ visit: (Operation) throws(Code) -> Bool
  ) throws(Code) {
    var pending = Buffer<Handle>()
    defer { pending.discard() }
    var refusal: Code?
    var next: Handle? = children
    while refusal == nil, let lane = next {
      Lane.forEachOperation(in: lane) { child in
        do throws(Code) {
          if try visit(child), child.children != .none { try pending.append(child.children) }
        } catch {
          refusal = error
        }
        return refusal == nil
      }
      next = pending.popLast()
    }
    if let refusal { throw refusal }
  }
}
