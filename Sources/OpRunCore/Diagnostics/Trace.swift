import CPlatform
import Synchronization

/// Records the latest events in a ring.
enum Trace {
  enum Kind: UInt8 { case start, bodyReturned, finish, edge }

  struct Event {
    let time: Time
    let operation: Handle
    /// For an edge, the dependent.
    let other: Handle
    let thread: Int32
    let kind: Kind
    let isPlain: Bool
    let hasError: Bool
    let stop: Lifecycle.Stop
    var name = InlineArray<64, CChar>(repeating: 0)
  }

  private struct State: ~Copyable {
    /// It only saves taking the latch, so relaxed.
    let isOn: Atomic<Bool>
    let latch: Latch
    var ring: Buffer<Event>
    var count: Int
    /// The file that OPRUN_TRACE named.
    var path: Buffer<CChar>
  }

  private static var capacity: Int { 1 << 18 }

  private static var state: State {
    @inline(__always) unsafeAddress { UnsafePointer(Shared.trace.address.typed()) }
    @inline(__always) unsafeMutableAddress { Shared.trace.address.typed() }
  }

  @inline(__always) static var isOn: Bool { state.isOn.load(ordering: .relaxed) }

  /// The operations are locked.
  @inline(__always)
  static func record(_ kind: Kind, _ operation: Operation, _ other: Operation? = nil) {
    if _slowPath(isOn) { append(kind, operation, other) }
  }

  @inline(never)
  private static func append(_ kind: Kind, _ operation: Operation, _ other: Operation?) {
    var event = Event(
      time: .now, operation: operation.handle, other: other?.handle ?? .none,
      thread: platform_thread_id(), kind: kind, isPlain: operation.life.kind == .plain,
      hasError: operation.fields.$error, stop: operation.life.stop)
    withUnsafeMutableBytes(of: &event.name) { operation.name?.copy(to: $0) }
    state.latch.lock()
    defer { state.latch.unlock() }
    guard isOn else { return }
    if state.count < capacity {
      try? state.ring.append(event)
    } else {
      state.ring[state.count % capacity] = event
    }
    state.count += 1
  }

  static func start() throws(Code) {
    guard Process.start() else { throw .noMemory }
    try begin()
  }

  static func stop(writingTo descriptor: Int32) throws(Code) {
    _ = Process.start()
    // A descriptor that is plainly bad must not cost the recording.
    let isWritable = write(descriptor, nil, 0) == 0
    state.latch.lock()
    let isOn = isOn
    guard isOn && isWritable else {
      state.latch.unlock()
      throw isOn ? .badArgument : .notStarted
    }
    // Everything that can fail comes first, as a refusal must not cost it either.
    let oldest = state.count > capacity ? state.count % capacity : 0
    var timeline = Timeline(ring: state.ring, oldest: oldest)
    defer { timeline.discard() }
    var ring: Buffer<Event>
    do {
      defer { state.latch.unlock() }
      try timeline.prepare()
      state.isOn.store(false, ordering: .relaxed)
      ring = state.ring.take()
    }
    defer { ring.discard() }
    try timeline.write(to: descriptor)
  }

  /// The file is opened only at exit, as programs close descriptors that are not theirs. Its path
  /// is made absolute now, as they also change directory.
  static func startIfAsked() {
    guard let name = Process.environment("OPRUN_TRACE") else { return }
    let directory = name.pointee == UInt8(ascii: "/") ? nil : getcwd(nil, 0)
    defer { free(directory) }
    guard let path = try? Buffer<CChar>(repeating: 0, count: 2 * 4096) else { return }
    Writer.format(into: UnsafeMutableBufferPointer(start: path.storage, count: path.count)) {
      if let directory {
        $0.write(verbatim: UnsafePointer(directory).bytes)
        $0.write("/")
      }
      $0.write(verbatim: name.bytes)
    }
    state.path = path
    try? begin()
    atexit { Trace.writeAtExit() }
  }

  private static func writeAtExit() {
    guard isOn, let path = state.path.storage else { return }
    let descriptor = platform_open_to_write(path)
    defer { close(descriptor) }
    guard descriptor < 0 || (try? stop(writingTo: descriptor)) == nil else { return }
    Writer.send(to: 2) {
      $0.write("oprun: cannot write the trace to ")
      $0.write(escaping: UnsafePointer(path).bytes)
      $0.write("\n")
    }
  }

  private static func begin() throws(Code) {
    state.latch.lock()
    defer { state.latch.unlock() }
    if isOn { throw .busy }
    try state.ring.reserve(capacity)
    state.count = 0
    state.isOn.store(true, ordering: .relaxed)
  }
}
