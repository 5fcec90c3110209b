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
    /// The cell for the family's page.
    fileprivate let page: UInt32
    let rules: Rules
    fileprivate let lease: UInt8
    fileprivate(set) var count: UInt8 = 0
    /// How many children have succeeded.
    var done: UInt8 = 0
    /// Whether the next one is in its body.
    var isRunning = false
  }

  /// The indices of the children's cells, which follow `Fields`.
  private typealias Children = InlineArray<42, UInt32>

  static var fieldsOffset: Int { 8 }
  let address: UnsafeMutableRawPointer

  @inline(__always) var hasRoom: Bool {
    fields.count < Page.seats(in: .smallPage) && !fields.isRunning
  }

  /// The index of a child's cell.
  @inline(__always)
  subscript(number: UInt8) -> UInt32 { place(number).pointee }

  @inline(__always)
  private func place(_ number: UInt8) -> UnsafeMutablePointer<UInt32> {
    (address + 24 + 4 &* Int(number)).typed()
  }

  @inline(always)
  func append(_ call: Sketch.Fields, in space: Slab.Space, of compound: Handle) {
    let sketch = Sketch(address: space.cell)
    sketch.initialize(call)
    sketch.cell.work = UInt(compound.bits)
    place(fields.count).pointee = sketch.packed
    fields.count &+= 1
  }

  /// It has no child left.
  @inline(__always)
  func free() {
    Slab.smallPage.free(Page(packed: fields.page).address)
    Slab.lane.free(address)
  }

  /// Turns into the family that the compound would have by now, and returns that locked. A child
  /// that is in its body has a slot, and its thread counts as a runner that is stuck.
  func unfold(for compound: Handle) -> Lane {
    let plan = fields
    var children = Children(repeating: 0)
    for number in plan.done..<plan.count { children[Int(number)] = self[number] }
    // A record may be born leased in any block, so the lane's bit will do for the children too.
    let lease = UInt32(plan.lease)
    let lane = Lane(familyOf: compound, width: plan.width, rules: plan.rules, in: (address, lease))
    lane.countEndedChildren(UInt32(plan.done))
    let page = Page(packed: plan.page)
    guard plan.done < plan.count else {
      Slab.smallPage.free(page.address)
      return lane
    }
    lane.append(page, capacity: Page.seats(in: .smallPage), flags: .empty, priority: 0)
    for number in plan.done..<plan.count {
      let child = Sketch(packed: children[Int(number)]).makeOperation(lease: lease)
      lane.seat(planned: child, on: page, isRunning: plan.isRunning && number == plan.done)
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
    precondition(MemoryLayout<Fields>.size <= 16 && Page.seats(in: .smallPage) == Children.count)
    precondition(24 + MemoryLayout<Children>.size <= Slab.lane.cellSize)
    let (cell, lease) = try Slab.lane.allocate()
    self.init(address: cell)
    guard let page = try? Slab.smallPage.allocate().cell else {
      Slab.lane.free(cell)
      throw .noMemory
    }
    initialize(
      Fields(
        width: width, page: Page(address: page).packed, rules: rules,
        lease: UInt8(truncatingIfNeeded: lease)))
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

  /// It is returned locked.
  fileprivate func makeOperation(lease: UInt32) -> Operation {
    Operation(
      locked: .plain, body: fields.body, context: fields.context, references: 0,
      in: (address, lease))
  }
}
