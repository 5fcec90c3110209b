import OpRunExecutor
import OpRunPlatform
import OpRunStorage
import Synchronization

/// The end of the backlog. It has a lock of its own, so that adders and runners do not meet.
///
/// No add goes unheard: a scheduler that could start a seat and has none sets `isHungry`, under this
/// lock and after one more look; and an adder that finds it set calls `didAppend`.
struct Tail: Record {
  struct Fields {
    /// Nil if the last page is full.
    var next: Seat?
    var added: UInt64 = 0
    /// Whether plain seats may be appended without the scheduler's lock.
    var isOpen = false
    var isHungry = false
    /// Whether the scheduler is sure to look at `arrivals` again.
    var isCollected = false
    var arrivals = Fifo<Message>()
  }

  static var fieldsOffset: Int { 8 }
  let address: UnsafeMutableRawPointer

  /// Its tag is the scheduler's, with a bit that no handle has.
  private var header: Lock {
    unsafeAddress { UnsafePointer(address.typed()) }
  }

  func initialize(for scheduler: Handle) {
    initialize(Fields())
    header.unlock(as: scheduler.tag | 2)
  }

  func invalidate() {
    lock()
    header.unlock(as: 0)
  }

  func lock() { header.lock(tag: header.tag) }
  func lock(for scheduler: Handle) -> Bool { header.lock(tag: scheduler.tag | 2) }
  func unlock() { header.unlock() }

  /// The seat after the last always reads as unused, which is where the cursor stops.
  @inline(__always)
  func fill(_ seat: Seat, with word: Seat.Word) {
    fields.next = seat.next
    fields.next?.word = Seat.Word(bits: 0)
    fields.added &+= 1
    seat.word = word
  }
}

/// What sets a seat apart from a plain one.
public struct Terms {
  public var priority: Int32 = 0
  public var key: CString?
  public var isBarrier = false
  /// It may give up its turn and take another: see `pause` and `rest`.
  public var mayRerun = false
  /// Its turn only passes it to another scheduler. To keep the order there, nothing else is taken
  /// until `didHandOver`.
  public var isHandedOver = false

  public init() {}

  public var isPlain: Bool {
    priority == 0 && key == nil && !isBarrier && !mayRerun && !isHandedOver
  }
}

/// The memory that an add needs, so that a client can add to two schedulers or to neither.
public struct Reservation {
  fileprivate let ticket: UInt32
  fileprivate let entry: Entry?
}

extension Scheduler {
  /// Adds a plain seat, if the tail is open and has room. Needs no lock, and checks the handle.
  /// If it was `awaited`, the caller must then lock the scheduler and call `didAppend`.
  @inline(__always)
  public static func append(_ ticket: UInt32, isBlocked: Bool, to handle: Handle)
    -> (scheduler: Scheduler, seat: Seat, awaited: Bool)?
  {
    guard handle.isOf(.queue), let line = Arena.address(checking: (handle.index &+ 2) & 0xfff_ffff),
      case let tail = Tail(address: line), tail.lock(for: handle)
    else { return nil }
    defer { tail.unlock() }
    guard tail.fields.isOpen, let seat = tail.fields.next else { return nil }
    tail.fill(seat, with: Seat.Word(ticket: ticket, isBlocked ? .newBlocked : .newReady))
    return (Scheduler(address: line - 128), seat, tail.fields.isHungry && !isBlocked)
  }

  /// As with `didPost`, later adders are excused only once a thread has been asked for.
  public func didAppend(_ wakes: inout Wakes) {
    fields.awaitsAdd = false
    recruit(&wakes)
    tail.lock()
    tail.fields.isHungry = fields.awaitsAdd
    tail.unlock()
  }

  /// It closes the tail, and must be followed by `add` or `cancel` before the lock is dropped.
  public func reserve(_ ticket: UInt32, _ terms: Terms) throws(Code) -> Reservation {
    closeTail()
    if tail.fields.next == nil { try addPage() }
    guard !terms.isPlain else { return Reservation(ticket: ticket, entry: nil) }
    if terms.isBarrier { _ = try limits() }
    let entry = try Entry(Entry.Fields(ticket: ticket), in: .small)
    (entry.fields.priority, entry.fields.isBarrier) = (terms.priority, terms.isBarrier)
    entry.fields.isHandedOver = terms.isHandedOver
    do {
      if let key = terms.key { entry.fields.key = try limits().join(key) }
    } catch {
      entry.free()
      throw error
    }
    return Reservation(ticket: ticket, entry: entry)
  }

  public func cancel(_ reservation: Reservation) {
    guard let entry = reservation.entry else { return }
    if let key = entry.fields.key { fields.limits?.leave(key) }
    entry.free()
  }

  /// `opensTail` says whether further plain seats need no checks by the client.
  public func add(_ reservation: Reservation, isBlocked: Bool, opensTail: Bool) -> Seat {
    let seat = tail.fields.next.unsafelyUnwrapped
    let state: Seat.State = isBlocked ? .newBlocked : .newReady
    if let entry = reservation.entry {
      (entry.fields.seat, entry.fields.position) = (seat, seat.position)
      fields.entries += 1
      if entry.fields.isBarrier { atomics.barriers.wrappingAdd(1, ordering: .relaxed) }
    }
    let word = reservation.entry.map { Seat.Word($0, state) }
    tail.lock()
    tail.fill(seat, with: word ?? Seat.Word(ticket: reservation.ticket, state))
    tail.fields.isOpen = opensTail
    tail.unlock()
    if !isBlocked { fields.awaitsAdd = false }
    return seat
  }

  /// From now on every add takes the scheduler's lock, until one opens the tail again.
  public func closeTail() {
    tail.lock()
    tail.fields.isOpen = false
    tail.unlock()
  }

  /// Returns whether an add has brought work after all.
  @inline(__always)
  func listenForAdds(_ wakes: inout Wakes) -> Bool {
    guard !fields.awaitsAdd, mayStart, fields.slots < fields.width, !fields.$barrier else {
      return false
    }
    tail.lock()
    tail.fields.isHungry = true
    tail.unlock()
    fields.awaitsAdd = advance() == nil && !fields.$barrier
    return hasWork(&wakes)
  }

  private func addPage() throws(Code) {
    let page = try Page(Page.Fields(position: tail.fields.added), in: .large)
    page[0].word = Seat.Word(bits: 0)
    fields.pages.append(page)
    tail.fields.next = page[0]
    if fields.cursor == nil { fields.cursor = page[0] }
  }
}
