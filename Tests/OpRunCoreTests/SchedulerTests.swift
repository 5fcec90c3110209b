import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage
import Testing

/// Enough seats for several pages of 64.
private let many = (0..<200).map(String.init)

@Suite struct OrderAndWidth {
  @Test(arguments: [0, 1, 3] as [UInt32])
  func seatsStartInTheOrderOfAdding(width: UInt32) throws {
    let client = try FakeClient(width: width)
    for name in many { try client.add(name) }
    #expect(!client.scheduler.isIdle)
    #expect(client.runAll() == many)
    #expect(client.scheduler.isIdle)
  }

  @Test func blockedSeatsHoldUpNobodyAndKeepTheirPlaces() throws {
    let client = try FakeClient(width: 1)
    for name in many { try client.add(name, isBlocked: true) }
    try client.add("first", "last")
    #expect(client.start() == ["first"])
    for name in many.reversed() { client.scheduler.unblock(client[name]) }
    client.scheduler.vacate(client["first"])
    #expect(client.runAll() == many + ["last"])
  }

  @Test func theHighestPriorityGoesFirstAndTiesGoByAge() throws {
    let client = try FakeClient(width: 1)
    try client.add("lowest", priority: .min)
    try client.add("a")
    try client.add("b", mayRerun: true)
    try client.add("c")
    try client.add("high", "later", priority: 1)
    try client.add("highest", priority: .max)
    #expect(client.runAll() == ["highest", "high", "later", "a", "b", "c", "lowest"])
  }

  @Test func aPriorityCanChangeAfterTheAdd() throws {
    let client = try FakeClient(width: 1)
    try client.add("a", "b", "c")
    for (name, priority) in [("a", Int32(-1)), ("c", 1)] {
      try client.scheduler.prepareForChanges(client[name])
      client.scheduler.setPriority(priority, of: client[name])
    }
    #expect(client.runAll() == ["c", "b", "a"])
  }

  @Test func aLowerWidthHoldsBackStartsUntilEnoughHaveFinished() throws {
    let client = try FakeClient(width: 3)
    try client.add("a", "b", "c", "d", "e")
    #expect(client.start() == ["a", "b", "c"])
    client.scheduler.fields.width = 2
    #expect(client.finish("b") == [])
    #expect(client.finish("c") == ["d"])
  }

  @Test func aWithdrawnSeatNeverStartsButStaysUntilItIsVacated() throws {
    let client = try FakeClient()
    try client.add("a", "b")
    client.scheduler.withdraw(client["a"])
    #expect(client.runAll() == ["b"])
    #expect(!client.scheduler.isIdle)
    #expect(client.finish("a") == [])
    #expect(client.scheduler.isIdle)
  }

  @Test func nothingStartsUntilAHandOverIsDoneOrCalledOff() throws {
    let client = try FakeClient()
    try client.add("a", "b", isHandedOver: true)
    try client.add("c")
    #expect(client.start() == ["a"])
    client.scheduler.didHandOver(client["a"])
    #expect(client.start() == ["b"])
    client.scheduler.withdraw(client["b"])
    #expect(client.start() == ["c"])
  }

  @Test func aSuspendedSchedulerGivesOutOnlyMessages() throws {
    let client = try FakeClient()
    client.scheduler.fields.isSuspended = true
    try client.add("seat")
    try client.post("message")
    #expect(client.start() == ["message"])
    client.scheduler.fields.isSuspended = false
    #expect(client.start() == ["seat"])
  }

  @Test func messagesGoFirstButOnly64InARow() throws {
    let client = try FakeClient()
    try client.add("seat")
    for name in many { try client.post(name) }
    #expect(client.start() == many[..<64] + ["seat"] + many[64...])
  }

  @Test func onlyTheFirstOfAStreamOfMessagesNeedsTheLock() throws {
    let client = try FakeClient()
    for _ in 0..<2 {
      #expect(try ["a", "b", "c"].map { try client.post($0) } == [true, false, false])
      #expect(client.start() == ["a", "b", "c"])
    }
  }

  @Test func aTurnThatIsGivenBackFreesItsSlot() throws {
    let client = try FakeClient(width: 1)
    try client.add("a", "b")
    #expect(client.start() == ["a"])
    client.scheduler.giveBack(client["a"])
    #expect(client.start() == ["b"])
    #expect(client.finish("a", "b") == [])
    #expect(client.scheduler.isIdle)
  }

  @Test func aSeatThatIsTakenOutOfTurnStillNeedsASlotAndItsKey() throws {
    let client = try FakeClient(width: 2)
    try client.add("a", "b", key: "k")
    try client.add("c", "d")
    #expect(!client.take("c", outOfTurn: false))
    #expect(!client.take("b", outOfTurn: true))
    #expect(client.take("c", outOfTurn: true))
    #expect(client.take("a", outOfTurn: false))
    #expect(!client.take("d", outOfTurn: true))
  }
}

