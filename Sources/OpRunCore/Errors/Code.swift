import CPlatform

/// The runtime's own errors. To other languages each is this code in the domain "oprun".
enum Code: Int32, Error {
  case cancelled = -7001
  case childFailed = -7002
  case dependencyFailed = -7003
  case timedOut = -7004
  case abandoned = -7005

  case failed = -7051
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

  static var domain: CString { cString("oprun") }

  var isRefusal: Bool { rawValue <= Code.badHandle.rawValue }

  var text: (name: StaticString, message: StaticString) {
    switch self {
    case .cancelled: ("CANCELLED", "the operation was cancelled")
    case .childFailed: ("CHILD_FAILED", "a child failed")
    case .dependencyFailed: ("DEPENDENCY_FAILED", "an operation that it needs failed")
    case .timedOut: ("TIMED_OUT", "the operation timed out")
    case .abandoned: ("ABANDONED", "the operation was released with nothing to finish it")
    case .failed: ("FAILED", "the operation ended with an error")
    case .notFinished: ("NOT_FINISHED", "it has not finished")
    case .badHandle: ("BAD_HANDLE", "the handle is null, released or of another kind")
    case .badArgument: ("BAD_ARGUMENT", "an argument is null, out of range or does not apply")
    case .alreadyAdded: ("ALREADY_ADDED", "the operation was already added or started")
    case .notStarted: ("NOT_STARTED", "it has not started")
    case .alreadyFinished: ("ALREADY_FINISHED", "the operation has already finished")
    case .cycle: ("CYCLE", "that would close a cycle")
    case .wouldDeadlock: ("WOULD_DEADLOCK", "it would wait for itself")
    case .wrongThread: ("WRONG_THREAD", "the loop belongs to another thread")
    case .busy: ("BUSY", "it is in use, frozen or still waiting")
    case .closed: ("CLOSED", "the queue is closed")
    case .full: ("FULL", "there is no room for more")
    case .noMemory: ("NO_MEMORY", "out of memory, threads or descriptors")
    }
  }

  var errno: Int32 {
    switch self {
    case .alreadyAdded, .alreadyFinished: EALREADY
    case .cycle: ELOOP
    case .wouldDeadlock: EDEADLK
    case .wrongThread: EPERM
    case .busy: EBUSY
    case .closed: EPIPE
    case .full: EAGAIN
    case .noMemory: ENOMEM
    default: EINVAL
    }
  }
}

/// Thrown when a callback returns in the child of a fork. It unwinds to the call that the program
/// made, touching nothing, since everything on the way belongs to the parent.
struct Forked: Error {}
