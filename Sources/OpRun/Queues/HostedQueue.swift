import COpRun

/// A queue that runs only on threads that the program lends it, so the pool's load cannot hold it
/// up. An `async` body starts on one of them, and goes on on Swift's executors once it suspends.
///
/// When it is let go, its work is cancelled, and the callbacks still due run on another thread.
public final class HostedQueue: Queue, @unchecked Sendable {
  public init(name: String? = nil, width: Int? = nil) throws(Refusal) {
    try checkName(name)
    super.init(owning: try check(oprun_queue_create_hosted(name, limit(width))))
  }

  /// Lends this thread until the queue is closed and has nothing left to do. False if the time ran
  /// out. Any number of threads may serve at once.
  @available(*, noasync)
  @discardableResult
  public func serve(timeout: Duration? = nil) throws(Refusal) -> Bool {
    try reaches(.progress(of: handle), within: timeout, oprun_queue_serve)
  }
}
