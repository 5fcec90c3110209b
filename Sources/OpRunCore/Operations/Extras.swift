/// What only some operations have.
struct Extras: Record, Queued {
  struct Fields {
    var name: Text?
    var result = Parcel()
    var listeners = Fifo<Listener>()
    @Packed var handler: Listener?
    @Packed var timer: Timer?
    /// For a child with `on`: its seat among its compound's children.
    /// Not `@Packed`: unoptimised generic code makes a nil `Seat?` that does not test as nil.
    var memberSeat: Seat? {
      @inline(__always) get { memberPlace == 0 ? nil : Seat(packed: memberPlace) }
      @inline(__always) set { memberPlace = newValue?.packed ?? 0 }
    }
    var memberPlace: UInt32 = 0
    /// What the program cancelled it with.
    @Packed var reason: Failure?
    /// The child whose result a compound took. It has a hold on it.
    @Packed var winner: Operation?
    var link = Packed<Extras>()
    /// Completions that are due on a lane as tasks of their own.
    var completionsAway: UInt32 = 0
    var winnersResult: UnsafeMutableRawPointer?
    var progress = 0.0
    /// The thread that is running its cancel handler, or 0.
    var handlerThread: UInt64 = 0
    /// Set where its lane's owner is not its compound.
    var parent = Handle.none
    /// When it was named.
    var born = Time.zero
  }

  let address: UnsafeMutableRawPointer

  var link: Packed<Extras> {
    get { fields.link }
    nonmutating set { fields.link = newValue }
  }

  /// It has nothing that must be told or stopped: only such things as a name or a result.
  @inline(never)
  var isInert: Bool {
    fields.listeners.isEmpty && !fields.$handler && fields.memberPlace == 0
      && fields.completionsAway == 0 && fields.timer?.isSet != true
  }

  /// Whether it can be disposed of under a latch.
  var isOnlyMemory: Bool { fields.result.destroyer == nil && !fields.$winner }

  /// Returns what is left to destroy.
  func dispose(_ effects: inout Effects) -> Parcel {
    let result = fields.result
    fields.name?.discard()
    fields.reason?.drop(&effects)
    fields.timer?.free()
    if let winner = fields.winner {
      winner.lock()
      winner.dropHold(&effects)
    }
    Slab.extras.free(address)
    return result
  }
}
