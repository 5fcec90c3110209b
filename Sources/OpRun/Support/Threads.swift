#if canImport(Darwin)
  private import Darwin

  typealias ThreadValueDestructor = @convention(c) (UnsafeMutableRawPointer) -> Void
#else
  #if canImport(Glibc)
    private import Glibc
  #elseif canImport(Musl)
    private import Musl
  #endif

  typealias ThreadValueDestructor = @convention(c) (UnsafeMutableRawPointer?) -> Void
#endif

struct ThreadID: Equatable, @unchecked Sendable {
  private let thread: pthread_t

  static var current: ThreadID { ThreadID(thread: pthread_self()) }
}

struct ExecutorID: Equatable {
  /// The first of an executor's two words, which is the address of its object.
  private let object: UInt

  /// The serial executor that this thread is in. `#isolation` would miss it in any helper function.
  static var current: ExecutorID? {
    guard let object = currentObject?(), object != 0 else { return nil }
    return ExecutorID(object: object)
  }

  /// Part of Swift's stable ABI, with no public name. Nil if the runtime is linked statically.
  private static let currentObject = unsafeBitCast(
    dlsym(dlopen(nil, RTLD_LAZY), "swift_task_getCurrentExecutor"),
    to: (@convention(c) () -> UInt)?.self)
}

extension ExecutorID {
  init(_ executor: UnownedSerialExecutor) {
    object = withUnsafeBytes(of: executor) { $0.load(as: UInt.self) }
  }
}

/// A pointer that each thread has its own of.
struct ThreadKey {
  private var key = pthread_key_t()

  /// Nil if the process has run out of keys. `destroy` gets a thread's value when that exits.
  init?(destroy: ThreadValueDestructor? = nil) {
    guard pthread_key_create(&key, destroy) == 0 else { return nil }
  }

  var value: UnsafeMutableRawPointer? { pthread_getspecific(key) }

  /// False without memory.
  func set(_ value: UnsafeMutableRawPointer?) -> Bool { pthread_setspecific(key, value) == 0 }
}
