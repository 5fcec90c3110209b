import COpRun

/// An operation, whatever its value. Two are equal if they stand for the same operation.
///
/// Added work goes on when this object is let go. An operation that was never added then ends
/// with `OpError.abandoned`.
public class AnyOp: @unchecked Sendable {
  /// The `oprun_op *`, valid while this object lives.
  public final let handle: OpaquePointer
  /// Its `async` body, if it was made with one.
  private var job: TaskJob?

  @usableFromInline
  init(owning handle: OpaquePointer) { self.handle = handle }

  @usableFromInline
  init(_ job: TaskJob) {
    handle = job.makeOperation()
    self.job = job
  }

  /// Shares an `oprun_op *` that came from C. Nil for a bad handle.
  public init?(retaining handle: OpaquePointer?) {
    guard let handle, oprun_op_retain(handle) != nil else { return nil }
    self.handle = handle
  }

  deinit { oprun_op_release(handle) }

  /// Keeps this object alive for the call, since its last release could end the operation.
  @inlinable
  final func withHandle<Output>(_ use: (OpaquePointer) -> Output) -> Output {
    withExtendedLifetime(self) { use(handle) }
  }

  final func call(_ function: (OpaquePointer) -> oprun_code) throws(Refusal) {
    try check(withHandle(function))
  }
}

// MARK: Before it is added

extension AnyOp {
  /// For errors, diagnostics and look-up by name.
  @discardableResult
  public func setName(_ name: String?) throws(Refusal) -> Self {
    try checkName(name)
    try call { oprun_op_set_name($0, name) }
    return self
  }

  /// It starts after `dependency` has succeeded, and otherwise never runs.
  @discardableResult
  public func needs(_ dependency: AnyOp) throws(Refusal) -> Self {
    try call { op in dependency.withHandle { oprun_op_needs(op, $0) } }
    ActorWork.noteAwaited(dependency.handle)
    return self
  }

  /// It starts after `dependency` has ended in any way.
  @discardableResult
  public func follows(_ dependency: AnyOp) throws(Refusal) -> Self {
    try call { op in dependency.withHandle { oprun_op_follows(op, $0) } }
    ActorWork.noteAwaited(dependency.handle)
    return self
  }

  /// It waits this long, without a slot, once it is added and its dependencies are met.
  @discardableResult
  public func setDelay(_ delay: Duration) throws(Refusal) -> Self {
    let delay = try milliseconds(delay)
    try call { oprun_op_set_delay($0, delay) }
    return self
  }

  /// Cancels each attempt this long after it starts; a promise, this long after the call.
  @discardableResult
  public func setTimeout(_ timeout: Duration?) throws(Refusal) -> Self {
    let timeout = try milliseconds(timeout)
    try call { oprun_op_set_timeout($0, timeout) }
    return self
  }

  /// On its queue, ready operations of one key start in the order of adding, and one at a time
  /// unless `Queue.setKeyWidth` allows more.
  @discardableResult
  public func setKey(_ key: String) throws(Refusal) -> Self {
    try checkName(key)
    try call { oprun_op_set_key($0, key) }
    return self
  }

  /// After each success it runs again, every `period` from its first start. It ends at a cancel,
  /// an error that its retries do not cure, `Attempt.stopRepeating`, or the close of its queue.
  @discardableResult
  public func setRepeat(every period: Duration) throws(Refusal) -> Self {
    let period = try milliseconds(period)
    try call { oprun_op_set_repeat($0, period) }
    job?.repeats.store(true, ordering: .relaxed)
    return self
  }

  /// For clean-up: a cancel of its queue or its compound passes over it. A failure that it `needs`
  /// still ends it, so give it `follows`.
  @discardableResult
  public func shield() throws(Refusal) -> Self {
    try call(oprun_op_shield)
    return self
  }

  /// Instead of adding it: runs the body now, on this thread.
  public func start() throws(Refusal) { try call(oprun_op_start) }
}

// MARK: At any time

extension AnyOp {
  /// Ready operations start highest first. The default is 0.
  @discardableResult
  public func setPriority(_ priority: Int) throws(Refusal) -> Self {
    let priority: Int32 = try exactly(priority)
    try call { oprun_op_set_priority($0, priority) }
    return self
  }

  /// Repeats a body that throws, up to `maxAttempts` in all. The pause doubles, with jitter.
  @discardableResult
  public func setRetry(
    maxAttempts: Int, firstPause: Duration, maxPause: Duration? = nil
  ) throws(Refusal) -> Self {
    let attempts: UInt32 = try exactly(maxAttempts)
    let (first, longest) = (try milliseconds(firstPause), try milliseconds(maxPause))
    try call { oprun_op_set_retry($0, attempts, first, longest) }
    return self
  }

  /// Cancels it, its descendants and all that needs it. False if it is too late.
  @discardableResult
  public func cancel(reason: (any Error)? = nil) -> Bool {
    guard let reason else { return withHandle(oprun_op_cancel) == OPRUN_OK }
    return DomainError.wrapping(reason).withHandle { reason in
      withHandle { oprun_op_cancel_with($0, reason) } == OPRUN_OK
    }
  }

  /// The operation whose callback or piece this thread is in. An `async` body changes threads, so
  /// it uses `Attempt.operation`.
  public static var current: AnyOp? { AnyOp(retaining: oprun_op_current()) }

  public var state: State { State(rawValue: withHandle(oprun_op_state))! }
  /// True once it was cancelled or its attempt timed out.
  public var isCancelled: Bool { withHandle(oprun_op_is_cancelled) != 0 }
  /// How many times it has started.
  public var attempts: Int { Int(withHandle(oprun_op_attempts)) }
  /// From 0 to 1. A compound's is the mean of its children's.
  public var progress: Double { withHandle(oprun_op_progress) }
  public var name: String? { withHandle { string(oprun_op_name($0)) } }
  public var parent: AnyOp? { withHandle { AnyOp(retaining: oprun_op_parent($0)) } }

  /// What it needs and follows, until its completions have run.
  public var dependencies: [AnyOp] {
    withHandle { op in list { AnyOp(retaining: oprun_op_dependency(op, $0)) } }
  }

  /// The error that it ended with, as C sees it. Nil before the end, and for success.
  public var failure: DomainError? {
    guard state == .finished else { return nil }
    return withHandle { oprun_op_error($0).map(DomainError.init(retaining:)) }
  }
}

extension AnyOp: Hashable {
  public static func == (left: AnyOp, right: AnyOp) -> Bool { left.handle == right.handle }
  public func hash(into hasher: inout Hasher) { hasher.combine(handle) }
}
