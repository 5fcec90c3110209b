import COpRun
import OpRunExecutor
import OpRunParallel
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

/// The loop of a range operation, guarded by that one's lock. Its first line is a job, which is posted
/// while the loop could use another thread.
struct RangeLoop: Record {
  struct Fields {
    let pieces: Pieces
    let width: UInt32
    /// How many threads are running its pieces.
    var threads: UInt32 = 0
    /// Where the next piece begins, and how much of the count is done.
    var next: UInt = 0
    var done: UInt = 0
    var isPosted = false
  }

  static var fieldsOffset: Int { 64 }
  let address: UnsafeMutableRawPointer

  var job: Job { Job(address: address) }

  var progress: Double { Double(fields.done) / Double(max(fields.pieces.count, 1)) }

  func rewind() { (fields.next, fields.done) = (0, 0) }
  func free() { Slab.medium.free(address) }
}

extension Operation {
  public static func createRange(
    count: UInt, grain: UInt, width: UInt32, body: oprun_range_fn, context: UnsafeMutableRawPointer?
  ) throws(Code) -> Handle {
    let pieces = Pieces(
      count: count, grain: grain, threads: width == 0 ? UInt(Pool.cpus) : UInt(width), body: body,
      context: context)
    return try create(.range) { operation, extras throws(Code) in
      let range = try RangeLoop(
        RangeLoop.Fields(pieces: pieces, width: width == 0 ? .max : width), in: .medium)
      range.job.initialize(
        { Operation.runPieces(of: Handle(bits: $0)) }, word: operation.handle.bits)
      extras.fields.part = .range(Packed(range))
    }
  }

  var range: RangeLoop? {
    guard case .range(let range) = fields.extras?.fields.part else { return nil }
    return range.wrappedValue
  }

  @inline(__always)
  private func hasPieces(in range: RangeLoop) -> Bool {
    range.fields.next < range.fields.pieces.count && life.stop == .none && !life.has(.reported)
  }

  var wantsThread: Bool {
    guard life.has(.pieces), let range else { return false }
    return hasPieces(in: range) && range.fields.threads < range.fields.width
  }

  /// Its job.
  private static func runPieces(of handle: Handle) {
    guard let operation = lockIfAlive(handle) else { return }
    var effects = Effects()
    operation.range?.fields.isPosted = false
    try? operation.joinPieces(&effects)
  }

  /// For a thread other than the one that started it. It unlocks.
  func joinPieces(_ effects: inout Effects) throws(Forked) {
    try Runner.with(.pieces, on: fields.queue) { runner throws(Forked) in
      try runPieces(on: runner, &effects)
    }
    unlock()
    try effects.perform()
  }

  /// Runs pieces until none is left or the thread is wanted elsewhere. It unlocks around each.
  func runPieces(on runner: Runner, _ effects: inout Effects) throws(Forked) {
    guard let range else { return }
    let (pieces, joins) = (range.fields.pieces, wantsThread)
    var slice = TimeSlice()
    if joins { range.fields.threads += 1 }
    let first = range.fields.next
    while joins && hasPieces(in: range) {
      let (begin, end) = (range.fields.next, pieces.end(from: range.fields.next))
      range.fields.next = end
      // Between these two, whoever takes its job passes that on.
      if begin == first || end == pieces.count { settlePieces(&effects) }
      try runner.call(for: self, &effects) { pieces.run(begin, end, as: $0) }
      range.fields.done &+= end &- begin
      if begin == first || isProgressFollowed { announceProgress(of: range, &effects) }
      if let worker = runner.fields.worker,
        slice.isOver(for: worker, isPosted: range.fields.isPosted)
      {
        break
      }
    }
    if joins { range.fields.threads -= 1 }
    settlePieces(&effects)
  }

  /// It may unlock for a while.
  @inline(never)
  private func announceProgress(of range: RangeLoop, _ effects: inout Effects) {
    setProgress(range.progress, &effects)
    guard case let delegator = delegator, delegator != .none else { return }
    unlock()
    Progress.announce(to: delegator, &effects)
    lock()
  }

  /// Asks for a thread if one more could run a piece, and lets the attempt end if none is left.
  func settlePieces(_ effects: inout Effects) {
    guard let range else { return }
    range.job.isAlone = range.fields.threads == 0
    let wantsThread = wantsThread
    if wantsThread && !range.fields.isPosted {
      home.executor.post(range.job, priority: home.scheduler.priority, &effects.wakes)
      range.fields.isPosted = true
    } else if !wantsThread && range.fields.isPosted {
      range.fields.isPosted = !home.executor.withdraw(range.job, &effects.wakes)
    }
    if range.fields.threads == 0 && !range.fields.isPosted { lift(.pieces, &effects) }
  }
}
