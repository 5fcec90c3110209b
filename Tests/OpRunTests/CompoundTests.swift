import COpRun
import OpRun
import Testing

struct CompoundTests {
  let queue: Queue

  init() throws { queue = try Queue() }

  @Test func gathersItsChildrensErrors() async throws {
    let compound = try Compound(width: 1)
    try compound.add(Op { throw Trouble.first })
    let survivor = try compound.add(Op { 5 })
    try compound.add(Op { throw Trouble.second("b") })
    guard case .childFailed(let causes)? = await (try queue.add(compound)).error as? OpError else {
      throw Trouble.first
    }
    #expect(causes.map { $0 as? Trouble } == [.first, .second("b")])
    #expect(try survivor.get() == 5)
    #expect(survivor.parent == compound)
  }

  @Test func firstErrorCancelsAnAsyncSibling() async throws {
    let compound = try Compound(policy: .cancelOnError)
    let sibling = try compound.add(Op { try await awaitCancelling() })
    try compound.add(Op { throw Trouble.first })
    #expect(await (try queue.add(compound)).errorCode == OPRUN_E_CHILD_FAILED)
    #expect(sibling.isCancelled)
  }

  @Test func childRunsOnAnotherQueue() async throws {
    let other = try Queue()
    let compound = try Compound()
    let child = try compound.add(Op { Queue.current }, on: other)
    try await queue.add(compound).value
    #expect(try child.get() == other)
  }

  @Test func raceTakesTheFirstSuccess() async throws {
    let race = try Race<String>(width: 1)
    try race.add(Op { throw Trouble.first })
    let winner = try race.add(Op { "mirror" })
    let loser = try race.add(Op { "never" })
    #expect(try await queue.add(race).value == "mirror")
    #expect(try winner.get() == "mirror")
    #expect(loser.attempts == 0)
  }

  @Test func emptyRaceHasNoValue() async throws {
    await #expect(throws: Refusal.badArgument) { try await queue.add(Race<Int>()).value }
  }
}
