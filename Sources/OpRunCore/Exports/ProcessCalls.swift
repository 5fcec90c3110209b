// swift-format-ignore-file: AlwaysUseLowerCamelCase

import COpRun

@_cdecl("oprun_pool_set_max_threads") @implementation
public func oprun_pool_set_max_threads(_ count: UInt32) -> oprun_code {
  status { _ throws(Code) in
    try Pool.setMaxThreads(count)
  }
}

@_cdecl("oprun_pool_set_stack_size") @implementation
public func oprun_pool_set_stack_size(_ bytes: Int) -> oprun_code {
  status { _ throws(Code) in
    try Settings.setStackSize(bytes)
  }
}

@_cdecl("oprun_pool_add_hooks") @implementation
public func oprun_pool_add_hooks(
  _ onStart: oprun_hook_fn?, _ onExit: oprun_hook_fn?, _ context: UnsafeMutableRawPointer?
) -> oprun_code {
  status { _ throws(Code) in
    try Hooks.add(Hooks.Pair(onStart: onStart, onExit: onExit, context: context))
  }
}

@_cdecl("oprun_pool_remove_hooks") @implementation
public func oprun_pool_remove_hooks(
  _ onStart: oprun_hook_fn?, _ onExit: oprun_hook_fn?, _ context: UnsafeMutableRawPointer?
) -> oprun_code {
  status { _ throws(Code) in
    try Hooks.remove(Hooks.Pair(onStart: onStart, onExit: onExit, context: context))
  }
}

@_cdecl("oprun_queue_stats") @implementation
public func oprun_queue_stats(_ queue: OpaquePointer?, _ stats: UnsafeMutablePointer<oprun_stats>?)
  -> oprun_code
{
  status { _ throws(Code) in
    try Statistics.fill(required(stats), for: Handle(queue))
  }
}

@_cdecl("oprun_dump") @implementation
public func oprun_dump(_ descriptor: Int32) -> oprun_code {
  status { _ throws(Code) in
    try Dump.write(to: descriptor)
  }
}

@_cdecl("oprun_dump_dot") @implementation
public func oprun_dump_dot(_ descriptor: Int32) -> oprun_code {
  status { _ throws(Code) in
    try Dot.write(to: descriptor)
  }
}

@_cdecl("oprun_trace_start") @implementation
public func oprun_trace_start() -> oprun_code {
  status { _ throws(Code) in
    try Trace.start()
  }
}

@_cdecl("oprun_trace_stop") @implementation
public func oprun_trace_stop(_ descriptor: Int32) -> oprun_code {
  status { _ throws(Code) in
    try Trace.stop(writingTo: descriptor)
  }
}
