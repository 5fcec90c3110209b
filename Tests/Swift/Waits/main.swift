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

/// Work that reaches `Queue.main` just as a script's wait begins.
@MainActor
func checkLateWork() throws {
  let queue = try Queue()
  for _ in 0..<5000 {
    let op = Op {}
    try queue.submit { _ = try? Queue.main.add(op) }
    try op.wait()
  }
  exit(0)
}

/// A script's wait runs the main actor's other `async` closures too.
@MainActor
func checkRelays() throws {
  let (queue, completed, observed) = (try Queue(), Promise<Void>(), Promise<Void>())
  try queue.spawn {}.onComplete { result async in completed.finish(with: result) }
  try completed.wait()
  try queue.spawn {}.observe { _ async in observed.finish(with: .success(())) }
  try observed.wait()
  let op = Op<Void>.withFinisher { finisher in
    try finisher.attempt.onCancel { @MainActor () async in finisher.finish(with: .success(())) }
    finisher.attempt.operation?.cancel()
  }
  try queue.add(Op().follows(queue.add(op))).wait()
  exit(0)
}

/// A callback on the main thread may wait for what does not need the main actor.
@MainActor
func checkHosted() throws {
  let (queue, hosted, body) = (try Queue(), try HostedQueue(), makeBody {})
  let waiter = try hosted.spawn {
    try queue.add(Op().setDelay(.milliseconds(20))).wait()
    try queue.add(Op().setDelay(.milliseconds(20))).wait(timeout: .seconds(3600))
    return refusal { try queue.add(body).wait() }
  }
  hosted.close()
  try hosted.serve()
  expect(try waiter.get() == .wouldDeadlock, "a refusal for the body only")
  exit(0)
}

/// A finisher ends its attempt from any thread, though the body's task still needs the actor.
@MainActor
func checkHandedFinisher() async throws {
  let (queue, handed) = (try Queue(), Promise<Finisher<Void>>())
  let op = Op<Void>.withFinisher { finisher in
    handed.finish(with: .success(finisher))
    try await Task.sleep(for: .seconds(3600))
  }
  try queue.add(op)
  let finisher = try await handed.value
  try queue.add(Op { finisher.finish(with: .success(())) }.setDelay(.milliseconds(20)))
  expect(refusal { try op.wait(timeout: .seconds(3600)) } == nil, "the wait to end")
  exit(0)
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
  let others = [
    "unrelated", "time-limit", "nested", "slow-body", "pieces", "late-work", "relays", "hosted",
    "handed-finisher", "other-actor",
  ]
  print((scenarios.map(\.name) + others).joined(separator: "\n"))
  exit(0)
case "unrelated": DispatchQueue.main.async { try! checkUnrelated() }
case "time-limit": DispatchQueue.main.async { try! checkTimeLimit() }
case "pieces": DispatchQueue.main.async { try! checkPieces() }
case "nested": try checkNested()
case "slow-body": try checkSlowBody()
case "late-work": try checkLateWork()
case "relays": try checkRelays()
case "hosted": try checkHosted()
case "handed-finisher": Task { try! await checkHandedFinisher() }
case "other-actor": Task { try! await Blocker().check() }
case let name: try check(scenarios.first { $0.name == name }!)
}
dispatchMain()
