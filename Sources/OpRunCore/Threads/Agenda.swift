/// The timers that are set. Most are cancelled soon, so they wait unsorted until the watcher looks.
/// Then they go into a radix heap: each is in the bucket of the highest bit in which its deadline
/// differs from `base`, and a bucket is sorted into the lower ones only when its time has come.
struct Agenda {
  enum Place { case none, unsorted, bucket }

  private struct Bucket {
    var timers: Chain<Timer>
    /// No deadline here is earlier. That timer itself may have gone.
    var earliest: Time
  }

  private var unsorted: Chain<Timer>
  /// A moment that has passed. The first bucket has the deadlines up to it.
  private var base: Time
  private var occupied: UInt64
  private var buckets: InlineArray<64, Bucket>

  mutating func insert(_ timer: Timer) {
    unsorted.append(timer)
    timer.fields.place = .unsorted
  }

  mutating func remove(_ timer: Timer) {
    if timer.fields.place == .unsorted { unsorted.remove(timer) }
    if timer.fields.place == .bucket { remove(timer, from: index(of: timer)) }
    timer.fields.place = .none
  }

  mutating func nextDeadline() -> Time {
    while let timer = unsorted.first {
      unsorted.remove(timer)
      file(timer)
    }
    return occupied == 0 ? .never : buckets[occupied.trailingZeroBitCount].earliest
  }

  mutating func popDue(at now: Time) -> Timer? {
    while nextDeadline() <= now {
      let index = occupied.trailingZeroBitCount
      if let timer = buckets[0].timers.first {
        remove(timer)
        return timer
      }
      base = buckets[index].earliest
      while let timer = buckets[index].timers.first {
        remove(timer, from: index)
        file(timer)
      }
    }
    return nil
  }

  @inline(never)
  private mutating func file(_ timer: Timer) {
    let (index, deadline) = (index(of: timer), timer.fields.deadline)
    if buckets[index].timers.isEmpty || deadline < buckets[index].earliest {
      buckets[index].earliest = deadline
    }
    buckets[index].timers.append(timer)
    occupied |= 1 << index
    timer.fields.place = .bucket
  }

  @inline(never)
  private mutating func remove(_ timer: Timer, from index: Int) {
    buckets[index].timers.remove(timer)
    if buckets[index].timers.isEmpty { occupied &= ~(1 << index) }
  }

  private func index(of timer: Timer) -> Int {
    let deadline = timer.fields.deadline
    return deadline <= base ? 0 : 64 - (deadline.nanoseconds ^ base.nanoseconds).leadingZeroBitCount
  }
}
