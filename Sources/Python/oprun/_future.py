"""The executor's futures, which differ from the standard ones only in being cheaper."""

import _thread
import threading
from concurrent.futures import Future, _base
from typing import Any, TypeVar

T = TypeVar("T")


class _LazyCondition(_thread.RLock):  # type: ignore[misc]
    """Most of a future's cost is its Condition. This is a bare lock until someone has to wait."""

    _sleepers: threading.Condition | None = None

    def wait(self, timeout: float | None = None) -> bool:
        if self._sleepers is None:
            self._sleepers = threading.Condition(self)
        return self._sleepers.wait(timeout)

    def notify_all(self) -> None:
        if self._sleepers is not None:
            self._sleepers.notify_all()
            self._sleepers = None


class LightFuture(Future[T]):
    def __init__(self) -> None:
        condition: Any = _LazyCondition()
        self._condition = condition
        self._state = _base.PENDING
        self._result = None
        self._exception = None
        self._waiters = []
        self._done_callbacks: list[object] = []
