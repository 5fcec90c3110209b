import CPlatform
import Synchronization

/// A memory fence in every thread of the process, which one thread pays for: membarrier(2).
enum ProcessFence {
  /// These guard nothing, so relaxed.
  private struct State: ~Copyable {
    let wasTried: Atomic<Bool>
    let isAvailable: Atomic<Bool>
  }

  private static var state: State {
    unsafeAddress { UnsafePointer(Shared.fence.address.typed()) }
  }

  static var isAvailable: Bool { state.isAvailable.load(ordering: .relaxed) }

  /// Signing up is free for a process with one thread, and otherwise blocks for milliseconds.
  static func signUpIfFree() {
    if platform_is_single_threaded() { signUp() }
  }

  static func signUpInBackground() {
    guard !state.wasTried.load(ordering: .relaxed),
      !state.wasTried.exchange(true, ordering: .relaxed)
    else { return }
    _ = System.startThread(
      stackSize: 0,
      { _ in
        ProcessFence.signUp()
        return nil
      }, nil)
  }

  /// A sandbox that began later may refuse it. Then it waits instead, for far longer than a store
  /// stays in a CPU's buffer.
  static func run() {
    guard !platform_fence_all_threads() else { return }
    state.isAvailable.store(false, ordering: .relaxed)
    let end = Time.milliseconds(10).fromNow
    var backoff = Backoff()
    while !end.hasPassed { backoff.wait() }
  }

  private static func signUp() {
    state.wasTried.store(true, ordering: .relaxed)
    state.isAvailable.store(platform_sign_up_for_fences(), ordering: .relaxed)
  }
}
