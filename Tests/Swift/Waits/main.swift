// Blocking waits on an actor. They need a synchronous program, which a unit test is not, and
// a process each, since one scenario's stuck work would get another's wait refused.
// With no argument it lists the checks.
import Foundation
import OpRun

func expect(_ condition: Bool, _ what: String) {
  if !condition { fatalError("\(CommandLine.arguments[1]): expected \(what)") }
}

func refusal(of call: () throws -> Void) -> Refusal? {
  do { try call() } catch { return error as? Refusal }
  return nil
}

@MainActor
func makeBody(then ended: @escaping @MainActor () -> Void) -> Op<Void> {
  Op {
    await Task.yield()
    MainActor.preconditionIsolated()
    ended()
  }
}

/// A script's wait runs the body. One in a task is refused, and the body is not lost.
@MainActor
func check(_ scenario: Scenario) throws {
  var hasRun = false
  try scenario.block(Queue(), makeBody { hasRun = true })
  expect(hasRun, "the body to run in the wait")
  DispatchQueue.main.async {
    let refused = refusal { try scenario.block(Queue(), makeBody { exit(0) }) }
    expect(refused == .wouldDeadlock, "a refusal")
  }
}

/// Waits that outlast the patience, beside a body that they do not need.
@MainActor
func checkUnrelated() throws {
  let queue = try Queue()
  try queue.add(makeBody { exit(0) })
  let slow = try Compound()
  try slow.add(Op {}.setDelay(.milliseconds(1200)))
  try queue.add(Op {}.needs(queue.add(slow))).wait()
}

@MainActor
func checkTimeLimit() throws {
  let queue = try Queue()
  let dependent = try queue.add(Op {}.needs(queue.add(makeBody { exit(0) })))
  let refused = refusal { try dependent.wait(timeout: .milliseconds(1200)) }
  expect(refused == .notFinished, "the time to run out")
}

/// A body that a script's wait runs is on the main queue, so its own wait cannot run that.
@MainActor
func checkNested() throws {
  let queue = try Queue()
  let outer = try queue.spawn { @MainActor in refusal { try queue.add(makeBody {}).wait() } }
  expect(try outer.wait() == .wouldDeadlock && queue.wait(), "a refusal inside")
  let endless = try queue.spawn { try await Task.sleep(for: .seconds(3600)) }
  let refused = refusal { try endless.wait(timeout: .milliseconds(20)) }
  expect(refused == .notFinished, "the time to run out")
  exit(0)
}

/// A body's own wait holds up the script's, but not for good.
@MainActor
func checkSlowBody() throws {
  let queue = try Queue()
  let timer = try queue.add(Op().setDelay(.milliseconds(1200)))
  try queue.spawn { @MainActor in try timer.wait() }.wait()
  exit(0)
}

/// A piece on a worker keeps the actor blocked as much as one on its own thread does.
@MainActor
func checkPieces() throws {
  let body = try Queue().add(makeBody { exit(0) })
  let refusals = Parallel.map(0..<8, grain: 1) { _ in
    // Long enough for a worker to join in.
    _ = try? Promise<Void>().wait(timeout: .milliseconds(5))
    return refusal { try body.wait() }
  }
  expect(refusals.allSatisfy { $0 == .wouldDeadlock }, "refusals")
}

/// Any other actor is guarded as the main one is in a task.
actor Blocker {
  private var bodies = 0

  func check() throws {
    let queue = try Queue()
    try queue.spawn {}.wait()
    let body = try queue.spawn { () async in bodies += 1 }
    let dependent = try queue.spawn(needs: [body]) { exit(0) }
    expect(refusal { try body.wait() } == .wouldDeadlock, "a refusal")
    expect(refusal { try queue.wait() } == .wouldDeadlock, "a refusal for the queue")
    expect(refusal { try dependent.wait() } == .wouldDeadlock, "a refusal for the dependent")
  }
}

switch CommandLine.arguments.dropFirst().first {
case nil:
  let others = ["unrelated", "time-limit", "nested", "slow-body", "pieces", "other-actor"]
  print((scenarios.map(\.name) + others).joined(separator: "\n"))
  exit(0)
case "unrelated": DispatchQueue.main.async { try! checkUnrelated() }
case "time-limit": DispatchQueue.main.async { try! checkTimeLimit() }
case "pieces": DispatchQueue.main.async { try! checkPieces() }
case "nested": try checkNested()
case "slow-body": try checkSlowBody()
case "other-actor": Task { try! await Blocker().check() }
case let name: try check(scenarios.first { $0.name == name }!)
}
dispatchMain()
