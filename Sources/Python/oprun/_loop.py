"""Queues that run on one thread of the program's."""

import asyncio
import select
import threading
import weakref
from contextvars import Context
from typing import Self, Unpack

from . import _interrupts
from . import _library as c
from ._arguments import INT32, UNLIMITED, milliseconds
from ._errors import Code, check, created, refusal
from ._lent import LentQueue
from ._queue import QueueOptions, Stats, queues
from ._queue_state import LentState
from ._waiting import SLICE, for_ever
from ._waker import waker_of

_BUDGET_MS = 5  # How long one drain may keep its caller from other matters.


class Loop(LentQueue):
    """A queue whose callbacks run on the thread that made it: in `run`, `drain` or asyncio.

    `async with` attaches it. Nothing can drive a loop that was dropped, so that cancels its work.
    """

    __slots__ = ("_is_closed", "_last_stats")
    __hash__ = object.__hash__  # Its handle changes when it gives up its descriptor.

    def __init__(self, width: int = UNLIMITED, **options: Unpack[QueueOptions]) -> None:
        self._is_closed = False
        self._last_stats: Stats | None = None  # Set once it has given up its descriptor.
        super().__init__(width, **options)

    def _create(self, name: bytes | None, width: int) -> LentState:
        state = self._create_with(c.loop_create, name, width)
        state.owner = threading.current_thread()
        return state

    async def __aenter__(self) -> Self:
        return self.attach()

    def _finish_work(self, timeout: float | None) -> bool:
        if asyncio._get_running_loop():
            raise RuntimeError("`with` would block the event loop: use `async with` instead")
        return self.run(timeout)

    def run(self, timeout: float | None = None) -> bool:
        """Drains and sleeps until no work or callback is left. False if the time runs out."""
        return self._last_stats is not None or self._lend_thread(_drain_or_sleep, timeout)

    def drain(self, budget: float = SLICE) -> None:
        """Runs callbacks until none is ready or `budget` seconds are spent. It never blocks."""
        if self._last_stats is None:
            check(_interrupts.host(c.loop_drain, self._handle, milliseconds(budget, "budget")))

    def fileno(self) -> int:
        """A descriptor that is readable while `drain` has work. Never read or close it."""
        if (descriptor := c.loop_fd(self._open_handle())) < 0:
            raise refusal(Code.BAD_HANDLE)
        return descriptor

    def adopt(self) -> None:
        """Moves the loop to the calling thread."""
        check(c.loop_adopt(self._open_handle()))
        self._state.owner = threading.current_thread()

    def attach(self) -> Self:
        """Has the running event loop drain this queue, until either closes or `detach`."""
        event_loop = asyncio.get_running_loop()
        self.adopt()
        # An empty context, or the event loop would keep the caller's for as long.
        Context().run(event_loop.add_reader, self.fileno(), self._drain_for_event_loop)
        self._state.event_loop = weakref.ref(event_loop)
        return self

    def detach(self) -> None:
        if (event_loop := self._state.attached_to()) is not None:
            self._state.event_loop = None
            event_loop.remove_reader(self.fileno())

    def close(self) -> None:
        """Refuses new work for good. If attached, it gives up its descriptor once it is idle."""
        super().close()
        self._is_closed = True
        if (event_loop := self._state.attached_to()) is asyncio._get_running_loop():
            self._retire_if_idle()
        elif event_loop is not None:
            waker_of(event_loop).post(Loop._retire_if_idle, self)

    def stats(self) -> Stats:
        return self._last_stats or super().stats()

    def _open_handle(self) -> int:
        if self._last_stats is not None:
            raise refusal(Code.CLOSED)
        return self._handle

    def _drain_for_event_loop(self) -> None:
        if self._state.owner is not threading.current_thread():
            self.adopt()  # An event loop may stop, and go on in another thread.
        check(_interrupts.host(c.loop_drain, self._handle, _BUDGET_MS))
        if self._is_closed:
            self._retire_if_idle()

    def _retire_if_idle(self) -> None:
        """Only a release frees the descriptor, so a closed queue that has none takes its place."""
        loop = self._handle
        if self._state.attached_to() is None or c.queue_wait(loop, 0):
            return
        stand_in = LentState(created(c.queue_create_hosted(c.queue_name(loop), UNLIMITED)))
        c.queue_close(stand_in.handle)
        self.detach()
        self._last_stats = self.stats()
        self._adopt(stand_in)
        queues.pop(loop, None)
        c.queue_release(loop)


def _drain_or_sleep(loop: int, timeout_ms: int) -> int:
    """Unlike oprun_loop_run, it sleeps in Python, where a daemon thread can safely be ended."""
    is_timed = timeout_ms != c.FOREVER
    budget_ms = min(timeout_ms, _BUDGET_MS) if is_timed else _BUDGET_MS
    code = _interrupts.host(c.loop_drain, loop, budget_ms)
    if (code := code or c.queue_wait(loop, 0)) == Code.NOT_FINISHED:
        poller = select.poll()
        poller.register(c.loop_fd(loop), select.POLLIN)
        if is_timed:
            poller.poll(min(timeout_ms, INT32[-1]))
        else:
            for_ever(poller.poll)
    return code
