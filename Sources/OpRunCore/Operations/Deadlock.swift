import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage
import Synchronization

/// The waits that could never end because the caller itself is in the way (Q8). Needs no lock.
enum Deadlock {
  /// What a check needs to know about an operation, or a compound or a lender above it.
  struct Rung {
    struct Place {
      var queue = Handle.none
      var width = UInt32.max
      var holdsSlot = false
    }

    let operation: Handle
    let life: Lifecycle
    let hasSeat: Bool
    /// Its queue, and for a child with `on`, its compound's children as well.
    var own = Place()
    var second = Place()
    /// Not zero if it has a key of which only one may run.
    var serialKey: UInt32 = 0
    var holdsKey = false
    var isOnCallersLoop = false

    init(_ locked: Operation) {
      (operation, life, hasSeat) = (locked.handle, locked.life, locked.fields.$seat)
      if let queue = locked.fields.queue { own = place(in: queue, locked.fields.seat) }
      guard let extras = locked.fields.extras, let seat = extras.fields.secondSeat else { return }
      if let siblings = extras.fields.siblings { second = place(in: siblings, seat) }
    }

    func place(on queue: Handle) -> Place? {
      queue == own.queue ? own : queue == second.queue ? second : nil
    }

    private mutating func place(in queue: Queue, _ seat: Seat?) -> Place {
      queue.read {
        let scheduler = queue.scheduler
        if own.queue == .none {
          isOnCallersLoop = scheduler.fields.executor.map(Deadlock.isCallersLoop) == true
        }
        if let key = seat.map(scheduler.key), key.number != 0, scheduler.keyWidth == 1 {
          (serialKey, holdsKey) = (key.number, key.isHeld)
        }
        return Place(
          queue: queue.handle, width: scheduler.fields.width,
          holdsSlot: seat.map(scheduler.holdsSlot) == true)
      }
    }
  }

  static func check(waitingFor target: Handle) throws(Code) {
    guard Runner.current != nil || Thread.current.hasOwnedLoop else { return }
    if let promise = Operation.lockIfAlive(target) {
      let wait = promise.life.isFinished ? nil : promise.queueWait?.fields
      promise.unlock()
      // The caller has a hold on the promise, and that on the queue.
      if let wait {
        try wait.condition == .room
          ? check(waitingForRoomIn: wait.queue) : check(waitingFor: wait.queue)
      }
    }
    let isStuck = climb(from: target) { rung in
      // A compound that has started needs no more of its queue to let a child finish.
      guard rung.operation == target || !rung.life.has(.started) else { return false }
      return rung.isOnCallersLoop || occupies(serial: rung.own) || occupies(serial: rung.second)
        || rung.serialKey != 0 && !rung.holdsKey && !rung.life.isFinished
          && isInside { $0.holdsKey && $0.serialKey == rung.serialKey }
    }
    if isStuck || isInside({ $0.operation == target }) { throw .wouldDeadlock }
  }

  static func check(waitingFor queue: Queue) throws(Code) {
    if isCallersLoop(queue.executor) || occupies(queue.handle) { throw .wouldDeadlock }
  }

  static func check(waitingForRoomIn queue: Queue) throws(Code) {
    let (width, capacity) = queue.read { (queue.scheduler.fields.width, queue.fields.capacity) }
    let handle = queue.handle
    if isCallersLoop(queue.executor) || width == 1 && occupies(handle)
      || capacity == 1 && isInside({ $0.place(on: handle) != nil && !$0.life.isFinished })
    {
      throw .wouldDeadlock
    }
  }

  /// Whether `other`, or something that it waits for, needs a serial slot or a key that `holder` has
  /// (O12). It gives up after a few thousand; the dump shows a longer circle.
  static func isInTheWay(_ holder: Handle, of other: Handle) -> Bool {
    var (pending, seen, next) = (Buffer<Handle>(), Table(), Handle?.some(other))
    defer {
      pending.discard()
      seen.discard()
    }
    func add(_ handle: Handle) -> Bool {
      if (try? seen.insert(handle.bits)) == true { try? pending.append(handle) }
      return seen.count < 4096
    }
    while let handle = next {
      defer { next = pending.popLast() }
      guard let operation = Operation.lockIfAlive(handle) else { continue }
      let rung = operation.life.wantsStart && operation.fields.$seat ? Rung(operation) : nil
      let (hasChildren, idleQueue) = (operation.life.has(.children), operation.awaitedQueue)
      operation.forEachAwaited(add)
      if operation.siblings?.atomics.isUnopened.load(ordering: .relaxed) == true {
        _ = add(operation.parent)
      }
      operation.unlock()
      if let idleQueue, climb(from: holder, until: { $0.place(on: idleQueue) != nil }) {
        return true
      }
      if hasChildren {
        Operation.withChildren(of: handle) { $0.forEachOperation { add($0.handle) } }
      }
      guard let rung, rung.own.width == 1 || rung.second.width == 1 || rung.serialKey != 0 else {
        continue
      }
      let isHeld = climb(from: holder) { held in
        func has(_ place: Rung.Place) -> Bool {
          place.width == 1 && held.place(on: place.queue)?.holdsSlot == true
        }
        return has(rung.own) || has(rung.second)
          || held.holdsKey && held.serialKey == rung.serialKey
      }
      if isHeld { return true }
    }
    return false
  }

  /// Tests an operation, and then the compounds and lenders above it.
  static func climb(from start: Handle, until test: (Rung) -> Bool) -> Bool {
    var next = start
    while let operation = Operation.lockIfAlive(next) {
      let rung = operation.life.phase == .retired ? nil : Rung(operation)
      next = operation.above
      operation.unlock()
      guard let rung else { break }
      if test(rung) { return true }
    }
    return false
  }

  /// A piece counts as part of the callback that made the call, on whichever thread it runs.
  private static func isCallersLoop(_ executor: Executor) -> Bool {
    executor.isCallersLoop
      || executor.kind == .loop
        && Runner.current?.contains { $0.fields.worker?.fields.executor == executor } == true
  }

  private static func occupies(serial place: Rung.Place) -> Bool {
    place.width == 1 && occupies(place.queue)
  }

  /// Whether the caller is in one of the queue's callbacks, or in work that is on it.
  private static func occupies(_ queue: Handle) -> Bool {
    Runner.current?.contains { $0.isOnShift(of: queue) || $0.host?.handle == queue } == true
      || isInside { $0.place(on: queue) != nil }
  }

  private static func isInside(_ test: (Rung) -> Bool) -> Bool {
    Runner.current?.holdsUp(test) == true
  }
}

extension Runner {
  func isOnShift(of queue: Handle) -> Bool { fields.role == .shift && self.queue?.handle == queue }

  /// Tests each operation that cannot end until this thread's calls have returned.
  func holdsUp(_ test: (Deadlock.Rung) -> Bool) -> Bool {
    contains { $0.fields.isOwn && Deadlock.climb(from: $0.fields.operation, until: test) }
  }
}
