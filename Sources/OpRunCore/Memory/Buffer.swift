import CPlatform

/// An array whose growth can fail, as Swift's own cannot. It lives inside records, so it is freed
/// by hand, with `discard`. Its elements need no clean-up of their own.
struct Buffer<Element>: RandomAccessCollection, MutableCollection {
  private(set) var storage: UnsafeMutablePointer<Element>?
  private var used: UInt32 = 0
  private var capacity: UInt32 = 0

  init() {}

  /// Takes back a buffer's storage, to discard it.
  init(storage: UnsafeMutablePointer<Element>?) { self.storage = storage }

  init(repeating element: Element, count: Int) throws(Code) {
    try reserve(count)
    storage?.initialize(repeating: element, count: count)
    used = UInt32(count)
  }

  var startIndex: Int { 0 }
  var endIndex: Int { Int(used) }

  subscript(index: Int) -> Element {
    get { storage.unsafelyUnwrapped[index] }
    nonmutating set { storage.unsafelyUnwrapped[index] = newValue }
  }

  /// Makes sure that `extra` appends will succeed.
  @inline(never)
  mutating func reserve(_ extra: Int) throws(Code) {
    guard count + extra > capacity else { return }
    let wanted = Swift.max(count + extra, 2 * Int(capacity))
    guard wanted <= UInt32.max, let grown = realloc(storage, wanted * MemoryLayout<Element>.stride)
    else { throw .noMemory }
    storage = grown.typed()
    capacity = UInt32(wanted)
  }

  @inline(never)
  mutating func append(_ element: Element) throws(Code) {
    try reserve(1)
    (storage.unsafelyUnwrapped + count).initialize(to: element)
    used += 1
  }

  mutating func popLast() -> Element? {
    guard used > 0 else { return nil }
    used -= 1
    return self[count]
  }

  /// Swift's own sort allocates.
  func heapSort(by precedes: (Element, Element) -> Bool) {
    var (start, end) = (count / 2, count)
    while end > 1 {
      if start > 0 {
        start -= 1
      } else {
        end -= 1
        (self[0], self[end]) = (self[end], self[0])
      }
      var parent = start
      while case var child = 2 * parent + 1, child < end {
        if child + 1 < end && precedes(self[child], self[child + 1]) { child += 1 }
        guard precedes(self[parent], self[child]) else { break }
        (self[parent], self[child]) = (self[child], self[parent])
        parent = child
      }
    }
  }

  /// Hands the elements over, and is left empty.
  mutating func take() -> Buffer {
    defer { self = Buffer() }
    return self
  }

  @inline(__always)
  mutating func discard() {
    if let storage { free(storage) }
    self = Buffer()
  }
}

/// A hash table from keys that are not zero to numbers. Freed by hand, like `Buffer`.
struct Table {
  private var entries = Buffer<(key: UInt64, value: UInt32)>()
  private(set) var count = 0

  @inline(never)
  subscript(key: UInt64) -> UInt32? {
    guard count > 0 else { return nil }
    let entry = entries[position(of: key)]
    return entry.key == 0 ? nil : entry.value
  }

  /// Returns whether the key is new.
  @discardableResult
  @inline(never)
  mutating func insert(_ key: UInt64, _ value: UInt32 = 0) throws(Code) -> Bool {
    let isNew = self[key] == nil
    if isNew && 2 * count >= entries.count { try grow() }
    entries[position(of: key)] = (key, value)
    if isNew { count += 1 }
    return isNew
  }

  func appendKeys(withValue value: UInt32, to keys: inout Buffer<UInt64>) throws(Code) {
    for entry in entries where entry.key != 0 && entry.value == value { try keys.append(entry.key) }
  }

  mutating func discard() {
    entries.discard()
    count = 0
  }

  private func position(of key: UInt64) -> Int {
    let mixed = key.multipliedFullWidth(by: 0x9e37_79b9_7f4a_7c15)
    var index = Int(truncatingIfNeeded: mixed.high ^ mixed.low >> 20) & (entries.count - 1)
    while entries[index].key != 0 && entries[index].key != key {
      index = (index + 1) & (entries.count - 1)
    }
    return index
  }

  private mutating func grow() throws(Code) {
    var old = entries
    entries = try Buffer(repeating: (0, 0), count: max(2 * old.count, 32))
    for entry in old where entry.key != 0 { entries[position(of: entry.key)] = entry }
    old.discard()
  }
}
