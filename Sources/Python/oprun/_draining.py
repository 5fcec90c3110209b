"""Drives loop queues from asyncio, and disposes of those that nothing drives any more."""

import asyncio
import sys
import weakref
from asyncio import AbstractEventLoop, Task
from typing import Any

from . import _interrupts
from . import _library as c
from ._errors import Code, check, created

BUDGET_MS = 5  # How long one drain may keep its caller from other matters.

# Dropped loop queues on which a callback was still due, for an operation that runs elsewhere.
_orphans: dict[int, bool] = {}


def create(name: bytes | None, width: int) -> int:
    for orphan in list(_orphans):
        if _orphans.pop(orphan, False):  # Another thread may have taken it.
            discard(orphan)
    return created(c.loop_create(name, width))


def discard(loop: int) -> None:
    """Cancels its work, runs the completions that are ready, and releases it when it can."""
    c.queue_close(loop)
    c.queue_cancel_all(loop)
    c.loop_adopt(loop)
    c.loop_drain(loop, c.FOREVER)
    if c.queue_release(loop) == Code.BUSY:
        _orphans[loop] = True


def drain_for_event_loop(loop: int) -> None:
    c.loop_adopt(loop)  # An event loop may stop, and go on in another thread.
    check(_interrupts.host(c.loop_drain, loop, BUDGET_MS))


class Waker:
    """The loop queue on which one event loop hears of the operations that its tasks await."""

    handle = 0

    def __init__(self, event_loop: AbstractEventLoop) -> None:
        self.attempts: dict[Task[Any], Any] = {}  # Kept here so that they go with the event loop.
        self.handle = create(b"asyncio", 0)
        event_loop.add_reader(c.loop_fd(self.handle), self._drain)
        _wakers[event_loop] = weakref.ref(self)

    @classmethod
    def of(cls, event_loop: AbstractEventLoop) -> "Waker":
        known = _wakers.get(event_loop)
        return (known() if known else None) or cls(event_loop)

    def _drain(self) -> None:
        drain_for_event_loop(self.handle)

    def __del__(self, is_finalizing: c.Int = sys.is_finalizing) -> None:
        if not is_finalizing():
            discard(self.handle)


# The event loop's reader is a waker's only owner, so closing the event loop frees it.
_wakers = weakref.WeakKeyDictionary[AbstractEventLoop, weakref.ref[Waker]]()


def wake(future: asyncio.Future[None]) -> None:
    if not future.done() and not future.get_loop().is_closed():
        future.set_result(None)
