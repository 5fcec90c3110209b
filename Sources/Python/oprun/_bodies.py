"""Runs bodies.

Only calling a function tells whether it gives a coroutine. So to the runtime every body is
async, and one that simply returns is finished here.
"""

import asyncio
from asyncio import AbstractEventLoop, Task
from collections.abc import Coroutine
from types import CoroutineType
from typing import Any

from . import _interrupts
from . import _library as c
from ._interrupts import call_program
from ._record import Record, records
from ._translation import INTERRUPTED

# What a body returns if the program will finish the operation.
UNFINISHED = object()


def _run(handle: int) -> None:
    record = records[handle]
    try:
        assert record.call is not None
        function, arguments, keywords = record.call
        result = call_program(function, arguments, keywords)
        if type(result) is CoroutineType:
            _CoroutineBody(record, result).send_to_event_loop()
        elif result is not UNFINISHED:
            record.result = result
            c.op_finish(handle, 0)
    except BaseException as exception:
        _interrupts.defer(exception)
        if record.fail(exception):
            _interrupts.logger.exception("exception in a body whose operation had finished")


RUN = c.callback(_run, 1)


class _CoroutineBody:
    """One attempt of an operation, as an asyncio task."""

    def __init__(self, record: Record, coroutine: Coroutine[Any, Any, Any]) -> None:
        self.record = record
        self.unstarted: Coroutine[Any, Any, Any] | None = coroutine

    def send_to_event_loop(self) -> None:
        if running := asyncio._get_running_loop():
            self.start(running)
        elif (event_loop := self.record.event_loop) and not event_loop.is_closed():
            event_loop.call_soon_threadsafe(self.start, event_loop)

    def __del__(self) -> None:
        # There was no event loop, or it closed before it came to `start`.
        if self.unstarted is not None:
            self.unstarted.close()
            self.record.fail(
                RuntimeError(
                    "a coroutine needs an event loop: create its operation while one runs, "
                    "or add it to an attached Loop"
                )
            )

    def start(self, event_loop: AbstractEventLoop) -> None:
        assert self.unstarted is not None
        self.record.task = task = event_loop.create_task(self.unstarted)
        self.unstarted = None
        task.add_done_callback(self.finish)
        self.record.set_cancel_handler(lambda: self.cancel(task))

    def cancel(self, task: Task[Any]) -> None:
        if task.get_loop().is_closed():
            self.report_interruption()
        else:
            task.get_loop().call_soon_threadsafe(task.cancel)

    def report_interruption(self) -> None:
        # After a timeout, only an attempt that reports an error is retried.
        c.op_fail(self.record.handle, INTERRUPTED, 1, b"the task was cancelled")

    def finish(self, task: Task[Any]) -> None:
        record, handle = self.record, self.record.handle
        record.task = None
        if task.cancelled():
            if not c.op_is_cancelled(handle):
                c.op_cancel(handle)
            self.report_interruption()
        elif (exception := task.exception()) is not None:
            record.fail(exception)
        else:
            record.result = task.result()
            c.op_finish(handle, 0)
