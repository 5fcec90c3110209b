import COpRun

/// Safe while work runs. A descriptor that cannot be written throws `Refusal.badArgument`.
public enum Diagnostics {
  public static var version: (major: Int, minor: Int, patch: Int) {
    let number = Int(oprun_version())
    return (number / 10000, number / 100 % 100, number % 100)
  }

  /// Writes each queue, its operations and what each waits for. The default is standard error.
  public static func dump(to fileDescriptor: Int32 = 2) throws(Refusal) {
    try check(oprun_dump(fileDescriptor))
  }

  /// Writes the unfinished operations, their queues and their edges as Graphviz DOT.
  public static func dumpGraph(to fileDescriptor: Int32) throws(Refusal) {
    try check(oprun_dump_dot(fileDescriptor))
  }

  /// Starts to record a timeline, in bounded memory.
  public static func startTrace() throws(Refusal) { try check(oprun_trace_start()) }

  /// Stops, and writes the timeline in the Chrome trace format.
  public static func stopTrace(writingTo fileDescriptor: Int32) throws(Refusal) {
    try check(oprun_trace_stop(fileDescriptor))
  }
}
