import COpRun
import OpRun
import Testing

struct ErrorTests {
  struct HTTPError: DomainErrorConvertible, Equatable {
    let status: Int64
    var domainError: DomainError { DomainError(domain: "http", code: status, info: ["a": "b"]) }
  }

  let queue: Queue

  init() throws { queue = try Queue() }

  @Test func thrownErrorComesBackAsItself() async throws {
    let op = try queue.add(Op { throw Trouble.second("why") }.setName("load"))
    await #expect(throws: Trouble.second("why")) { try await op.value }
    let failure = try #require(op.failure)
    #expect(failure.domain == "OpRunTests.Trouble" && failure.message == #"second("why")"#)
    #expect(failure.operationName == "load")
  }

  @Test func errorChoosesItsDomainAndCode() async throws {
    let op = try queue.spawn { throw HTTPError(status: 404) }
    #expect(await op.error as? HTTPError == HTTPError(status: 404))
    let failure = try #require(op.failure)
    #expect(failure.domain == "http" && failure.code == 404 && failure.info == ["a": "b"])
  }

  @Test func dependentsGetTheFirstCause() async throws {
    let first = try queue.spawn { throw Trouble.first }
    let second = try queue.spawn(needs: [first]) {}
    let third = try queue.spawn(needs: [second]) {}
    guard case .dependencyFailed(let causes)? = await third.error as? OpError else {
      throw Trouble.first
    }
    #expect(causes.map { $0 as? Trouble } == [.first])
  }

  @Test func cancelCarriesItsReason() async throws {
    let promise = Promise<Int>()
    #expect(promise.cancel(reason: Trouble.second("reason")))
    #expect(!promise.cancel())
    guard case .cancelled(let causes)? = await promise.error as? OpError else {
      throw Trouble.first
    }
    #expect(causes.map { $0 as? Trouble } == [.second("reason")])
  }

  @Test func rethrownRuntimeErrorKeepsItsTree() async throws {
    let inner = try Compound()
    try inner.add(Op { throw Trouble.first }.setName("leaf"))
    try queue.add(inner)
    let outer = try queue.spawn { try await inner.value }
    let lines = "\(try #require(await outer.error))".split(separator: "\n")
    #expect(lines.count == 2 && lines[1].contains("leaf") && lines[1].contains("first"))
  }

  @Test func payloadOfAnotherLanguageIsLeftAlone() throws {
    let handle = try #require(oprun_error_create("python", 3, "boom"))
    defer { oprun_error_release(handle) }
    oprun_error_set_payload(handle, UnsafeMutableRawPointer(bitPattern: 8), nil)
    let error = try #require(DomainError(retaining: handle).swiftError as? DomainError)
    #expect(error.domain == "python" && error.code == 3 && error.message == "boom")
  }

  @Test func domainErrorKeepsItsParts() {
    let error = DomainError(domain: DomainError.posixDomain, code: 2, underlying: [Trouble.first])
    #expect(error.message == "No such file or directory")
    #expect(error.underlying.map { $0.swiftError as? Trouble } == [.first])
    #expect(DomainError(domain: "", code: 1).swiftError as? Refusal == .badArgument)
  }

  @Test(arguments: Refusal.allCases)
  func refusalHasTheNameOfItsCode(refusal: Refusal) {
    let name = String(cString: oprun_code_name(refusal.rawValue))
    #expect(name != "UNKNOWN" && refusal.description.hasPrefix(name))
    #expect(refusal.domainError.swiftError as? Refusal == refusal)
  }
}
