import COpRun
import Dispatch
import Synchronization

/// The type of `Queue.main`: a loop queue that the main dispatch queue drains.
public final class MainQueue: Queue, @unchecked Sendable {
  /// Short enough to leave the main queue's other work, such as drawing, its turn.
  private static let budgetMilliseconds: Int64 = 4
  private static let exists = Atomic(false)

  private let source: any DispatchSourceRead

  fileprivate init() {
    nonisolated(unsafe) let loop = allocated(oprun_loop_create("main", UInt32(OPRUN_SERIAL)))
    source = DispatchSource.makeReadSource(fileDescriptor: oprun_loop_fd(loop), queue: .main)
    super.init(owning: loop)
    source.setEventHandler { @Sendable in
      // After dispatchMain(), or under an async main on Linux, the main queue changes threads.
      oprun_loop_adopt(loop)
      oprun_loop_drain(loop, Self.budgetMilliseconds)
    }
    source.activate()
    Self.exists.store(true, ordering: .releasing)
  }

  /// `Queue.main`, unless nothing has used it yet.
  static var made: MainQueue? { exists.load(ordering: .acquiring) ? main : nil }

  var isIdle: Bool { oprun_queue_wait(handle, 0) == OPRUN_OK }
  var needsDrain: Bool { isReadable(oprun_loop_fd(handle)) }

  // The runtime refuses the loop's owner a wait for its work. But the owner is whichever thread
  // made or last drained it, which may since have gone on to other work.

  /// For a thread that blocks the main actor.
  func adopt() { oprun_loop_adopt(handle) }

  /// For a wait that leaves the main actor free.
  static func asStranger(_ wait: () -> oprun_code) -> oprun_code {
    let code = wait()
    guard code == OPRUN_E_WOULD_DEADLOCK, let made else { return code }
    let adopted = DispatchSemaphore(value: 0)
    DispatchQueue(label: "oprun.main").async {
      made.adopt()
      adopted.signal()
    }
    adopted.wait()
    return wait()
  }
}

extension Queue {
  /// A serial queue whose callbacks run on the main actor. It needs no draining.
  public static let main = MainQueue()
}

// MARK: Closures that run on it are @MainActor

extension MainQueue {
  // These are generic only to differ from those of `Queue`, which an extension cannot override.

  public func submit<Ignored>(_ body: @escaping @MainActor () -> Ignored) throws(Refusal) {
    try (self as Queue).submit { MainActor.assumeIsolated { _ = body() } }
  }

  @inlinable
  public func spawn<Value: Sendable>(
    needs dependencies: some Sequence<AnyOp> = [], _ body: @escaping @MainActor () throws -> Value
  ) throws(Refusal) -> Op<Value> {
    try add(Op { try MainActor.assumeIsolated(body) }, needing: Array(dependencies))
  }
}

extension Queue {
  @inlinable
  public func submit<Value: Sendable>(
    completingOn queue: MainQueue, _ body: sending @escaping (Attempt) throws -> Value,
    completion: @escaping @MainActor (Result<Value, any Error>) -> Void
  ) throws(Refusal) {
    try submit(completingOn: queue as Queue, body, completion: assumingMainActor(completion))
  }

  @inlinable
  public func submit<Value: Sendable>(
    completingOn queue: MainQueue, _ body: sending @escaping () throws -> Value,
    completion: @escaping @MainActor (Result<Value, any Error>) -> Void
  ) throws(Refusal) {
    try submit(completingOn: queue as Queue, body, completion: assumingMainActor(completion))
  }

  /// A completion that is marked `@MainActor` runs on `Queue.main`.
  @_disfavoredOverload
  public func submit<Value: Sendable>(
    _ body: sending @escaping (Attempt) throws -> Value,
    completion: @escaping @MainActor (Result<Value, any Error>) -> Void
  ) throws(Refusal) {
    try submit(completingOn: .main, body, completion: completion)
  }

  @_disfavoredOverload
  public func submit<Value: Sendable>(
    _ body: sending @escaping () throws -> Value,
    completion: @escaping @MainActor (Result<Value, any Error>) -> Void
  ) throws(Refusal) {
    try submit(completingOn: .main, body, completion: completion)
  }
}

extension Op {
  @discardableResult
  @inlinable
  public func onComplete(
    on queue: MainQueue, _ completion: @escaping @MainActor (Result<Value, any Error>) -> Void
  ) throws(Refusal) -> Self {
    try onComplete(on: queue as Queue, assumingMainActor(completion))
  }

  /// A completion that is marked `@MainActor` runs on `Queue.main`.
  @_disfavoredOverload
  @discardableResult
  public func onComplete(_ completion: @escaping @MainActor (Result<Value, any Error>) -> Void)
    throws(Refusal) -> Self
  {
    try onComplete(on: .main, completion)
  }
}

extension AnyOp {
  @discardableResult
  public func observe(on queue: MainQueue, _ observer: @escaping @MainActor (Event) -> Void)
    throws(Refusal) -> Self
  {
    try observe(on: queue as Queue, assumingMainActor(observer))
  }

  /// An observer that is marked `@MainActor` runs on `Queue.main`.
  @_disfavoredOverload
  @discardableResult
  public func observe(_ observer: @escaping @MainActor (Event) -> Void) throws(Refusal) -> Self {
    try observe(on: .main, observer)
  }
}

@inlinable
func assumingMainActor<Input: Sendable>(_ body: @escaping @MainActor (Input) -> Void)
  -> @Sendable (Input) -> Void
{
  { input in MainActor.assumeIsolated { body(input) } }
}
