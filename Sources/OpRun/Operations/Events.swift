import COpRun

extension AnyOp {
  /// States only advance, and may be skipped. The raw values are those of C.
  public enum State: Int32, Sendable {
    case created = 1
    /// For dependencies, a delay, a barrier or its compound.
    case waiting
    /// For a slot or a thread.
    case ready
    case running
    case finished
  }

  public enum Event: Hashable, Sendable {
    case reached(State)
    case cancelRequested
    case progressed(Double)

    fileprivate init(_ event: Int32, of op: OpaquePointer?) {
      switch Int(event) {
      case OPRUN_CANCEL_REQUESTED: self = .cancelRequested
      case OPRUN_PROGRESSED: self = .progressed(oprun_op_progress(op))
      default: self = .reached(State(rawValue: event)!)
      }
    }
  }

  /// The observer gets the present state (unless `created`), then each event in order, one at a
  /// time. `.reached(.finished)` is the last, and always comes.
  @_disfavoredOverload
  @discardableResult
  public func observe(
    on queue: Queue? = nil, _ observer: sending @escaping (Event) -> Void
  ) throws(Refusal) -> Self {
    defer { extendLifetime(queue) }
    try handOver(Box.make(Observer(notify: observer))) { context in
      withHandle { oprun_op_observe($0, queue?.handle, deliverEvent, context) }
    }
    return self
  }

  /// An `async` observer runs as an `async` completion does, and still gets one event at a time.
  @discardableResult
  public func observe(
    @_inheritActorContext @_implicitSelfCapture
    _ observer: sending @escaping @isolated(any) (Event) async -> Void
  ) throws(Refusal) -> Self {
    try observe(on: nil, relaying(to: observer))
  }

  /// The same events as a sequence. Leaving it early does not cancel the operation.
  public func events() throws(Refusal) -> AsyncStream<Event> {
    let (stream, continuation) = AsyncStream<Event>.makeStream()
    try observe { event in
      continuation.yield(event)
      if event == .reached(.finished) { continuation.finish() }
    }
    return stream
  }
}

private struct Observer {
  let notify: (AnyOp.Event) -> Void
}

private func deliverEvent(op: OpaquePointer?, event: Int32, context: UnsafeMutableRawPointer?) {
  Box.peek(context, as: Observer.self).notify(AnyOp.Event(event, of: op))
  if event == OPRUN_FINISHED { releaseBox(context) }
}
