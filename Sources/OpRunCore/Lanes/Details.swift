/// What only some lanes have. The lane's latch guards all but `convoy`, and `names`, which
/// has its own.
struct Details: Record {
  struct Fields {
    var name: Text?
    var capacity: UInt64 = 0
    /// It is known to have room until it has taken this many in all.
    var roomUntil: UInt64 = 0
    /// The positions whose observers may not have heard that they are ready.
    var untold: (from: UInt64, upTo: UInt64) = (0, 0)
    var rate = Rate()
    var names = NameIndex()
    /// A family's errors so far.
    var errors = Buffer<Failure>()
    /// The queues that its descendants are on.
    var guests = Table()
    var audience = Handle.none
    var winnersResult: UnsafeMutableRawPointer?
    @Packed var winner: Operation?
    /// What its compound was cancelled with.
    @Packed var reason: Failure?
  }

  static var fieldsOffset: Int { 8 }
  private static var convoyOffset: Int { 192 }
  let address: UnsafeMutableRawPointer

  var namesLatch: Latch {
    unsafeAddress { UnsafePointer(address.typed()) }
  }

  var convoy: Convoy {
    @inline(always) unsafeAddress { UnsafePointer((address + Self.convoyOffset).typed()) }
  }

  func discardName() {
    fields.name?.discard()
    fields.name = nil
  }

  @inline(never)
  func free() {
    fields.rate.timer?.free()
    fields.names.discard()
    fields.guests.discard()
    Slab.details.free(address)
  }
}

extension Details {
  init() throws(Code) {
    try self.init(Fields(), in: .details)
    address.typed().initialize(to: Latch())
    precondition(Self.fieldsOffset + MemoryLayout<Fields>.size <= Self.convoyOffset)
    (address + Self.convoyOffset).typed().initialize(to: Convoy())
  }
}
