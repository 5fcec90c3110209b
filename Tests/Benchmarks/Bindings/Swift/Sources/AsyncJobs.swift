import Foundation
import OpRun

let asyncJobs = [
  asyncBodies("async", width: nil, pause: .none),
  asyncBodies("async-yield", width: nil, pause: .yield),
  asyncBodies("async-8", width: 8, pause: .none),
  asyncBodies("async-8-yield", width: 8, pause: .yield),
  asyncBodies("async-8-actor", width: 8, pause: .actorCall),
  asyncBodies("async-8-sleep", width: 8, pause: .sleep),
  asyncValues, mainBodies, mainCompletions,
]

/// What a body awaits.
private enum Pause { case none, yield, actorCall, sleep }

private actor Counter {
  private var count = 0

  func increment() { count += 1 }
}

private func asyncBodies(_ name: String, width: Int?, pause: Pause) -> Job {
  let counter = Counter()
  @Sendable func work(_ marks: Marks, _ index: Int) async {
    switch pause {
    case .none: break
    case .yield: await Task.yield()
    case .actorCall: await counter.increment()
    case .sleep: try? await Task.sleep(for: .microseconds(1))
    }
    marks.mark(index)
  }
  return Job(
    name: name,
    opRun: blocking { marks in
      let queue = try Queue(width: width)
      for index in marks.all { try queue.add(Op { await work(marks, index) }) }
      try await queue.whenIdle().value
    },
    tasks: blocking { marks in
      guard let width else {
        return await withDiscardingTaskGroup { group in
          for index in marks.all { group.addTask { await work(marks, index) } }
        }
      }
      await inGroup(marks.all, width: width) { await work(marks, $0) }
    })
}

/// The usual way to limit a task group.
func inGroup(_ indices: Range<Int>, width: Int, _ body: @escaping @Sendable (Int) async -> Void)
  async
{
  await withTaskGroup(of: Void.self) { group in
    for index in indices {
      if index >= width { await group.next() }
      group.addTask { await body(index) }
    }
  }
}

private let asyncValues = Job(
  name: "async-values",
  opRun: blocking { marks in
    let queue = try Queue()
    let operations = try marks.all.map { index in try queue.spawn { () async in index } }
    for operation in operations { marks.mark(try await operation.value) }
  },
  tasks: blocking { marks in
    await withTaskGroup { group in
      for index in marks.all { group.addTask { index } }
      for await index in group { marks.mark(index) }
    }
  })

private let mainBodies = Job(
  name: "main",
  opRun: { marks in
    for index in marks.all { try Queue.main.submit { marks.mark(index) } }
    marks.waitForAll()
  },
  operationQueue: { marks in
    for index in marks.all { OperationQueue.main.addOperation { marks.mark(index) } }
    marks.waitForAll()
  },
  dispatch: { marks in
    for index in marks.all { DispatchQueue.main.async { marks.mark(index) } }
    marks.waitForAll()
  },
  tasks: { marks in
    for index in marks.all { Task { @MainActor in marks.mark(index) } }
    marks.waitForAll()
  })

/// A value is made in the background, and used on the main actor.
private let mainCompletions = Job(
  name: "main-reply",
  opRun: { marks in
    let queue = try Queue()
    for index in marks.all {
      try queue.submit(completingOn: .main, { index }, completion: { _ = $0.map(marks.mark) })
    }
    marks.waitForAll()
  },
  operationQueue: { marks in
    let queue = operationQueue()
    for index in marks.all {
      queue.addOperation { OperationQueue.main.addOperation { marks.mark(index) } }
    }
    marks.waitForAll()
  },
  dispatch: { marks in
    for index in marks.all {
      DispatchQueue.global().async { DispatchQueue.main.async { marks.mark(index) } }
    }
    marks.waitForAll()
  },
  tasks: { marks in
    for index in marks.all { Task { await MainActor.run { marks.mark(index) } } }
    marks.waitForAll()
  })
