import OpRunExecutor
import OpRunPlatform
import OpRunStorage

/// A cell in a scheduler's inbox, which is linked through its second eight bytes. The top bit is
/// the client's. A message takes no slot, and is never held back.
public struct Message: Queued {
  public let packed: UInt32

  public init(packed: UInt32) { self.packed = packed }

  var address: UnsafeMutableRawPointer { Arena.address(of: packed & 0x7fff_ffff) }

  public var link: Packed<Message> {
    get { (address + 8).typed().pointee }
    nonmutating set { (address + 8).typed().pointee = newValue }
  }
}

// Messages arrive at the tail, as seats do, and runners collect them in batches. None goes unheard:
// the scheduler stops collecting only under the tail's lock, and a poster that finds it so calls
// `didPost`.
extension Scheduler {
  /// Needs no lock. If it returns true, the caller must lock the scheduler and call `didPost`.
  public func post(_ message: Message) -> Bool {
    tail.lock()
    defer { tail.unlock() }
    tail.fields.arrivals.append(message)
    return !tail.fields.isCollected
  }

  /// Later posters are excused only once a thread has been asked for, or one of them could drain a
  /// loop and miss its own message.
  public func didPost(_ wakes: inout Wakes) {
    fields.collects = true
    recruit(&wakes)
    tail.lock()
    tail.fields.isCollected = fields.collects
    tail.unlock()
  }

  /// Takes one out of its turn, if it is among the first `limit`.
  public func take(_ message: Message, within limit: Int) -> Bool {
    if fields.collects { collect() }
    return fields.inbox.remove(message, within: limit)
  }

  @inline(__always)
  var hasMessages: Bool {
    if fields.collects && fields.inbox.isEmpty { collect() }
    return !fields.inbox.isEmpty
  }

  @inline(never)
  private func collect() {
    tail.lock()
    fields.inbox.append(taking: &tail.fields.arrivals)
    if fields.inbox.isEmpty { (fields.collects, tail.fields.isCollected) = (false, false) }
    tail.unlock()
  }
}
