import COpRun

// The overloads for closures follow one plan, here and elsewhere:
// - A synchronous body is nonisolated, since it runs on a thread of its queue. It must not inherit:
//   in a `@MainActor` type every closure would, also one that touches no state and only blocks.
// - An `async` body inherits its creator's actor, as the closure of a `Task` does.
// - A synchronous body that is marked `@MainActor` runs as an `async` one. It needs an overload,
//   or the compiler would choose the first kind and then reject the closure.

/// An operation that ends with a `Value` or an error. Set it up, then add it.
public class Op<Value: Sendable>: AnyOp, @unchecked Sendable {
  public typealias Completion = (Result<Value, any Error>) -> Void

  @usableFromInline
  override init(owning handle: OpaquePointer) { super.init(owning: handle) }

  @usableFromInline
  override init(_ job: TaskJob) { super.init(job) }

  /// A plain operation: it runs `body` on a thread of its queue.
  @inlinable
  public convenience init(_ body: sending @escaping (Attempt) throws -> Value) {
    self.init(owning: makePlainOperation(Box.make(AttemptJob(returning: body))))
  }

  @inlinable
  public convenience init(_ body: sending @escaping () throws -> Value) {
    self.init(owning: makePlainOperation(Box.make(PlainJob(body))))
  }

  /// An async operation: it runs `body` in a task, and keeps its slot but no thread meanwhile.
  /// The task inherits the caller's actor, task-locals and priority. Cancelling the operation, or
  /// a timeout, cancels the task.
  @inlinable
  public convenience init(
    @_inheritActorContext @_implicitSelfCapture
    _ body: sending @escaping @isolated(any) (Attempt) async throws -> Value
  ) {
    nonisolated(unsafe) let body = body
    let job = TaskJob(isolation: body.isolation, form: .withAttempt) { _, op, attempt in
      try store(await body(attempt!), in: op)
    }
    self.init(job)
  }

  @inlinable
  public convenience init(
    @_inheritActorContext @_implicitSelfCapture
    _ body: sending @escaping @isolated(any) () async throws -> Value
  ) {
    nonisolated(unsafe) let body = body
    let job = TaskJob(isolation: body.isolation, form: .bare) { _, op, _ in
      try store(await body(), in: op)
    }
    self.init(job)
  }

  public convenience init(_ body: @escaping @MainActor (Attempt) throws -> Value) {
    self.init { @MainActor attempt async throws in try body(attempt) }
  }

  public convenience init(_ body: @escaping @MainActor () throws -> Value) {
    self.init { @MainActor () async throws in try body() }
  }

  /// An operation with no body: a join, or with a delay a timer.
  public convenience init() where Value == Void {
    self.init(owning: allocated(oprun_op_create(nil, nil)))
  }

  /// An async operation for an API with callbacks. It keeps its slot until `body` throws or the
  /// finisher is used, which must happen even when it is cancelled.
  public static func withFinisher(_ body: sending @escaping (Finisher<Value>) throws -> Void)
    -> Op<Value>
  {
    let job = AttemptJob { attempt in
      let finisher = Finisher<Value>(attempt)
      do { try body(finisher) } catch { finisher.finish(with: .failure(error)) }
    }
    return Op(owning: makeAsyncOperation(job))
  }

  public static func withFinisher(
    @_inheritActorContext @_implicitSelfCapture
    _ body: sending @escaping @isolated(any) (Finisher<Value>) async throws -> Void
  ) -> Op<Value> {
    nonisolated(unsafe) let body = body
    return inTask(on: body.isolation) { _, finisher in try await body(finisher) }
  }

  public static func withFinisher(_ body: @escaping @MainActor (Finisher<Value>) throws -> Void)
    -> Op<Value>
  {
    inTask(on: MainActor.shared) { _, finisher in try await body(finisher) }
  }

  /// An operation whose attempt ends as the operation that `body` returns does. If that has not
  /// been added, it runs in this one's slot, and a cancel or a timeout reaches it. So a body that
  /// builds a `Compound` retries or repeats it as a whole.
  public static func delegating(_ body: sending @escaping (Attempt) throws -> Op<Value>)
    -> Op<Value>
  {
    let job = AttemptJob { attempt in
      defer { attempt.state.end() }
      finish(attempt.state.op, with: try body(attempt))
    }
    return Op(owning: makePlainOperation(Box.make(job)))
  }

  public static func delegating(
    @_inheritActorContext @_implicitSelfCapture
    _ body: sending @escaping @isolated(any) (Attempt) async throws -> Op<Value>
  ) -> Op<Value> {
    nonisolated(unsafe) let body = body
    return inTask(on: body.isolation) { $1.finish(delegatingTo: try await body($1.attempt)) }
  }

  public static func delegating(_ body: @escaping @MainActor (Attempt) throws -> Op<Value>)
    -> Op<Value>
  {
    inTask(on: MainActor.shared) { $1.finish(delegatingTo: try await body($1.attempt)) }
  }

  private static func inTask(
    on actor: (any Actor)?,
    _ body: @escaping @Sendable (isolated (any Actor)?, Finisher<Value>) async throws -> Void
  ) -> Op<Value> {
    let job = TaskJob(isolation: actor, form: .withFinisher) { actor, _, attempt in
      let finisher = Finisher<Value>(attempt!)
      do { try await body(actor, finisher) } catch { finisher.finish(with: .failure(error)) }
    }
    return Op(job)
  }
}
