import COpRun

/// The context of a body, a completion or both. The completion, which always runs, frees it.
///
/// C functions cannot be generic, so they call through this class. The calls that make a job or
/// read a value are inlinable, so that the caller looks up their generic types once, not each time.
@usableFromInline
class Job {
  @inlinable init() {}

  func run(_ attempt: Attempt) {}
  func complete(_ op: OpaquePointer?) {}

  final func retain() -> UnsafeMutableRawPointer { Unmanaged.passRetained(self).toOpaque() }

  /// Makes an operation with this job as its body and its first completion.
  @usableFromInline
  final func makeOperation(_ create: (oprun_fn?, UnsafeMutableRawPointer?) -> OpaquePointer?)
    -> OpaquePointer
  {
    let context = retain()
    let op = allocated(create(runJob, context))
    return allocated(oprun_op_on_complete(op, nil, completeJob, context) == OPRUN_OK ? op : nil)
  }
}

func runJob(op: OpaquePointer?, context: UnsafeMutableRawPointer?) {
  Unmanaged<Job>.fromOpaque(context!).takeUnretainedValue().run(Attempt(handle: op))
}

func completeJob(op: OpaquePointer?, error: OpaquePointer?, context: UnsafeMutableRawPointer?) {
  Unmanaged<Job>.fromOpaque(context!).takeRetainedValue().complete(op)
}

/// A body that returns its value, a completion that receives it, or both.
@usableFromInline
final class PlainJob<Value: Sendable>: Job {
  // A field for each form of body, since wrapping one in the other would allocate.
  @usableFromInline let body: (@Sendable () throws -> Value)?
  @usableFromInline let attemptBody: (@Sendable (Attempt) throws -> Value)?
  @usableFromInline let completion: Op<Value>.Completion?
  // Swift specialises these closures for the caller's `Value`, as it never does an override.
  @usableFromInline let runBody: (PlainJob, Attempt) throws -> Void
  @usableFromInline let runCompletion: (PlainJob, OpaquePointer?) -> Void

  @inlinable
  init(
    body: (@Sendable () throws -> Value)? = nil,
    attemptBody: (@Sendable (Attempt) throws -> Value)? = nil,
    completion: Op<Value>.Completion? = nil
  ) {
    self.body = body
    self.attemptBody = attemptBody
    self.completion = completion
    runBody = { job, attempt in
      if let body = job.body { try attempt.store(body()) }
      if let body = job.attemptBody { try attempt.store(body(attempt)) }
    }
    runCompletion = { job, op in job.completion?(Op<Value>.outcome(of: op)) }
  }

  override func run(_ attempt: Attempt) {
    do { try runBody(self, attempt) } catch { attempt.fail(error) }
  }

  override func complete(_ op: OpaquePointer?) { runCompletion(self, op) }
}

/// A body with no outcome, which spares it the cost of generic code.
final class SilentJob: Job {
  private let body: @Sendable () -> Void

  init(body: @escaping @Sendable () -> Void) { self.body = body }

  override func run(_ attempt: Attempt) { body() }
}

/// A body that starts work, which finishes the operation later.
final class AsyncJob: Job {
  private let begin: @Sendable (Attempt) -> Void

  init(begin: @escaping @Sendable (Attempt) -> Void) { self.begin = begin }

  override func run(_ attempt: Attempt) { begin(attempt) }
}
