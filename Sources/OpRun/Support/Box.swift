/// Carries a Swift value through C as a context, a result or a payload. C gets the address of the
/// value, which follows this header.
@usableFromInline
struct Box {
  private let block: Block
  private let type: Any.Type

  /// The pointer owns the content until it is passed to `release`.
  @inlinable
  static func make<Content>(_ content: consuming Content) -> UnsafeMutableRawPointer {
    let pointer = allocate(Content.self, size: MemoryLayout<Content>.size)
    pointer.bindMemory(to: Content.self, capacity: 1).initialize(to: content)
    return pointer
  }

  @inlinable
  static func peek<Content>(_ pointer: UnsafeMutableRawPointer?, as _: Content.Type) -> Content {
    pointer!.assumingMemoryBound(to: Content.self).pointee
  }

  @usableFromInline
  static func type(in pointer: UnsafeMutableRawPointer) -> Any.Type {
    header(of: pointer).pointee.type
  }

  @usableFromInline
  static func allocate(_ type: Any.Type, size: Int) -> UnsafeMutableRawPointer {
    let (block, start) = Block.take(bytes(forSize: size))
    start.initializeMemory(as: Box.self, to: Box(block: block, type: type))
    return start + Block.alignment
  }

  static func release(_ pointer: UnsafeMutableRawPointer) {
    let box = header(of: pointer).pointee
    func destroy<Content>(_: Content.Type) {
      pointer.assumingMemoryBound(to: Content.self).deinitialize(count: 1)
      box.block.giveBack(bytes(forSize: MemoryLayout<Content>.size))
    }
    _openExistential(box.type, do: destroy)
  }

  private static func header(of pointer: UnsafeMutableRawPointer) -> UnsafeMutablePointer<Box> {
    (pointer - Block.alignment).assumingMemoryBound(to: Box.self)
  }

  /// Even empty content gets a byte, so that no two boxes share an address.
  private static func bytes(forSize size: Int) -> Int {
    Block.alignment + ((max(size, 1) + Block.alignment - 1) & -Block.alignment)
  }
}

func releaseBox(_ pointer: UnsafeMutableRawPointer?) { Box.release(pointer!) }

/// Hands the context to a C call, and takes it back if the call is refused.
func handOver(
  _ context: UnsafeMutableRawPointer, to call: (UnsafeMutableRawPointer) -> Int32
) throws(Refusal) {
  do {
    try check(call(context))
  } catch {
    releaseBox(context)
    throw error
  }
}
