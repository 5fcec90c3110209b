"""Operations that the program finishes by hand."""

import threading
from collections.abc import Callable
from types import CoroutineType
from typing import TypeVar, Unpack, cast, overload

from . import _library as c
from ._arguments import require_callable
from ._bodies import UNFINISHED
from ._errors import Code, succeeded
from ._operation import Operation, Options, call_with, require_exception
from ._record import Record

T = TypeVar("T")


class _ManualRecord(Record):
    def __init__(self) -> None:
        super().__init__()
        # Of two threads that race to finish, the loser must not replace the result.
        self.lock = threading.RLock()

    def finish(self, result: object) -> int:
        with self.lock:
            if code := c.op_set_result(self.handle, None, None):  # Refused just when finish is.
                return code
            self.result = result
            return c.op_finish(self.handle, 0)

    def fail(self, exception: BaseException) -> int:
        with self.lock:
            return super().fail(exception)


class _Manual(Operation[T]):
    __slots__ = ()

    @overload
    def finish(self) -> bool: ...
    @overload
    def finish(self, result: T) -> bool: ...
    def finish(self, result: T | None = None) -> bool:
        """Reports success, from any thread. False if it was finished already."""
        return succeeded(cast(_ManualRecord, self._record).finish(result), Code.ALREADY_FINISHED)

    def fail(self, exception: BaseException) -> bool:
        """Reports an exception, from any thread. False if it was finished already."""
        return succeeded(self._record.fail(require_exception(exception)), Code.ALREADY_FINISHED)


class AsyncOperation(_Manual[T]):
    """Work that `body(operation)` only begins.

    It keeps its slot, but no thread, until `finish` or `fail` is called, or the body raises.
    Once started it must be finished, even when it is cancelled.
    """

    __slots__ = ()

    def __init__(
        self, body: Callable[["AsyncOperation[T]"], object], **options: Unpack[Options]
    ) -> None:
        require_callable(body, "a body")
        record = _ManualRecord()

        def begin() -> object:
            if isinstance(result := call_with(body, record), CoroutineType):
                result.close()
                raise TypeError("a coroutine finishes by itself: give it to Operation instead")
            return UNFINISHED

        self._adopt_body(begin, record)
        self._configure(**options)


class Promise(_Manual[T]):
    """An operation with no body and no queue. Finishing, cancelling or dropping it ends it."""

    __slots__ = ()

    def __init__(self, *, name: str | None = None, timeout: float | None = None) -> None:
        self._adopt(c.op_create_promise(), _ManualRecord())
        self._configure(name=name, timeout=timeout)
