import COpRun

extension Op {
  /// Registers a completion. It runs exactly once, whatever happens to the operation: on `queue`,
  /// or else on the operation's own, before dependents start.
  @_disfavoredOverload
  @discardableResult
  public func onComplete(on queue: Queue? = nil, _ completion: sending @escaping Completion)
    throws(Refusal) -> Self
  {
    defer { extendLifetime(queue) }
    try handOver(Box.make(CompletionJob(completion))) { context in
      withHandle { oprun_op_on_complete($0, queue?.handle, completeJob, context) }
    }
    return self
  }

  /// An `async` completion runs exactly once too, in a task that inherits the caller's actor,
  /// task-locals and priority. Nothing waits for that task.
  @discardableResult
  public func onComplete(
    @_inheritActorContext @_implicitSelfCapture
    _ completion: sending @escaping @isolated(any) (Result<Value, any Error>) async -> Void
  ) throws(Refusal) -> Self {
    try onComplete(on: nil, relaying(to: completion))
  }

  /// Waits for the end. Cancelling the waiting task cancels the operation. The wait then goes on
  /// until the operation has ended, and throws `CancellationError` unless the cancel came too late.
  @inlinable
  public var value: Value {
    get async throws {
      let code = poll()
      if code == OPRUN_OK { return try withHandle { Self.outcome(of: $0, error: nil) }.get() }
      if code == OPRUN_E_NOT_FINISHED { try await endedOrCancelled() }
      try checkTaskCancellation()
      return try get()
    }
  }

  /// Waits for the end, but passes no cancelling on. It suits an operation that is shared.
  public var result: Result<Value, any Error> {
    get async {
      do {
        if poll() == OPRUN_E_NOT_FINISHED { try await ended() }
      } catch {
        return .failure(error)
      }
      return outcome
    }
  }

  /// Blocks until the end. Throws the operation's error, `Refusal.notFinished` when the time is
  /// up, or `Refusal.wouldDeadlock`.
  @available(*, noasync, message: "await `value` instead")
  @discardableResult
  public func wait(timeout: Duration? = nil) throws -> Value {
    let code = try BlockingCall.make(for: .end(of: handle), within: timeout) {
      time in
      withHandle { oprun_op_wait($0, time) }
    }
    if code != OPRUN_E_FAILED { try check(code) }
    return try get()
  }

  /// The value of an operation that has ended, such as a dependency. Throws its error, or
  /// `Refusal.notFinished`.
  @inlinable
  public func get() throws -> Value { try outcome.get() }

  /// What the body returned, even if the operation was cancelled meanwhile. Nil before the end,
  /// and always for `Void`.
  public var returnedValue: Value? {
    guard state == .finished else { return nil }
    return withHandle(Self.storedValue)
  }

  @inlinable
  final var outcome: Result<Value, any Error> {
    withHandle { Self.outcome(of: $0, error: oprun_op_error($0)) }
  }

  @inlinable
  static func outcome(of op: OpaquePointer?, error: OpaquePointer?) -> Result<Value, any Error> {
    if let error { return .failure(DomainError(retaining: error).swiftError) }
    if Value.self == Void.self { return .success(unsafeBitCast((), to: Value.self)) }
    return storedValue(of: op).map(Result.success) ?? .failure(Refusal.badArgument)
  }

  /// An empty race has no value, and a namesake from `addUnique` may have another type of value.
  @inlinable
  static func storedValue(of op: OpaquePointer?) -> Value? {
    guard let result = oprun_op_result(op), Box.type(in: result) == Value.self else { return nil }
    return Box.peek(result, as: Value.self)
  }
}
