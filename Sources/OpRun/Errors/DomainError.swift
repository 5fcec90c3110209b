import COpRun

/// An error that chooses how it looks to other languages and in a printed tree.
public protocol DomainErrorConvertible: Error {
  var domainError: DomainError { get }
}

/// An error as C sees it: a domain, a code, a message, string pairs and underlying errors.
public final class DomainError: Error {
  /// The domain of `OpError` and `Refusal`.
  public static let runtimeDomain = OPRUN_DOMAIN
  /// The domain whose codes are errno values.
  public static let posixDomain = OPRUN_DOMAIN_POSIX

  /// The `oprun_error *`, valid while this object lives.
  public nonisolated(unsafe) let handle: OpaquePointer

  /// Without a message, the two domains above supply their standard text. An empty domain makes
  /// the runtime's BAD_ARGUMENT error.
  public init(
    domain: String, code: Int64, message: String? = nil, info: [String: String] = [:],
    underlying: [any Error] = []
  ) {
    handle = oprun_error_create(domain, code, message)
    for (key, value) in info.sorted(by: <) { oprun_error_set_info(handle, key, value) }
    for cause in underlying {
      Self.wrapping(cause).withHandle { oprun_error_add_underlying(handle, $0) }
    }
  }

  /// Shares an `oprun_error *` that came from C.
  public init(retaining handle: OpaquePointer) {
    self.handle = handle
    oprun_error_retain(handle)
  }

  deinit { oprun_error_release(handle) }

  /// Any error as C sees it. `swiftError` gives the original back.
  public static func wrapping(_ error: any Error) -> DomainError {
    if let error = error as? DomainError { return error }
    if let error = error as? OpError { return error.domainError }
    let wrapper = copy(of: error)
    Payloads.attach(error, to: wrapper)
    return wrapper
  }

  /// A copy, since a type may hand out one `domainError` for many values.
  private static func copy(of error: any Error) -> DomainError {
    guard let model = (error as? any DomainErrorConvertible)?.domainError else {
      // These two are what Swift itself uses to bridge an error to NSError.
      return DomainError(domain: error._domain, code: Int64(error._code), message: "\(error)")
    }
    return DomainError(
      domain: model.domain, code: model.code, message: model.message, info: model.info,
      underlying: model.underlying)
  }

  /// The error that Swift code threw, or an `OpError`, or a `Refusal`, or else this one.
  public var swiftError: any Error {
    if let original = Payloads.error(in: self) { return original }
    guard domain == Self.runtimeDomain else { return self }
    return OpError(self) ?? Int32(exactly: code).flatMap(Refusal.init) ?? self
  }

  public var domain: String { withHandle { string(oprun_error_domain($0)) } ?? "" }
  public var code: Int64 { withHandle(oprun_error_code) }
  public var message: String { withHandle { string(oprun_error_message($0)) } ?? "" }

  /// The name of the first operation that ended with this error.
  public var operationName: String? { info[OPRUN_INFO_OPERATION] }

  public var info: [String: String] {
    withHandle { handle in
      list { oprun_error_info_key(handle, $0) }.reduce(into: [:]) { info, key in
        info[String(cString: key)] = string(oprun_error_info(handle, key))
      }
    }
  }

  public var underlying: [DomainError] {
    withHandle { handle in list { oprun_error_underlying(handle, $0).map(Self.init(retaining:)) } }
  }

  @discardableResult
  func withHandle<Output>(_ use: (OpaquePointer) -> Output) -> Output {
    withExtendedLifetime(self) { use(handle) }
  }
}

extension DomainError: CustomStringConvertible {
  /// The whole tree, one error a line, with control characters escaped.
  public var description: String {
    withHandle { handle in
      var text = [UInt8](repeating: 0, count: oprun_error_describe(handle, nil, 0) + 1)
      oprun_error_describe(handle, &text, text.count)
      return String(decoding: text.prefix { $0 != 0 }, as: UTF8.self)
    }
  }
}
