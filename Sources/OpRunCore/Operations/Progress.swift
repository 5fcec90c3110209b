import COpRun
import OpRunPlatform
import OpRunScheduler
import OpRunStorage
import Synchronization

/// A compound's progress is worked out when it is asked for, so children pay nothing for it. For
/// events, each queue of children knows its audience: the nearest compound above that has an observer.
public enum Progress {
  /// Events pass along only so many links of a chain of delegates, so that each costs O(1).
  private static var longestChain: Int { 16 }

  /// Needs no lock.
  public static func of(_ handle: Handle) throws(Code) -> Double {
    var (total, pending) = (0.0, Buffer<(operation: Handle, weight: Double)>())
    defer { pending.discard() }
    var next: (operation: Handle, weight: Double)? = (handle, 1)
    while let (current, weight) = next {
      let operation =
        current == handle ? try Operation.lock(handle) : Operation.lockIfAlive(current)
      let (delegate, children) = (
        operation?.delegate, operation?.life.isFinished == false ? operation?.holdChildren() : nil
      )
      var share = operation?.ownProgress ?? 1
      operation?.unlock()
      if let children {
        let (finished, added) = (
          Double(children.scheduler.finished), Double(children.scheduler.added)
        )
        var sum = finished
        children.forEachOperation(at: 0..<UInt64(added), onlyMarked: true) { child in
          guard !child.life.isFinished else { return true }
          if child.life.has(.children | .delegate) {
            try? pending.append((child.handle, weight / added))
          } else {
            sum += child.ownProgress
          }
          return true
        }
        children.dropHold()
        share = added > 0 ? sum / added : 0
      }
      if delegate == nil { total += weight * share }
      next = delegate.map { ($0, weight) } ?? pending.popLast()
    }
    return min(total, 1)
  }

  /// Needs no lock.
  public static func set(_ fraction: Double, of handle: Handle, _ effects: inout Effects)
    throws(Code)
  {
    let operation = try Operation.lock(handle)
    let delegator = operation.delegator
    do {
      defer { operation.unlock() }
      let kind = operation.life.kind
      guard kind != .compound, kind != .range, fraction >= 0, fraction <= 1 else {
        throw .badArgument
      }
      try operation.life.checkRunning()
      _ = try operation.extras()
      operation.setProgress(fraction, &effects)
    }
    announce(to: delegator, &effects)
  }

  /// Has the compound that an operation is, or finishes with, hear of its children's progress. Needs
  /// no lock.
  static func follow(_ handle: Handle) {
    var last = handle
    for _ in 0..<longestChain {
      guard let operation = Operation.lockIfAlive(last) else { return }
      defer { operation.unlock() }
      guard let delegate = operation.delegate else { break }
      last = delegate
    }
    Operation.withChildren(of: last) { spread(last, through: $0) }
  }

  /// Makes a compound the audience of these children, and of those below that have no nearer one.
  static func spread(_ audience: Handle, through children: Queue) {
    guard children.setAudience(audience) else { return }
    try? children.forEachDescendant { $0.children?.setAudience(audience) == true }
  }

  /// Tells an operation, and those that finish with it, of progress below them. Needs no lock.
  static func announce(to audience: Handle, _ effects: inout Effects) {
    var next = audience
    for _ in 0..<longestChain {
      guard let operation = Operation.lockIfAlive(next) else { return }
      if !operation.life.isFinished { operation.announceProgress(&effects) }
      next = operation.delegator
      operation.unlock()
    }
  }
}

// Neither needs the lock.
extension Queue {
  var audience: Handle {
    guard atomics.hasAudience.load(ordering: .relaxed) else { return .none }
    return read { fields.details?.fields.audience ?? .none }
  }

  fileprivate func setAudience(_ audience: Handle) -> Bool {
    read {
      guard let details = try? details(), details.fields.audience != fields.owner else {
        return false
      }
      details.fields.audience = audience
      atomics.hasAudience.store(true, ordering: .relaxed)
      return true
    }
  }
}

extension Operation {
  fileprivate var ownProgress: Double {
    life.isFinished ? 1 : range?.progress ?? fields.extras?.fields.progress ?? 0
  }

  @inline(__always)
  var isProgressFollowed: Bool {
    life.has(.observed) || delegator != .none
      || siblings?.atomics.hasAudience.load(ordering: .relaxed) == true
  }

  /// It has extras. The caller tells its delegator.
  func setProgress(_ fraction: Double, _ effects: inout Effects) {
    if fields.extras?.fields.progress == 0 { markForProgress() }
    fields.extras?.fields.progress = fraction
    announceProgress(&effects)
  }

  fileprivate func announceProgress(_ effects: inout Effects) {
    announce(OPRUN_PROGRESSED, &effects)
    guard let siblings, siblings.atomics.hasAudience.load(ordering: .relaxed) else { return }
    siblings.change(&effects) { siblings.request(.progressDue, &$0) }
  }

  /// Its compound's progress looks only at children that are marked.
  func markForProgress() {
    guard let siblings, let seat = seatAmongSiblings else { return }
    siblings.read { siblings.scheduler.mark(seat) }
  }
}
