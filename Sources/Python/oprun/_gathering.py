"""Lets `asyncio.gather` take an operation as it is, without a task to await it.

To all other callers an operation is no future, as its `result` and `cancel` mean something else.
If `gather` ever asks from another depth, it merely makes the task again.
"""

import asyncio
import sys
import weakref
from asyncio import CancelledError, _get_running_loop
from collections.abc import Callable
from contextvars import Context
from typing import Any

from . import _library as c
from . import _process
from ._awaiting import pass_on_cancel
from ._errors import Cancelled
from ._outcome import Outcome, T_co
from ._record import waiters
from ._waker import Waker, waker_of

_GATHER = asyncio.gather.__code__
_DEPTH_OF_GATHER = 3  # It calls `ensure_future`, which calls `isfuture`.


class _Watch(asyncio.Future[None]):
    """One task awaits it for all that an event loop is gathering.

    So a cancel of all tasks, as at the end of `asyncio.run`, reaches each operation and waits.
    """

    def __init__(self, waker: Waker) -> None:
        super().__init__()
        self.gatherers: dict[_Gatherer, None] = {}
        waker.watch = weakref.ref(self)
        task = self.get_loop().create_task(self._wait(), context=Context())
        task._log_destroy_pending = False  # type: ignore[attr-defined]

    async def _wait(self) -> None:
        await self

    def cancel(self, msg: Any | None = None) -> bool:
        for each in list(self.gatherers):
            each.cancel(msg)
        return False


class _Gatherer:
    """One call of `gather`, waiting for one operation."""

    __slots__ = ("callback", "is_asking", "operation", "waker", "was_asked", "watch")
    callback: Callable[[Any], object] | None  # None once it has been told.
    operation: "Gatherable[Any]"
    waker: Waker
    watch: _Watch
    was_asked: bool  # To cancel.
    is_asking: bool  # That was in this turn of the event loop.

    def wake(self) -> None:
        self.waker.post_from_callback(_Gatherer.tell, self)

    def tell(self) -> None:
        callback, operation, self.callback = self.callback, self.operation, None
        if callback is None:
            return
        del self.watch.gatherers[self]
        if not self.watch.gatherers:
            self.waker.watch = None
            self.watch.set_result(None)
        if operation._record.succeeded or not isinstance(operation._exception(), StopIteration):
            callback(operation)
        else:  # No future can hold that, so it becomes what `await` makes of it.
            stand_in, error = asyncio.Future[None](), RuntimeError("a body raised StopIteration")
            error.__cause__ = operation._exception()
            stand_in.set_exception(error)
            stand_in.exception()  # Or asyncio would report it as lost.
            callback(stand_in)

    def cancel(self, message: object) -> None:
        """An operation may be gathered twice over, so cancels in one turn count as one."""
        if self.was_asked and self.is_asking:
            return
        is_first, self.was_asked, self.is_asking = not self.was_asked, True, True
        self.waker.post(_Gatherer.end_turn, self)
        if pass_on_cancel(self.operation._record, self.waker.event_loop(), is_first, message):
            self.wake()

    def end_turn(self) -> None:
        self.is_asking = False


class Gatherable(Outcome[T_co]):
    """Just what `gather` needs of a future. Programs use `await` and `on_complete`."""

    __slots__ = ()

    @property
    def _asyncio_future_blocking(self) -> bool | None:
        try:
            if sys._getframe(_DEPTH_OF_GATHER).f_code is not _GATHER:
                return None
        except ValueError:
            return None
        # `gather` may not wait for what is done, and would then overtake the completions.
        if self._record.own_completions or not _get_running_loop():
            return None
        return None if _process.was_forked and not c.op_state(self._handle) else False

    get_loop = staticmethod(_get_running_loop)

    def add_done_callback(self, callback: Callable[[Any], object]) -> None:
        if sys._getframe(1).f_code is not _GATHER:  # Such as `asyncio.wait`.
            raise TypeError("an operation is no future: use on_complete or asyncio.ensure_future")
        gatherer, record = _Gatherer(), self._record
        gatherer.callback, gatherer.operation, gatherer.was_asked = callback, self, False
        gatherer.waker = waker = waker_of(asyncio.get_running_loop())
        gatherer.watch = watch = (waker.watch and waker.watch()) or _Watch(waker)
        watch.gatherers[gatherer] = None
        waiters.setdefault(record, []).append(gatherer)
        if record.succeeded is not None:  # It has settled, perhaps just now.
            record.settle()
            if not record.own_completions:
                gatherer.wake()

    def cancelled(self) -> bool:
        """`gather` asks only when it is told, which is before the end if a cancel gave up on it."""
        if self._record.succeeded:
            return False
        return not self.done() or isinstance(self._exception(), Cancelled)

    @property
    def _cancel_message(self) -> object:
        return self._record.cancel_message

    def _make_cancelled_error(self) -> CancelledError:
        cause = self._exception() if self.done() else None
        error = CancelledError(self._cancel_message or str(cause or ""))
        error.__cause__ = cause
        return error

    def _cancel_for_gather(self, message: object) -> bool:
        """True, as `gather` cancels only while it waits, and must then end as cancelled."""
        self._record.cancel_message = message
        event_loop = _get_running_loop()  # `asyncio.run` cancels while its own is stopped.
        for each in list(waiters.get(self._record, ())):
            if isinstance(each, _Gatherer) and (
                each.waker.event_loop() is event_loop if event_loop else not each.waker.is_running()
            ):
                each.cancel(message)
        return True
