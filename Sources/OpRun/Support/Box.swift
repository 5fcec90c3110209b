/// Carries a Swift value through C as a context, a result or a payload.
@usableFromInline
final class Box<Content> {
  @usableFromInline
  let content: Content

  @inlinable
  init(_ content: Content) { self.content = content }

  /// The pointer owns the box until it is passed to `take` or `releaseObject`.
  @inlinable
  static func retain(_ content: Content) -> UnsafeMutableRawPointer {
    Unmanaged.passRetained(Box(content)).toOpaque()
  }

  static func peek(_ pointer: UnsafeMutableRawPointer?) -> Content {
    Unmanaged<Box>.fromOpaque(pointer!).takeUnretainedValue().content
  }

  static func take(_ pointer: UnsafeMutableRawPointer?) -> Content {
    Unmanaged<Box>.fromOpaque(pointer!).takeRetainedValue().content
  }
}

func releaseObject(_ pointer: UnsafeMutableRawPointer?) {
  Unmanaged<AnyObject>.fromOpaque(pointer!).release()
}

/// Hands the context to a C call, and takes it back if the call is refused.
func handOver(
  _ context: UnsafeMutableRawPointer, to call: (UnsafeMutableRawPointer) -> Int32
) throws(Refusal) {
  do {
    try check(call(context))
  } catch {
    releaseObject(context)
    throw error
  }
}
