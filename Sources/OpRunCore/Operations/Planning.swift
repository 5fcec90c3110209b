import COpRun

// A compound that has a plan. A runner that would claim all its children at once just calls them.
// Whatever else concerns a child, or the family, unfolds the plan and goes on in the usual way.
extension Operation {
  /// For a compound. Its `work` is the plan's address, the family's handle, or 0 when it has neither.
  @inline(__always)
  var plan: Plan? { Plan(work: work) }

  /// The handle of its children's lane, which goes bad when they have all ended.
  @inline(__always)
  var children: Handle { life.kind == .compound ? family() : .none }

  @inline(never)
  private func family() -> Handle {
    guard let plan else { return Handle(bits: UInt64(work)) }
    let isRunning = plan.fields.isRunning
    let lane = plan.unfold(for: handle)
    defer { lane.unlock() }
    // A child has no plan, so its host is a queue, whose threads are known.
    if let host = seat?.page.lane { lane.attach(under: host) }
    if isRunning { lane.open(stride: Pace.briskStride) }
    work = UInt(lane.handle.bits)
    return lane.handle
  }

  /// For a handle that matches no record, as that of a running sketch does. Needs no latch.
  @inline(never)
  static func makeReal(_ handle: Handle) {
    guard let cell = Operation(unchecked: handle), cell.nextTag == handle.tag,
      case let owner = Handle(bits: UInt64(cell.work)),
      let compound = Operation(unchecked: owner), compound.latch.lock(tag: owner.tag)
    else { return }
    _ = compound.children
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
      guard work == planned else { return sketch.cell }
      sketch.cell.destroy()
      plan.fields.done &+= 1
    } while plan.fields.done < count && !Trace.isOn
    plan.fields.isRunning = false
    guard plan.fields.done == count else { return nil }
    plan.free()
    work = 0
    life.remove(.children)
    return nil
  }
}
