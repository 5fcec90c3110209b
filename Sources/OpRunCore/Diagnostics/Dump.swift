/// oprun_dump: why is my queue stuck?
struct Dump {
  /// Within a lane, what is most likely to be the cause comes first.
  private enum Group: Int { case started, blocked, ready }

  private static var linesPerGroup: Int { 40 }
  private static var mostQueues: Int { 1000 }
  private static var mostCompounds: Int { 40 }

  private let snapshot: Snapshot
  private let now = Time.roughlyNow
  private var linesLeft = 2000

  static func write(to descriptor: Int32) throws(Code) {
    try Snapshot.write(to: descriptor) { snapshot, writer throws(Code) in
      var dump = Dump(snapshot: snapshot)
      dump.write(to: &writer)
      try CircularWaits.write(snapshot, to: &writer)
    }
  }

  private mutating func write(to writer: inout Writer) {
    writer.write("oprun: ")
    writer.write(count: snapshot.lanes.count { $0.has(.queue) }, " queue", ", ")
    writer.write(count: snapshot.operations.count, " operation", "\n")
    if snapshot.missed > 0 { writer.write("", snapshot.missed, " more were locked\n") }
    writeLanes("queues", Self.mostQueues, &writer) { $0.has(.queue) && !$0.seats.isEmpty }
    writeLanes("empty queues", Self.mostQueues, &writer) { $0.has(.queue) && $0.seats.isEmpty }
    writeLanes("compounds", Self.mostCompounds, &writer) { !$0.has(.queue | .unopened) }
    writeLanes("compounds yet to start", Self.mostCompounds, &writer) { $0.has(.unopened) }

    var count = 0
    for operation in snapshot.operations where !operation.life.has(.seated) {
      if count == 0 { writer.write("on no queue:\n") }
      count += 1
      if count <= Self.linesPerGroup { write(operation, at: nil, &writer) }
    }
    if count > Self.linesPerGroup { writer.write("  and ", count - Self.linesPerGroup, " more\n") }
  }

  @inline(never)
  private mutating func writeLanes(
    _ plural: StaticString, _ limit: Int, _ writer: inout Writer,
    where isWanted: (Snapshot.LaneFacts) -> Bool
  ) {
    var count = 0
    for lane in snapshot.lanes where isWanted(lane) {
      count += 1
      if count <= limit { write(lane, &writer) }
    }
    guard count > limit else { return }
    writer.write("and ", count - limit, " more ")
    writer.write(plural)
    writer.write("\n")
  }

  @inline(never)
  private mutating func write(_ lane: Snapshot.LaneFacts, _ writer: inout Writer) {
    writer.write(!lane.has(.queue) ? "compound " : lane.has(.onLoop) ? "loop queue " : "queue ")
    writer.writeName(of: lane.has(.queue) ? lane.handle : lane.owner)
    writer.write(": ")
    writer.write(count: lane.seats.count, " operation")
    if lane.width != .max { writer.write(", width ", Int(lane.width)) }
    if lane.has(.suspended) { writer.write(", suspended") }
    if lane.has(.queue) && lane.has(.closed) { writer.write(", closed") }
    if lane.expected > 0 {
      writer.write(", ")
      writer.write(count: Int(lane.expected), " callback", " due")
    }
    writer.write("\n")
    var omitted = 0
    for group in Group.started.rawValue...Group.ready.rawValue {
      var count = 0
      for index in lane.seats where self.group(of: snapshot.seats[index]).rawValue == group {
        count += 1
        guard count <= Self.linesPerGroup, linesLeft > 0 else {
          omitted += 1
          continue
        }
        linesLeft -= 1
        write(snapshot.operations[snapshot.seats[index].operation], at: index, &writer)
      }
    }
    if omitted > 0 { writer.write("  and ", omitted, " more\n") }
  }

  private func group(of seat: Snapshot.SeatFacts) -> Group {
    let life = snapshot.operations[seat.operation].life
    return life.phase != .queued
      ? .started : life.has(.blockers) || seat.isBarrier ? .blocked : .ready
  }

  @inline(never)
  private func write(_ operation: Snapshot.OperationFacts, at seat: Int?, _ writer: inout Writer) {
    let life = operation.life
    writer.write("  ")
    writer.writeName(of: operation.handle)
    if operation.born != .zero {
      let tenths = Int(max(now - operation.born, .zero).nanoseconds / 100_000_000)
      writer.write(" (", tenths / 10, ".")
      writer.write("", tenths % 10, " s old)")
    }
    if life.stop != .none && !life.isFinished { writer.write(", told to stop") }
    switch life.phase {
    case .created:
      writer.write(": was never added")
    case .running:
      writer.write(": running")
      if life.has(.handler) { writer.write(", in its cancel handler") }
      if life.has(.children) {
        writer.write(", waits for its children")
      } else if life.has(.body) {
        writer.write(", in its body")
      } else if life.has(.finish) {
        writer.write(", waits for a finish that has not been called")
      }
    case .queued, .pausing:
      writer.write(": waits for ")
      if let seat { writeCause(operation, seat, &writer) }
    case .finished, .closing, .retired:
      writer.write(
        life.has(.children) ? ": ended, waits for its children" : ": ended, callbacks due")
    }
    writer.write("\n")
  }

  private func writeCause(
    _ operation: Snapshot.OperationFacts, _ index: Int, _ writer: inout Writer
  ) {
    let (life, seat) = (operation.life, snapshot.seats[index])
    let lane = snapshot.lanes[seat.lane]
    if life.has(.dependencies) { return writeDependencies(of: operation, &writer) }
    if let barrier = seat.barrier {
      writer.write("the barrier ")
      return writer.writeName(of: snapshot.operations[barrier].handle)
    }
    let cause: StaticString =
      if life.has(.timer) {
        life.phase == .pausing ? "the delay before a retry" : "its delay"
      } else if seat.isBarrier && index > lane.seats.lowerBound {
        "the work before it, as a barrier"
      } else if lane.has(.unopened) {
        "its compound to start"
      } else if lane.has(.suspended) {
        "its suspended queue to be resumed"
      } else if life.has(.needsPermit) {
        "a slot of its compound"
      } else if seat.holdsSlot && !life.has(.slot) {
        "its turn on its own queue"
      } else if lane.isFull && !seat.holdsSlot {
        "a slot"
      } else if lane.has(.throttled) {
        "the rate limit"
      } else {
        lane.has(.onLoop) ? "a drain" : "a thread"
      }
    writer.write(cause)
  }

  private func writeDependencies(of operation: Snapshot.OperationFacts, _ writer: inout Writer) {
    var count = 0
    for edge in operation.dependencies {
      let handle = snapshot.dependencies[edge].handle
      guard snapshot.index(of: handle) != nil else { continue }
      count += 1
      guard count <= 8 else { continue }
      writer.write(count == 1 ? "dependency " : ", ")
      writer.writeName(of: handle)
    }
    if count == 0 { writer.write("a dependency") }
    if count > 8 { writer.write(" and ", count - 8, " more") }
  }
}
