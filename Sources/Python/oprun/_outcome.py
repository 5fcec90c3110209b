"""The half of an operation that waits for it and reads how it ended."""

import asyncio
import contextlib
import sys
from collections.abc import Generator
from typing import Any, Generic, Self, TypeVar, cast

from . import _arguments, _listeners, _process, _waiting
from . import _library as c
from ._attempt import Attempt
from ._awaiting import ending_of
from ._errors import Cancelled, Code, Refused, refusal, succeeded
from ._handle import Reference
from ._keeper import Keeper
from ._record import Record
from ._states import State
from ._translation import as_exception, describe

T_co = TypeVar("T_co", covariant=True)


class Outcome(Reference, Generic[T_co]):
    __slots__ = ("_attempt", "_keeper", "_record", "_revival")
    _record: Record
    _attempt: Attempt | None  # Set in what a body is given.
    _keeper: Keeper | None  # Set in what the program created.

    @classmethod
    def _refer(cls, record: Record, attempt: Attempt | None = None) -> Self:
        """A new reference. Its handle is 0 if the operation has been freed."""
        operation = object.__new__(cls)
        operation._record, operation._attempt, operation._keeper = record, attempt, None
        operation._handle = c.op_retain(record.handle)
        return operation

    def _was_added(self) -> None:
        """It can no longer be abandoned."""
        if self._keeper is not None:
            self._keeper.give_back()

    def __del__(self, is_finalizing: c.Int = sys.is_finalizing) -> None:
        try:
            keeper, handle = self._keeper, self._handle
        except AttributeError:  # Its arguments were refused.
            return
        if is_finalizing():
            return
        if keeper is not None and keeper.finalize() and not _process.has_stopped:
            with contextlib.suppress(Refused):  # It was inherited through a fork.
                _listeners.on_complete(_listeners.Listener(self._record, self._revive, None))
        c.op_release(handle)

    def _revive(self, reference: Self) -> None:
        """A callback that names this object may keep it, so it needs a reference again."""
        self._revival = reference

    def __repr__(self) -> str:
        state = c.op_state(self._handle)
        label = hex(self._handle) if self.name is None else repr(self.name)
        return f"<{type(self).__name__} {label} {State(state).name if state else 'INHERITED'}>"

    @property
    def name(self) -> str | None:
        return _arguments.decode(c.op_name(self._handle))

    @property
    def state(self) -> State:
        if state := c.op_state(self._handle):
            return State(state)
        raise refusal(Code.BAD_HANDLE)

    def done(self) -> bool:
        return c.op_state(self._handle) == State.FINISHED

    def wait(self, timeout: float | None = None) -> bool:
        """Waits until it has ended and its completions have run. False if the time runs out."""
        code = _waiting.wait(c.op_wait, self._handle, timeout)
        return code == Code.FAILED or succeeded(code, Code.NOT_FINISHED)

    def result(self, timeout: float | None = None) -> T_co:
        """Waits, then returns its result or raises its exception."""
        record = self._record
        if record.succeeded and not record.own_completions:
            result: T_co = record.result
            return result
        self._wait_for_outcome(timeout)
        return self._outcome()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Waits, then returns its exception, or None if it succeeded."""
        if (record := self._record).succeeded and not record.own_completions:
            return None
        self._wait_for_outcome(timeout)
        return self._exception()

    @property
    def partial_result(self) -> T_co | None:
        """What the body returned, even if the operation was cancelled or timed out meanwhile."""
        return cast(T_co, self._record.result)

    def describe_error(self) -> str:
        """Its tree of errors, one a line, with the operations' names. Empty for success."""
        error = c.op_error(self._handle)
        return describe(error) if error else ""

    def __await__(self) -> Generator[Any, None, T_co]:
        """Cancelling the task cancels the operation, and waits for its clean-up."""
        record = self._record
        if record.succeeded is None or record.own_completions:
            if _process.was_forked and not c.op_state(self._handle):
                raise refusal(Code.BAD_HANDLE)
            yield from ending_of(record)
        if record.succeeded:
            result: T_co = record.result
            return result
        if isinstance(exception := self._exception(), Cancelled):
            raise asyncio.CancelledError(str(exception)) from exception
        return self._outcome()

    async def _ended(self) -> None:
        """Awaits it, whatever the outcome."""
        await ending_of(self._record)

    def _wait_for_outcome(self, timeout: float | None) -> None:
        # The outcome is readable before the completions have run, and the caller may be one.
        if _listeners.this_thread.listening and self.done():
            return
        record = self._record
        # `gather` reads what is done, and its queue may be busy for long, with nothing to call.
        if asyncio._get_running_loop() and not record.own_completions and self.done():
            return
        if record.succeeded is None and record.queue is not None:
            _waiting.let_backlog_advance(record.queue.handle, timeout)
        code = _waiting.wait(c.op_wait, self._handle, timeout)
        if code in (0, Code.FAILED) or self.done():
            return
        raise TimeoutError(f"{self!r} is not done") if code == Code.NOT_FINISHED else refusal(code)

    def _exception(self) -> BaseException | None:
        record = self._record
        if not record.succeeded and record.exception is None and (e := c.op_error(self._handle)):
            record.publish("exception", as_exception(e))
        return record.exception

    def _outcome(self) -> T_co:
        if (exception := self._exception()) is not None:
            raise exception
        return cast(T_co, self._record.value())
