// Dependencies mostly end before their dependent's turn, so a success tells nobody: the dependent
// looks when its turn comes. Only one that must hear at once (it is parked, delayed or observed)
// watches them. A failure tells all.
extension Operation {
  /// oprun_op_needs and oprun_op_follows. Needs no latch.
  @inline(always)
  static func depend(
    _ handle: Handle, on other: Handle, needsSuccess: Bool, _ effects: inout Effects
  ) throws(Code) {
    if try connect(handle, to: other, needsSuccess, isChecked: false, &effects) { return }
    try checkAndConnect(handle, to: other, needsSuccess, &effects)
  }

  @inline(never)
  private static func checkAndConnect(
    _ handle: Handle, to other: Handle, _ needsSuccess: Bool, _ effects: inout Effects
  ) throws(Code) {
    try Graph.check { () throws(Code) in
      try Graph.prepareEdge(from: handle, to: other, &effects)
      _ = try connect(handle, to: other, needsSuccess, isChecked: true, &effects)
    }
  }

  /// False if the edge needs a check first.
  @inline(never) @_optimize(speed)
  private static func connect(
    _ handle: Handle, to other: Handle, _ needsSuccess: Bool, isChecked: Bool,
    _ effects: inout Effects
  ) throws(Code) -> Bool {
    let (operation, dependency) = try lock(handle, other)
    defer {
      dependency.unlock()
      operation.unlock()
    }
    try operation.life.checkNotAdded()
    let ties = try operation.ties()
    let isSafe = !operation.life.has(.awaited) || !dependency.life.has(.awaits)
    guard isChecked || isSafe || dependency.life.isFinished else {
      // The check needs their levels, and to have counted a compound.
      _ = try dependency.makeTies()
      Graph.contest(operation, dependency)
      return false
    }
    try operation.link(to: dependency, other, in: ties, needsSuccess: needsSuccess, &effects)
    return true
  }

  /// Both are locked. `handle` is the dependency's.
  @inline(always)
  func link(
    to dependency: Operation, _ handle: Handle, in ours: Ties, needsSuccess: Bool,
    _ effects: inout Effects
  ) throws(Code) {
    let isPending = !dependency.life.isDelivered
    if _slowPath(isPending && !dependency.fields.$ties) { _ = try dependency.makeTies() }
    let theirs = isPending ? dependency.fields.ties : nil
    let index = Int(ours.fields.count)
    if index >= 2 && index & 1 == 0 { try ours.extend() }
    let edge = ours[index]
    (edge.fields.dependency, edge.fields.needsSuccess) = (handle.index, needsSuccess)
    edge.fields.isListed = isPending
    ours.fields.count &+= 1
    dependency.fields.holds &+= 1
    dependency.life.insert(.awaited)
    Trace.record(.edge, dependency, self)
    if let theirs {
      theirs.prefetchFollower()
      let level = theirs.level
      if level >= ours.level {
        // Unless `Levels` has made them agree, one end is free to move.
        if life.has(.awaited) {
          theirs.level = ours.level &- 1
        } else {
          ours.level = level &+ 1
        }
      }
      theirs.append(edge)
      life.insert(.awaits | .dependencies)
      if _slowPath(dependency.life.phase == .created || ours.fields.isWatching) {
        expectLongWait(in: ours, and: theirs)
      }
    } else {
      life.insert(.awaits)
      if needsSuccess, let error = dependency.fields.error {
        fail(because: dependency, error, &effects)
      }
    }
  }

  /// One that has not been added will have to be watched, which is cheapest while both are locked.
  /// That is only for a sole edge, as many dependencies would queue for this one's latch.
  @inline(__always)
  private func expectLongWait(in ours: Ties, and theirs: Ties) {
    let isSole = ours.fields.count == 1
    if isSole { life.insert(.parked) } else { life.remove(.parked) }
    (ours.fields.isWatching, ours.fields.tally) = (isSole, isSole ? 1 : 0)
    if isSole { theirs.fields.isWatched = true }
  }

  func dependency(at index: Int) -> Operation? {
    guard let ties = fields.ties, index >= 0, index < ties.fields.count else { return nil }
    return ties[index].dependency
  }

  /// Stops at the first `false`.
  func forEachDependent(_ visit: (Operation) -> Bool) {
    var next = fields.ties?.dependents.wrappedValue
    while let edge = next, visit(edge.dependent) { next = edge.fields.next.wrappedValue }
  }

  /// Drops the mark if all its dependencies have released it by now.
  @inline(always)
  func checkDependencies() {
    let ties = fields.ties.unsafelyUnwrapped
    guard !ties.fields.isWatching else { return }
    var index = ties.fields.tally
    while index < ties.fields.count {
      guard
        ties.edge(at: Int(index), step: 1).dependency.fields.ties?.dependents.projectedValue != true
      else {
        ties.fields.tally = index
        return
      }
      index &+= 1
    }
    life.remove(.dependencies)
  }

