import COpRun
import CPlatform

enum Statistics {
  /// Needs no latch.
  static func of(_ queue: Handle) throws(Code) -> oprun_stats {
    let lane = try Lane.lockQueue(queue)
    let outcomes = lane.outcomes
    lane.unlock()
    var stats = oprun_stats()
    (stats.succeeded, stats.failed) = (outcomes[.succeeded], outcomes[.failed])
    stats.cancelled = outcomes[.cancelled]
    Lane.forEachOperation(in: queue) { operation in
      switch operation.state {
      case OPRUN_WAITING: stats.waiting += 1
      case OPRUN_READY: stats.ready += 1
      case OPRUN_RUNNING: stats.running += 1
      default: break
      }
      return true
    }
    return stats
  }

  /// The caller's struct may be from an older or a newer header.
  static func fill(_ target: UnsafeMutablePointer<oprun_stats>, for queue: Handle) throws(Code) {
    var stats = try of(queue)
    stats.size = UnsafeRawPointer(target).load(as: UInt64.self)
    guard stats.size >= MemoryLayout<UInt64>.size else { throw .badArgument }
    memcpy(target, &stats, Int(min(stats.size, UInt64(MemoryLayout<oprun_stats>.size))))
  }
}
