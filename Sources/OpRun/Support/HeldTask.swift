/// A task that is made now, so that it inherits the caller's task-locals and priority, and is
/// started later.
struct HeldTask {
  let task: Task<Void, Never>
  private let firstJob: UnownedJob

  /// `make` makes one task on `Holder`, and does nothing else. To take the task's closure instead
  /// would cost allocations. It must be started, once, or it leaks.
  init(_ make: () -> Task<Void, Never>) {
    var firstJob: UnownedJob?
    task = withUnsafeMutablePointer(to: &firstJob) { slot in
      HoldingExecutor.hold(in: slot)
      return make()
    }
    self.firstJob = firstJob!
  }

  /// Runs it on this thread up to its first suspension, which saves waking another. From there on
  /// it runs on Swift's executors.
  func start() { firstJob.runSynchronously(on: .nonisolated) }
}

/// An actor only for as long as it takes to make a task, and with no state to protect. After that
/// its code is nonisolated.
///
/// An executor preference would catch the first job too. But it lasts for good, and then each call
/// to an actor, by the task or its children, changes threads twice where it need not at all.
@globalActor
actor Holder {
  static let shared = Holder()

  nonisolated var unownedExecutor: UnownedSerialExecutor {
    HoldingExecutor.isHolding ? HoldingExecutor.shared.asUnownedSerialExecutor() : .nonisolated
  }
}

/// `Task.init` enqueues the task's first job before it returns. This executor catches that job.
private final class HoldingExecutor: SerialExecutor {
  static let shared = HoldingExecutor()
  private static let slot = ThreadKey()

  static var isHolding: Bool { slot?.value != nil }

  static func hold(in slot: UnsafeMutablePointer<UnownedJob?>) {
    guard Self.slot?.set(slot) == true else { fatalError("oprun is out of memory") }
  }

  func enqueue(_ job: UnownedJob) {
    Self.slot!.value!.assumingMemoryBound(to: UnownedJob?.self).pointee = job
    _ = Self.slot?.set(nil)
  }
}

extension UnownedSerialExecutor {
  /// Swift's ABI spells it as two zeros.
  fileprivate static var nonisolated: Self { unsafeBitCast((0, 0), to: Self.self) }
}
