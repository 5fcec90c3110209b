import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

/// One of the program's waits, for an operation or a queue.
private struct Wait {
  let target: Handle
  let signal: Signal
  let timeout: Time
  var isForRoom = false

  /// `isOver` also arranges for the signal, if a sleep may follow. `check` refuses a wait that could
  /// never end, and `help` returns whether it ran anything.
  @inline(__always)
  func run(
    _ effects: inout Effects, isOver: (_ maySleep: Bool) throws(Code) -> Bool,
    check: () throws(Code) -> Void,
    help: (Helper, _ isChecked: Bool, inout Effects) throws(Forked) -> Bool
  ) throws(Code) {
    guard try !isOver(false) else { return }
    guard timeout > .zero else { throw .notFinished }
    do { try Effects.passOnPostponed() } catch { throw .badHandle }
    let (deadline, helper) = (timeout.fromNow, timeout == .never ? Helper() : nil)
    let (waiter, forks) = (Runner.currentOperation, Thread.current.forks)
    var (isChecked, patience, ticket) = (false, Time.microseconds(100), UInt32(0))
    repeat {
      // Undone before `isOver`, which may keep the target locked, and that can be the waiter.
      show(target, on: waiter)
      defer { if Thread.current.forks == forks { show(.none, on: waiter) } }
      var hasHelped = false
      do { if let helper { hasHelped = try help(helper, isChecked, &effects) } } catch {
        _ = effects.abort()
        throw .badHandle
      }
      if hasHelped {
        patience = .microseconds(100)
      } else if !isChecked {
        try check()
        isChecked = true
      } else {
        guard !deadline.hasPassed else { throw .notFinished }
        try sleep(from: ticket, until: helper?.nextLook(at: signal, &patience) ?? deadline)
      }
      if isChecked { ticket = signal.ticket }
    } while try !isOver(isChecked)
  }

  private func sleep(from ticket: UInt32, until deadline: Time) throws(Code) {
    try Waiters.whileListed(waitingFor: timeout == .never ? target : .none) {
      guard let worker = Thread.current.worker else {
        return signal.wait(from: ticket, until: deadline)
      }
      worker.sleep(as: .waiting) { signal.wait(from: ticket, until: deadline) }
    }
  }

  /// For the dump.
  private func show(_ target: Handle, on waiter: Handle) {
    guard let operation = Operation.lockIfAlive(waiter) else { return }
    try? operation.extras().fields.waitsFor = target
    operation.fields.extras?.fields.waitsForEnd = timeout == .never && !isForRoom
    operation.unlock()
  }
}

extension Operation {
  /// oprun_op_wait. Needs no lock.
  public static func wait(_ handle: Handle, for timeout: Time, _ effects: inout Effects)
    throws(Code)
  {
    let (operation, forks) = (try lock(handle), Thread.current.forks)
    operation.fields.holds += 1
    // It stays locked between the steps of the wait that are quick.
    var isLocked = true
    defer {
      if Thread.current.forks == forks {
        if !isLocked { operation.lock() }
        operation.dropHold(&effects)
      }
    }
    try Wait(target: handle, signal: Signal(for: operation), timeout: timeout).run(&effects) {
      maySleep in
      if !isLocked { operation.lock() }
      isLocked = operation.isOver
      guard !isLocked else { return true }
      if maySleep {
        operation.life.insert(.awaited)
        operation.fields.queue?.scheduler.hurry()
      }
      operation.unlock()
      return false
    } check: { () throws(Code) in
      try Deadlock.check(waitingFor: handle)
    } help: { helper, isChecked, effects throws(Forked) in
      try isChecked
        ? helper.runWork(under: handle, &effects)
        : helper.runStep(of: handle, isChecked: false, &effects)
    }
    if operation.fields.$error { throw .failed }
  }

  /// A completion that just missed the end is waited for too, as the program cannot tell, unless
  /// the caller might be in its way.
  private var isOver: Bool {
    guard life.phase == .retired else { return false }
    guard let late = fields.extras?.fields.listeners.first?.fields.queue else { return true }
    return Runner.current != nil
      || late.read { late.scheduler.fields.executor }?.isCallersLoop == true
  }
}

// Neither needs a lock.
extension Queue {
  public static func waitUntilIdle(_ handle: Handle, for timeout: Time, _ effects: inout Effects)
    throws(Code)
  {
    try holding(handle) { queue throws(Code) in
      queue.scheduler.hurry()
      try Wait(target: handle, signal: Signal(for: queue), timeout: timeout).run(&effects) { _ in
        queue.read { queue.awaitIdleness() }
      } check: { () throws(Code) in
        try Deadlock.check(waitingFor: queue)
      } help: { helper, isChecked, effects throws(Forked) in
        isChecked ? try helper.runWork(under: handle, &effects) : false
      }
    }
  }

  public static func waitForRoom(in handle: Handle, for timeout: Time, _ effects: inout Effects)
    throws(Code)
  {
    try holding(handle) { queue throws(Code) in
      try Wait(target: handle, signal: Signal(for: queue), timeout: timeout, isForRoom: true).run(
        &effects
      ) {
        _ throws(Code) in
        queue.lock()
        defer { queue.unlock() }
        if queue.has(.closed) { throw .closed }
        guard !queue.hasRoom else { return true }
        queue.awaitRoom()
        return queue.hasRoom
      } check: { () throws(Code) in
        try Deadlock.check(waitingForRoomIn: queue)
      } help: { helper, isChecked, effects throws(Forked) in
        isChecked && helper.executor.isExhausted
          ? try helper.runWork(aheadOn: queue, &effects) : false
      }
    }
  }
}
