// Containers that are threaded through their elements, so that adding to one cannot fail.

protocol Queued: Packable {
  var link: Packed<Self> { get nonmutating set }
}

/// First in, first out.
struct Fifo<Element: Queued> {
  private var head = Packed<Element>()
  private var tail = Packed<Element>()

  @inline(__always) var isEmpty: Bool { !head.projectedValue }
  @inline(__always) var first: Element? { head.wrappedValue }
  @inline(__always) var last: Element? { tail.wrappedValue }

  @inline(__always)
  mutating func append(_ element: Element) {
    let last = tail.wrappedValue
    element.link = Packed()
    tail.wrappedValue = element
    if let last { last.link = tail } else { head = tail }
  }

  mutating func prepend(_ element: Element) {
    element.link = head
    if isEmpty { tail.wrappedValue = element }
    head.wrappedValue = element
  }

  /// Puts it behind those at the front that pass the test.
  @inline(__always)
  mutating func insert(_ element: Element, behind isAhead: (Element) -> Bool) {
    guard var previous = first, isAhead(previous) else { return prepend(element) }
    while let next = previous.link.wrappedValue, isAhead(next) { previous = next }
    (element.link, previous.link) = (previous.link, Packed(element))
    if !element.link.projectedValue { tail = previous.link }
  }

  @inline(__always)
  mutating func popFirst() -> Element? {
    guard let first else { return nil }
    head = first.link
    if isEmpty { tail = head }
    return first
  }
}

struct ChainLinks<Element: Packable> {
  @Packed var previous: Element?
  @Packed var next: Element?
}

protocol Chained: Packable {
  var chain: ChainLinks<Self> { get nonmutating set }
}

/// A doubly linked list.
struct Chain<Element: Chained> {
  @Packed private(set) var first: Element?
  @Packed private(set) var last: Element?

  @inline(__always) var isEmpty: Bool { !$first }

  @inline(__always)
  mutating func append(_ element: Element) { insert(element, between: last, and: nil) }
  mutating func prepend(_ element: Element) { insert(element, between: nil, and: first) }

  @inline(__always)
  mutating func remove(_ element: Element) { join(element.chain.previous, element.chain.next) }

  @inline(__always)
  private mutating func insert(_ element: Element, between left: Element?, and right: Element?) {
    join(left, element)
    join(element, right)
  }

  @inline(__always)
  private mutating func join(_ left: Element?, _ right: Element?) {
    if let left { left.chain.next = right } else { first = right }
    if let right { right.chain.previous = left } else { last = left }
  }
}

struct HeapLinks<Element: Packable> {
  @Packed fileprivate var child: Element?
  @Packed fileprivate var sibling: Element?
  /// The parent of a first child, or else the sibling before.
  @Packed fileprivate var back: Element?

  init() {}
}

protocol Heaped: Packable {
  var heap: HeapLinks<Self> { get nonmutating set }
  func precedes(_ other: Self) -> Bool
}

/// A pairing heap: inserting is O(1), and removing O(log n) amortized.
struct Heap<Element: Heaped> {
  @Packed private(set) var first: Element?

  @inline(__always) var isEmpty: Bool { !$first }

  @inline(__always)
  mutating func insert(_ element: Element) {
    element.heap = HeapLinks()
    first = first.map { Self.meld($0, element) } ?? element
  }

  @inline(never)
  mutating func remove(_ element: Element) {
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
  @inline(never)
  private static func meld(_ one: Element, _ other: Element) -> Element {
    let (parent, child) = other.precedes(one) ? (other, one) : (one, other)
    child.heap.sibling = parent.heap.child
    child.heap.sibling?.heap.back = child
    child.heap.back = parent
    parent.heap.child = child
    return parent
  }

  /// Melds them in pairs from the left, then the pairs into one from the right.
  private static func meldSiblings(from start: Element) -> Element {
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

extension Chain {
  @inline(__always)
  func first(where test: (Element) -> Bool) -> Element? {
    var next = first
    while let element = next, !test(element) { next = element.chain.next }
    return next
  }

  @inline(__always)
  func contains(where test: (Element) -> Bool) -> Bool { first(where: test) != nil }
}
