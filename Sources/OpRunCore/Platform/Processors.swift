import CPlatform

/// What Linux says about the CPUs that this process may use, and about its threads.
enum Processors {
  /// The affinity mask's CPUs, or the cgroup's quota rounded up if that is less.
  static func count() -> Int {
    var count = Int(platform_affinity_count())
    guard var text = try? Buffer<CChar>(repeating: 0, count: 16 << 10) else { return count }
    defer { text.discard() }
    var rest = text.storage
    guard read(cString("/proc/self/cgroup"), into: .init(start: rest, count: text.count)) else {
      return count
    }
    // Each line is "number:controllers:path"; version 2 names no controllers.
    while rest != nil {
      var line = cut(&rest, at: "\n")
      _ = cut(&line, at: ":")
      var controllers = cut(&line, at: ":")
      guard let path = line else { continue }
      let isVersion2 = controllers?.pointee == 0
      var isCPU = isVersion2
      while let controller = cut(&controllers, at: ",") {
        isCPU = isCPU || UnsafePointer(controller).equals(cString("cpu"))
      }
      if isCPU { count = min(count, quota(of: path, isVersion2: isVersion2)) }
    }
    return max(count, 1)
  }

  /// Whether a thread is on a CPU or queued for one. Nil where /proc does not say.
  static func isRunnable(thread: Int32) -> Bool? {
    withScratch(256) { text in
      Writer.format(into: text) { $0.write("/proc/self/task/", Int(thread), "/stat") }
      guard read(text.baseAddress!, into: text) else { return nil }
      // The state follows the name, which is in brackets and may hold anything.
      guard let bracket = strrchr(text.baseAddress!, Int32(UInt8(ascii: ")"))) else { return nil }
      return strncmp(bracket, cString(") R"), 3) == 0
    }
  }

  /// The least quota of a cgroup and its ancestors. It shortens `path` on the way up.
  private static func quota(of path: UnsafeMutablePointer<CChar>, isVersion2: Bool) -> Int {
    var least = Int.max
    while true {
      var (quota, period) = numbers(path, isVersion2 ? "/cpu.max" : "/cpu.cfs_quota_us", isVersion2)
      if !isVersion2 { period = numbers(path, "/cpu.cfs_period_us", isVersion2).0 }
      if quota > 0 && period > 0 { least = min(least, (quota - 1) / period + 1) }
      guard let slash = strrchr(path, Int32(UInt8(ascii: "/"))) else { return least }
      slash.pointee = 0
    }
  }

  /// The first two numbers in a cgroup's file; zero for any that is missing.
  @inline(never)
  private static func numbers(_ path: CString, _ file: StaticString, _ isVersion2: Bool) -> (
    Int, Int
  ) {
    withScratch(1024) { text in
      Writer.format(into: text) {
        $0.write(isVersion2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu")
        $0.write(verbatim: path.bytes)
        $0.write(file)
      }
      guard read(text.baseAddress!, into: text) else { return (0, 0) }
      var rest: UnsafeMutablePointer<CChar>?
      let first = strtol(text.baseAddress!, &rest, 10)
      return (first, strtol(rest!, nil, 10))
    }
  }

  private static func cut(_ rest: inout UnsafeMutablePointer<CChar>?, at separator: StaticString)
    -> UnsafeMutablePointer<CChar>?
  {
    strsep(&rest, separator.cString)
  }

  @inline(never)
  private static func read(_ path: CString, into text: UnsafeMutableBufferPointer<CChar>) -> Bool {
    let descriptor = platform_open_to_read(path)
    guard descriptor >= 0 else { return false }
    defer { close(descriptor) }
    let count = CPlatform.read(descriptor, text.baseAddress, text.count - 1)
    text[max(count, 0)] = 0
    return count > 0
  }
}
