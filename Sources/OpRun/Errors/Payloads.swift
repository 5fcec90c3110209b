import COpRun
import Synchronization

/// Swift errors that travel as the payloads of C errors.
enum Payloads {
  /// Passed bare to a generic function, an error would be opened, and boxed as its own type.
  private struct Payload { let error: any Error }

  /// Other bindings in the process attach payloads too, and theirs are not boxes.
  private static let ours = Mutex<Set<Int>>([])

  static func attach(_ error: any Error, to wrapper: DomainError) {
    let box = Box.make(Payload(error: error))
    let address = Int(bitPattern: box)
    ours.withLock { _ = $0.insert(address) }
    wrapper.withHandle { oprun_error_set_payload($0, box) { Payloads.destroy($0) } }
  }

  static func error(in wrapper: DomainError) -> (any Error)? {
    wrapper.withHandle { handle in
      let payload = oprun_error_payload(handle)
      let address = Int(bitPattern: payload)
      guard payload != nil, ours.withLock({ $0.contains(address) }) else { return nil }
      return Box.peek(payload, as: Payload.self).error
    }
  }

  private static func destroy(_ box: UnsafeMutableRawPointer?) {
    let address = Int(bitPattern: box)
    ours.withLock { _ = $0.remove(address) }
    releaseBox(box)
  }
}
