"""Operations that the program finishes by hand."""

import sys
from collections.abc import Callable
from functools import partial
from types import CoroutineType
from typing import Any, Self, TypeVar, Unpack, overload

from . import _library as c
from . import _process
from ._arguments import require_callable, require_exception
from ._attempt import Attempt, open_attempt
from ._bodies import UNFINISHED
from ._delegation import finish_with
from ._errors import Code, succeeded
from ._finishers import finishers
from ._interrupts import interruptible
from ._keeper import Call
from ._operation import Operation, Options, handle_of
from ._record import Record

T = TypeVar("T")


class _Manual(Operation[T]):
    __slots__ = ()

    def _adopt(self, handle: int, call: Call | None, kind: type[Record] = Record) -> None:
        super()._adopt(handle, call, kind)
        finishers[id(self)] = handle

    @classmethod
    def _refer(cls, record: Record, attempt: Attempt | None = None) -> Self:
        operation = super()._refer(record, attempt)
        finishers[id(operation)] = record.handle
        return operation

    def __del__(self, is_finalizing: c.Int = sys.is_finalizing) -> None:
        if not is_finalizing():
            finishers.pop(id(self), None)
            super().__del__()

    @overload
    def finish(self) -> bool: ...
    @overload
    def finish(self, result: T) -> bool: ...
    def finish(self, result: T | None = None) -> bool:
        """Reports success, from any thread. False if it was finished already."""
        return self._end(self._record.succeed, result)

    def fail(self, exception: BaseException) -> bool:
        """Reports an exception, from any thread. False if it was finished already."""
        return self._end(self._record.fail, require_exception(exception))

    def _end(self, report: Callable[[Any], int], outcome: object) -> bool:
        record = self._record
        # Of two threads that race to finish, the loser must not replace the result.
        with record.require_lock():
            attempt = self._attempt or open_attempt(record)
            if attempt.is_over:
                return False
            code = record.refusal_of_finish() or attempt.end(report, outcome)
        if not code:
            self._was_added()
        return succeeded(code, Code.ALREADY_FINISHED)


class AsyncOperation(_Manual[T]):
    """Work that `body(operation)` only begins.

    It keeps its slot, but no thread, until `finish` or `fail` is called, or the body raises.
    Once started it must be finished, even when it is cancelled. The operation that the body is
    given finishes that attempt and no other, so a late reply does no harm.
    """

    __slots__ = ()

    def __init__(
        self, body: Callable[["AsyncOperation[T]"], object], **options: Unpack[Options]
    ) -> None:
        require_callable(body, "a body")
        self._create_with_body(partial(_begin, body), options)

    def finish_with(self, other: Operation[T]) -> bool:
        """Ends this attempt when `other` does, and as it does. False if it was finished already.

        If `other` has not been added, it runs in this operation's slot.
        """
        handle_of(other)
        return self._end(partial(finish_with, self._record), other)


@interruptible
def _begin(body: Callable[[Any], object], operation: object) -> object:
    if isinstance(result := body(operation), CoroutineType):
        result.close()
        raise TypeError("a coroutine finishes by itself: give it to Operation instead")
    return UNFINISHED


class Promise(_Manual[T]):
    """An operation with no body and no queue. Finishing, cancelling or dropping it ends it."""

    __slots__ = ()

    def __init__(self, *, name: str | None = None, timeout: float | None = None) -> None:
        _process.require_running("make a promise")
        self._create(c.op_create_promise(), None, {"name": name, "timeout": timeout})
        self._record.is_promise = True
