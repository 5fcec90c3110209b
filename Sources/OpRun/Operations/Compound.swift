import COpRun

/// An operation that holds one slot of its queue, runs its children and ends after them: with
/// `OpError.childFailed` if any had an error. Fill it, then add it.
public final class Compound: Op<Void>, @unchecked Sendable {
  /// The raw values are those of C.
  public enum Policy: Int32, Sendable {
    case runAll = -1
    /// The first error cancels the children that have not started.
    case stopOnError = -2
    /// The first error cancels all the other children.
    case cancelOnError = -3
  }

  /// At most `width` children run at a time; nil is no limit.
  public init(width: Int? = nil, policy: Policy = .runAll) throws(Refusal) {
    super.init(owning: try check(oprun_compound_create(limit(width), policy.rawValue)))
  }

  /// Adds a child, also while the compound runs. With `queue`, the child runs there and needs a
  /// slot of both.
  @discardableResult
  public func add<Child: AnyOp>(_ child: Child, on queue: Queue? = nil) throws(Refusal) -> Child {
    try adopt(child, on: queue)
    return child
  }
}

/// A compound whose first child to succeed supplies the value and cancels the others. It fails
/// with `OpError.childFailed` only if all do. Without children, its value is `Refusal.badArgument`.
public final class Race<Value: Sendable>: Op<Value>, @unchecked Sendable {
  /// At most `width` children run at a time, so a width of 1 tries them in turn.
  public init(width: Int? = nil) throws(Refusal) {
    let policy = Int32(OPRUN_CANCEL_ON_SUCCESS)
    super.init(owning: try check(oprun_compound_create(limit(width), policy)))
  }

  /// As `Compound.add`.
  @discardableResult
  public func add(_ child: Op<Value>, on queue: Queue? = nil) throws(Refusal) -> Op<Value> {
    try adopt(child, on: queue)
    return child
  }
}

extension AnyOp {
  fileprivate func adopt(_ child: AnyOp, on queue: Queue?) throws(Refusal) {
    defer { extendLifetime(queue) }
    try call { compound in child.withHandle { oprun_compound_add(compound, $0, queue?.handle) } }
  }
}
