import CPlatform
import OpRunPlatform
import OpRunStorage
import Synchronization

/// Work that a thread offers to idle workers while it does it itself: a count of pieces that anyone
/// may claim. It lives in its owner's deque, and the owner waits for its helpers before popping it.
public struct Frame: Record {
  public typealias Function = @convention(c) (UnsafeMutableRawPointer) -> Void

  /// A helper reads these only once it has joined.
  public struct Fields {
    fileprivate var function: Function
    fileprivate var argument: UnsafeMutableRawPointer
    fileprivate var context: UnsafeMutableRawPointer?
  }

  fileprivate struct Shared: ~Copyable {
    /// From the top: the pieces left, the helpers, and whether the owner is asleep. Pushing
    /// releases it; a helper acquires it as it joins, and releases it as it leaves.
    let word: Atomic<UInt64>
    /// Who may steal it: this executor's workers, and the owners of the frames that it is nested in.
    let executor: Atomic<UInt>
    /// Stored with release, as thieves follow it into another deque.
    let outer: Atomic<UInt>
  }

  public static var mostPieces: UInt { 1 << 40 }
  fileprivate static var piece: UInt64 { 1 << 22 }
  private static var helper: UInt64 { 2 }
  private static var asleep: UInt64 { 1 }

  public static var fieldsOffset: Int { 24 }
  public let address: UnsafeMutableRawPointer

  public init(address: UnsafeMutableRawPointer) { self.address = address }

  fileprivate var shared: Shared {
    unsafeAddress { UnsafePointer(address.typed()) }
  }

  public var hasPieces: Bool { shared.word.load(ordering: .relaxed) >= Self.piece }

  /// For its owner. Takes a piece, and returns how many were left before that.
  @inline(__always)
  public func claim() -> (left: UInt, hasHelpers: Bool)? {
    guard let word = change(by: { _ in 0 &- Self.piece }) else { return nil }
    platform_did_acquire(address)
    return (UInt(word / Self.piece), word % Self.piece != 0)
  }

  /// For a helper. Takes the next `count` of those that were left.
  public func claimHalf() -> (left: UInt, count: UInt)? {
    func half(of word: UInt64) -> UInt64 { (word / Self.piece &+ 1) / 2 }
    guard let word = change(by: { 0 &- half(of: $0) &* Self.piece }) else { return nil }
    return (UInt(word / Self.piece), UInt(half(of: word)))
  }

  /// Fails when no piece is left.
  @inline(__always)
  private func change(by amount: (_ word: UInt64) -> UInt64) -> UInt64? {
    var word = shared.word.load(ordering: .relaxed)
    while word >= Self.piece {
      let (isDone, seen) = shared.word.compareExchange(
        expected: word, desired: word &+ amount(word), ordering: .acquiring)
      if isDone { return word }
      word = seen
    }
    return nil
  }

  fileprivate func isFor(_ executor: Executor, nestedIn outer: Frame?) -> Bool {
    shared.executor.load(ordering: .relaxed) == UInt(bitPattern: executor.address)
      && outer.map(isNested) != false
  }

  /// Until this one is joined, the frames above it may be reused meanwhile, and even form a ring.
  private func isNested(in outer: Frame) -> Bool {
    var frame = self
    for _ in 0..<64 {
      let bits = frame.shared.outer.load(ordering: .acquiring)
      guard let address = UnsafeMutableRawPointer(bitPattern: bits) else { break }
      frame = Frame(address: address)
      if frame == outer { return true }
    }
    return false
  }

  /// The frame may have been popped and pushed anew since the thief looked, so it checks again.
  fileprivate func join(for executor: Executor, nestedIn outer: Frame?) -> Bool {
    guard change(by: { _ in Self.helper }) != nil else { return false }
    if isFor(executor, nestedIn: outer) { return true }
    leave()
    return false
  }

  private func leave() {
    let word = shared.word.subtract(Self.helper, ordering: .releasing).newValue
    if word == Self.asleep { Signal(for: self).raise() }
  }

  /// For a thread that has joined: runs its pieces, and leaves.
  func help() {
    platform_did_acquire(address)
    let outer = (Thread.current.context, Thread.current.stolen)
    (Thread.current.context, Thread.current.stolen) = (fields.context, self)
    guard (try? Thread.call { fields.function(fields.argument) }) != nil else { return }
    (Thread.current.context, Thread.current.stolen) = outer
    platform_will_release(address)
    leave()
  }

  /// For its owner, once no piece is left.
  @inline(__always)
  public func waitForHelpers(on executor: Executor) throws(Forked) {
    if shared.word.load(ordering: .acquiring) != 0 { try helpHelpers(on: executor) }
    platform_did_acquire(address)
  }

