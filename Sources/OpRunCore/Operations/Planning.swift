import COpRun
import Synchronization

// A compound that has a plan. A runner that would claim all its children at once just calls them.
// Whatever else concerns a child, or the family, unfolds the plan and goes on in the usual way.
extension Operation {
  /// A compound's `work` is its plan's address, its family's handle, or 0 when it has neither.
  @inline(__always) var plan: Plan? { life.kind == .compound ? Plan(work: work) : nil }

  /// A hint that needs no latch.
  @inline(__always) var mayHavePlan: Bool { Plan(work: work) != nil }

  /// The handle of its children's lane, which goes bad when they have all ended. It unfolds a plan.
  @inline(never)
  var children: Handle {
    guard life.kind == .compound else { return .none }
    unfoldPlan()
    return Handle(bits: UInt64(work))
  }

  /// A running plan's other children are not offered to the pool here. Its runner comes back for
  /// them, or else the watcher calls `shareChildren`.
  @inline(never)
  func unfoldPlan() {
    guard let plan else { return }
    let isRunning = plan.fields.isRunning
    let lane = plan.unfold(for: handle)
    // A child has no plan, so its host is a queue, whose threads are known.
    if let host = seat?.page.lane { lane.attach(under: host) }
    if isRunning { lane.open(stride: Pace.briskStride) }
    work = UInt(lane.handle.bits)
    lane.unlock()
  }

  /// For a handle that matches no record, as that of a running sketch does. Needs no latch.
  @inline(never)
  static func makeReal(_ handle: Handle) {
    guard let owner = Sketch.compound(of: handle), let compound = Operation(unchecked: owner),
      compound.latch.lock(tag: owner.tag)
    else { return }
    compound.unfoldPlan()
    compound.unlock()
  }

  /// The watcher has found a worker in the compound's plan, where a child may be blocked.
  static func shareChildren(of handle: Handle, _ effects: inout Effects) {
    guard let compound = lockIfAlive(handle) else { return }
    Lane.lockIfAlive(compound.children)?.publish(&effects)
    compound.unlock()
  }

  /// Calls the children in turn, unlocking around each. If the plan is unfolded meanwhile, it
  /// returns the child whose body has just returned.
  @inline(always)
  func follow(_ plan: Plan, on runner: Runner) throws(Forked) -> Operation? {
    let (handle, planned, count) = (handle, work, plan.fields.count)
    let start = runner.beginPlan(of: handle)
    (plan.address + 4 * Slab.lane.cellSize).prefetch()
    plan.fields.isRunning = true
    repeat {
      let index = plan[plan.fields.done]
      let sketch = Sketch(packed: index)
      let (call, child) = (sketch.fields, Handle(tag: sketch.cell.nextTag, index: index))
      sketch.prefetchFollower()
      unlock()
      runner.enter(child)
      try Runner.call { call.body?(child.pointer, call.context) }
      lock(as: handle)
      guard work == planned else {
        runner.endPlan(of: count, begunAt: start)
        return sketch.cell
      }
      sketch.destroy()
      plan.fields.done &+= 1
    } while plan.fields.done < count && !Trace.isOn
    runner.endPlan(of: count, begunAt: start)
    plan.fields.isRunning = false
    guard plan.fields.done == count else { return nil }
    plan.free()
    work = 0
    life.remove(.children)
    return nil
  }
}

extension Runner {
  @inline(__always)
  func mayFollow(_ plan: Plan) -> Bool {
    plan.fields.count <= familyStride && mayServeChildren && !Trace.isOn
  }

  /// Lets the watcher find a compound whose plan it follows. Returns the time, if it will need it.
  @inline(__always)
  fileprivate func beginPlan(of compound: Handle) -> Time? {
    show(compound)
    return fields.pace.isBrisk ? nil : .now
  }

  @inline(__always)
  fileprivate func endPlan(of count: UInt8, begunAt start: Time?) {
    show(.none)
    leave()
    guard let start else { return }
    lane?.porch.familyStride.store(Pace.stride(after: Int(count), since: start), ordering: .relaxed)
  }

  @inline(__always)
  private func show(_ compound: Handle) { worker?.show(compound, at: fields.depth &+ 1) }
}
