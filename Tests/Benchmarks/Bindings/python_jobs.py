"""Times the same jobs through oprun's own API, oprun.Executor and ThreadPoolExecutor.

Needs the package: pip install ./Sources/Python
Each figure is the median time for one task, from making the queue to the end of its work.
"""

import argparse
import asyncio
import gc
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import oprun

WIDTH = 4
Pool = type[ThreadPoolExecutor]


def increment(number: int) -> int:
    return number + 1


def expect(outcome: object, expected: object) -> None:
    if outcome != expected:
        raise AssertionError("a job gave the wrong outcome")


def tasks(make: Callable[[int], Any], count: int, width: int) -> None:
    with make(width) as queue:
        pending = [queue.submit(increment, number) for number in range(count)]
        expect([each.result() for each in pending], list(range(1, count + 1)))


def round_trips(make: Callable[[int], Any], count: int) -> None:
    with make(WIDTH) as queue:
        number = 0
        for _ in range(count):
            number = queue.submit(increment, number).result()
        expect(number, count)


def chain_of_operations(make: type[oprun.Queue], count: int) -> None:
    with make(WIDTH) as queue:
        last = queue.submit(increment, 0)
        for _ in range(count - 1):
            last = queue.spawn(increment, last)
        expect(last.result(), count)


def chain_of_futures(make: Pool, count: int) -> None:
    """Futures have no dependencies. Their fastest stand-in is one worker that keeps the order."""

    def step(previous: Future[int]) -> int:
        return increment(previous.result())

    with make(1) as executor:
        last = executor.submit(increment, 0)
        for _ in range(count - 1):
            last = executor.submit(step, last)
        expect(last.result(), count)


def cancelling(make: Callable[[int], Any], count: int) -> None:
    gate = threading.Event()
    with make(1) as queue:
        queue.submit(gate.wait)
        pending = [queue.submit(increment, number) for number in range(count)]
        cancelled = [each.cancel() for each in pending]
        gate.set()
    expect(all(cancelled), True)


def awaiting(make: Callable[[int], Any], count: int) -> None:
    async def main() -> None:
        with make(WIDTH) as queue:
            in_executor = partial(asyncio.get_running_loop().run_in_executor, queue)
            submit = queue.submit if make is oprun.Queue else in_executor
            pending = [submit(increment, number) for number in range(count)]
            expect(await asyncio.gather(*pending), list(range(1, count + 1)))

    asyncio.run(main())


def chain(make: Any, count: int) -> None:
    (chain_of_operations if make is oprun.Queue else chain_of_futures)(make, count)


# Each job, and by how much to divide the count for it.
JOBS: dict[str, tuple[Callable[[Any, int], None], int]] = {
    "small tasks": (partial(tasks, width=WIDTH), 1),
    "serial queue": (partial(tasks, width=1), 1),
    "chain": (chain, 1),
    "cancelling": (cancelling, 1),
    "awaiting": (awaiting, 4),
    "one at a time": (round_trips, 10),
}
CONTENDERS = (ThreadPoolExecutor, oprun.Queue, oprun.Executor)


def medians(job: str, count: int, rounds: int, clock: Callable[[], float]) -> list[float]:
    """Microseconds for one task, for each contender. They take turns, so noise hits all alike."""
    run, divisor = JOBS[job]
    count = max(count // divisor, 1)
    samples: list[list[float]] = [[] for _ in CONTENDERS]
    for _ in range(rounds):
        for contender, times in zip(CONTENDERS, samples, strict=True):
            gc.collect()
            began = clock()
            run(contender, count)
            times.append((clock() - began) / count * 1e6)
    return [statistics.median(times) for times in samples]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=20_000, help="tasks in a round")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--job", action="append", choices=JOBS, help="only this one")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, not elapsed time")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter

    print(f"{'µs a task':<14}{'ThreadPoolExecutor':>19}{'oprun.Queue':>18}{'oprun.Executor':>18}")
    for job in options.job or JOBS:
        theirs, *ours = medians(job, options.count, options.rounds, clock)
        cells = "".join(f"{each:.1f} ({theirs / each:.2f}x)".rjust(18) for each in ours)
        print(f"{job:<14}{theirs:>19.1f}{cells}", flush=True)


if __name__ == "__main__":
    main()