  /// Meanwhile it takes only what is nested in its own pieces.
  @inline(never)
  private func helpHelpers(on executor: Executor) throws(Forked) {
    var nap = Time.microseconds(50)
    var isOver: Bool { shared.word.load(ordering: .acquiring) & ~Self.asleep == 0 }
    while !isOver {
      if let frame = Deque.steal(for: executor, nestedIn: self) {
        try Thread.call { frame.help() }
        nap = .microseconds(50)
        continue
      }
      let hasNews = spin(for: .microseconds(nap == .microseconds(50) ? 100 : 0)) {
        isOver || Deque.hasWork(for: executor, nestedIn: self)
      }
      guard !hasNews else { continue }
      let signal = Signal(for: self)
      let ticket = signal.ticket
      guard shared.word.bitwiseOr(Self.asleep, ordering: .acquiringAndReleasing).newValue > 1 else {
        return
      }
      signal.wait(from: ticket, until: nap.fromNow)
      nap = min(nap * 2, .milliseconds(10))
    }
  }
}

/// One thread's frames. The owner pushes and pops at the top by plain stores, and thieves take the
/// oldest, which has the most work under it.
public struct Deque: Record {
  public typealias Fields = Void

  private static var capacity: Int { Slab.huge.cellSize / 64 - 2 }

  private static var all: Roster<Deque> {
    unsafeAddress { UnsafePointer(Global.deques.address.typed()) }
  }

  public let address: UnsafeMutableRawPointer

  public init(address: UnsafeMutableRawPointer) { self.address = address }

  /// This thread's, or nil without memory.
  @inline(__always) public static var current: Deque? { Thread.current.deque ?? make() }

  @inline(never)
  private static func make() -> Deque? {
    if platform_watch_thread_exit() { Thread.current.deque = try? all.take(from: .huge) }
    return Thread.current.deque
  }

  func leave() { Self.all.leave(self) }

  /// Only a hint to others, as each frame's word says whether it has work.
  public var count: Int {
    get { top.pointee.load(ordering: .relaxed) }
    nonmutating set { top.pointee.store(newValue, ordering: .relaxed) }
  }

  /// Whether it has several frames with pieces left. Thieves empty them from the oldest on.
  @inline(__always)
  public var offersPlenty: Bool {
    let index = count &- 4
    return index >= 0 && self[index].hasPieces
  }

  private var top: UnsafeMutablePointer<Atomic<Int>> { part(at: 64) }
  private subscript(index: Int) -> Frame { Frame(address: address + 64 &* (2 &+ index)) }

  /// Nil if it is full. The caller pops by lowering `count`.
  @inline(__always)
  public func push(
    pieces: UInt, for executor: Executor, _ function: Frame.Function,
    _ argument: UnsafeMutableRawPointer
  ) -> Frame? {
    let index = count
    guard index < Self.capacity else { return nil }
    let frame = self[index]
    frame.fields = Frame.Fields(
      function: function, argument: argument, context: Thread.current.context)
    frame.shared.executor.store(UInt(bitPattern: executor.address), ordering: .relaxed)
    frame.shared.outer.store(UInt(bitPattern: Thread.current.stolen?.address), ordering: .releasing)
    platform_will_release(frame.address)
    frame.shared.word.store(UInt64(pieces) &* Frame.piece, ordering: .releasing)
    count = index &+ 1
    if index == 0 { atomicMemoryFence(ordering: .sequentiallyConsistent) }
    if executor.hasSpare { executor.callWorkerForFrames() }
    return frame
  }

  static var isAnyInUse: Bool { all.first { $0.count > 0 } != nil }

  static func hasWork(for executor: Executor, nestedIn outer: Frame? = nil) -> Bool {
    find(for: executor, nestedIn: outer) { _ in true } != nil
  }

  /// Joins a frame. If there may be work for yet another worker, it calls one.
  static func steal(for executor: Executor, nestedIn outer: Frame?) -> Frame? {
    let frame = find(for: executor, nestedIn: outer) { $0.join(for: executor, nestedIn: outer) }
    if frame != nil && executor.hasSpare { executor.callWorkerForFrames() }
    return frame
  }

  private static func find(
    for executor: Executor, nestedIn outer: Frame?, where test: (Frame) -> Bool
  ) -> Frame? {
    var found: Frame?
    _ = all.first { deque in
      guard deque != Thread.current.deque else { return false }
      found = (0..<deque.count).lazy.map { deque[$0] }.first {
        $0.hasPieces && $0.isFor(executor, nestedIn: outer) && test($0)
      }
      return found != nil
    }
    return found
  }
}
