/// A limit on starts, as a virtual schedule: each start moves `due` on by one step, and a start
/// may come as much as `burst` before it is due.
struct Rate {
  var step = Time.zero
  var burst = Time.zero
  var due = Time.zero
  @Packed var timer: Timer?

  var nextStart: Time { due == .never ? .never : due - burst }

  mutating func take() { due = max(due, .now) + step }
  mutating func refund() { due = max(due - step, .zero) }
}

enum RetryAdmission {
  case now, whenResumed
  case at(Time)
}

extension Lane {
  func setRate(starts: UInt32, interval: Time, burst: UInt32) throws(Code) {
    let details = try details()
    if starts == 0 {
      fields.flags.remove(.hasRate)
    } else {
      guard interval > .zero, burst > 0 else { throw .badArgument }
      if !details.fields.rate.$timer { details.fields.rate.timer = try Timer(for: handle) }
      let step = Time(nanoseconds: (interval.nanoseconds - 1) / Int64(starts) + 1)
      details.fields.rate.step = step
      details.fields.rate.burst = step * Int64(burst - 1)
      // What was started under the old limit counts, up to one full burst.
      details.fields.rate.due = min(details.fields.rate.due, (step * Int64(burst)).fromNow)
      fields.flags.insert(.hasRate)
      haltRunners()
    }
    unthrottle()
  }

  /// If it is too early, the lane is throttled until its timer fires.
  @inline(never)
  func mayStartAtRate(_ effects: inout Effects) -> Bool {
    guard let rate = fields.details?.fields.rate, !rate.nextStart.hasPassed else { return true }
    fields.flags.insert(.throttled)
    rate.timer?.arm(at: rate.nextStart, &effects)
    return false
  }

  /// Returns when the step that it takes is over.
  @inline(never)
  func chargeStart() -> Time {
    fields.details?.fields.rate.take()
    return fields.details?.fields.rate.due ?? .zero
  }

  /// A claimed seat could not start. The lane may have been throttled for it meanwhile. Once its
  /// step is over, a refund would be of another's.
  @inline(never)
  func refundStart(chargedUntil time: Time) {
    guard !time.hasPassed else { return }
    fields.details?.fields.rate.refund()
    unthrottle()
  }

  /// For a retry that has kept its slot, and so starts without a claim. Needs no latch.
  func admitRetry() -> RetryAdmission {
    lock()
    defer { unlock() }
    guard !has(.suspended) else {
      fields.flags.insert(.holdsRetries)
      return .whenResumed
    }
    guard has(.hasRate), let details = fields.details else { return .now }
    guard details.fields.rate.nextStart.hasPassed else { return .at(details.fields.rate.nextStart) }
    _ = chargeStart()
    return .now
  }

  func unthrottle() {
    fields.details?.fields.rate.timer?.disarm()
    fields.flags.remove(.throttled)
  }
}
