import COpRun

// The contexts of bodies and completions. Each is in a box, which its completion frees.
//
// C functions cannot be generic, so a generic job starts with a closure that knows its type, and
// the order of its fields matters. The calls that make a job or read a value are inlinable, so that
// Swift specialises them for the caller's `Value`.

/// What a body's context starts with. It gets that context.
@usableFromInline
struct BodyEntry {
  @usableFromInline let call: (UnsafeMutableRawPointer?, Attempt) throws -> Void

  @inlinable
  init(_ call: @escaping (UnsafeMutableRawPointer?, Attempt) throws -> Void) { self.call = call }
}

/// A body that returns its value.
@usableFromInline
struct PlainJob<Value> {
  @usableFromInline let entry: BodyEntry
  @usableFromInline let body: @Sendable () throws -> Value

  @inlinable
  init(_ body: @escaping @Sendable () throws -> Value) {
    entry = BodyEntry { job, attempt in try attempt.store(Box.peek(job, as: Self.self).body()) }
    self.body = body
  }
}

/// The same with an attempt. Wrapping one form of body in the other would allocate.
@usableFromInline
struct AttemptJob<Value> {
  @usableFromInline let entry: BodyEntry
  @usableFromInline let body: @Sendable (Attempt) throws -> Value

  @inlinable
  init(_ body: @escaping @Sendable (Attempt) throws -> Value) {
    entry = BodyEntry { try $1.store(Box.peek($0, as: Self.self).body($1)) }
    self.body = body
  }
}

/// What a completion's context starts with. It gets that context, the operation and its error.
@usableFromInline
struct CompletionEntry {
  @usableFromInline
  typealias Call = (UnsafeMutableRawPointer?, OpaquePointer?, OpaquePointer?) -> Void
  @usableFromInline let call: Call

  @inlinable
  init(_ call: @escaping Call) { self.call = call }
}

@usableFromInline
struct CompletionJob<Value: Sendable> {
  @usableFromInline let entry: CompletionEntry
  @usableFromInline let completion: Op<Value>.Completion

  @inlinable
  init(_ completion: @escaping Op<Value>.Completion) {
    entry = CompletionEntry { job, op, error in
      Box.peek(job, as: Self.self).completion(Op<Value>.outcome(of: op, error: error))
    }
    self.completion = completion
  }
}

/// A body and a completion that share a context.
@usableFromInline
struct FullJob<Value: Sendable, Body> {
  @usableFromInline let completion: CompletionJob<Value>
  @usableFromInline let body: Body

  @inlinable
  init(_ body: Body, completion: @escaping Op<Value>.Completion) {
    self.completion = CompletionJob(completion)
    self.body = body
  }
}

/// A body with no outcome, which spares it the cost of generic code.
struct SilentJob {
  let body: @Sendable () -> Void
}

/// A body that starts work, which finishes the operation later.
struct AsyncJob {
  let begin: @Sendable (Attempt) -> Void
}

/// Makes an operation of a boxed `PlainJob` or `AttemptJob`.
@usableFromInline
func makePlainOperation(_ job: UnsafeMutableRawPointer) -> OpaquePointer {
  freeingAtEnd(job, of: oprun_op_create(runJob, job))
}

func makeAsyncOperation(_ job: AsyncJob) -> OpaquePointer {
  let job = Box.make(job)
  let run: oprun_fn = { Box.peek($1, as: AsyncJob.self).begin(Attempt(handle: $0)) }
  return freeingAtEnd(job, of: oprun_op_create_async(run, job))
}

private func freeingAtEnd(_ job: UnsafeMutableRawPointer, of op: OpaquePointer?) -> OpaquePointer {
  allocated(oprun_op_on_complete(op, nil, freeJob, job) == OPRUN_OK ? op : nil)
}

func runJob(op: OpaquePointer?, job: UnsafeMutableRawPointer?) {
  let attempt = Attempt(handle: op)
  do { try Box.peek(job, as: BodyEntry.self).call(job, attempt) } catch { attempt.fail(error) }
}

func runFullJob(op: OpaquePointer?, job: UnsafeMutableRawPointer?) {
  runJob(op: op, job: job! + MemoryLayout<CompletionJob<Void>>.size)
}

func runSilentJob(op: OpaquePointer?, job: UnsafeMutableRawPointer?) {
  Box.peek(job, as: SilentJob.self).body()
}

func completeJob(op: OpaquePointer?, error: OpaquePointer?, job: UnsafeMutableRawPointer?) {
  Box.peek(job, as: CompletionEntry.self).call(job, op, error)
  releaseBox(job)
}

func freeJob(op: OpaquePointer?, error: OpaquePointer?, job: UnsafeMutableRawPointer?) {
  releaseBox(job)
}
