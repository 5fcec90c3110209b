/// oprun_dump_dot. Work flows along the arrows: solid for needs, dashed for follows, and dotted
/// from a child to its compound.
enum Dot {
  /// Graphviz takes minutes to lay out many more.
  private static var mostOperations: Int { 2000 }

  static func write(to descriptor: Int32) throws(Code) {
    try Snapshot.write(to: descriptor) { snapshot, writer in
      writer.quoting = .dot
      writer.write("digraph oprun {\n  rankdir=LR;\n  graph [fontname=sans, style=rounded];\n")
      writer.write("  node [fontname=sans, shape=box, style=\"rounded,filled\"];\n")
      let shown = min(snapshot.operations.count, mostOperations)
      if shown < snapshot.operations.count {
        writer.write("  label=\"and ", snapshot.operations.count - shown, " more operations\";\n")
      }
      for index in 0..<shown { writeOperation(index, of: snapshot, shown: shown, &writer) }
      for (index, lane) in snapshot.lanes.enumerated() {
        writeLane(lane, index, of: snapshot, shown: shown, &writer)
      }
      writer.write("}\n")
    }
  }

  private static func writeOperation(
    _ index: Int, of snapshot: Snapshot, shown: Int, _ writer: inout Writer
  ) {
    let operation = snapshot.operations[index]
    let look: StaticString =
      switch operation.life.phase {
      case .created: "not added\", fillcolor=white"
      case .queued where operation.life.has(.blockers) || operation.isHeldBack:
        "waiting\", fillcolor=lightyellow"
      case .queued: "ready\", fillcolor=lightblue"
      case .running, .pausing: "running\", fillcolor=palegreen"
      case .finished, .closing, .retired: "finished\", fillcolor=lightgray"
      }
    writer.write("  op", index, " [label=\"")
    writer.writeName(of: operation.handle, quotes: "")
    writer.write(operation.isBarrier ? "\\nbarrier, " : "\\n")
    writer.write(look)
    writer.write("];\n")
    for edge in operation.dependencies {
      let (handle, needsSuccess) = snapshot.dependencies[edge]
      guard let other = snapshot.index(of: handle), other < shown else { continue }
      writer.write("  op", other, " -> op")
      writer.write("", index, needsSuccess ? ";\n" : " [style=dashed];\n")
    }
  }

  private static func writeLane(
    _ lane: Snapshot.LaneFacts, _ number: Int, of snapshot: Snapshot, shown: Int,
    _ writer: inout Writer
  ) {
    let compound = snapshot.index(of: lane.owner) ?? shown
    var isOpen = false
    for index in lane.seats {
      let operation = snapshot.seats[index].operation
      guard operation < shown, lane.has(.queue) || compound < shown else { continue }
      guard lane.has(.queue) else {
        writer.write("  op", operation, " -> op")
        writer.write("", compound, " [style=dotted, arrowhead=odiamond];\n")
        continue
      }
      if !isOpen {
        writer.write("  subgraph cluster", number, " {\n    label=\"")
        writer.writeName(of: lane.handle, quotes: "")
        if lane.width != .max { writer.write(", width ", Int(lane.width)) }
        writer.write(lane.has(.suspended) ? ", suspended\";\n" : "\";\n")
      }
      isOpen = true
      writer.write("    op", operation, ";\n")
    }
    if isOpen { writer.write("  }\n") }
  }
}
