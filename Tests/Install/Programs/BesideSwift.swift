// An ordinary Swift program. Its classes, weak references, casts and strings would break if any of
// its runtime calls reached the Embedded Swift runtime inside oprun, or the other way round.
import Synchronization

let liveObjects = Atomic(0)

final class Word: CustomStringConvertible {
  let description: String

  init(_ number: Int) {
    description = "a string too long to be stored inline: \(number)"
    liveObjects.add(1, ordering: .relaxed)
  }

  deinit { liveObjects.subtract(1, ordering: .relaxed) }
}

func spawn(_ number: Int, on queue: OpaquePointer?) -> OpaquePointer? {
  let body: oprun_fn = { op, context in
    let word = Unmanaged.passRetained(Word(Int(bitPattern: context)))
    oprun_op_set_result(op, word.toOpaque()) { Unmanaged<Word>.fromOpaque($0!).release() }
  }
  return oprun_queue_spawn(queue, body, UnsafeMutableRawPointer(bitPattern: number), nil, 0)
}

func result(of op: OpaquePointer?) -> AnyObject {
  Unmanaged<AnyObject>.fromOpaque(oprun_op_result(op)).takeUnretainedValue()
}

let queue = oprun_queue_create("swift", 4)
let operations = (1...1000).map { spawn($0, on: queue) }
precondition(oprun_queue_wait(queue, Int64(OPRUN_FOREVER)) == OPRUN_OK)

let words = Set(operations.compactMap { (result(of: $0) as? CustomStringConvertible)?.description })
weak let first = result(of: operations[0])
precondition(first != nil)
for op in operations { oprun_op_release(op) }
precondition(first == nil)
oprun_queue_release(queue)
print("\(words.count) results, \(liveObjects.load(ordering: .relaxed)) objects left")