@Suite struct Barriers {
  @Test func aBarrierRunsAloneWhateverThePriorities() throws {
    let client = try FakeClient()
    try client.add("a", "b", priority: -1)
    try client.add("barrier", isBarrier: true)
    try client.add("c", "d", priority: 1)
    #expect(client.start() == ["a", "b"])
    #expect(client.scheduler.isBehindBarrier(client["barrier"]))
    #expect(client.finish("a") == [])
    #expect(client.finish("b") == ["barrier"])
    #expect(client.scheduler.isBehindBarrier(client["c"]))
    #expect(client.finish("barrier") == ["c", "d"])
    #expect(!client.scheduler.hasBarriers)
  }

  @Test func aBarrierWaitsForBlockedSeatsAndHoldsNobodyOnceItIsGone() throws {
    let client = try FakeClient()
    try client.add("blocked", isBlocked: true)
    try client.add("barrier", isBarrier: true)
    try client.add("later")
    #expect(client.start() == [])
    #expect(client.finish("barrier") == ["later"])
  }

  @Test func aBarrierPassesARestingSeatWhichThenWaitsForIt() throws {
    let client = try FakeClient()
    try client.add("repeat", mayRerun: true)
    try client.add("barrier", isBarrier: true)
    #expect(client.start() == ["repeat"])
    client.scheduler.rest(client["repeat"])
    #expect(client.start() == ["barrier"])
    client.scheduler.unblock(client["repeat"])
    #expect(client.start() == [])
    #expect(client.finish("barrier") == ["repeat"])
  }

  @Test func aRepeatRunsOnWhileTheBarrierWaitsForOtherSeats() throws {
    let client = try FakeClient()
    try client.add("repeat", "slow", mayRerun: true)
    try client.add("barrier", isBarrier: true)
    #expect(client.start() == ["repeat", "slow"])
    client.scheduler.rest(client["repeat"])
    client.scheduler.unblock(client["repeat"])
    #expect(client.start() == ["repeat"])
    #expect(client.finish("slow") == [])
    client.scheduler.rest(client["repeat"])
    client.scheduler.unblock(client["repeat"])
    #expect(client.start() == ["barrier"])
  }
}

@Suite struct Keys {
  @Test func seatsOfOneKeyStartInOrderAndHoldUpNoOthers() throws {
    let client = try FakeClient(width: 3)
    try client.add("a1", key: "a")
    try client.add("a2", priority: 9, key: "a")
    try client.add("b1", "b2", key: "b")
    try client.add("plain")
    #expect(client.start() == ["a1", "b1", "plain"])
    #expect(client.finish("plain") == [])
    #expect(client.finish("b1", "a1") == ["a2", "b2"])
  }

  @Test func anEarlierSeatThatBecomesReadyGoesFirst() throws {
    let client = try FakeClient(width: 1)
    try client.add("plain")
    try client.add("a", key: "k", isBlocked: true)
    try client.add("b", key: "k")
    #expect(client.start() == ["plain"])
    client.scheduler.unblock(client["a"])
    #expect(client.finish("plain") == ["a"])
  }

  @Test func theKeyWidthCanChangeAtAnyTime() throws {
    let client = try FakeClient()
    try client.add("a", "b", "c", "d", "e", key: "k")
    try client.scheduler.setKeyWidth(2)
    #expect(client.start() == ["a", "b"])
    try client.scheduler.setKeyWidth(1)
    #expect(client.finish("a") == [])
    #expect(client.finish("b") == ["c"])
    try client.scheduler.setKeyWidth(0)
    #expect(client.start() == ["d", "e"])
  }

  @Test func aWithdrawnSeatPassesItsTurnAtTheKeyOn() throws {
    let client = try FakeClient(width: 1)
    try client.add("plain")
    try client.add("a", "b", key: "k")
    #expect(client.start() == ["plain"])
    client.scheduler.withdraw(client["a"])
    #expect(client.finish("plain") == ["b"])
  }
}

@Suite struct Reruns {
  @Test func aPauseGivesUpTheSlotButKeepsTheKey() throws {
    let client = try FakeClient(width: 1)
    try client.add("retry", "same", key: "k", mayRerun: true)
    try client.add("other")
    #expect(client.start() == ["retry"])
    client.scheduler.pause(client["retry"], keepsSlot: false)
    #expect(client.runAll() == ["other"])
    client.scheduler.unblock(client["retry"])
    #expect(client.runAll() == ["retry", "same"])
  }

  @Test(arguments: [true, false])
  func aPauseThatKeepsTheSlotHoldsUpEverything(runsAgain: Bool) throws {
    let client = try FakeClient(width: 1)
    try client.add("retry", mayRerun: true)
    #expect(client.start() == ["retry"])
    client.scheduler.pause(client["retry"], keepsSlot: true)
    try client.add("urgent", priority: .max)
    #expect(client.start() == [] && client.scheduler.holdsSlot(client["retry"]))
    if runsAgain {
      client.scheduler.unblock(client["retry"])
      #expect(client.start() == ["retry"])
    }
    #expect(client.finish("retry") == ["urgent"])
  }

