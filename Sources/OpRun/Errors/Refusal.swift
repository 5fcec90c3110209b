import COpRun

/// Why a call was refused. A refused call changes nothing. The raw values are the C codes.
public enum Refusal: Int32, Error, CaseIterable {
  /// The time for a wait ran out, or the value was read too early.
  case notFinished = -7052
  case badHandle = -7101
  case badArgument = -7102
  case alreadyAdded = -7103
  case notStarted = -7104
  case alreadyFinished = -7105
  case cycle = -7106
  case wouldDeadlock = -7107
  case wrongThread = -7108
  case busy = -7109
  case closed = -7110
  case full = -7111
  case noMemory = -7112
}

extension Refusal: DomainErrorConvertible, CustomStringConvertible {
  public var domainError: DomainError { DomainError(domain: OPRUN_DOMAIN, code: Int64(rawValue)) }

  public var description: String {
    "\(String(cString: oprun_code_name(rawValue))): \(domainError.message)"
  }
}
