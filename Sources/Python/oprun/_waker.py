"""Reaches an event loop from any thread, and notices when it closes."""

import os
import sys
import weakref
from asyncio import AbstractEventLoop, Future, _get_running_loop
from collections import deque
from collections.abc import Callable
from contextvars import Context
from threading import get_ident
from typing import Any

from . import _library as c


class Waker:
    def __init__(self, event_loop: AbstractEventLoop) -> None:
        key, known = id(event_loop), wakers
        self.event_loop = weakref.ref(event_loop, lambda _: known.pop(key, None))
        self.is_closed = False
        # What needs the event loop to go on, and what to call for each if it closes first.
        self.dependents: dict[Any, Callable[[Any], object]] = {}
        self.watch: weakref.ref[Any] | None = None  # Over what `gather` is waiting for.
        self._posted: deque[tuple[Callable[[Any], object], object]] = deque()
        self._is_signalled = False
        self._is_scheduled, self._thread = False, 0
        self._context = Context()  # Or the event loop would keep that of some request.
        if event_loop is _get_running_loop():
            Context().run(_Watch, self)
        else:
            self.post(_Watch, self)
        wakers[key] = self

    def post(self, function: Callable[[Any], object], argument: object) -> None:
        """Has the event loop call `function(argument)`. A burst of these wakes it only once."""
        self._posted.append((function, argument))
        if not self._is_signalled or self.is_closed:
            self._is_signalled = True
            try:
                if (event_loop := self.event_loop()) is None:
                    raise RuntimeError
                event_loop.call_soon_threadsafe(self._run_posted, context=self._context)
            except RuntimeError:
                self.close()

    def post_from_callback(self, function: Callable[[Any], object], argument: object) -> None:
        """The same from a callback, which spares the event loop's own thread a system call."""
        if self._is_scheduled and self._thread == get_ident():
            self._posted.append((function, argument))
        elif (event_loop := _get_running_loop()) is not None and event_loop is self.event_loop():
            self._posted.append((function, argument))
            self._is_scheduled, self._thread = True, get_ident()
            event_loop.call_soon(self._run_posted, context=self._context)
        else:
            self.post(function, argument)

    def _run_posted(self) -> None:
        self._is_signalled = self._is_scheduled = False
        try:
            for _ in range(len(self._posted)):
                function, argument = self._posted.popleft()
                function(argument)
        except BaseException:
            self.post(id, None)  # For the rest.
            raise

    def is_running(self) -> bool:
        event_loop = self.event_loop()
        return event_loop is not None and event_loop.is_running()

    def close(self) -> None:
        self.is_closed = True
        self._posted.clear()
        for dependent in list(self.dependents):
            if tell := self.dependents.pop(dependent, None):
                tell(dependent)


class _Watch:
    """Only the event loop owns it, as a reader that is never called. Closing drops all readers."""

    descriptors: tuple[int, ...] = ()

    def __init__(self, waker: Waker) -> None:
        self.waker = waker
        self.descriptors = os.pipe()
        _get_running_loop().add_reader(self.descriptors[0], id, self)  # type: ignore[union-attr]

    def __del__(self, is_finalizing: c.Int = sys.is_finalizing) -> None:
        if self.descriptors and not is_finalizing():
            for descriptor in self.descriptors:
                os.close(descriptor)
            self.waker.close()


wakers: dict[int, Waker] = {}  # By the identity of the event loop, which must stay collectable.


def waker_of(event_loop: AbstractEventLoop) -> Waker:
    return wakers.get(id(event_loop)) or Waker(event_loop)


def wake(future: Future[None]) -> None:
    """Completes a future, from any thread."""
    event_loop = future.get_loop()
    if event_loop is not _get_running_loop():
        waker_of(event_loop).post(wake, future)
    elif not future.done():
        future.set_result(None)
