// Containers that are threaded through their elements, so that adding to one cannot fail.

public protocol Queued: Packable {
  var link: Packed<Self> { get nonmutating set }
}

/// First in, first out.
public struct Fifo<Element: Queued> {
  @usableFromInline var head = Packed<Element>()
  @usableFromInline var tail = Packed<Element>()

  @inlinable public init() {}

  @inlinable public var isEmpty: Bool { !head.projectedValue }
  @inlinable public var first: Element? { head.wrappedValue }
  @inlinable public var last: Element? { tail.wrappedValue }

  @inlinable
  public mutating func append(_ element: Element) {
    let last = tail.wrappedValue
    element.link = Packed()
    tail.wrappedValue = element
    if let last { last.link = tail } else { head = tail }
  }

  @inlinable
  public mutating func append(taking others: inout Fifo) {
    guard !others.isEmpty else { return }
    if let last { last.link = others.head } else { head = others.head }
    tail = others.tail
    others = Fifo()
  }

  @inlinable
  public mutating func prepend(_ element: Element) {
    element.link = head
    if isEmpty { tail.wrappedValue = element }
    head.wrappedValue = element
  }

  /// Takes it out if it is among the first `limit`.
  @inlinable
  public mutating func remove(_ element: Element, within limit: Int) -> Bool {
    guard var previous = first else { return false }
    guard previous != element else { return popFirst() != nil }
    for _ in 0..<limit {
      guard let next = previous.link.wrappedValue else { break }
      if next == element {
        previous.link = element.link
        if last == element { tail = Packed(previous) }
        return true
      }
      previous = next
    }
    return false
  }

  @inlinable
  public mutating func popFirst() -> Element? {
    guard let first else { return nil }
    head = first.link
    if isEmpty { tail = head }
    return first
  }
}

public struct ChainLinks<Element: Packable> {
  @Packed public var previous: Element?
  @Packed public var next: Element?

  @inlinable public init() {}
}

public protocol Chained: Packable {
  var chain: ChainLinks<Self> { get nonmutating set }
}

/// A doubly linked list.
public struct Chain<Element: Chained> {
  @Packed public var first: Element?
  @Packed public var last: Element?

  @inlinable public init() {}

  @inlinable public var isEmpty: Bool { !$first }

  @inlinable
  public mutating func append(_ element: Element) {
    join(last, element)
    join(element, nil)
  }

  @inlinable
  public mutating func remove(_ element: Element) {
    join(element.chain.previous, element.chain.next)
  }

  @inlinable
  mutating func join(_ left: Element?, _ right: Element?) {
    if let left { left.chain.next = right } else { first = right }
    if let right { right.chain.previous = left } else { last = left }
  }
}

public struct HeapLinks<Element: Packable> {
  @Packed public var child: Element?
  @Packed public var sibling: Element?
  /// The parent of a first child, or else the sibling before.
  @Packed public var back: Element?

  @inlinable
  public init() {}
}

public protocol Heaped: Packable {
  var heap: HeapLinks<Self> { get nonmutating set }
  func precedes(_ other: Self) -> Bool
}

/// A pairing heap: inserting is O(1), and removing O(log n) amortized. Elements that come in order
/// form a plain list, and are removed in O(1).
public struct Heap<Element: Heaped> {
  @Packed public var first: Element?
  @usableFromInline var latest = Packed<Element>()

  @inlinable public init() {}

  @inlinable public var isEmpty: Bool { !$first }

  @inlinable
  public mutating func insert(_ element: Element) {
    element.heap = HeapLinks()
    if let previous = latest.wrappedValue, !element.precedes(previous) {
      _ = Self.meld(previous, element)
    } else {
      first = first.map { Self.meld($0, element) } ?? element
    }
    latest = Packed(element)
  }

  @inlinable
  public mutating func remove(_ element: Element) {
    if latest == Packed(element) { latest = Packed() }
    let orphans = element.heap.child.map { Self.meldSiblings(from: $0) }
    guard let root = first, root != element, let back = element.heap.back else {
      first = orphans
      return
    }
    let sibling = element.heap.sibling
    if back.heap.child == element { back.heap.child = sibling } else { back.heap.sibling = sibling }
    sibling?.heap.back = back
    if let orphans { first = Self.meld(root, orphans) }
  }

  /// The root's own `sibling` and `back` mean nothing.
  @inlinable
  static func meld(_ one: Element, _ other: Element) -> Element {
    let (parent, child) = other.precedes(one) ? (other, one) : (one, other)
    child.heap.sibling = parent.heap.child
    child.heap.sibling?.heap.back = child
    child.heap.back = parent
    parent.heap.child = child
    return parent
  }

  /// Melds them in pairs from the left, then the pairs into one from the right.
  @inlinable
  static func meldSiblings(from start: Element) -> Element {
    var pairs: Element?
    var next: Element? = start
    while var pair = next {
      next = pair.heap.sibling
      if let second = next {
        next = second.heap.sibling
        pair = meld(pair, second)
      }
      pair.heap.sibling = pairs
      pairs = pair
    }
    var root = pairs.unsafelyUnwrapped
    next = root.heap.sibling
    while let pair = next {
      next = pair.heap.sibling
      root = meld(root, pair)
    }
    return root
  }
}
