import Synchronization

/// A thread's stay on one lane, or a few callbacks that run with no lane. It lives on the stack.
/// It books what it did once a job rather than once an operation, and so takes the lane's latch
/// rarely.
struct Runner: Equatable {
  /// On whose behalf it runs, and when it must stop.
  enum Shift {
    case worker(Worker)
    case drain(Loop, until: Time)
    /// Inside one of the program's calls.
    case call
  }

  struct Fields: ~Copyable {
    // Its own thread's.
    let lane: Lane?
    let shift: Shift
    /// The runner whose callback or compound it is in.
    let outer: Runner?
    /// How many compounds deep it is.
    let depth: Int
    /// The operation whose callback it is in, or else one that has retired, or none.
    var operation = Handle.none
    var halt: Lane.Halt = .empty
    var tally = Tally()
    /// An operation that retired as a task, not from a claim.
    var departure: Departure?
    /// A seat that it has just made ready and not offered, packed, or 0.
    var kept: UInt32 = 0
    var callbacks: UInt32 = 0
    var pace = Pace()
    var owesClaim = false
    var hasManyTasks = false
    /// Its last claim had async work.
    var wantsSpareSlots = false
    /// What its claim took of the lane's rate.
    var chargedUntil = Time.zero

    // Written under the lane's latch.
    var next: Runner?
    /// Its claim: these seats of this page, and all those of the next few pages.
    var page: Page?
    var seats = BitSet()
    var wholePages: UInt8 = 0
    /// Its seats are those of one priority among several.
    var isSparse = false
    /// If its claim is of quick operations, and has all that were ready on its one page: how many
    /// seats that page had then. Otherwise 0.
    var ownSeats: UInt8 = 0
    var tick: UInt32 = 0
    var isStalled = false
    /// The low bits of the lane's `added` at its last claim.
    var added: UInt16 = 0
    /// The lane's work is tiny, and more came between its last two claims.
    var isFed = false

    // Written by its own thread, and read under the lane's latch. The outcomes are relaxed, as
    // they are counted under the operation's latch, through which a reader learnt of the end.
    // Retirements release, and are acquired, because a wait may return on seeing them.
    let succeeded = Atomic<UInt32>(0)
    let failed = Atomic<UInt32>(0)
    let cancelled = Atomic<UInt32>(0)
    let retirements = Atomic<UInt32>(0)
    /// Further slots for its claim, which the watcher may take back. Only a count, so relaxed.
    let spareSlots = Atomic<UInt32>(0)
  }

  /// Compounds nested deeper than this go through the run list, so the stack stays shallow.
  static var deepestFamily: Int { 7 }

  private let address: UnsafeMutablePointer<Fields>

  var fields: Fields {
    @inline(__always) unsafeAddress { UnsafePointer(address) }
    @inline(__always) nonmutating unsafeMutableAddress { address }
  }

  @inline(__always) var lane: Lane? { fields.lane }
  @inline(__always) var operation: Handle { fields.operation }
  @inline(__always) var worker: Worker? {
    if case .worker(let worker) = fields.shift { worker } else { nil }
  }
  @inline(__always) var isInStoppedCompound: Bool { fields.halt.contains(.stopped) }

  /// It does not read a queue's rules, as they are on the line that finishing threads write.
  @inline(__always)
  var reportsSuccesses: Bool {
    guard let lane, lane.fields.owner != .none else { return false }
    return lane.rules.reports(isFailure: false)
  }

  /// Inside one of the program's calls it serves no lane of its own, and books nothing.
  @inline(__always) var isInCall: Bool { if case .call = fields.shift { true } else { false } }

  var claimsOneAtATime: Bool {
    if case .drain(_, let deadline) = fields.shift { deadline != .never } else { false }
  }

  /// On a lane with a width, serving a compound's children would keep its callbacks waiting.
  var mayServeChildren: Bool {
    worker != nil && fields.depth < Self.deepestFamily && fields.pace.isUnlimited
  }

  /// The stride for the family of a compound that it starts. A slow host measures each afresh. A
  /// family that goes to the pool starts at 1, unless several in a row have been quick.
  var familyStride: UInt8 {
    let hint = lane?.porch.familyStride.load(ordering: .relaxed) ?? 1
    guard hint >= Pace.briskStride || fields.pace.isUnlimited else { return 1 }
    return fields.pace.isBrisk ? hint : min(hint, Pace.briskStride - 1)
  }

  /// Whether any runner on this thread passes the test, innermost first.
  static func contains(where test: (Runner) -> Bool) -> Bool {
    var next = ThreadState.current.runner
    while let runner = next {
      if test(runner) { return true }
      next = runner.fields.outer
    }
    return false
  }

