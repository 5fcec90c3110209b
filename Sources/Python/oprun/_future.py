"""The executor's futures, which differ from the standard ones only in being cheaper."""

import _thread
import threading
from concurrent.futures import Future, _base
from typing import Any, TypeVar

from . import _library as c
from ._interrupts import interruptible

T = TypeVar("T")

_UNFINISHED = _base.PENDING, _base.RUNNING


class _LazyCondition(_thread.RLock):  # type: ignore[misc]
    """Most of a future's cost is its Condition. This is a bare lock until someone has to wait."""

    _sleepers: threading.Condition | None = None

    @interruptible
    def wait(self, timeout: float | None = None) -> bool:
        if self._sleepers is None:
            self._sleepers = threading.Condition(self)
        return self._sleepers.wait(timeout)

    def notify_all(self) -> None:
        if self._sleepers is not None:
            self._sleepers.notify_all()
            self._sleepers = None


class LightFuture(Future[T]):
    _operation = 0  # Not a reference: it is valid only while the future is unfinished.
    _result: Any

    def __init__(self) -> None:
        condition: Any = _LazyCondition()
        self._condition = condition
        self._state = _base.PENDING
        self._result = None
        self._exception = None
        self._waiters = []
        self._done_callbacks: list[object] = []

    @interruptible
    def result(self, timeout: float | None = None) -> T:
        if self._state in _UNFINISHED and timeout is None:
            operation = c.op_retain(self._operation)  # The call may end once the GIL is dropped.
            try:
                # A short call is over before a condition could wake us, and this wait spins. It
                # hears of no signal, cancel or result, only of the call's end, so it is brief.
                c.op_wait(operation, 1)
            finally:
                c.op_release(operation)
        if self._state == _base.FINISHED and self._exception is None:
            result: T = self._result
            return result
        try:
            return super().result(timeout)
        finally:
            del self  # The traceback holds this frame, which would close a cycle.
