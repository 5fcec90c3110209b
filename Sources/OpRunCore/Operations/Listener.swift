import COpRun

/// A completion, an observer or a cancel handler. It is allocated when it is registered, so that
/// calling it cannot fail. Its operation's latch guards it.
struct Listener: Record, Queued {
  enum Callback {
    case completion(oprun_completion_fn)
    case observer(oprun_observer_fn)
    case handler(oprun_fn)
  }

  struct Fields {
    var callback: Callback
    var context: UnsafeMutableRawPointer?
    var operation: Operation
    /// The lane that expects it. Nil for one that runs as part of its operation's own business.
    @Packed var lane: Lane?
    var next = Packed<Listener>()
    var link = Packed<Task>()
    var events = Events()
    var isPosted = false
  }

  let address: UnsafeMutableRawPointer

  var link: Packed<Listener> {
    get { fields.next }
    nonmutating set { fields.next = newValue }
  }

  var isObserver: Bool { if case .observer = fields.callback { true } else { false } }

  func free() { Slab.listener.free(address) }

  func post(to lane: Lane, _ effects: inout Effects) {
    fields.lane = lane
    fields.isPosted = true
    lane.post(Task(self), &effects)
  }

  /// Runs it as a task of its own. Needs no latch.
  @inline(never)
  func run(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    let operation = fields.operation
    operation.lock()
    switch fields.callback {
    case .completion(let completion):
      try operation.call(
        completion, fields.context, on: runner, isOwn: false, &effects)
      operation.fields.extras?.fields.completionsAway -= 1
      operation.dropDependenciesIfDone(&effects)
    case .observer:
      guard try tellEvents(on: runner, isOwn: false, &effects) else {
        fields.isPosted = false
        if !fields.events.isEmpty, let lane = fields.lane { post(to: lane, &effects) }
        return operation.unlock()
      }
    case .handler(let handler):
      try operation.runHandler(self, handler, on: runner, &effects)
    }
    if fields.$lane { runner.callbackReturned() }
    operation.sendOffNext(after: self, &effects)
    free()
    operation.dropHold(&effects)
  }

  /// Runs a cancel handler inside the program's call.
  func runHere(_ effects: inout Effects) throws(Forked) {
    try Runner.withoutLane { runner throws(Forked) in try run(on: runner, &effects) }
  }

  /// Tells an observer the events that it has so far. Returns whether FINISHED was among them.
  @inline(never) @_optimize(speed)
  func tellEvents(on runner: Runner, isOwn: Bool, _ effects: inout Effects) throws(Forked) -> Bool {
    guard case .observer(let observer) = fields.callback else { return false }
    let operation = fields.operation
    let handle = operation.handle
    for _ in 0..<fields.events.count {
      let event = fields.events.removeFirst()
      operation.unlock()
      try effects.perform()
      try runner.call(for: isOwn ? handle : .none) {
        observer(handle.pointer, Int32(event), fields.context)
      }
      operation.lock(as: handle)
      if event == OPRUN_FINISHED { return true }
    }
    return false
  }
}

extension Listener {
  init(_ callback: Callback, _ context: UnsafeMutableRawPointer?, of operation: Operation)
    throws(Code)
  {
    try self.init(Fields(callback: callback, context: context, operation: operation), in: .listener)
  }
}

/// The events that an observer has yet to hear, a byte each. None is there twice, so all fit.
struct Events {
  private var bytes: UInt64 = 0
  private var lastState = UInt8(OPRUN_CREATED)
  private(set) var count: UInt8 = 0

  var isEmpty: Bool { bytes == 0 }

  mutating func append(_ event: Int) {
    if event <= OPRUN_FINISHED {
      guard event > lastState else { return }
      // It was ready in between, even if nobody had time to say so.
      if event == OPRUN_RUNNING && lastState == OPRUN_WAITING { push(OPRUN_READY) }
      lastState = UInt8(truncatingIfNeeded: event)
    } else if (0..<count).contains(where: { bytes &>> (8 &* $0) & 0xff == event }) {
      return
    }
    push(event)
  }

  @inline(__always)
  private mutating func push(_ event: Int) {
    bytes |= UInt64(truncatingIfNeeded: event) &<< (8 &* count)
    count &+= 1
  }

  mutating func removeFirst() -> Int {
    defer { (bytes, count) = (bytes >> 8, count &- 1) }
    return Int(bytes & 0xff)
  }
}
