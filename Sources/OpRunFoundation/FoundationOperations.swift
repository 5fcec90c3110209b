import Foundation
import OpRun
import Synchronization

extension Queue {
  /// Runs a Foundation operation on this queue, as `Op.running` describes.
  @discardableResult
  public func addOperation(_ operation: Operation) throws(Refusal) -> Op<Void> {
    try add(Op.running(operation))
  }
}

extension Op {
  /// An operation that starts a Foundation operation, synchronous or not, and keeps its slot until
  /// that has finished. `output` then reads its value, or throws its error.
  ///
  /// It takes the operation's name and priority, and holds no slot until that is ready. A cancel of
  /// either ends both as cancelled. Throws `Refusal.alreadyAdded` if the operation has started or
  /// is wrapped already.
  public static func running<Wrapped: Operation>(
    _ operation: Wrapped, output: sending @escaping (Wrapped) throws -> Value
  ) throws(Refusal) -> Op<Value> {
    // It is called once at most.
    nonisolated(unsafe) let output = output
    let runner = try Runner(operation)
    return try runner.makeOp { try output(operation) }
      .onComplete { runner.opEnded(with: $0) }
      .setName(operation.name).setPriority(operation.queuePriority.rawValue)
  }

  public static func running(_ operation: Operation) throws(Refusal) -> Op<Void>
  where Value == Void {
    try running(operation) { _ in }
  }
}

/// Does for one Foundation operation what an `OperationQueue` would.
private final class Runner: Sendable {
  /// Linux has no KVO, and the completion block is the user's. So a dependent reports each finish.
  private static let reporters = OperationQueue()

  private let operation: Operation
  private let hasStarted = Atomic(false)

  init(_ operation: Operation) throws(Refusal) {
    guard !operation.isExecuting, !operation.isFinished else { throw .alreadyAdded }
    guard WrappedOperations.insert(operation) else { throw .alreadyAdded }
    self.operation = operation
  }

  func makeOp<Value>(_ output: @escaping @Sendable () throws -> Value) throws(Refusal) -> Op<Value>
  {
    let op = Op<Value>.withFinisher { [self] finisher in
      // A Foundation operation runs once.
      finisher.attempt.stopRetrying()
      finisher.attempt.stopRepeating()
      // It was given a dependency after it was wrapped, and Foundation would trap on a start.
      guard operation.isReady else {
        finisher.finish(delegatingTo: try makeOp(output))
        return
      }
      try finisher.attempt.onCancel { [operation] in operation.cancel() }
      start { [operation] in
        let isOwnCancel = operation.isCancelled && !finisher.attempt.isCancelled
        if isOwnCancel { finisher.attempt.operation?.cancel() }
        finisher.finish(with: Result(catching: output))
      }
    }
    guard !operation.isReady else { return op }
    let readiness = Promise<Void>()
    let watcher = Task {
      try await waitUntilReady()
      readiness.finish(with: .success(()))
    }
    return try op.follows(readiness).onComplete { _ in watcher.cancel() }
  }

  /// Foundation finishes even a cancelled operation by starting it, and its dependents and its
  /// completion block wait for that. One that was never added is left as it was.
  func opEnded<Value>(with outcome: Result<Value, any Error>) {
    if case .failure(OpError.abandoned) = outcome { return unregister() }
    guard !hasStarted.load(ordering: .relaxed) else { return unregister() }
    operation.cancel()
    guard !operation.isReady else { return start(then: unregister) }
    Task {
      try await waitUntilReady()
      start(then: unregister)
    }
  }

  private func start(then finished: @escaping @Sendable () -> Void) {
    // Some subclasses finish inside `cancel`, without a start.
    if !hasStarted.exchange(true, ordering: .relaxed), !operation.isFinished { operation.start() }
    guard !operation.isFinished else { return finished() }
    let reporter = BlockOperation(block: finished)
    reporter.addDependency(operation)
    Self.reporters.addOperation(reporter)
  }

  private func unregister() { WrappedOperations.remove(operation) }

  /// Waits for the dependencies that are wrapped too. Without KVO, all else must be polled.
  private func waitUntilReady() async throws {
    for dependency in operation.dependencies where !operation.isReady {
      _ = await WrappedOperations.removal(of: dependency)?.result
    }
    var pause = Duration.microseconds(100)
    while !operation.isReady {
      try await Task.sleep(for: pause)
      pause = min(pause * 2, .milliseconds(50))
    }
  }
}
