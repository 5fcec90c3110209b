import OpRun

/// A blocking call that cannot return before `body`, which is on the main actor, has run.
struct Scenario {
  let name: String
  let block: @MainActor (_ queue: Queue, _ body: Op<Void>) throws -> Void

  init(_ name: String, _ block: @escaping @MainActor (Queue, Op<Void>) throws -> Void) {
    self.name = name
    self.block = block
  }
}

private func compound(of child: AnyOp) throws -> Compound {
  let compound = try Compound()
  try compound.add(child)
  return compound
}

@MainActor
let scenarios = [
  Scenario("direct") { queue, body in try queue.add(body).wait() },
  Scenario("timed") { queue, body in try queue.add(body).wait(timeout: .seconds(3600)) },
  Scenario("queue") { queue, body in
    try queue.add(body)
    try queue.wait()
  },
  Scenario("dependency") { queue, body in
    try queue.add(Op {}.needs(queue.add(Op().follows(queue.add(body))))).wait()
  },
  Scenario("other-queue") { queue, body in
    let other = try Queue()
    try other.add(Op {}.needs(queue.add(body)))
    try other.wait()
  },
  Scenario("compound") { queue, body in try queue.add(compound(of: compound(of: body))).wait() },
  Scenario("child-of-queue") { queue, body in
    try queue.add(compound(of: body))
    try queue.wait()
  },
  Scenario("delegate") { queue, body in try queue.add(Op.delegating { _ in body }).wait() },
  Scenario("slot") { queue, body in
    try queue.setWidth(1)
    try queue.add(body)
    try queue.spawn {}.wait()
  },
  Scenario("key") { queue, body in
    try queue.add(body.setKey("key"))
    try queue.add(Op {}.setKey("key")).wait()
  },
  Scenario("barrier") { queue, body in
    try queue.add(body)
    try queue.addBarrier(Op {}).wait()
  },
  Scenario("behind-barrier") { queue, body in
    try queue.addBarrier(body)
    try queue.spawn {}.wait()
  },
  Scenario("room") { queue, body in
    try queue.setCapacity(1)
    try queue.add(body)
    try queue.waitForRoom()
  },
  Scenario("when-idle") { queue, body in
    try queue.add(body)
    try queue.whenIdle().wait()
  },
  Scenario("waiting-body") { queue, body in
    try queue.add(body)
    try queue.spawn { try body.wait() }.wait()
  },
  Scenario("awaiting-body") { queue, body in
    try queue.add(body)
    try queue.spawn { @concurrent in try await body.value }.wait()
  },
  Scenario("promise") { queue, body in
    let promise = Promise<Void>()
    try queue.add(body.onComplete { promise.finish(with: $0) })
    try promise.wait()
  },
  Scenario("finisher") { queue, body in
    let op = Op<Void>.withFinisher { @MainActor finisher in
      try queue.add(body.onComplete { finisher.finish(with: $0) })
    }
    try queue.add(Op().needs(queue.add(op))).wait()
  },
  Scenario("main-queue") { queue, body in
    try Queue.main.add(body).wait()
  },
  Scenario("behind-main-queue") { queue, body in
    try queue.add(Op().needs(Queue.main.add(body))).wait()
  },
  Scenario("loop") { _, body in
    let loop = try LoopQueue()
    try loop.add(body)
    // Letting the loop go would cancel the body.
    defer { _ = Unmanaged.passRetained(loop) }
    try loop.run()
  },
  Scenario("shutdown") { queue, body in
    try queue.add(body)
    try Pool.shutdown()
  },
]
