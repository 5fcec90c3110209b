"""Runs the coroutine that a body gives, as an asyncio task."""

import asyncio
import contextlib
import sys
from asyncio import AbstractEventLoop, Task
from collections.abc import Coroutine
from typing import Any

from . import _library as c
from ._draining import Waker
from ._record import Record
from ._translation import INTERRUPTED

_NO_EVENT_LOOP = (
    "a coroutine needs an event loop: create its operation while one runs, "
    "or add it to an attached Loop"
)
_EVENT_LOOP_CLOSED = "the event loop closed before the operation's coroutine had ended"


def run_as_task(
    record: Record, coroutine: Coroutine[Any, Any, Any], event_loop: AbstractEventLoop | None
) -> None:
    if running := asyncio._get_running_loop():
        _Attempt(record, coroutine).start(running)
    elif event_loop is not None:
        with contextlib.suppress(RuntimeError):  # It is closed, and so drops the attempt.
            event_loop.call_soon_threadsafe(_Attempt(record, coroutine).start, event_loop)
    else:
        coroutine.close()
        raise RuntimeError(_NO_EVENT_LOOP)


class _Attempt:
    """Only its event loop owns it. If that closes, the operation fails and gives up its slot."""

    def __init__(self, record: Record, coroutine: Coroutine[Any, Any, Any]) -> None:
        self.record = record
        self.coroutine = coroutine
        self.is_over = False

    def start(self, event_loop: AbstractEventLoop) -> None:
        self.record.task = task = event_loop.create_task(self.coroutine)
        Waker.of(event_loop).attempts[task] = self
        task.add_done_callback(_finish)
        self.record.set_cancel_handler(lambda: event_loop.call_soon_threadsafe(task.cancel))

    def finish(self, task: Task[Any]) -> None:
        record, handle = self.record, self.record.handle
        record.task, self.is_over = None, True
        if task.cancelled():
            if not c.op_is_cancelled(handle):
                c.op_cancel(handle)
            # After a timeout, only an attempt that reports an error is retried.
            c.op_fail(handle, INTERRUPTED, 1, b"the task was cancelled")
        elif (exception := task.exception()) is not None:
            record.fail(exception)
        else:
            record.result = task.result()
            c.op_finish(handle, None)

    def __del__(self, is_finalizing: c.Int = sys.is_finalizing) -> None:
        if self.is_over or is_finalizing():
            return
        if self.record.task is None:
            self.coroutine.close()
        self.record.task = None
        self.record.fail(RuntimeError(_EVENT_LOOP_CLOSED))


def _finish(task: Task[Any]) -> None:
    Waker.of(task.get_loop()).attempts.pop(task).finish(task)
