import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

/// The callbacks that are asleep in a wait without a time limit. It refuses the wait that would leave
/// every slot of a queue to callbacks that wait for unstarted work there (Q8).
///
/// A waiter is listed, judged and refused in one step under the lock, so of two that close such a
/// circle only the later is refused. While it is listed, its stack does not change.
enum Waiters {
  private struct Waiter {
    let runner: Runner
    let target: Handle
    var next: UnsafeMutablePointer<Waiter>?
    var isStuck = false
    var wantsShare = false
    var isRefused = false

    func has(_ share: Share, of queue: Handle) -> Bool {
      if share == .runner { return runner.contains { $0.isOnShift(of: queue) } }
      return runner.holdsUp { $0.place(on: queue)?.holdsSlot == true }
    }
  }

  /// What the width limits.
  private enum Share { case slot, runner }

  private struct State: ~Copyable {
    let lock: Lock
    var first: UnsafeMutablePointer<Waiter>?
  }

  private static var state: State {
    unsafeAddress { UnsafePointer(Global.waiters.address.typed()) }
    unsafeMutableAddress { Global.waiters.address.typed() }
  }

  static func whileListed(waitingFor target: Handle, _ sleep: () -> Void) throws(Code) {
    guard target.isOf(.operation), let runner = Runner.current else { return sleep() }
    var own = Waiter(runner: runner, target: target)
    try withUnsafeMutablePointer(to: &own) { waiter throws(Code) in
      state.lock.lock()
      (waiter.pointee.next, state.first) = (state.first, waiter)
      defer {
        remove(waiter)
        state.lock.unlock()
      }
      if closesCircle(waiter) { refuseLatestThatWantsShare() }
      if !waiter.pointee.isRefused {
        state.lock.unlock()
        sleep()
        state.lock.lock()
      }
      if waiter.pointee.isRefused { throw .wouldDeadlock }
    }
  }

  /// Its caller can take the work back, which one that waits for a running operation cannot.
  private static func refuseLatestThatWantsShare() {
    var next = state.first
    while let waiter = next, !waiter.pointee.wantsShare { next = waiter.pointee.next }
    guard let waiter = next else { return }
    waiter.pointee.isRefused = true
    if waiter != state.first { Signal(for: Operation(packed: waiter.pointee.target.index)).raise() }
  }

  private static func remove(_ waiter: UnsafeMutablePointer<Waiter>) {
    guard state.first != waiter else {
      state.first = waiter.pointee.next
      return
    }
    var previous = state.first
    while let other = previous, other.pointee.next != waiter { previous = other.pointee.next }
    previous?.pointee.next = waiter.pointee.next
  }

  private static func closesCircle(_ waiter: UnsafeMutablePointer<Waiter>) -> Bool {
    var last = Handle.none
    func isJammed(_ handle: Handle) -> Bool {
      guard handle != last, let scheduler = Scheduler.lockIfAlive(handle) else { return false }
      last = handle
      let (width, slots, runners) = (
        scheduler.fields.width, scheduler.fields.slots, scheduler.fields.runners
      )
      scheduler.unlock()
      func isStuck(_ share: Share) -> Bool {
        countStuck(share, of: handle) >= width && waiter.pointee.isStuck
      }
      return slots >= width && isStuck(.slot) || runners >= width && isStuck(.runner)
    }
    let runner = waiter.pointee.runner
    return runner.contains { isJammed($0.queue?.handle ?? .none) }
      || runner.holdsUp { isJammed($0.own.queue) || isJammed($0.second.queue) }
  }

  /// How many of a queue's slots or runners belong to waiters that are stuck: they wait for work that
  /// needs one, or for an operation that another of them holds up. Without memory it counts fewer.
  private static func countStuck(_ share: Share, of queue: Handle) -> UInt32 {
    var (heldUp, count, hasGrown) = (Table(), UInt32(0), true)
    defer { heldUp.discard() }
    forEach {
      ($0.isStuck, $0.wantsShare) = (false, !$0.isRefused && needs(share, of: queue, $0.target))
    }
    while hasGrown {
      hasGrown = false
      forEach { waiter in
        guard !waiter.isStuck, waiter.wantsShare || heldUp[waiter.target.bits] != nil else {
          return
        }
        (waiter.isStuck, hasGrown) = (true, true)
        _ = waiter.runner.holdsUp { rung in
          let isNew = (try? heldUp.insert(rung.operation.bits)) == true
          if share == .slot && isNew && rung.place(on: queue)?.holdsSlot == true { count += 1 }
          return false
        }
        guard share == .runner else { return }
        _ = waiter.runner.contains { runner in
          if runner.isOnShift(of: queue) && (try? heldUp.insert(runner.number)) == true {
            count += 1
          }
          return false
        }
      }
    }
    // Refusing a waiter that has no share of this queue would free none.
    forEach { $0.wantsShare = $0.wantsShare && $0.has(share, of: queue) }
    return count
  }

  private static func needs(_ share: Share, of queue: Handle, _ target: Handle) -> Bool {
    var isPending = true
    return Deadlock.climb(from: target) { rung in
      let isDue = rung.life.has(.inInbox) && (rung.life.canDeliver || rung.life.has(.startDue))
      if share == .runner && isPending && isDue && rung.own.queue == queue { return true }
      isPending = isPending && rung.life.wantsStart
      return isPending && rung.hasSeat && rung.place(on: queue)?.holdsSlot == false
    }
  }

  private static func forEach(_ visit: (inout Waiter) -> Void) {
    var next = state.first
    while let waiter = next {
      visit(&waiter.pointee)
      next = waiter.pointee.next
    }
  }
}
