import COpRun
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

/// A completion, an observer or a cancel handler. It is allocated when it is registered, so that
/// calling it cannot fail. Its operation's lock guards it.
public struct Listener: Record, Queued {
  public enum Callback {
    case completion(oprun_completion_fn)
    case observer(oprun_observer_fn)
    case handler(oprun_fn)
  }

  public struct Fields {
    var context: UnsafeMutableRawPointer?
    /// It belongs to the inbox that the listener is in as a `Message`.
    var inboxLink = Packed<Message>()
    var link = Packed<Listener>()
    let callback: Callback
    var isPosted = false
    /// The queue that expects it. Nil for one that runs as part of its operation's own business.
    @Packed var queue: Queue?
    var events = Events()
    let operation: Operation
    /// For a handler: the thread whose cancel call is to run it.
    var stopper = Stopper.runtime
  }

  public let address: UnsafeMutableRawPointer

  public init(address: UnsafeMutableRawPointer) { self.address = address }

  init(_ callback: Callback, _ context: UnsafeMutableRawPointer?, of operation: Operation)
    throws(Code)
  {
    try self.init(Fields(context: context, callback: callback, operation: operation), in: .small)
  }

  public var link: Packed<Listener> {
    get { fields.link }
    nonmutating set { fields.link = newValue }
  }

  var isObserver: Bool { if case .observer = fields.callback { true } else { false } }

  func free() {
    fields.context = nil
    Slab.small.free(address)
  }

  func post(_ effects: inout Effects) {
    fields.isPosted = true
    fields.queue?.post(Message(self), &effects)
  }

  /// Runs it as a message of its own. Needs no lock.
  @inline(never)
  func run(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    let (operation, queue) = (fields.operation, fields.queue)
    if runner.isAlone { operation.address.prefetchAhead() }
    operation.lock()
    if runner.isAlone { operation.fields.extras?.prefetchAhead() }
    switch fields.callback {
    case .completion(let completion):
      try operation.call(completion, fields.context, on: runner, isOwn: false, &effects)
      operation.fields.extras?.fields.completionsAway -= 1
      operation.dropDependenciesIfDone(&effects)
    case .observer:
      guard try tellEvents(on: runner, isOwn: false, &effects) else {
        fields.isPosted = false
        if !fields.events.isEmpty { post(&effects) }
        return operation.unlock()
      }
    case .handler(let handler):
      try operation.runHandler(self, handler, on: runner, &effects)
    }
    operation.sendOffNext(after: self, &effects)
    free()
    operation.dropHold(&effects)
    guard let queue else { return }
    if effects.hasGarbage { try effects.collectGarbage() }
    Runner.conclude(runner, on: queue, &effects) { queue.scheduler.fields.expected -= 1 }
  }

  /// Runs a cancel handler inside the program's call.
  func runHere(_ effects: inout Effects) throws(Forked) {
    // The handlers after it are this thread's still, but must not run inside its own effects.
    var own = Effects()
    try Runner.with(.inline) { runner throws(Forked) in try run(on: runner, &own) }
    try own.perform()
  }

  /// Tells an observer the events that it has so far. Returns whether FINISHED was among them.
  func tellEvents(on runner: Runner, isOwn: Bool, _ effects: inout Effects) throws(Forked) -> Bool {
    guard case .observer(let observer) = fields.callback else { return false }
    for _ in 0..<fields.events.count {
      let (event, context) = (fields.events.removeFirst(), fields.context)
      try runner.call(for: fields.operation, isOwn: isOwn, &effects) {
        observer($0, Int32(event), context)
      }
      if event == OPRUN_FINISHED { return true }
    }
    return false
  }
}
