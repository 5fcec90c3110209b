import COpRun

/// The context of a body, a completion or both. The completion, which always runs, frees it.
///
/// C functions cannot be generic, so they call through this class.
class Job {
  func run(_ attempt: Attempt) {}
  func complete(_ op: OpaquePointer?) {}

  final func retain() -> UnsafeMutableRawPointer { Unmanaged.passRetained(self).toOpaque() }

  /// Makes an operation with this job as its body and its first completion.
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
final class PlainJob<Value: Sendable>: Job {
  private let body: (@Sendable (Attempt) throws -> Value)?
  private let completion: Op<Value>.Completion?

  init(body: (@Sendable (Attempt) throws -> Value)?, completion: Op<Value>.Completion?) {
    self.body = body
    self.completion = completion
  }

  override func run(_ attempt: Attempt) {
    do {
      if let body { try check(attempt.store(body(attempt))) }
    } catch {
      attempt.fail(error)
    }
  }

  override func complete(_ op: OpaquePointer?) { completion?(Op<Value>.outcome(of: op)) }
}

/// A body that starts work, which finishes the operation later.
final class AsyncJob: Job {
  private let begin: @Sendable (Attempt) -> Void

  init(begin: @escaping @Sendable (Attempt) -> Void) { self.begin = begin }

  override func run(_ attempt: Attempt) { begin(attempt) }
}
