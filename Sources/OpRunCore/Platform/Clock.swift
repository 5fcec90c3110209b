import CPlatform

/// A length of time, or a moment on the monotonic clock. Arithmetic stops at `never`.
struct Time: Comparable {
  var nanoseconds: Int64

  static var zero: Time { Time(nanoseconds: 0) }
  static var never: Time { Time(nanoseconds: .max) }
  static var now: Time { Time(clock: CLOCK_MONOTONIC) }
  /// Cheaper than `now`, and a few milliseconds behind it.
  static var roughlyNow: Time { Time(clock: CLOCK_MONOTONIC_COARSE) }

  static func microseconds(_ count: Int64) -> Time { Time(nanoseconds: 1000) * count }
  static func milliseconds(_ count: Int64) -> Time { Time(nanoseconds: 1_000_000) * count }

  static func < (left: Time, right: Time) -> Bool { left.nanoseconds < right.nanoseconds }

  static func + (left: Time, right: Time) -> Time {
    let (sum, overflow) = left.nanoseconds.addingReportingOverflow(right.nanoseconds)
    return overflow ? .never : Time(nanoseconds: sum)
  }

  static func - (left: Time, right: Time) -> Time {
    Time(nanoseconds: left.nanoseconds &- right.nanoseconds)
  }

  static func * (time: Time, factor: Int64) -> Time {
    let (product, overflow) = time.nanoseconds.multipliedReportingOverflow(by: factor)
    return overflow ? .never : Time(nanoseconds: product)
  }

  /// The moment this long from now.
  var fromNow: Time { self == .never ? .never : .now + self }
  var hasPassed: Bool { self != .never && self <= .now }

  var asTimespec: timespec {
    timespec(tv_sec: Int(nanoseconds / 1_000_000_000), tv_nsec: Int(nanoseconds % 1_000_000_000))
  }
}

extension Time {
  /// Zero if the clock is gone, as that of a thread that has exited is.
  @inline(never)
  init(clock: clockid_t) {
    var value = timespec()
    clock_gettime(clock, &value)
    nanoseconds = Int64(value.tv_sec) &* 1_000_000_000 &+ Int64(value.tv_nsec)
  }
}
