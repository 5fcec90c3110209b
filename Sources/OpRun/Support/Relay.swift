/// Makes an `async` closure callable by the runtime. One task, which inherits from the caller,
/// passes it each input in order, and ends when the returned closure is let go.
@usableFromInline
func relaying<Input: Sendable>(to receiver: sending @escaping (Input) async -> Void)
  -> @Sendable (Input) -> Void
{
  let (inputs, continuation) = AsyncStream<Input>.makeStream()
  Task { for await input in inputs { await receiver(input) } }
  let sender = Sender(continuation: continuation)
  return { sender.continuation.yield($0) }
}

private final class Sender<Input: Sendable>: Sendable {
  let continuation: AsyncStream<Input>.Continuation

  init(continuation: AsyncStream<Input>.Continuation) { self.continuation = continuation }
  deinit { continuation.finish() }
}
