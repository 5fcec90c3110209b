import COpRun

/// Why the runtime ended an operation. An error that a body throws comes back as itself instead.
public enum OpError: Error {
  /// Holds the reason that was given to `cancel`, then the operation's own errors.
  case cancelled(Causes)
  /// Holds the children's errors, in the order in which they ended.
  case childFailed(Causes)
  /// Holds the first cause, however long the chain.
  case dependencyFailed(Causes)
  /// Holds the operation's own errors.
  case timedOut(Causes)
  /// It was let go while nothing could ever finish it.
  case abandoned

  /// The errors under an `OpError`. Each is converted when it is read, so a tree may be any size.
  public struct Causes: RandomAccessCollection, Sendable {
    let parent: DomainError

    public var startIndex: Int { 0 }
    public var endIndex: Int { oprun_error_underlying_count(parent.handle) }

    public subscript(index: Int) -> any Error {
      precondition(indices.contains(index), "Index out of range")
      return DomainError(retaining: oprun_error_underlying(parent.handle, index)).swiftError
    }
  }

  init?(_ error: DomainError) {
    let causes = Causes(parent: error)
    switch Int(error.code) {
    case OPRUN_E_CANCELLED: self = .cancelled(causes)
    case OPRUN_E_CHILD_FAILED: self = .childFailed(causes)
    case OPRUN_E_DEPENDENCY_FAILED: self = .dependencyFailed(causes)
    case OPRUN_E_TIMED_OUT: self = .timedOut(causes)
    case OPRUN_E_ABANDONED: self = .abandoned
    default: return nil
    }
  }
}

extension OpError: DomainErrorConvertible, CustomStringConvertible {
  public var domainError: DomainError {
    switch self {
    case .cancelled(let causes), .childFailed(let causes), .dependencyFailed(let causes),
      .timedOut(let causes):
      causes.parent
    case .abandoned:
      DomainError(domain: OPRUN_DOMAIN, code: Int64(OPRUN_E_ABANDONED))
    }
  }

  /// The whole tree, one error a line.
  public var description: String { domainError.description }
}
