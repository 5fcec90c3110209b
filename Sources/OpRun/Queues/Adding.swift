import COpRun

// Every way to add throws `Refusal.closed` after `close`, and `Refusal.full` at the capacity.
// Overloads are disfavoured so that those of `MainQueue` win where they apply.
extension Queue {
  @discardableResult
  public func add<Operation: AnyOp>(_ operation: Operation) throws(Refusal) -> Operation {
    try call { queue in operation.withHandle { oprun_queue_add(queue, $0) } }
    return operation
  }

  /// As `add`, but at the capacity it waits for room. If the waiting task is cancelled, it throws
  /// `CancellationError` and leaves the operation unadded.
  @discardableResult
  public func addWhenRoom<Operation: AnyOp>(_ operation: Operation) async throws -> Operation {
    while true {
      do { return try add(operation) } catch .full { try await whenRoom().value }
    }
  }

  /// It waits for all that was added before it, and all that is added after it waits for it.
  @discardableResult
  public func addBarrier<Operation: AnyOp>(_ operation: Operation) throws(Refusal) -> Operation {
    try call { queue in operation.withHandle { oprun_queue_add_barrier(queue, $0) } }
    ActorWork.note(operation.handle, follows: handle)
    return operation
  }

  /// The cheapest way to run a body, for work that needs no handle. The completion runs on
  /// `queue`, or else on this one.
  @_disfavoredOverload
  @inlinable
  public func submit<Value: Sendable>(
    completingOn queue: Queue? = nil, _ body: sending @escaping (Attempt) throws -> Value,
    completion: sending @escaping Op<Value>.Completion
  ) throws(Refusal) {
    try submit(
      fullJob: Box.make(FullJob(AttemptJob(returning: body), completion: completion)), on: queue)
  }

  @_disfavoredOverload
  @inlinable
  public func submit<Value: Sendable>(
    completingOn queue: Queue? = nil, _ body: sending @escaping () throws -> Value,
    completion: sending @escaping Op<Value>.Completion
  ) throws(Refusal) {
    try submit(fullJob: Box.make(FullJob(PlainJob(body), completion: completion)), on: queue)
  }

  /// An `async` completion runs as one that is given to `onComplete` does.
  public func submit<Value: Sendable>(
    _ body: sending @escaping (Attempt) throws -> Value,
    @_inheritActorContext @_implicitSelfCapture
    completion: sending @escaping @isolated(any) (Result<Value, any Error>) async -> Void
  ) throws(Refusal) {
    try submit(completingOn: nil, body, completion: relaying(to: completion))
  }

  public func submit<Value: Sendable>(
    _ body: sending @escaping () throws -> Value,
    @_inheritActorContext @_implicitSelfCapture
    completion: sending @escaping @isolated(any) (Result<Value, any Error>) async -> Void
  ) throws(Refusal) {
    try submit(completingOn: nil, body, completion: relaying(to: completion))
  }

  /// Without a completion nobody would hear of an error, so this body cannot throw.
  @_disfavoredOverload
  public func submit(_ body: sending @escaping () -> Void) throws(Refusal) {
    try handOver(Box.make(SilentJob(body: body))) { job in
      withHandle { oprun_queue_submit($0, runSilentJob, nil, freeJob, job) }
    }
  }

  public func submit(
    @_inheritActorContext @_implicitSelfCapture
    _ body: sending @escaping @isolated(any) () async -> Void
  ) throws(Refusal) {
    try add(Op(body))
  }

  @_disfavoredOverload
  public func submit(_ body: @escaping @MainActor () -> Void) throws(Refusal) {
    try add(Op { @MainActor () async in body() })
  }

  @usableFromInline
  func submit(fullJob: UnsafeMutableRawPointer, on queue: Queue?) throws(Refusal) {
    defer { extendLifetime(queue) }
    try handOver(fullJob) { job in
      withHandle { oprun_queue_submit($0, runFullJob, queue?.handle, completeJob, job) }
    }
  }

  /// Makes a plain operation that needs `dependencies`, and adds it.
  @_disfavoredOverload
  @inlinable
  public func spawn<Value: Sendable>(
    needs dependencies: [AnyOp] = [], _ body: sending @escaping () throws -> Value
  ) throws(Refusal) -> Op<Value> {
    try add(Op(body), needing: dependencies)
  }

  /// Makes an async operation that needs `dependencies`, and adds it.
  @inlinable
  public func spawn<Value: Sendable>(
    needs dependencies: [AnyOp] = [],
    @_inheritActorContext @_implicitSelfCapture
    _ body: sending @escaping @isolated(any) () async throws -> Value
  ) throws(Refusal) -> Op<Value> {
    try add(Op(body), needing: dependencies)
  }

  @_disfavoredOverload
  public func spawn<Value: Sendable>(
    needs dependencies: [AnyOp] = [], _ body: @escaping @MainActor () throws -> Value
  ) throws(Refusal) -> Op<Value> {
    try add(Op(body), needing: dependencies)
  }

  @inlinable
  func add<Value>(
    _ operation: Op<Value>, needing dependencies: [AnyOp]
  ) throws(Refusal) -> Op<Value> {
    for dependency in dependencies { try operation.needs(dependency) }
    return try add(operation)
  }

  /// What to do about an operation of the same name that is unfinished and not cancelled. The raw
  /// values are those of C.
  public enum UniquePolicy: Int32, Sendable {
    /// Returns it, and leaves the new one unadded.
    case keepExisting = 1
    /// Cancels it. The new one starts after it has ended.
    case replaceExisting
  }

  /// Adds a named operation, so that two of that name never run at once on this queue. Returns the
  /// one in flight. If that has another type of value, reading it throws `Refusal.badArgument`.
  /// On a queue that is shared with another language, keep the two sets of names apart.
  @discardableResult
  public func addUnique<Value>(
    _ operation: Op<Value>, policy: UniquePolicy = .keepExisting
  ) throws(Refusal) -> Op<Value> {
    let inFlight = withHandle { queue in
      operation.withHandle { oprun_queue_add_unique(queue, $0, policy.rawValue) }
    }
    // It follows any namesake that is still ending.
    for dependency in operation.dependencies { ActorWork.noteAwaited(dependency.handle) }
    return Op(owning: try check(inFlight))
  }
}
