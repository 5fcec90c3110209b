import Synchronization

/// A runner's sense of time. It only tunes: how many seats to claim at once, when to let another
/// lane have the thread, and when to let work gather.
struct Pace {
  /// How long a claim should take: long beside a contended latch, short beside any latency.
  private static var claimTime: Time { .microseconds(32) }
  /// From this stride on, an operation takes under 700 ns.
  static var briskStride: UInt8 { 48 }
  private static var turnTime: Time { .microseconds(100) }

  /// Operations and tasks since the clock was last read.
  var work = 0
  /// A drain's budget counts only after its first callback, for which a null body will do.
  var hasWorked = false
  /// What the lane was like when the job began.
  var isUnlimited = false
  var isBrisk = false
  /// Runners are taking turns within a block, so a lease would only make them wait.
  var isCrowded = false
  /// How many more pages a claim may take, where the stride is at its longest.
  var wholePages: UInt8 = 0
  private var lastReading = Time.zero
  private var turnStart = Time.zero
  /// How much work makes it worth reading the clock.
  private var sample = 1
  /// The stride that the last sample suggests, or 0.
  private var suggestion = 0
  /// It rests when this is above zero.
  private var workSinceRest = -1

  @inline(__always)
  mutating func begin(on lane: Lane, within outer: Runner?) {
    guard let outer else {
      lastReading = .now
      turnStart = lastReading
      return
    }
    turnStart = outer.fields.pace.turnStart
    // A small family of quick children costs less than reading the clock. If its children turn
    // out slow, its host's pace shows that.
    if lane.isBrisk { sample = 64 } else { lastReading = .now }
  }

  /// Returns whether its turn on the lane is over.
  @inline(__always)
  mutating func endJob(_ shift: Runner.Shift) -> Bool {
    if work >= sample { measure() }
    switch shift {
    case .worker: return Pool.isContended && lastReading - turnStart > Self.turnTime
    case .drain(let loop, let deadline): return loop.isSpent(deadline, hasWorked) || loop.hasLanes
    case .call: return false
    }
  }

  @inline(never)
  private mutating func measure() {
    let now = Time.now
    if lastReading != .zero {
      let seats = Self.seats(after: work, in: now - lastReading)
      suggestion = min(seats, 255)
      wholePages = UInt8(min(seats / 256, 2 * Int(wholePages) + 1, 7))
      sample = min(suggestion, 32)
    }
    lastReading = now
    workSinceRest += work
    work = 0
  }

  /// The stride for children like these.
  @inline(never)
  static func stride(after count: Int, since start: Time) -> UInt8 {
    UInt8(min(seats(after: count, in: .now - start), 255))
  }

  private static func seats(after work: Int, in time: Time) -> Int {
    max(work * Int(claimTime.nanoseconds) / max(Int(time.nanoseconds), 1), 1)
  }

  /// It slows down at once, but speeds up by steps, since one quick body proves little.
  @inline(__always)
  mutating func adjust(_ lane: Lane) {
    if suggestion != 0 {
      lane.fields.stride = UInt8(truncatingIfNeeded: min(suggestion, 4 &* Int(lane.fields.stride)))
      suggestion = 0
    }
    if !lane.isBrisk { sample = 1 }
  }

  /// Lets the host's next family start at this one's stride.
  @inline(__always)
  func report(_ family: Lane, to host: Lane, bySteps: Bool) {
    guard lastReading != .zero else { return }
    let hint = host.porch.familyStride.load(ordering: .relaxed)
    let stride =
      bySteps && hint < Self.briskStride
      ? min(family.fields.stride, 2 &* hint) : family.fields.stride
    if stride != hint { host.porch.familyStride.store(stride, ordering: .relaxed) }
  }

  @inline(__always)
  func shouldLetWorkGather(in lane: Lane) -> Bool {
    workSinceRest &+ work > 0 && lane.has(.queue) && lane.isBrisk && lane.isNearlyDrained
      && !lane.has(.watched | .roomWatched) && lane.fields.activeCount == 1 && !Pool.isContended
  }

  /// A steady stream of adds is worth a longer rest than a small batch, whose sender may be
  /// waiting, or than async work, whose slots are the limit.
  func restTime(isStream: Bool) -> Time {
    .microseconds(isStream ? Int64(min(max((workSinceRest + work) / 3, 3), 16)) : 3)
  }

  /// If nothing came, any work is the runner's own doing, and resting only delays it.
  mutating func didRest(wasUseful: Bool) {
    workSinceRest = wasUseful ? -1 : -4096
    work = 0
    lastReading = .now
  }
}
