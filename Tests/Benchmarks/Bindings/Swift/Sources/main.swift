// Times the same jobs through OpRun, OperationQueue, DispatchQueue and a task group, interleaved.
import Foundation

let arguments = CommandLine.arguments.dropFirst().map { Int($0) ?? 0 }
guard arguments.count <= 2, arguments.allSatisfy({ $0 > 0 }) else {
  FileHandle.standardError.write(Data("usage: measure bindings swift [N [ROUNDS]]\n".utf8))
  exit(2)
}
let count = arguments.first ?? 20_000
let rounds = arguments.dropFirst().first ?? 5

func nanosecondsEach(_ run: Job.Run, count: Int) throws -> Double {
  let marks = Marks(count: count)
  let elapsed = try ContinuousClock().measure { try run(marks) }
  precondition(marks.areComplete, "an operation did not run exactly once")
  return elapsed / .nanoseconds(count)
}

/// Nil for a contender that has no way to do the job.
func medians(of job: Job, count: Int, rounds: Int) throws -> [Double?] {
  let contenders = [job.opRun, job.operationQueue, job.dispatch, job.taskGroup]
  let samples = try (0..<rounds).map { _ in
    try contenders.map { try $0.map { try nanosecondsEach($0, count: min(count, job.maxCount)) } }
  }
  return contenders.indices.map { column in
    samples.compactMap { $0[column] }.sorted().dropFirst(rounds / 2).first
  }
}

func printRow(_ label: String, _ cells: [String]) {
  let cells = cells.map { String(repeating: " ", count: max(1, 18 - $0.count)) + $0 }
  print(label.padding(toLength: 12, withPad: " ", startingAt: 0) + cells.joined())
}

printRow("ns/op", ["OpRun", "OperationQueue", "DispatchQueue", "task group"])
for job in jobs {
  let times = try medians(of: job, count: count, rounds: rounds)
  let ours = times[0]!
  let theirs = times.dropFirst().map { $0.map { String(format: "%.0f (%.1fx)", $0, $0 / ours) } }
  printRow(job.name, [String(format: "%.0f", ours)] + theirs.map { $0 ?? "-" })
}