  @inline(__always)
  static func withoutLane(_ body: (Runner) throws(Forked) -> Void) throws(Forked) {
    try enter(lane: nil, shift: .call, depth: 0, body)
  }

  @inline(__always)
  private static func enter(
    lane: Lane?, shift: Shift, depth: Int, _ body: (Runner) throws(Forked) -> Void
  ) throws(Forked) {
    var fields = Fields(lane: lane, shift: shift, outer: ThreadState.current.runner, depth: depth)
    try withUnsafeMutablePointer(to: &fields) { address throws(Forked) in
      let runner = Runner(address: address)
      ThreadState.current.runner = runner
      try body(runner)
      ThreadState.current.runner = runner.fields.outer
    }
  }

  /// Runs the program's code. No latch may be held.
  @inline(__always)
  func call(for operation: Handle, _ callback: () -> Void) throws(Forked) {
    enter(operation)
    try Self.call(callback)
    leave()
  }

  /// The same, between `enter` and `leave`. The child of a fork has no runner.
  @inline(always)
  static func call(_ callback: () -> Void) throws(Forked) {
    callback()
    if _slowPath(ThreadState.current.runner == nil) { throw Forked() }
  }

  @inline(__always) func enter(_ operation: Handle) {
    (fields.operation, fields.pace.hasWorked) = (operation, true)
  }

  /// Not needed if the operation retires.
  @inline(__always) func leave() { fields.operation = .none }

  // MARK: Serving a lane

  /// Runs the lane's jobs until it has none for this runner, or its turn is over. It
  /// returns with the lane locked, for the caller to publish.
  @inline(never) @_optimize(speed)
  static func serve(
    locked lane: Lane, _ shift: Shift, outer: Runner? = nil, first: Lane.Job? = nil,
    _ effects: inout Effects
  ) throws(Forked) {
    let depth = outer.map { $0.fields.depth &+ 1 } ?? 0
    try enter(lane: lane, shift: shift, depth: depth) { runner throws(Forked) in
      runner.worker?.show(lane.handle, at: depth)
      runner.fields.pace.begin(on: lane, within: outer)
      lane.add(runner)
      var first = first
      while let job = first.take() ?? lane.nextJob(for: runner, &effects) {
        runner.fields.tick = Pool.tick
        lane.recruit(&effects)
        lane.unlock()
        try runner.perform(job, &effects)
        let isTurnOver = runner.fields.pace.endJob(shift)
        lane.lock()
        lane.settle(runner, &effects)
        runner.fields.pace.adjust(lane)
        if isTurnOver { break }
        if lane.has(.roomWatched) { lane.wakeIfRoom(&effects) }
        if runner.worker != nil, runner.fields.pace.shouldLetWorkGather(in: lane) {
          try runner.letWorkGather(in: lane, &effects)
        }
      }
      runner.worker?.show(.none, at: depth)
      if let host = outer?.lane ?? lane.hostOfFamily {
        runner.fields.pace.report(lane, to: host, bySteps: outer == nil)
      }
      lane.remove(runner)
    }
  }

  /// Taking each operation as it comes would cost the thread that adds them a cache miss each.
  @inline(never)
  private func letWorkGather(in lane: Lane, _ effects: inout Effects) throws(Forked) {
    let isStream = lane.fields.slots == 0
    let (before, halt, time) = (lane.arrivals, lane.halt, fields.pace.restTime(isStream: isStream))
    lane.publish(&effects)
    try effects.perform()
    Tenant.endLeases()
    // A thread that begins to wait for the queue cuts it short.
    _ = spin(for: time, yields: !isStream) { lane.halt != halt }
    lane.lock()
    lane.welcomeBack(self, &effects)
    fields.pace.didRest(wasUseful: lane.arrivals != before)
  }

  @inline(always)
  private func perform(_ job: Lane.Job, _ effects: inout Effects) throws(Forked) {
    try effects.perform()
    try worker?.runNewHooks()
    switch job {
    case .claim(let page):
      try runClaim(from: page, &effects)
    case .ending(let child):
      child.lock()
      try child.bodyReturned(on: self, &effects)
    case .readiness:
      lane?.payReadiness(&effects)
    case .task(let task):
      if let operation = task.operation {
        if fields.hasManyTasks { operation.prefetchFollower() }
        try operation.runDue(on: self, &effects)
      } else if let listener = task.listener {
        if fields.hasManyTasks { listener.prefetchFollower() }
        try listener.run(on: self, &effects)
      }
      fields.pace.work &+= 1
    }
    try effects.performSparingWorkers()
  }
}
