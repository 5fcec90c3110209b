import OpRunExecutor
import OpRunPlatform
import OpRunStorage
import Synchronization

/// What only some schedulers have. Its first line is the rate's timer.
struct Limits: Record {
  struct Fields {
    var rate: Rate?
    var keys = KeyTable()
    var keyWidth: UInt32 = 1
    /// Resting seats that were unblocked while a barrier had stopped the cursor.
    var afterBarrier = Heap<Entry>()
  }

  static var fieldsOffset: Int { 64 }
  let address: UnsafeMutableRawPointer

  var timer: Timer { Timer(address: address) }

  func join(_ name: CString) throws(Code) -> Key { try fields.keys.join(name) }
  func leave(_ key: Key) { fields.keys.leave(key) }

  func free() {
    if fields.rate != nil { timer.cancel() }
    Slab.medium.free(address)
  }
}

/// A limit on starts, as a virtual schedule: each start moves `due` on by one step, and a start
/// may come as much as `burst` before it is due.
struct Rate {
  let step: Time
  let burst: Time
  var due: Time

  var nextStart: Time { due == .never ? .never : due - burst }

  mutating func charge() { due = max(due, .now) + step }
}

extension Scheduler {
  func limits() throws(Code) -> Limits {
    if let limits = fields.limits { return limits }
    let limits = try Limits(Limits.Fields(), in: .medium)
    fields.limits = limits
    return limits
  }

  /// Needs no lock, but may then be out of date.
  public var hasRate: Bool { atomics.hasRate.load(ordering: .relaxed) }
  public var isThrottled: Bool { fields.isThrottled }

  /// When the limit lets the next seat start, the watcher calls `resume` with the scheduler's
  /// handle. That must call `unthrottle`.
  public func setRate(starts: UInt32, interval: Time, burst: UInt32, resume: Job.Function)
    throws(Code)
  {
    guard starts == 0 || interval > .zero && burst > 0 else { throw .badArgument }
    let limits = try limits()
    unthrottle()
    atomics.hasRate.store(starts > 0, ordering: .relaxed)
    guard starts > 0 else {
      limits.fields.rate = nil
      return
    }
    limits.timer.initialize(resume, word: handle.bits)
    let step = Time(nanoseconds: (interval.nanoseconds - 1) / Int64(starts) + 1)
    // What was started under the old limit counts, up to one full burst.
    let due = min(limits.fields.rate?.due ?? .zero, (step * Int64(burst)).fromNow)
    limits.fields.rate = Rate(step: step, burst: step * Int64(burst - 1), due: due)
  }

  public func unthrottle() {
    if hasRate { fields.limits?.timer.cancel() }
    fields.isThrottled = false
  }

  /// If it is too early, it is throttled until its timer fires.
  @inline(never)
  func isWithinRate(_ wakes: inout Wakes) -> Bool {
    guard let limits = fields.limits, let time = limits.fields.rate?.nextStart, !time.hasPassed
    else { return true }
    fields.isThrottled = true
    limits.timer.set(to: time, &wakes)
    return false
  }
}
