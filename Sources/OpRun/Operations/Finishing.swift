import COpRun

// The ways to tell C how an attempt ended. The caller must be the only one to do so.

/// Sets the operation's result. Void needs none.
@inlinable
func store<Value>(_ value: Value, in op: OpaquePointer?) throws(Refusal) {
  if Value.self != Void.self { try store(box: Box.make(value), in: op) }
}

@usableFromInline
func store(box: UnsafeMutableRawPointer, in op: OpaquePointer?) throws(Refusal) {
  try check(oprun_op_set_result(op, box, releaseBox))
}

/// False if it is too late.
@discardableResult
func finish(_ op: OpaquePointer?, throwing error: (any Error)?) -> Bool {
  guard let error else { return oprun_op_finish(op, nil) == OPRUN_OK }
  return DomainError.wrapping(error).withHandle { oprun_op_finish(op, $0) } == OPRUN_OK
}

func finish<Value>(_ op: OpaquePointer?, with outcome: Result<Value, any Error>) -> Bool {
  do {
    try store(outcome.get(), in: op)
    return finish(op, throwing: nil)
  } catch {
    return finish(op, throwing: error)
  }
}

/// A refusal fails the attempt, which would otherwise never end.
@discardableResult
func finish<Value>(_ op: OpaquePointer?, with other: Op<Value>) -> Bool {
  do {
    try other.call { oprun_op_finish_with(op, $0) }
    ActorWork.noteAwaited(other.handle)
    (other as? Promise<Value>)?.isDelegate.store(true, ordering: .relaxed)
    return true
  } catch {
    finish(op, throwing: error)
    return false
  }
}
