// Delays, timeouts and retries. They take turns on the operation's one timer.
extension Operation {
  @inline(__always)
  var timer: Timer? { fields.extras?.fields.timer }

  func setDelay(_ delay: Time) throws(Code) {
    try life.checkNotAdded()
    guard delay > .zero else { return life.remove(.timer) }
    try makeTimer().fields.delay = delay
    life.insert(.timer)
  }

  func setTimeout(_ timeout: Time, _ effects: inout Effects) throws(Code) {
    try checkConfigurable()
    guard timeout != .never || timer != nil else { return }
    try makeTimer().fields.timeout = timeout
    if life.kind == .promise { startTimeout(&effects) }
  }

  func setRetry(maxAttempts: UInt32, firstPause: Time, maxPause: Time) throws(Code) {
    guard maxAttempts > 0,
      life.kind == .plain || life.kind == .async
    else { throw .badArgument }
    if life.isFinished { throw .alreadyFinished }
    guard maxAttempts > 1 || timer != nil else { return }
    if maxAttempts > 1 && life.isUnqueued { throw .badArgument }
    let timer = try makeTimer()
    timer.fields.maxAttempts = maxAttempts
    timer.fields.firstPause = firstPause
    timer.fields.maxPause = maxPause
  }

  @inline(never)
  func startDelay(_ effects: inout Effects) {
    timer?.arm(at: (timer?.fields.delay ?? .zero).fromNow, &effects)
  }

  @inline(never)
  func startTimeout(_ effects: inout Effects) {
    timer?.prefetchFollower()
    timer?.arm(at: (timer?.fields.timeout ?? .never).fromNow, &effects)
  }

  /// Reading the clock and setting a timer cost more than a quick operation. So in a stream of those,
  /// a long timeout is set only if the watcher finds the body still running. False if it has a
  /// timeout that must be set now.
  @inline(__always)
  func leaveTimeoutToWatcher(on runner: Runner) -> Bool {
    guard let timer, timer.fields.timeout != .never else { return true }
    timer.prefetchFollower()
    guard timer.fields.timeout >= .milliseconds(100), runner.fields.pace.isBrisk,
      let worker = runner.worker
    else { return false }
    worker.show(untimed: handle)
    return true
  }

  /// For the watcher, which knows that it had begun by `start`. Needs no latch.
  static func startTimeout(of handle: Handle, from start: Time, _ effects: inout Effects) {
    guard let operation = lockIfAlive(handle) else { return }
    defer { operation.unlock() }
    guard operation.life.phase == .running, operation.life.stop == .none,
      let timer = operation.timer, !timer.isSet
    else { return }
    timer.arm(at: start + timer.fields.timeout, &effects)
  }

  @inline(__always)
  var isDueForRetry: Bool {
    guard fields.$error, let timer else { return false }
    return life.allowsRetry && attempts < timer.fields.maxAttempts
  }

  @inline(never)
  func pause(_ effects: inout Effects) {
    guard let timer, let lane = seat?.page.lane else { return }
    life.pause()
    dropHandler()
    timer.arm(at: timer.nextPause.fromNow, &effects)
    // At width 1 it keeps its slots, as that keeps the order.
    let member = fields.extras?.fields.memberSeat?.page.lane
    guard !lane.isSerial, member?.isSerial != true else { return }
    life.remove(.slot)
    life.insert(member == nil ? .parked : .parked | .needsPermit)
    lane.freeSlot(&effects)
    member?.freeSlot(&effects)
  }

  /// The watcher took its timer off the agenda, though it may have been set again since.
  func timerFired(_ effects: inout Effects) {
    guard let timer, timer.isDue else { return }
    timer.disarm()
    if life.phase == .running {
      try? stop(.timedOut, by: .runtime, &effects)
    } else if life.phase == .pausing && life.has(.slot) {
      life.remove(.timer)
      retryInSlotIfDue(&effects)
    } else {
      life.remove(.timer)
      proceed(&effects)
    }
  }

  func retryInSlotIfDue(_ effects: inout Effects) {
    guard life.phase == .pausing, life.has(.slot), !life.has(.timer) else { return }
    life.insert(.attemptDue)
    route(&effects)
  }

  private func makeTimer() throws(Code) -> Timer {
    if let timer { return timer }
    let extras = try extras()
    let timer = try Timer(for: handle)
    extras.fields.timer = timer
    return timer
  }
}

extension Timer {
  /// Twice as long each time, and spread out so that many failures do not come back in step.
  fileprivate var nextPause: Time {
    let doubled = fields.firstPause * (1 << Int64(min(fields.retries, 62)))
    let longest = min(doubled + Time(nanoseconds: doubled.nanoseconds / 2), fields.maxPause)
    let shortest = max(
      fields.firstPause, min(doubled, Time(nanoseconds: longest.nanoseconds / 3 * 2)))
    let noise = (UInt64(Time.now.nanoseconds) ^ fields.target.bits) &* 0x9e37_79b9_7f4a_7c15
    let spread = UInt64((longest - shortest).nanoseconds).multipliedFullWidth(by: noise).high
    return shortest + Time(nanoseconds: Int64(spread))
  }
}