  @Test func aRunThatFallsDueGoesBehindWhatIsWaiting() throws {
    let client = try FakeClient(width: 1)
    try client.add("repeat", mayRerun: true)
    try client.add("waiting")
    #expect(client.start() == ["repeat"])
    client.scheduler.rest(client["repeat"])
    client.scheduler.unblock(client["repeat"])
    #expect(client.runAll() == ["waiting", "repeat"])
  }

  @Test func aRestGivesUpTheSlotAndTheKeyButIsNotIdleness() throws {
    let client = try FakeClient(width: 1)
    try client.add("repeat", "same", key: "k", mayRerun: true)
    #expect(client.start() == ["repeat"])
    client.scheduler.rest(client["repeat"])
    #expect(client.runAll() == ["same"])
    #expect(!client.scheduler.isIdle)
    client.scheduler.unblock(client["repeat"])
    #expect(client.runAll() == ["repeat"])
    #expect(client.scheduler.isIdle)
  }
}

@Suite struct Walks {
  private let client: FakeClient

  init() throws {
    client = try FakeClient()
    for name in many { try client.add(name) }
  }

  @Test func aWalkVisitsTheSeatsInItsRangeThatAreNotVacant() {
    for name in many[60..<130] { client.scheduler.vacate(client[name]) }
    #expect(client.walk() == Array(many[..<60] + many[130...]))
    #expect(client.walk(58..<132) == ["58", "59", "130", "131"])
    #expect(client.walk(70..<131) == ["130"])
    #expect(client.walk(200..<300) == [])
  }

  @Test func aWalkOutlivesItsPagesAndLeavesOutWhatIsAddedMeanwhile() {
    let visited = client.walk { name in
      client.scheduler.vacate(client[name])
      try? client.add("after \(name)")
    }
    #expect(visited == many)
    #expect(client.runAll() == many.map { "after \($0)" })
  }

  @Test func aWalkOfMarkedSeatsSkipsOtherPages() {
    #expect(client.walk(onlyMarked: true) == [])
    client.scheduler.mark(client["70"])
    #expect(client.walk(onlyMarked: true) == Array(many[64..<128]))
  }
}

@Suite struct TailAndThreads {
  @Test func theTailTakesSeatsOnlyWhileItIsOpenAndItsPageHasRoom() throws {
    let client = try FakeClient()
    #expect(try client.append("refused") == nil)
    try client.add("0")
    for name in many[1..<64] { #expect(try client.append(name) != nil) }
    #expect(try client.append("refused") == nil)
    try client.add("64")
    #expect(try client.append("65") != nil)
    client.scheduler.closeTail()
    #expect(try client.append("refused") == nil)
    #expect(client.scheduler.added == 66)
    #expect(client.runAll() == Array(many[..<66]))
  }

  @Test func theTailRefusesTheHandleOfAFreedScheduler() throws {
    let client = try FakeClient()
    var other = try Optional(FakeClient())
    let handle = other?.scheduler.handle
    try other?.add("a")
    other = nil
    try client.add("b")
    #expect(try client.append("c", to: handle) == nil)
  }

  @Test func readySeatsAreReportedToASchedulerThatRanOutUntilItHasHeard() throws {
    let client = try FakeClient()
    try client.add("a")
    #expect(try client.append("b") == false)
    #expect(client.start() == ["a", "b"])
    withWakes(client.scheduler.recruit)
    #expect(try client.append("blocked", isBlocked: true) == false)
    #expect(try client.append("c") == true)
    #expect(try client.append("d") == true)
    withWakes(client.scheduler.didAppend)
    #expect(try client.append("e") == false)
  }

  @Test func itAsksForAThreadExactlyWhileOneCouldStartSomething() throws {
    let (client, executor) = (try FakeClient(width: 1), try Executor(.hosted))
    func wantsThread() -> Bool {
      withWakes(client.scheduler.recruit)
      return executor.hasJobs
    }
    client.scheduler.fields.executor = executor
    #expect(!wantsThread())
    try client.add("a", "b")
    #expect(wantsThread())
    #expect(client.start() == ["a"])
    #expect(!wantsThread())
    client.scheduler.vacate(client["a"])
    #expect(wantsThread())
    client.scheduler.fields.isSuspended = true
    #expect(!wantsThread())
  }

  @Test func itHasNoMoreRunnersThanItsWidth() throws {
    let client = try FakeClient(width: 2)
    let shifts = (0..<3).compactMap { _ in Shift(helping: client.scheduler) }
    #expect(shifts.count == 2)
    shifts.first?.end()
    #expect(Shift(helping: client.scheduler) != nil)
  }
}
