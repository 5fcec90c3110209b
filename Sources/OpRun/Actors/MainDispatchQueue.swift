import Dispatch
import Synchronization

#if canImport(Darwin)
  private import CoreFoundation
  private import Darwin
#elseif canImport(Glibc)
  private import Glibc
#elseif canImport(Musl)
  private import Musl
#endif

/// The dispatch queue behind the main actor. Nothing runs it in a synchronous program, so a wait
/// there may.
enum MainDispatchQueue {
  static var isCurrent: Bool { DispatchQueue.getSpecific(key: key) != nil }

  private static let key: DispatchSpecificKey<Bool> = {
    let key = DispatchSpecificKey<Bool>()
    DispatchQueue.main.setSpecific(key: key, value: true)
    return key
  }()
}

func isReadable(_ descriptor: Int32) -> Bool {
  var request = pollfd(fd: descriptor, events: Int16(POLLIN), revents: 0)
  return poll(&request, 1, 0) > 0
}

#if canImport(Darwin)
  extension MainDispatchQueue {
    /// Only the run loop runs its blocks on the main thread. One that is running is left alone,
    /// since it is not re-entrant from a block, and an app's would deliver events too.
    static func canRunHere() -> Bool {
      isCurrent && pthread_main_np() != 0 && CFRunLoopCopyCurrentMode(CFRunLoopGetMain()) == nil
    }

    /// Runs the blocks that are there or come in time. False if there were none.
    static func run(waiting time: Duration) -> Bool {
      CFRunLoopRunInMode(.defaultMode, time / .seconds(1), true) == .handledSource
    }
  }
#else
  extension MainDispatchQueue {
    /// False inside one of its blocks, since it is not re-entrant.
    static func canRunHere() -> Bool {
      guard isCurrent, mayRun else { return false }
      let hasRun = Flag()
      DispatchQueue.main.async { hasRun.value.store(true, ordering: .relaxed) }
      _ = run(waiting: .zero)
      return hasRun.value.load(ordering: .relaxed)
    }

    private final class Flag: Sendable { let value = Atomic(false) }

    /// After `dispatchMain()` it is on other threads, and to run it by hand is fatal.
    private static var mayRun: Bool {
      var link = [UInt8](repeating: 0, count: 64)
      let length = readlink("/proc/thread-self", &link, link.count)
      let ids = link.prefix(max(length, 0)).split(separator: UInt8(ascii: "/"))
      return ids.count == 3 && ids[0] == ids[2]
    }

    /// Runs the blocks that are there or come in time, which is below a second. False if there
    /// were none.
    static func run(waiting time: Duration) -> Bool {
      var request = pollfd(fd: mainQueueDescriptor(), events: Int16(POLLIN), revents: 0)
      var time = timespec(tv_sec: 0, tv_nsec: Int(time / .nanoseconds(1)))
      let isSignalled = ppoll(&request, 1, &time, nil) > 0
      var signals: UInt64 = 0
      if isSignalled { _ = read(request.fd, &signals, MemoryLayout<UInt64>.size) }
      drainMainQueue(nil)
      return isSignalled
    }
  }

  // What libdispatch exports for `RunLoop`, which would bring in Foundation.
  @_silgen_name("_dispatch_get_main_queue_handle_4CF")
  private func mainQueueDescriptor() -> Int32
  @_silgen_name("_dispatch_main_queue_callback_4CF")
  private func drainMainQueue(_ message: UnsafeRawPointer?)

  // Swift does not import it, since the header hides it behind `_GNU_SOURCE`.
  @_silgen_name("ppoll")
  private func ppoll(
    _ requests: UnsafeMutablePointer<pollfd>, _ count: nfds_t, _ time: UnsafePointer<timespec>,
    _ mask: UnsafeRawPointer?
  ) -> Int32
#endif
