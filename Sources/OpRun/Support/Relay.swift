/// Makes an `async` closure callable by the runtime. One task, which inherits from the caller,
/// passes it each input in order, and ends when the returned closure is let go.
@usableFromInline
func relaying<Input: Sendable>(to receiver: sending @escaping @isolated(any) (Input) async -> Void)
  -> @Sendable (Input) -> Void
{
  nonisolated(unsafe) let receiver = receiver
  return relaying(on: receiver.isolation) { await receiver($0) }
}

func relaying<Input: Sendable>(
  on actor: (any Actor)?, to receiver: @escaping @Sendable (Input) async -> Void
) -> @Sendable (Input) -> Void {
  let (inputs, continuation) = AsyncStream<Input>.makeStream()
  let isOnMain = actor.map(ActorWork.init) == .main
  if isOnMain { ActorWork.mainRelays.add(1, ordering: .relaxed) }
  Task {
    for await input in inputs { await receiver(input) }
    if isOnMain { ActorWork.mainRelays.subtract(1, ordering: .relaxed) }
  }
  let sender = Sender(continuation: continuation)
  return { sender.continuation.yield($0) }
}

private final class Sender<Input: Sendable>: Sendable {
  let continuation: AsyncStream<Input>.Continuation

  init(continuation: AsyncStream<Input>.Continuation) { self.continuation = continuation }
  deinit { continuation.finish() }
}