  /// Has each dependency that is still to release it say when it does. It has been added, and is
  /// unfinished, so it may wait for their latches (see `Latch`).
  @inline(__always)
  func watchDependencies() {
    if let ties = fields.ties, !ties.fields.isWatching { watchDependencies(in: ties) }
  }

  @inline(never)
  private func watchDependencies(in ties: Ties) {
    let unchecked = Int(ties.fields.tally)..<Int(ties.fields.count)
    (ties.fields.isWatching, ties.fields.tally) = (true, 0)
    for index in unchecked {
      let edge = ties.edge(at: index, step: 1)
      guard let theirs = edge.dependency.fields.ties, theirs.dependents.projectedValue else {
        continue
      }
      edge.dependency.lock()
      if theirs.contains(edge) {
        theirs.fields.isWatched = true
        ties.fields.tally &+= 1
      }
      edge.dependency.unlock()
    }
    if ties.fields.tally == 0 { life.remove(.dependencies) }
  }

  /// It may unlock for a while.
  @inline(__always)
  func releaseDependents(in ties: Ties, on runner: Runner?, _ effects: inout Effects) {
    if ties.fields.isWatched || fields.$error { tellDependents(in: ties, on: runner, &effects) }
    ties.dependents = Packed()
  }

  @inline(never) @_optimize(speed)
  private func tellDependents(in ties: Ties, on runner: Runner?, _ effects: inout Effects) {
    ties.reverseDependents()
    var (backoff, offers) = (Backoff(), Offers())
    while let edge = ties.dependents.wrappedValue {
      let (dependent, isLast) = (edge.dependent, !edge.fields.next.projectedValue)
      if !isLast {
        edge.prefetchFollower()
        dependent.prefetchFollower(bytes: 2048)
      }
      guard dependent.tryLock() else {
        standAside(&backoff)
        continue
      }
      ties.removeFirst(edge)
      if dependent.dependencyEnded(self, needsSuccess: edge.fields.needsSuccess, &effects) {
        // A `destroy` function might wait for it.
        let mayKeep = isLast && !hasParts && effects.isEmpty
        if !mayKeep || runner?.keep(dependent.nextPlace) != true {
          offers.add(dependent.nextPlace, isLast: isLast, &effects)
        }
      }
      dependent.unlock()
      backoff = Backoff()
    }
    offers.finish(&effects)
  }

  /// For one that has finished, or has not been added. It may unlock for a while.
  @inline(never)
  func dropDependencies(keeping kept: UInt32 = 0, _ effects: inout Effects) {
    guard let ties = fields.ties else { return }
    dropDependencies(in: ties, keeping: kept, inLine: false, &effects)
    if kept == 0 && life.phase == .created { ties.fields.isWatching = false }
    if !ties.fields.isWatching { ties.fields.tally = min(ties.fields.tally, kept) }
  }

  @inline(always)
  func dropDependencies(
    in ties: Ties, keeping kept: UInt32 = 0, inLine: Bool = true, _ effects: inout Effects
  ) {
    var backoff = Backoff()
    while ties.fields.count > kept {
      let edge = ties.edge(at: Int(ties.fields.count) &- 1, step: -1)
      let dependency = edge.dependency
      guard dependency.tryLock() else {
        standAside(&backoff)
        continue
      }
      backoff = Backoff()
      ties.fields.count &-= 1
      if life.has(.dependencies), let theirs = dependency.fields.ties, theirs.contains(edge) {
        theirs.remove(edge)
      }
      dependency.dropHold(inLine: inLine, &effects)
    }
  }

  /// Whoever has the other end of the edge may be trying for this one.
  @inline(never)
  private func standAside(_ backoff: inout Backoff) {
    unlock()
    Tenant.endLeases()
    backoff.wait()
    lock()
  }

  /// Returns whether its seat must be offered.
  @inline(__always)
  private func dependencyEnded(_ other: Operation, needsSuccess: Bool, _ effects: inout Effects)
    -> Bool
  {
    let ties = fields.ties.unsafelyUnwrapped
    if needsSuccess, let error = other.fields.error { fail(because: other, error, &effects) }
    guard ties.fields.isWatching else { return false }
    ties.fields.tally &-= 1
    guard ties.fields.tally == 0 else { return false }
    life.remove(.dependencies)
    return getReady(&effects)
  }

  @inline(never)
  private func fail(because dependency: Operation, _ error: Failure, _ effects: inout Effects) {
    guard !life.isFinished, life.stop == .none else { return }
    switch error.code {
    case .cancelled:
      let reason = dependency.fields.extras?.fields.reason
      try? stop(.dependencyCancelled, reason: reason, by: .runtime, &effects)
    case let code:
      let cause = code == .dependencyFailed ? error.underlying.first ?? error : error
      fields.error = cause.held()
      try? stop(.dependencyFailed, by: .runtime, &effects)
    }
  }

  @inline(never)
  private func makeTies() throws(Code) -> Ties { try ties() }

  @inline(always)
  func ties() throws(Code) -> Ties {
    if let ties = fields.ties { return ties }
    let ties = try Ties(of: self)
    fields.ties = ties
    return ties
  }
}
