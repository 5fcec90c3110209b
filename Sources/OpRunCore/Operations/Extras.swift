import OpRunErrors
import OpRunExecutor
import OpRunPlatform
import OpRunScheduler
import OpRunStorage

/// What only some operations have.
struct Extras: Record, Queued {
  /// What an operation of one kind has, and no other.
  enum Part {
    case none
    /// A compound has a hold on the queue of its children.
    case children(Packed<Queue>)
    case range(Packed<RangeLoop>)
    case queueWait(Packed<QueueWait>)
  }

  struct Fields {
    var name: Text?
    var key: Text?
    var result = OwnedValue()
    var progress = 0.0
    /// The thread that is running its cancel handler, or 0.
    var handlerThread: UInt64 = 0
    /// The operation or the queue that its body is waiting for.
    var waitsFor = Handle.none
    /// The first operation that finishes with it (O12).
    var delegator = Handle.none
    var listeners = Fifo<Listener>()
    @Packed var handler: Listener?
    @Packed var timing: Timing?
    @Packed var delegation: Delegation?
    /// Its compound's children, with a hold, if they are not its own queue; and its seat there.
    @Packed var siblings: Queue?
    @Packed var secondSeat: Seat?
    /// What the program cancelled it with.
    @Packed var reason: Failure?
    var link = Packed<Extras>()
    /// Completions that are due on a queue as messages of their own.
    var completionsAway: UInt32 = 0
    var priority: Int32 = 0
    var namedAt: UInt32 = 0
    var part = Part.none
    var isShielded = false
    /// It runs in the slot of its delegator.
    var borrowsSlot = false
    /// Only the end of `waitsFor` can end that wait.
    var waitsForEnd = false
    /// The runtime keeps it from being abandoned.
    var isRetained = false
    var demandsThreads = false
    /// It is not to be retried or repeated (C7).
    var isWindingDown = false
  }

  let address: UnsafeMutableRawPointer

  var link: Packed<Extras> {
    get { fields.link }
    nonmutating set { fields.link = newValue }
  }

  /// Its cell has two lines, so as many cells ahead is twice as far.
  func prefetchAhead() {
    (address + 512).prefetchAhead()
    (address + 576).prefetchAhead()
  }

  static func tenths(_ time: Time) -> UInt32 {
    UInt32(truncatingIfNeeded: time.nanoseconds / 100_000_000)
  }

  /// Frees it now if that can be done under a lock, and otherwise leaves that to `effects`.
  @inline(never)
  func discard(_ effects: inout Effects) {
    var isOnlyMemory = fields.result.destroyer == nil && !fields.$delegation
    if case .children = fields.part { isOnlyMemory = false }
    if isOnlyMemory { _ = free(&effects) } else { effects.collect(self) }
  }

  /// Returns what is left to destroy.
  func free(_ effects: inout Effects) -> OwnedValue {
    let result = fields.result
    fields.result = OwnedValue()
    fields.name?.discard()
    fields.key?.discard()
    fields.reason?.drop(&effects.garbage)
    fields.timing?.free()
    fields.delegation?.free(&effects)
    fields.siblings?.dropHold()
    endDemand(&effects)
    switch fields.part {
    case .none: break
    case .children(let children): children.wrappedValue?.leaveCompound(&effects)
    case .range(let range): range.wrappedValue?.free()
    case .queueWait(let wait): wait.wrappedValue?.free()
    }
    Slab.medium.free(address)
    return result
  }

  func endDemand(_ effects: inout Effects) {
    if fields.demandsThreads { Demand.remove(.work, &effects.wakes) }
    fields.demandsThreads = false
  }
}
