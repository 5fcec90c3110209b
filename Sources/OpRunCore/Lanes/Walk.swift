extension Lane {
  /// Visits the operations that have not retired, each locked, in the order in which they were
  /// added, until `visit` returns false. It leaves out those added after it began. Needs no latch.
  /// - Parameters:
  ///   - wanted: the flags that a page must have.
  ///   - positions: how many operations were added before those to visit.
  @inline(never)
  static func forEachOperation(
    in handle: Handle, onPages wanted: Page.Flags = .empty,
    at positions: Range<UInt64> = 0..<UInt64.max,
    untilHeld: Bool = false, _ effects: inout Effects,
    _ visit: (Operation, inout Effects) -> Bool
  ) {
    guard let lane = lockIfAlive(handle) else { return }
    let (start, end) = (positions.lowerBound, min(positions.upperBound, lane.fields.added))
    var next = start == 0 ? lane.fields.pages.first : lane.page(reaching: start)
    while let page = next, page.fields.position < end {
      if untilHeld && page.fields.flags.contains(.held) { break }
      guard page.fields.flags.contains(wanted) else {
        next = page.chain.next
        continue
      }
      let position = page.fields.position
      var number = Int(max(start, position) - position)
      let limit = Int(min(UInt64(page.fields.count), end - position))
      var goesOn = true
      page.fields.pins += 1
      lane.unlock()
      while goesOn && number < limit {
        if let operation = page[number].lockOperation() {
          goesOn = visit(operation, &effects)
          operation.unlock()
        }
        number += 1
      }
      lane.lock()
      next = goesOn ? page.chain.next : nil
      page.fields.pins -= 1
      lane.removeIfEmpty(page, &effects)
    }
    lane.publish(&effects)
  }

  /// The same, for a caller that holds no latch at all and changes nothing.
  static func forEachOperation(
    in handle: Handle, onPages wanted: Page.Flags = .empty, _ visit: (Operation) -> Bool
  ) {
    var effects = Effects()
    forEachOperation(in: handle, onPages: wanted, &effects) { operation, _ in visit(operation) }
    try? effects.perform()
  }

  /// The first page that may hold an operation at or after `position`, sought from the end.
  @inline(never)
  private func page(reaching position: UInt64) -> Page? {
    var found = fields.pages.last
    while let page = found, page.fields.position > position, let previous = page.chain.previous {
      found = previous
    }
    return found
  }
}
