import COpRun

/// An operation that ends with a `Value` or an error. Set it up, then add it.
public class Op<Value: Sendable>: AnyOp, @unchecked Sendable {
  public typealias Completion = @Sendable (Result<Value, any Error>) -> Void

  @usableFromInline
  override init(owning handle: OpaquePointer) { super.init(owning: handle) }

  /// A plain operation: it runs `body` on a thread of its queue.
  @inlinable
  public convenience init(_ body: @escaping @Sendable (Attempt) throws -> Value) {
    self.init(owning: makePlainOperation(Box.make(AttemptJob(body))))
  }

  @inlinable
  public convenience init(_ body: @escaping @Sendable () throws -> Value) {
    self.init(owning: makePlainOperation(Box.make(PlainJob(body))))
  }

  /// An async operation: it runs `body` in a task, and keeps its slot but no thread meanwhile.
  /// Cancelling the operation, or a timeout, cancels the task.
  public convenience init(_ body: @escaping @Sendable (Attempt) async throws -> Value) {
    self.init(job: AsyncJob { attempt in Self.runTask(body, in: attempt) })
  }

  public convenience init(_ body: @escaping @Sendable () async throws -> Value) {
    self.init { (_: Attempt) in try await body() }
  }

  /// An operation with no body: a join, or with a delay a timer.
  public convenience init() where Value == Void {
    self.init(owning: allocated(oprun_op_create(nil, nil)))
  }

  private convenience init(job: AsyncJob) {
    self.init(owning: makeAsyncOperation(job))
  }

  /// An async operation for an API with callbacks. It keeps its slot until `body` throws or the
  /// finisher is used, which must happen even when it is cancelled.
  public static func withFinisher(_ body: @escaping @Sendable (Finisher<Value>) throws -> Void)
    -> Op<Value>
  {
    let job = AsyncJob { attempt in
      let finisher = Finisher<Value>(attempt)
      do { try body(finisher) } catch { finisher.finish(with: .failure(error)) }
    }
    return Op(job: job)
  }

  private static func runTask(
    _ body: @escaping @Sendable (Attempt) async throws -> Value, in attempt: Attempt
  ) {
    let task = Task {
      do {
        attempt.finish(with: .success(try await body(attempt)))
      } catch {
        attempt.finish(with: Result<Value, any Error>.failure(error))
      }
    }
    // Refused if the task has already finished, which leaves nothing to cancel.
    try? attempt.onCancel { task.cancel() }
  }
}

// MARK: The outcome

extension Op {
  /// Registers a completion. It runs exactly once, whatever happens to the operation: on `queue`,
  /// or else on the operation's own, before dependents start.
  @discardableResult
  public func onComplete(on queue: Queue? = nil, _ completion: @escaping Completion) throws(Refusal)
    -> Self
  {
    defer { extendLifetime(queue) }
    try handOver(Box.make(CompletionJob(completion))) { context in
      withHandle { oprun_op_on_complete($0, queue?.handle, completeJob, context) }
    }
    return self
  }

  /// Waits for the end. Cancelling the waiting task cancels the operation, and the wait goes on
  /// until the operation has ended.
  @inlinable
  public var value: Value {
    get async throws {
      let code = poll()
      if code == OPRUN_OK { return try withHandle { Self.outcome(of: $0, error: nil) }.get() }
      if code == OPRUN_E_NOT_FINISHED {
        try await withTaskCancellationHandler {
          try await ended()
        } onCancel: {
          cancel()
        }
      }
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
    let timeout = try milliseconds(timeout)
    let code = withHandle { oprun_op_wait($0, timeout) }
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

  /// NOT_FINISHED until it has ended and its completions have run.
  @inlinable
  final func poll() -> oprun_code { withHandle { oprun_op_wait($0, 0) } }

  @usableFromInline
  func ended() async throws {
    try await withCheckedThrowingContinuation { (continuation: CheckedContinuation<Void, _>) in
      do {
        try onComplete { _ in continuation.resume() }
      } catch {
        // A closed queue takes no completion for an operation that has ended.
        continuation.resume(with: state == .finished ? .success(()) : .failure(error))
      }
    }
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
