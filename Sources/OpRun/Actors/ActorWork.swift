import COpRun
import Synchronization

/// The `async` bodies that run on an actor, and what waits for them. One that has started cannot
/// end while its actor is blocked, and the runtime cannot see that.
struct ActorWork: Equatable {
  /// Actors that share an executor block one another.
  private let executor: ExecutorID

  static let main = ActorWork(of: MainActor.shared)

  /// That of the actor which the caller is on, or which is blocked until the caller returns.
  static var current: ActorWork? {
    if MainDispatchQueue.isCurrent { return .main }
    return ExecutorID.current.map(ActorWork.init) ?? lender?.value?.load(as: ActorWork.self)
  }

  /// `current`, if any actor has bodies. That is much cheaper to ask.
  static var atRisk: ActorWork? { hasBodies.load(ordering: .relaxed) ? current : nil }

  private static let lender = ThreadKey()

  init(of actor: any Actor) { self.init(executor: ExecutorID(actor.unownedExecutor)) }
  private init(executor: ExecutorID) { self.executor = executor }

  /// A borrowed handle. The runtime checks handles, so it may outlive what it stands for.
  private struct Handle: Hashable, @unchecked Sendable {
    let raw: OpaquePointer

    init(_ raw: OpaquePointer) { self.raw = raw }

    var isUnfinished: Bool { (OPRUN_CREATED..<OPRUN_FINISHED).contains(Int(oprun_op_state(raw))) }
  }

  private struct Body {
    let work: ActorWork
    /// A count, since a finisher can end an attempt, and so start the next, before its task ends.
    var tasks = 0
    var latestTask: Int?
    var queue: Handle?
    var isAwaited = false
    /// The task has been given a finisher, with which any thread could end the attempt.
    var hasFinisher = false

    var isCaller: Bool { latestTask != nil && latestTask == currentTask }
  }

  private struct Fields {
    /// By operation, from its making to its end.
    var bodies: [Handle: Body] = [:]
    /// Each operation waits, until it ends, for others of the queue.
    var followers: [(operation: Handle, queue: Handle)] = []
    /// Once for each thread that is blocked for the queue.
    var blockingQueues: [Handle] = []
  }

  private static let fields = Mutex(Fields())
  /// Spares the lock to programs that have no such body.
  private static let hasBodies = Atomic(false)
  /// Unused promises and finishers. Any code could be what is to finish one.
  private static let openEnds = Atomic(0)
  /// The main actor's `async` completions, observers and cancel handlers that may yet run.
  static let mainRelays = Atomic(0)

  // MARK: A body's life

  func insert(_ op: OpaquePointer) { Self.changeBodies { $0[Handle(op)] = Body(work: self) } }
  static func remove(_ op: OpaquePointer) { changeBodies { $0[Handle(op)] = nil } }

  static func taskStarted(of op: OpaquePointer) {
    changeBodies { bodies in
      bodies[Handle(op)]?.tasks += 1
      bodies[Handle(op)]?.hasFinisher = false
      bodies[Handle(op)]?.queue = oprun_queue_current().map(Handle.init)
    }
  }

  static func taskArrived(of op: OpaquePointer, withFinisher: Bool) {
    changeBodies { bodies in
      bodies[Handle(op)]?.latestTask = currentTask
      bodies[Handle(op)]?.hasFinisher = withFinisher
    }
  }

  static func taskEnded(of op: OpaquePointer) { changeBodies { $0[Handle(op)]?.tasks -= 1 } }

  private static var currentTask: Int? { withUnsafeCurrentTask { $0?.hashValue } }

  private static func changeBodies(_ change: (inout [Handle: Body]) -> Void) {
    fields.withLock { fields in
      change(&fields.bodies)
      hasBodies.store(!fields.bodies.isEmpty, ordering: .relaxed)
    }
  }

  // MARK: What may wait for it

  /// `op` has a dependent, a delegator or a waiter.
  static func noteAwaited(_ op: OpaquePointer) {
    if hasBodies.load(ordering: .relaxed) { changeBodies { $0[Handle(op)]?.isAwaited = true } }
  }

  static func note(_ op: OpaquePointer, follows queue: OpaquePointer) {
    fields.withLock { fields in
      if fields.followers.count == fields.followers.capacity {
        fields.followers = fields.followers.filter(\.operation.isUnfinished)
        fields.followers.reserveCapacity(2 * fields.followers.count + 8)
      }
      fields.followers.append((Handle(op), Handle(queue)))
    }
  }

  static func whileBlocked(for queue: OpaquePointer, _ wait: () -> oprun_code) -> oprun_code {
    fields.withLock { $0.blockingQueues.append(Handle(queue)) }
    defer {
      fields.withLock {
        _ = $0.blockingQueues.remove(at: $0.blockingQueues.lastIndex(of: Handle(queue))!)
      }
    }
    return wait()
  }

  static func changeOpenEnds(by change: Int) { openEnds.add(change, ordering: .relaxed) }

  // MARK: What a blocked actor asks

  /// Runs code, on any thread, that the actor is blocked for.
  func asCurrent(_ body: () -> Void) {
    withUnsafePointer(to: self) { work in
      let outer = Self.lender?.value
      _ = Self.lender?.set(UnsafeMutableRawPointer(mutating: work))
      body()
      _ = Self.lender?.set(outer)
    }
  }

  /// Whether anything but the caller needs the actor, now or later.
  var exists: Bool {
    mainQueue?.isIdle == false || (self == .main && Self.mainRelays.load(ordering: .relaxed) > 0)
      || Self.fields.withLock { $0.bodies.values.contains { $0.work == self && !$0.isCaller } }
  }

  /// Whether `goal` is certain to need a body that has started.
  func blocks(_ goal: BlockingCall.Goal) -> Bool {
    func cannotEnd(_ body: Body) -> Bool { isStuck(body) && (!body.hasFinisher || body.isCaller) }
    return Self.fields.withLock { fields in
      switch goal {
      case .end(let op): fields.bodies[Handle(op)].map(cannotEnd) == true
      case .idleness(let queue):
        fields.bodies.values.contains { cannotEnd($0) && $0.queue == Handle(queue) }
      case .shutdown: fields.bodies.values.contains(where: cannotEnd)
      case .progress: false
      }
    }
  }

  /// Whether anything at all waits for work that is stuck, other than the caller. Where that leads
  /// is unknown, since a body's code can wait for anything.
  var holdsUpAnything: Bool {
    let hasOpenEnds = Self.openEnds.load(ordering: .relaxed) > 0
    if let mainQueue, mainQueue.needsDrain, hasOpenEnds || mainQueue.count > 0 { return true }
    return Self.fields.withLock { fields in
      let stuck = fields.bodies.filter { isStuck($1) && !$1.isCaller }
      let queues = Set(stuck.values.compactMap(\.queue))
      return stuck.contains { hasOpenEnds || $1.isAwaited || oprun_op_parent($0.raw) != nil }
        || !queues.isDisjoint(with: fields.blockingQueues)
        || fields.followers.contains { queues.contains($0.queue) && $0.operation.isUnfinished }
        || queues.contains { (try? Queue.Statistics(of: $0.raw))?.ready ?? 0 > 0 }
    }
  }

  var mainQueue: MainQueue? { self == .main ? .made : nil }

  private func isStuck(_ body: Body) -> Bool { body.work == self && body.tasks > 0 }
}
