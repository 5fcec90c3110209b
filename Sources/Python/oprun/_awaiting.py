"""What a task waits on while it awaits an operation."""

import asyncio
from typing import Any

from . import _library as c
from ._record import Record, waiters
from ._states import State
from ._waker import wake


class Ending(asyncio.Future[None]):
    """Like a task, it passes a cancel on, and ends only when the work has."""

    __slots__ = ("record", "was_asked")
    record: Record
    was_asked: bool

    wake = wake

    def cancel(self, msg: Any | None = None) -> bool:
        if self.done():
            return False
        is_first, self.was_asked = not self.was_asked, True
        # After False, the task raises CancelledError when it is woken.
        return pass_on_cancel(self.record, self.get_loop(), is_first, msg) and super().cancel(msg)


def pass_on_cancel(record: Record, event_loop: object, is_first: bool, message: object) -> bool:
    """Cancels what is awaited. True if the waiter is not to wait for its end."""
    handle, attempt = record.handle, record.attempt
    future = attempt.future if attempt and attempt.waker else None
    if attempt and future and future.get_loop() is event_loop:
        # At once, so that it counts as one with a cancel of all the event loop's tasks.
        if not (is_first and attempt.is_interrupted):
            attempt.is_interrupted = True
            future.cancel(message)
    elif not is_first:
        return True  # Nothing can hurry a thread.
    c.op_cancel(handle)
    return c.op_state(handle) != State.RUNNING and not c.op_attempts(handle)  # No clean-up.


def ending_of(record: Record) -> Ending:
    ending = Ending()
    ending.record, ending.was_asked = record, False
    waiters.setdefault(record, []).append(ending)
    if record.succeeded is not None and not record.own_completions:  # It has settled meanwhile.
        record.settle()
        wake(ending)
    return ending
