"""Queues that run on a thread of the program's."""

import asyncio
import select
from typing import Self

from . import _draining, _interrupts
from . import _library as c
from ._arguments import INT32, UNLIMITED, milliseconds
from ._errors import Code, check, refusal
from ._queue import Queue


class Loop(Queue):
    """A queue whose callbacks run on the thread that made it: in `run`, `drain` or asyncio.

    Nothing can drive a loop that was dropped, so that cancels its work.
    """

    __slots__ = ()

    def __init__(
        self, width: int = UNLIMITED, *, name: str | None = None, capacity: int = 0
    ) -> None:
        super().__init__(width, name=name, capacity=capacity)

    def _create(self, name: bytes | None, width: int) -> int:
        return _draining.create(name, width)

    def _release(self) -> None:
        _draining.discard(self._handle)

    def _finish_work(self) -> None:
        if asyncio._get_running_loop():
            raise RuntimeError("`with` would block the event loop: await the operations instead")
        self.run()

    def run(self, timeout: float | None = None) -> bool:
        """Drains and sleeps until no work or callback is left. False if the time runs out."""
        return self._wait(_drain_or_sleep, timeout)

    def drain(self, budget: float = _interrupts.SLICE) -> None:
        """Runs callbacks until none is ready or `budget` seconds are spent. It never blocks."""
        check(_interrupts.host(c.loop_drain, self._handle, milliseconds(budget, "budget")))

    def fileno(self) -> int:
        """A descriptor that is readable while `drain` has work. Never read or close it."""
        if (descriptor := c.loop_fd(self._handle)) < 0:
            raise refusal(Code.BAD_HANDLE)
        return descriptor

    def adopt(self) -> None:
        """Moves the loop to the calling thread."""
        check(c.loop_adopt(self._handle))

    def attach(self) -> Self:
        """Has the running event loop drain this queue, and keep it, until it closes or `detach`."""
        self.adopt()
        asyncio.get_running_loop().add_reader(self.fileno(), self._drain_for_event_loop)
        return self

    def detach(self) -> None:
        asyncio.get_running_loop().remove_reader(self.fileno())

    def _drain_for_event_loop(self) -> None:
        _draining.drain_for_event_loop(self._handle)


def _drain_or_sleep(loop: int, timeout_ms: int) -> int:
    """Unlike oprun_loop_run, it sleeps in Python, where a daemon thread can safely be ended."""
    budget_ms = min(timeout_ms, _draining.BUDGET_MS)
    code = _interrupts.host(c.loop_drain, loop, budget_ms) or c.queue_wait(loop, 0)
    if code == Code.NOT_FINISHED:
        poller = select.poll()
        poller.register(c.loop_fd(loop), select.POLLIN)
        poller.poll(min(timeout_ms, INT32[-1]))
    return code
