import COpRun
import Synchronization

/// What a compound has in place of a family, until it needs one: its policy, and the children that
/// were submitted to it. Those have no handle before they run, so each is only a `Sketch`.
///
/// The compound's latch guards it. It holds every cell that its family would take, and is itself in
/// the lane's, so that `unfold` cannot fail.
struct Plan: Record {
  struct Fields {
    let width: UInt32
    /// The cell for the family's page, from the first child on.
    @Packed fileprivate var page: Page?
    let rules: Rules
    fileprivate let lease: UInt8
    fileprivate(set) var count: UInt8 = 0
    /// How many children have succeeded.
    var done: UInt8 = 0
    /// Whether the next one is in its body.
    var isRunning = false
  }

  static var fieldsOffset: Int { 8 }
  let address: UnsafeMutableRawPointer

  @inline(__always) var hasRoom: Bool {
    fields.count < Page.seats(in: .smallPage) && !fields.isRunning
  }

  /// The index of a child's cell. They follow `Fields`.
  @inline(__always)
  subscript(number: UInt8) -> UInt32 { place(number).pointee }

  @inline(__always)
  private func place(_ number: UInt8) -> UnsafeMutablePointer<UInt32> {
    (address + 24 + 4 &* Int(number)).typed()
  }

  /// Returns false if there is no cell to be had, or with `quickly` none at hand.
  @inline(always)
  func append(_ call: Sketch.Fields, of compound: Handle, quickly: Bool) -> Bool {
    if !fields.$page {
      guard let space = Slab.smallPage.allocate(quickly: quickly) else { return false }
      fields.page = Page(address: space.cell)
    }
    guard let space = Slab.operation.allocate(quickly: quickly) else { return false }
    let sketch = Sketch(address: space.cell)
    sketch.initialize(call)
    sketch.cell.work = UInt(compound.bits)
    place(fields.count).pointee = sketch.packed
    fields.count &+= 1
    return true
  }

  /// It has no child left.
  @inline(__always)
  func free() {
    if let page = fields.page { Slab.smallPage.free(page.address) }
    Slab.lane.free(address)
  }

  /// Turns into the family that the compound would have by now, and returns that locked. A child
  /// that is in its body has a slot, and its thread counts as a runner that is stuck.
  func unfold(for compound: Handle) -> Lane {
    let plan = fields
    let count = Int(plan.count - plan.done)
    // The lane is about to overwrite the children's indices.
    for number in 0..<count { plan.page?[number].index = self[plan.done + UInt8(number)] }
    // A record may be born leased in any block, so the lane's bit will do for the children too.
    let lease = UInt32(plan.lease)
    let lane = Lane(familyOf: compound, width: plan.width, rules: plan.rules, in: (address, lease))
    lane.countEndedChildren(UInt32(plan.done))
    guard let page = plan.page else { return lane }
    guard count > 0 else {
      Slab.smallPage.free(page.address)
      return lane
    }
    lane.append(page, capacity: Page.seats(in: .smallPage), flags: .empty, priority: 0)
    for number in 0..<count {
      let child = Sketch(packed: page[number].index).makeOperation(lease: lease)
      lane.seat(planned: child, on: page, isRunning: plan.isRunning && number == 0)
      child.unlock()
    }
    return lane
  }
}

extension Plan {
  /// No address has the top bit, which a lane's handle has.
  @inline(__always)
  init?(work: UInt) {
    guard Int(bitPattern: work) > 0, let address = UnsafeMutableRawPointer(bitPattern: work) else {
      return nil
    }
    self.init(address: address)
  }

  @inline(__always)
  init(width: UInt32, rules: Rules) throws(Code) {
    precondition(MemoryLayout<Fields>.size <= 16)
    precondition(24 + 4 * Int(Page.seats(in: .smallPage)) <= Slab.lane.cellSize)
    let (cell, lease) = try Slab.lane.allocate()
    self.init(address: cell)
    initialize(Fields(width: width, rules: rules, lease: UInt8(truncatingIfNeeded: lease)))
  }
}

/// A call that waits in the cell that its operation would have. The cell looks free, so its handle
/// matches nothing, and whoever uses that handle finds the compound in `work`.
struct Sketch: Record {
  struct Fields {
    let body: oprun_fn?
    let context: UnsafeMutableRawPointer?
  }

  static var fieldsOffset: Int { 8 }
  let address: UnsafeMutableRawPointer

  @inline(__always) var cell: Operation { Operation(address: address) }

  /// Nil unless the handle is that of a sketch. Needs no latch.
  @inline(always)
  static func compound(of handle: Handle) -> Handle? {
    guard let cell = Operation(unchecked: handle), cell.nextTag == handle.tag,
      case let owner = Handle(bits: UInt64(cell.work)), owner.isOf(.operation)
    else { return nil }
    return owner
  }

  @inline(always)
  func destroy() {
    cell.work = 0
    cell.destroy()
  }

  /// It is returned locked.
  fileprivate func makeOperation(lease: UInt32) -> Operation {
    Operation(
      locked: .plain, body: fields.body, context: fields.context, references: 0,
      in: (address, lease))
  }
}
