import COpRun
import Synchronization

/// An `async` body, and a task for each of its attempts.
///
/// Only a task that is made by the body's creator can inherit its task-locals and priority. So the
/// first task is made at once and held back, and each task makes the one for the next attempt.
@usableFromInline
final class TaskJob: @unchecked Sendable {
  /// It stores its value in the operation. Running on the body's actor saves a hop at its return.
  @usableFromInline
  typealias Body = (isolated (any Actor)?, OpaquePointer?, Attempt?) async throws -> Void

  @usableFromInline
  enum Form {
    case bare
    case withAttempt
    /// The body hands its attempt to a finisher, which may end it before or after the return.
    case withFinisher
  }

  /// Whether another run may follow a success.
  let repeats = Atomic(false)
  private let form: Form
  private let work: ActorWork?

  // The operation's attempts and its completion use these one after another, and each waits for
  // the cancel handler of the attempt before it.
  private var body: Body?
  private var isolation: (any Actor)?
  private var op: OpaquePointer?
  private var attempt: AttemptState?
  private var task: Task<Void, Never>?
  private var next: HeldTask?

  @usableFromInline
  init(isolation: (any Actor)?, form: Form, body: @escaping Body) {
    self.body = body
    self.isolation = isolation
    self.form = form
    work = isolation.map(ActorWork.init)
    next = makeTask()
  }

  /// The operation keeps this object until its completion.
  func makeOperation() -> OpaquePointer {
    let context = Unmanaged.passRetained(self).toOpaque()
    let start: oprun_fn = { Unmanaged<TaskJob>.fromOpaque($1!).takeUnretainedValue().start($0) }
    let op = completing(oprun_op_create_async(start, context), context: context) { op, _, context in
      Unmanaged<TaskJob>.fromOpaque(context!).takeRetainedValue().tearDown(op)
    }
    work?.insert(op)
    return op
  }

  private func makeTask() -> HeldTask {
    HeldTask { Task { @Holder in if body != nil { await run(on: isolation) } } }
  }

  private func start(_ op: OpaquePointer?) {
    // There is no next task if C code made the operation repeat.
    let held = next.take() ?? makeTask()
    self.op = op
    task = held.task
    attempt = form == .bare ? nil : AttemptState(of: op)
    if work != nil { ActorWork.taskStarted(of: op!) }
    let cancel: oprun_fn = { Unmanaged<TaskJob>.fromOpaque($1!).takeUnretainedValue().cancel() }
    oprun_op_on_cancel(op, cancel, Unmanaged.passUnretained(self).toOpaque())
    held.start()
  }

  private func run(on actor: isolated (any Actor)?) async {
    let op = op
    if work != nil { ActorWork.taskArrived(of: op!, withFinisher: form == .withFinisher) }
    defer { if work != nil { ActorWork.taskEnded(of: op!) } }
    if form == .withFinisher { next = makeTask() }
    var failure: (any Error)?
    do { try await body!(actor, op, attempt.map(Attempt.init)) } catch { failure = error }
    if form == .withFinisher { return }
    if failure != nil || repeats.load(ordering: .relaxed) { next = makeTask() }
    attempt?.end()
    finish(op, throwing: failure)
  }

  private func cancel() {
    // The handler goes first: the task could end, and drop it, as soon as it is cancelled.
    attempt?.runHandler()
    task?.cancel()
  }

  private func tearDown(_ op: OpaquePointer?) {
    if work != nil { ActorWork.remove(op!) }
    (body, isolation, attempt, task) = (nil, nil, nil, nil)
    // With no body, a task that was not needed ends at once.
    next.take()?.start()
  }
}
