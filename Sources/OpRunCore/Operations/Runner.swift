import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

/// What a thread is running the program's code for. It lives on the stack, and leads to the one that
/// it is nested in.
public struct Runner {
  enum Role {
    /// It is on a `Shift` of its queue, and so counts towards the width.
    case shift
    /// It runs pieces of a range on that queue.
    case pieces
    /// It is inside one of the program's calls, and runs callbacks that would be due anywhere.
    case inline
  }

  struct Fields {
    let outer: Runner?
    let role: Role
    let queue: Queue?
    let worker: Worker?
    /// The operation whose code it is in; and whether that operation cannot end until it returns.
    var operation = Handle.none
    var isOwn = false
    var shift: Shift?
    /// An ending has left the queue locked, for the next turn to be taken in the same visit.
    var hasLock = false
  }

  private let address: UnsafeMutablePointer<Fields>

  var fields: Fields {
    unsafeAddress { UnsafePointer(address) }
    nonmutating unsafeMutableAddress { address }
  }

  var queue: Queue? { fields.queue }
  /// The program's queue whose thread it is using, also for a compound's children.
  var host: Queue? { fields.role == .inline ? nil : queue?.host }
  /// If so, fetching cells ahead takes them from no other runner.
  var isAlone: Bool { fields.shift?.isAlone == true }
  /// Not zero, and unique among the runners that exist.
  var number: UInt64 { UInt64(UInt(bitPattern: address)) }

  static var current: Runner? { Thread.current.context.map { Runner(address: $0.typed()) } }

  /// Tests this one, and then those that it is nested in.
  func contains(where test: (Runner) -> Bool) -> Bool {
    var next: Runner? = self
    while let runner = next, !test(runner) { next = runner.fields.outer }
    return next != nil
  }

  /// oprun_op_current.
  public static var currentOperation: Handle { current?.fields.operation ?? .none }

  /// oprun_queue_current.
  public static var currentQueue: Handle {
    var queue: Queue?
    _ = current?.contains {
      queue = $0.fields.role == .inline ? nil : $0.queue
      return queue != nil
    }
    return queue?.host?.handle ?? .none
  }

  /// Whether the thread is in a callback, a handler, a piece or a hook.
  public static var isInProgramsCode: Bool {
    current != nil || Thread.current.loopDepth > 0 || Thread.current.isInPool
  }

  @inline(__always)
  static func with(_ role: Role, on queue: Queue? = nil, _ body: (Runner) throws(Forked) -> Void)
    throws(Forked)
  {
    let worker = role == .inline ? nil : Thread.current.worker
    var fields = Fields(outer: current, role: role, queue: queue, worker: worker)
    // Its parallel loops are no part of a piece that it may be inside.
    let outer = (Thread.current.context, Thread.current.stolen)
    try withUnsafeMutablePointer(to: &fields) { address throws(Forked) in
      (Thread.current.context, Thread.current.stolen) = (UnsafeMutableRawPointer(address), nil)
      try body(Runner(address: address))
    }
    (Thread.current.context, Thread.current.stolen) = outer
  }

  /// The one way to call the program for an operation. It unlocks that meanwhile.
  @inline(__always)
  func call(
    for operation: Operation, isOwn: Bool = true, _ effects: inout Effects,
    _ code: (OpaquePointer?) -> Void
  ) throws(Forked) {
    let handle = operation.publish()
    try effects.perform()
    (fields.operation, fields.isOwn) = (handle, isOwn)
    if let worker = fields.worker {
      try worker.call { code(handle.pointer) }
    } else {
      try Thread.call { code(handle.pointer) }
    }
    fields.operation = .none
    operation.header.lock(tag: handle.tag)
  }

  /// A queue's job.
  static func serve(queueAt address: UInt64) {
    let queue = Queue(address: UnsafeMutableRawPointer(bitPattern: UInt(address)).unsafelyUnwrapped)
    var effects = Effects()
    queue.lock()
    _ = try? serve(queue, Shift(sentTo: queue.scheduler, worker: Thread.current.worker), &effects)
  }

  /// Runs the locked queue's work, or only `single`, and unlocks. Returns whether there was any.
  @inline(never) @discardableResult
  static func serve(
    _ queue: Queue, _ shift: Shift?, only single: Shift.Work? = nil, role: Role = .shift,
    _ effects: inout Effects
  ) throws(Forked) -> Bool {
    var hasWorked = false
    if let shift {
      try with(role, on: queue) { runner throws(Forked) in
        runner.fields.shift = shift
        let outer = effects.holds.replace(with: HoldStock(for: single == nil ? queue : nil))
        while let work = single ?? runner.nextWork(from: queue, &effects) {
          try runner.run(work, from: queue, &effects)
          hasWorked = true
          if single != nil { break }
        }
        effects.holds.replace(with: outer).giveBack()
        shift.end()
      }
    }
    queue.settle(&effects)
    try effects.perform()
    return hasWorked
  }

  @inline(__always)
  private func nextWork(from queue: Queue, _ effects: inout Effects) -> Shift.Work? {
    while true {
      if let work = fields.shift?.next(&effects.wakes) { return work }
      _ = queue.react(&effects)
      guard !effects.hasWork, fields.shift?.beginLingering(&effects.wakes) == true else {
        return nil
      }
      queue.unlock()
      effects.wakes.perform()
      fields.shift?.linger()
    }
  }

  /// The queue is locked on entry and on return.
  @inline(__always)
  private func run(_ work: Shift.Work, from queue: Queue, _ effects: inout Effects) throws(Forked) {
    // The rest of `settle` is for a queue that may be done with.
    queue.scheduler.recruit(&effects.wakes)
    _ = queue.react(&effects)
    queue.unlock()
    try effects.perform()
    switch work {
    case .turn(let handle):
      try Operation.lockIfAlive(handle)?.takeTurn(on: self, &effects)
    case .message(let message):
      if let operation = message.operation {
        try operation.receive(on: self, &effects)
      } else {
        try message.listener.run(on: self, &effects)
      }
    }
    guard !fields.hasLock else {
      fields.hasLock = false
      return
    }
    try effects.perform()
    fields.shift?.lock()
  }

  /// The last thing that a turn or a message does to its queue. If that is this runner's, the lock
  /// is kept for the next.
  @inline(__always)
  static func conclude(
    _ runner: Runner?, on queue: Queue, _ effects: inout Effects, _ change: () -> Void
  ) {
    guard let runner, runner.fields.role == .shift, runner.queue == queue, !effects.hasWork else {
      return queue.change(&effects) { _ in change() }
    }
    runner.fields.shift?.lock()
    change()
    runner.fields.hasLock = true
  }
}
