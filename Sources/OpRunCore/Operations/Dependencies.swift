import OpRunErrors
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

extension Operation {
  /// oprun_op_needs and oprun_op_follows. Needs no lock.
  public static func depend(
    _ handle: Handle, on other: Handle, needsSuccess: Bool, _ effects: inout Effects
  ) throws(Code) {
    try Graph.connect(handle, after: other) { operation, _ throws(Code) in
      try operation.life.checkNotAdded()
    } link: { operation, dependency throws(Code) in
      try operation.link(to: dependency, needsSuccess ? .needs : .follows, &effects)
    }
  }

  /// The same, for one that is locked, and that no other thread knows of yet.
  @inline(__always)
  func needWhileNew(_ handle: Handle, _ effects: inout Effects) throws(Code) {
    var dependency = try Operation.lock(handle)
    while !Graph.canEnterAlone(dependency) {
      dependency.unlock()
      unlock()
      do {
        defer { lock() }
        try Graph.check { () throws(Code) in try Graph.enter(handle) }
      }
      dependency = try Operation.lock(handle)
    }
    defer { dependency.unlock() }
    try Graph.note(edgeFrom: dependency, to: self)
    try link(to: dependency, .needs, &effects)
  }

  /// Both are locked.
  @inline(__always)
  private func link(to dependency: Operation, _ kind: Edge.Kind, _ effects: inout Effects)
    throws(Code)
  {
    let (ours, theirs) = (try edges(), dependency.life.isDelivered ? nil : try dependency.edges())
    let edge = try ours.next()
    edge.initialize(kind, to: dependency, isInAnnex: ours.fields.count >= 3)
    ours.fields.count &+= 1
    dependency.fields.holds &+= 1
    Trace.record(.edge, dependency, self)
    if let theirs {
      theirs.append(edge)
      ours.addUnmet()
      life.insert(.dependencies)
    } else if kind == .needs && dependency.fields.$error {
      fail(because: dependency, &effects)
    }
  }

  @inline(__always)
  func edges() throws(Code) -> Edges {
    if let edges = fields.edges { return edges }
    let edges = try Edges(of: self)
    fields.edges = edges
    return edges
  }

  public func dependency(at index: Int) -> Operation? {
    guard let edges = fields.edges, index >= 0, index < edges.fields.count else { return nil }
    return edges[index].dependency
  }

  /// Visits its dependencies, if it still waits for any, until the first `false`.
  func forEachDependency(_ visit: (Operation) -> Bool) {
    var index = 0
    while life.has(.dependencies), let dependency = dependency(at: index), visit(dependency) {
      index += 1
    }
  }

  /// It may unlock for a while. The last that becomes ready is returned, still locked, if its seat is
  /// on the same queue: the caller unblocks that as it vacates its own.
  @inline(never)
  func releaseDependents(in edges: Edges, isAlone: Bool, _ effects: inout Effects)
    -> Operation?
  {
    var (backoff, successor) = (Backoff(), Operation?.none)
    edges.fields.dependents?.prefetchSiblings()
    while let edge = edges.fields.dependents {
      if isAlone { edge.address.prefetchAhead() }
      let isPlain = edge.kind == .follows || edge.kind == .needs && !fields.$error
      // The dependent cannot go while its edge is listed, or until it has had this lock.
      if isPlain && edge.edges.removeUnmetIfOthersRemain() {
        edges.remove(edge)
        continue
      }
      let dependent = edge.dependent
      dependent.address.prefetch()
      if isAlone { dependent.address.prefetchAhead() } else { prefetchSeat() }
      successor.take()?.unblockAndUnlock(&effects)
      guard dependent.tryLock() else {
        standAside(&backoff)
        continue
      }
      backoff = Backoff()
      edges.remove(edge)
      guard dependent.hear(of: self, along: edge, &effects) else {
        dependent.unlock()
        continue
      }
      successor = dependent
      if dependent.nextSeat?.queue != fields.queue || !fields.$queue {
        successor.take()?.unblockAndUnlock(&effects)
      }
    }
    return successor
  }

  /// Other runners have had the lines that vacating it writes.
  private func prefetchSeat() {
    fields.queue?.address.prefetch()
    fields.seat?.prefetch()
  }

  /// Returns whether it is ready now.
  @inline(__always)
  private func hear(of dependency: Operation, along edge: Edge, _ effects: inout Effects) -> Bool {
    guard edge.kind != .outcome else {
      takeOutcome(of: dependency, &effects)
      return false
    }
    if edge.kind == .needs && dependency.fields.$error { fail(because: dependency, &effects) }
    guard edge.edges.removeUnmet() else { return false }
    life.remove(.dependencies)
    return becomeReady(&effects)
  }

  @inline(never)
  func unblockAndUnlock(_ effects: inout Effects) {
    unblock(&effects)
    unlock()
  }

  /// Bodies and completions read their inputs through the dependencies, so those stay till then.
  @inline(__always)
  func dropDependenciesIfDone(_ effects: inout Effects) {
    guard life.isDelivered, fields.extras?.fields.completionsAway ?? 0 == 0 else { return }
    dropDependencies(&effects)
  }

  /// For one that has finished, or has not been added. It may unlock for a while.
  @inline(never)
  func dropDependencies(keeping kept: UInt32 = 0, _ effects: inout Effects) {
    guard let edges = fields.edges else { return }
    var backoff = Backoff()
    while edges.fields.count > kept {
      let edge = edges[Int(edges.fields.count) &- 1]
      let dependency = edge.dependency
      guard dependency.tryLock() else {
        standAside(&backoff)
        continue
      }
      backoff = Backoff()
      edges.fields.count &-= 1
      if edge.isListed {
        dependency.fields.edges?.remove(edge)
        if edges.removeUnmet() { life.remove(.dependencies) }
      }
      dependency.dropHold(&effects)
    }
  }

  /// Whoever has the other end of the edge may be trying for this one.
  @inline(never)
  private func standAside(_ backoff: inout Backoff) {
    unlock()
    backoff.wait()
    lock()
  }

  @inline(never)
  private func fail(because dependency: Operation, _ effects: inout Effects) {
    guard !life.isFinished, life.stop == .none, let error = dependency.fields.error else { return }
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
}
