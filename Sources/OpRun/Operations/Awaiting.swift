import COpRun
import Synchronization

extension AnyOp {
  /// NOT_FINISHED until it has ended and its completions have run.
  @inlinable
  final func poll() -> oprun_code { withHandle { oprun_op_wait($0, 0) } }

  /// Waits for the end.
  final func ended() async throws { try await Waiter().wait(for: self) }

  /// Waits for the end, and passes a cancel of the task on.
  @usableFromInline
  final func endedOrCancelled() async throws {
    let waiter = Waiter()
    try await withTaskCancellationHandler {
      try await waiter.wait(for: self)
    } onCancel: {
      cancel()
      // It would not end until it is added, which may be never.
      if state == .created { waiter.resume(with: .failure(CancellationError())) }
    }
  }

  /// A cancelled task expects Swift's own error for what its cancel ended.
  @usableFromInline
  final func checkTaskCancellation() throws(CancellationError) {
    guard Task.isCancelled, case .cancelled? = failure?.swiftError as? OpError else { return }
    throw CancellationError()
  }
}

/// A task that waits. The first to resume it wins, and may come before it has suspended.
private final class Waiter: Sendable {
  private struct Fields {
    var continuation: UnsafeContinuation<Void, any Error>?
    var result: Result<Void, any Error>?
  }

  private let fields = Mutex(Fields())

  func wait(for operation: AnyOp) async throws {
    ActorWork.noteAwaited(operation.handle)
    let context = Unmanaged.passRetained(self)
    let wake: oprun_completion_fn = {
      Unmanaged<Waiter>.fromOpaque($2!).takeRetainedValue().resume(with: .success(()))
    }
    do {
      try operation.call { oprun_op_on_complete($0, nil, wake, context.toOpaque()) }
    } catch {
      context.release()
      // A closed queue takes no completion for an operation that has ended.
      if operation.state == .finished { return }
      throw error
    }
    try await withUnsafeThrowingContinuation { continuation in
      update { $0.continuation = continuation }
    }
  }

  func resume(with result: Result<Void, any Error>) { update { $0.result = $0.result ?? result } }

  private func update(_ change: (inout Fields) -> Void) {
    let ready = fields.withLock { fields in
      change(&fields)
      return fields.result.map { (fields.continuation.take(), $0) }
    }
    if let (continuation, result) = ready { continuation?.resume(with: result) }
  }
}
