import Foundation
import OpRun
import Testing

@MainActor
@Suite(.serialized, .timeLimit(.minutes(1)))
final class MainQueueTests {
  let queue: Queue
  var log: [String] = []

  init() throws { queue = try Queue() }

  private func note(_ text: String) {
    MainActor.assertIsolated()
    log.append(text)
  }

  /// Hides from the compiler that the caller is async.
  private func blocking(_ wait: () throws -> Void) throws { try wait() }

  /// On Linux the main queue moves to another thread when it has been idle.
  @Test func needsNoDraining() async throws {
    for number in 0..<50 {
      #expect(try await Queue.main.spawn { number }.value == number)
      try await Task.sleep(for: .milliseconds(1))
    }
  }

  @Test func runsBodiesInOrderOnTheMainActor() async throws {
    try Queue.main.submit { self.note("submitted") }
    _ = try Queue.main.spawn {
      await Task.yield()
      note("async")
    }
    let last = try Queue.main.spawn {
      self.note("plain")
      return Queue.current
    }
    #expect(try await last.value == .main)
    #expect(log == ["submitted", "async", "plain"])
  }

  @Test func runsCompletionsAndObserversOnTheMainActor() async throws {
    let op = Op { "value" }
    try op.onComplete(on: .main) { self.note((try? $0.get()) ?? "") }
    try op.onComplete { @MainActor _ in self.note("marked") }
    try op.observe(on: .main) { if $0 == .reached(.finished) { self.note("observer") } }
    try op.observe { @MainActor in if $0 == .reached(.finished) { self.note("marked observer") } }
    try queue.add(op)
    try queue.submit(completingOn: .main, { "bare" }, completion: { _ = $0.map(self.note) })
    try queue.submit(completingOn: .main) { attempt in
      "attempt \(attempt.number)"
    } completion: {
      _ = $0.map(self.note)
    }
    try await Queue.main.whenIdle().value
    #expect(
      log.sorted() == ["attempt 1", "bare", "marked", "marked observer", "observer", "value"])
  }

  @Test func asyncAndMarkedBodiesRunOnTheMainActor() async throws {
    try await queue.spawn {
      await Task.yield()
      note("inherited")
    }.value
    try await queue.spawn { @MainActor in self.note("marked") }.value
    try await queue.add(Op { @MainActor in self.note("attempt \($0.number)") }).value
    let op = Op<Void>.withFinisher { @MainActor in $0.finish(with: .success(self.note("finisher")))
    }
    try await queue.add(op).value
    #expect(log == ["inherited", "marked", "attempt 1", "finisher"])
  }

  @Test func markedClosuresOfSubmitAndDelegatingRunOnTheMainActor() async throws {
    try queue.submit { @MainActor in self.note("body") }
    try queue.submit { () async in note("async") }
    try queue.submit({ "bare" }, completion: { @MainActor in _ = $0.map(self.note) })
    try queue.submit({ "\($0.number)" }, completion: { @MainActor in _ = $0.map(self.note) })
    let op = Op<Void>.delegating { @MainActor _ in
      self.note("delegating")
      return Op()
    }
    try queue.add(op)
    try await queue.whenIdle().value
    try await Queue.main.whenIdle().value
    #expect(log.sorted() == ["1", "async", "bare", "body", "delegating"])
  }

  /// Each wait blocks the main actor, so it would never end if the closure needed that.
  @Test func synchronousAndConcurrentClosuresStayOffTheMainActor() throws {
    let op = Op { Queue.current }
    let seen = Log<Queue?>()
    try op.onComplete { _ in seen.append(Queue.current) }
    #expect(try queue.add(op).wait() == queue && seen.entries == [queue])
    try queue.submit { seen.append(Queue.current) }
    try queue.submit({ Queue.current }, completion: { _ in seen.append(Queue.current) })
    try queue.submit({ _ in seen.append(Queue.current) }, completion: { _ in })
    #expect(try queue.wait() && seen.entries == [queue, queue, queue, queue])
    try queue.spawn { @concurrent in await Task.yield() }.wait()
    #expect(try queue.wait())
  }

  @Test func blockingTheMainActorForItsOwnWorkIsRefused() async throws {
    let onMain = try Queue.main.spawn {}
    let inherited = try (0..<20).map { _ in try queue.spawn { await Task.yield() } }
    try blocking { () throws in
      #expect(throws: Refusal.wouldDeadlock) { try onMain.wait() }
      #expect(throws: Refusal.wouldDeadlock) { try Queue.main.wait() }
      #expect(throws: Refusal.wouldDeadlock) { try inherited[0].wait() }
      #expect(throws: Refusal.wouldDeadlock) { try queue.wait() }
      #expect(try !queue.wait(timeout: .zero))
    }
    try await queue.whenIdle().value
    try blocking { () throws in #expect(try queue.wait()) }
  }

  /// Some of these threads have drained the main queue before, on Linux.
  @Test func anyOtherThreadMayBlockForIt() async throws {
    for number in 0..<100 {
      let result = await withCheckedContinuation { continuation in
        DispatchQueue.global().async {
          continuation.resume(returning: Result { try Queue.main.spawn { number }.wait() })
        }
      }
      #expect(try result.get() == number)
    }
  }
}
