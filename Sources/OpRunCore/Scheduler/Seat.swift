import OpRunPlatform
import OpRunStorage
import Synchronization

/// An operation's place in a scheduler, from its add to its end: one word of a page. The scheduler
/// knows the operation only as a ticket, which is the index of a cell that has a handle.
public struct Seat: Packable {
  enum State: UInt32 {
    /// Nothing has been added here yet.
    case unused
    case vacant
    /// The cursor has yet to pass these two.
    case newReady, newBlocked
    case blocked, ready
    /// It was taken, and has a slot.
    case active
    /// Between the runs of a repeat, where it holds up no barrier.
    case resting

    var isNew: Bool { self == .newReady || self == .newBlocked }
  }

  /// The state, under the ticket; or if there is an entry, under that.
  struct Word {
    let bits: UInt32

    var state: State { unsafeBitCast(UInt8(truncatingIfNeeded: bits & 7), to: State.self) }
    var entry: Entry? { bits & 8 == 0 ? nil : Entry(packed: bits >> 4) }
    var ticket: UInt32 { entry?.fields.ticket ?? bits >> 4 }

    init(bits: UInt32) { self.bits = bits }
    init(ticket: UInt32, _ state: State) { bits = ticket << 4 | state.rawValue }
    init(_ entry: Entry, _ state: State) { bits = entry.packed << 4 | 8 | state.rawValue }

    func with(_ state: State) -> Word { Word(bits: bits & ~7 | state.rawValue) }
  }

  let address: UnsafeMutableRawPointer

  init(address: UnsafeMutableRawPointer) { self.address = address }
  public init(packed: UInt32) { address = Arena.address(of: packed >> 4) + 4 &* Int(packed & 15) }

  public var packed: UInt32 {
    Arena.index(of: address) << 4 | UInt32(truncatingIfNeeded: Int(bitPattern: address) >> 2 & 15)
  }

  /// The adder writes it first, under the tail's lock. From then on the scheduler's lock guards it.
  var word: Word {
    get { Word(bits: atomic.pointee.load(ordering: .acquiring)) }
    nonmutating set { atomic.pointee.store(newValue.bits, ordering: .releasing) }
  }

  private var atomic: UnsafeMutablePointer<Atomic<UInt32>> { address.typed() }

  var page: Page {
    let block = address.roundedDown(to: Arena.blockSize)
    let offset = UInt32(truncatingIfNeeded: address - block)
    return Page(address: address - Int(offset % UInt32(Slab.large.cellSize)))
  }

  var number: Int { (address - page.address &- 64) >> 2 }
  /// The next on its page.
  var next: Seat? { number == Page.seats - 1 ? nil : Seat(address: address + 4) }

  /// Fetches what a change to it will write.
  public func prefetch() {
    address.prefetch()
    page.address.prefetch()
  }

  /// How many were added before it. Needs no lock.
  public var position: UInt64 { page.fields.position &+ UInt64(truncatingIfNeeded: number) }
}

/// Some seats, in the order of adding. It is freed when all of them are vacant.
struct Page: Record, Chained, Heaped {
  struct Fields {
    let position: UInt64
    /// The seats that are ready, have no entry, and that the cursor has passed.
    var ready: UInt64 = 0
    var chain = ChainLinks<Page>()
    var heap = HeapLinks<Page>()
    /// Its seats that are not vacant yet, and the walks that are on it.
    var holds = UInt32(Page.seats)
    var isMarked = false
  }

  static var seats: Int { 64 }
  let address: UnsafeMutableRawPointer

  var chain: ChainLinks<Page> {
    get { fields.chain }
    nonmutating _modify { yield &fields.chain }
  }

  var heap: HeapLinks<Page> {
    get { fields.heap }
    nonmutating _modify { yield &fields.heap }
  }

  subscript(number: Int) -> Seat { Seat(address: address + 64 + 4 &* number) }

  func precedes(_ other: Page) -> Bool { fields.position < other.fields.position }
  func free() { Slab.large.free(address) }
}

/// What a scheduler keeps for a seat that needs more than its place in the order.
struct Entry: Record, Heaped {
  /// The heap that it is in.
  enum Place { case none, ready, key, afterBarrier }

  struct Fields {
    let ticket: UInt32
    @Packed var seat: Seat?
    var position: UInt64 = 0
    var priority: Int32 = 0
    @Packed var key: Key?
    var heap = HeapLinks<Entry>()
    var place = Place.none
    var isBarrier = false
    var isHandedOver = false
    /// It has been taken, and not yet handed over.
    var halts = false
    var holdsKey = false
    /// It has rested, and is not resting now.
    var isRerunning = false
    /// It has a slot although it is not active, as a serial queue's retry does.
    var keepsSlot = false
  }

  let address: UnsafeMutableRawPointer

  var heap: HeapLinks<Entry> {
    get { fields.heap }
    nonmutating _modify { yield &fields.heap }
  }

  var seat: Seat { fields.seat.unsafelyUnwrapped }

  /// Among those of its key only the order of adding counts. One that has its slot goes first.
  var rank: Int64 { fields.place == .key ? 0 : fields.keepsSlot ? .max : Int64(fields.priority) }

  func precedes(_ other: Entry) -> Bool {
    (other.rank, fields.position) < (rank, other.fields.position)
  }

  func free() { Slab.small.free(address) }
}
