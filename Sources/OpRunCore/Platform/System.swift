import CPlatform

typealias CString = UnsafePointer<CChar>
typealias Bytes = UnsafeBufferPointer<UInt8>

/// A literal that is passed straight to C becomes a String first, which may allocate.
@inline(__always)
func cString(_ literal: StaticString) -> CString { literal.cString }

extension StaticString {
  var cString: CString { UnsafeRawPointer(utf8Start).assumingMemoryBound(to: CChar.self) }
  var bytes: Bytes { Bytes(start: utf8Start, count: utf8CodeUnitCount) }
}

extension UnsafePointer<CChar> {
  var bytes: Bytes {
    Bytes(start: UnsafeRawPointer(self).assumingMemoryBound(to: UInt8.self), count: strlen(self))
  }

  func equals(_ other: CString) -> Bool { strcmp(self, other) == 0 }
}

/// Lends `count` bytes of the stack; at most 1,024, above which Swift would use the heap.
@inline(__always)
func withScratch<Result>(
  _ count: Int, _ body: (UnsafeMutableBufferPointer<CChar>) -> Result
) -> Result {
  withUnsafeTemporaryAllocation(of: CChar.self, capacity: count, body)
}

enum System {
  typealias ThreadMain = @convention(c) (UnsafeMutableRawPointer?) -> UnsafeMutableRawPointer?

  /// Starts a detached thread with every signal blocked.
  static func startThread(
    stackSize: Int, _ main: ThreadMain, _ argument: UnsafeMutableRawPointer?
  ) -> Bool {
    var attributes = pthread_attr_t()
    pthread_attr_init(&attributes)
    defer { pthread_attr_destroy(&attributes) }
    pthread_attr_setdetachstate(&attributes, Int32(PTHREAD_CREATE_DETACHED))
    if stackSize != 0 { pthread_attr_setstacksize(&attributes, stackSize) }

    var all = sigset_t()
    sigfillset(&all)
    let saved = signalMask
    signalMask = all
    defer { signalMask = saved }
    var thread = pthread_t()
    return pthread_create(&thread, &attributes, main, argument) == 0
  }

  static var signalMask: sigset_t {
    get {
      var mask = sigset_t()
      pthread_sigmask(SIG_SETMASK, nil, &mask)
      return mask
    }
    set {
      var mask = newValue
      pthread_sigmask(SIG_SETMASK, &mask, nil)
    }
  }

  /// The clock that counts this thread's CPU time.
  static var threadClock: clockid_t {
    var clock = clockid_t()
    pthread_getcpuclockid(pthread_self(), &clock)
    return clock
  }

  /// Maps zeroed memory at a multiple of its size.
  static func mapAligned(_ size: Int) -> UnsafeMutableRawPointer? {
    let mapping = mmap(nil, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    guard let mapping, Int(bitPattern: mapping) != -1 else { return nil }
    let slack = -Int(bitPattern: mapping) & (size - 1)
    if slack > 0 { munmap(mapping, slack) }
    munmap(mapping + slack + size, size - slack)
    return mapping + slack
  }

  /// Gives memory back to the system. It stays mapped, and reads as zeros.
  static func discard(_ start: UnsafeMutableRawPointer, _ size: Int) {
    // The kernel would round the size up to its own pages.
    if Int(getpagesize()) <= size { madvise(start, size, MADV_DONTNEED) }
  }

  /// Has malloc give back what it holds free.
  static func trimHeap() { malloc_trim(0) }

  /// False, with errno set, if not all of it could be written.
  static func writeAll(_ start: UnsafeRawPointer, _ count: Int, to descriptor: Int32) -> Bool {
    var written = 0
    while written < count {
      let step = write(descriptor, start + written, count - written)
      if step < 0 && platform_errno() != EINTR { return false }
      written += max(step, 0)
    }
    return true
  }
}

/// A descriptor that is readable while it is raised.
struct Beacon {
  let descriptor: Int32

  init?() {
    descriptor = eventfd(0, Int32(EFD_CLOEXEC | EFD_NONBLOCK))
    if descriptor < 0 { return nil }
  }

  func raise() { eventfd_write(descriptor, 1) }

  func lower() {
    var count: eventfd_t = 0
    eventfd_read(descriptor, &count)
  }

  func destroy() { close(descriptor) }
}
