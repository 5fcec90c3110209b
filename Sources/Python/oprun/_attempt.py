"""One start of a body.

The runtime has one handle for all of an operation's attempts. What a body is given leads to its
Attempt instead, and does nothing once that is over. The record's lock makes the look and the deed
one step. A record has none until the program can reach an attempt.
"""

from asyncio import _get_running_loop
from collections.abc import Callable
from contextvars import copy_context
from typing import Any

from . import _library as c
from ._errors import Code
from ._interrupts import call_back
from ._keeper import Holder, Keeper, fetch, forget
from ._record import Record, records
from ._waker import Waker


class Attempt(Holder):
    """Its `call` is the cancel handler."""

    __slots__ = (
        "future", "had_handler", "is_handed_over", "is_interrupted", "is_over", "number", "record",
        "start", "waker", "was_cancelled",
    )  # fmt: skip

    def __init__(self, record: Record) -> None:
        self.record = record
        self.start = record.starts
        self.number = 0  # Set when the program is given it.
        self.call = self.link = None
        self.is_over = self.was_cancelled = self.had_handler = self.is_interrupted = False
        self.is_handed_over = False  # Its body has returned, and left the finish to the program.
        self.future: Any = None  # The task or future that it waits for.
        self.waker: Waker | None = None  # Of that one's event loop.

    @property
    def is_outdated(self) -> bool:
        """A later attempt has begun."""
        return self.is_over and self.start != self.record.starts

    @property
    def has_handler(self) -> bool:
        """It has a cancel handler that has not been called yet."""
        return self.call is not None or self.link is not None

    def end(self, report: Callable[[Any], int], outcome: object) -> int:
        """Calls `report(outcome)`, which finishes the operation's attempt, unless this is over."""
        record = self.record
        if record.lock is None:
            self.is_over, record.attempt = True, None
            return report(outcome)
        with record.lock:
            if self.is_over:
                return Code.ALREADY_FINISHED
            self.was_cancelled = bool(c.op_is_cancelled(record.handle))
            self.start, record.attempt = record.starts, None
            code = report(outcome)
            if code and code != Code.ALREADY_FINISHED:
                record.attempt = self
            else:
                self.is_over = True
                if self.had_handler:
                    forget(self)
            return code

    def set_cancel_handler(
        self, handler: Callable[..., object] | None, keeper: Keeper | None
    ) -> int:
        forget(self)
        self.had_handler = True
        if handler is not None:
            self.call = copy_context(), handler
            if keeper is not None:
                keeper.keep(self)
        # The runtime's handler is always the same, so a call that comes too late harms nobody.
        if code := c.op_on_cancel(self.record.handle, _CANCEL, None):
            forget(self)
        return code

    def pass_on_cancel(self) -> None:
        """From now on, a cancel or a timeout of the operation cancels `future`."""
        register = c.op_on_cancel if self.had_handler else c.op_on_first_cancel
        register(self.record.handle, _CANCEL, None)

    def interrupt(self) -> None:
        """Cancels `future` once, on its own thread."""
        waker, future = self.waker, self.future
        if self.is_interrupted or self.is_over:
            return
        if waker is not None and (future is None or waker.event_loop() is not _get_running_loop()):
            waker.post(Attempt.interrupt, self)
        elif future is not None:
            self.is_interrupted = True
            future.cancel()


def open_attempt(record: Record) -> Attempt:
    with record.require_lock():
        if (attempt := record.attempt) is None:
            attempt = Attempt(record)
            if record.succeeded is None:
                record.attempt = attempt
        return attempt


def give(attempt: Attempt) -> Any:
    """An Operation through which the program can act on this attempt, and on no later one."""
    record = attempt.record
    record.require_lock()
    if not attempt.number:
        attempt.number = c.op_attempts(record.handle) or 1
    return record.kind._refer(record, attempt)


def _cancel(handle: int) -> None:
    record = records.get(handle)
    if record is None or (attempt := record.attempt) is None:
        return
    if call := fetch(attempt, _cancel, handle):
        given = give(attempt)  # First, so that the exit always sees a handler or a finisher.
        forget(attempt)
        call_back(call[0], call[1], given)
    attempt.interrupt()


_CANCEL = c.callback(_cancel, 1)
