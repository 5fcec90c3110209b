"""Keeps an attempt open until the awaitable or future that its body gave has ended."""

import asyncio
import concurrent.futures
import sys
import types
from asyncio import CancelledError, Task, _get_running_loop
from collections.abc import Awaitable, Generator
from contextvars import Context
from functools import partial
from typing import Any

from . import _library as c
from ._attempt import Attempt
from ._errors import Code, refusal
from ._finishers import WeakFuture
from ._interrupts import calls_program, interruptible
from ._record import Record
from ._translation import INTERRUPTED
from ._waker import Waker, waker_of

_NO_EVENT_LOOP = (
    "an awaitable needs an event loop: create its operation while one runs, "
    "or add it to an attached Loop"
)
_EVENT_LOOP_CLOSED = "the event loop closed before the operation's awaitable had ended"

tasks: dict[Task[Any], Attempt] = {}


def await_in_task(attempt: Attempt, awaitable: Awaitable[Any], context: Context) -> None:
    if (running := _get_running_loop()) is not None:
        _depend_on(waker_of(running), attempt)
        _start(attempt, awaitable, context, running)
    elif (waker := attempt.record.waker) is not None:
        _depend_on(waker, attempt)
        waker.post(_Start.run, _Start(attempt, awaitable, context))
    else:
        discard(awaitable)
        raise RuntimeError(_NO_EVENT_LOOP)
    if not attempt.is_over:
        attempt.pass_on_cancel()


def await_future(attempt: Attempt, future: Any) -> None:
    """It is of asyncio or of concurrent.futures."""
    if isinstance(future, concurrent.futures.Future):
        weak = WeakFuture(future)
        weak.cancel_dropped = partial(_end, attempt, _report_cancel, attempt.record)
        attempt.future = weak
        attempt.pass_on_cancel()
        future.add_done_callback(partial(_end_like, attempt))
    else:
        _depend_on(waker := waker_of(future.get_loop()), attempt)
        attempt.future = future
        attempt.pass_on_cancel()
        waker.post(future.add_done_callback, partial(_end_like, attempt))


def discard(awaitable: object) -> None:
    """Spares the program a warning that its coroutine was never awaited."""
    if isinstance(awaitable, types.CoroutineType):
        awaitable.close()


def _depend_on(waker: Waker, attempt: Attempt) -> None:
    attempt.waker = waker
    waker.dependents[attempt] = _lose_event_loop


def _lose_event_loop(attempt: Attempt) -> None:
    _end(attempt, attempt.record.fail, RuntimeError(_EVENT_LOOP_CLOSED))


def abandon(attempt: Attempt) -> None:
    _end(attempt, attempt.record.fail, refusal(Code.ABANDONED))


def _end(attempt: Attempt, report: Any, outcome: object) -> None:
    if attempt.is_over:
        return
    if attempt.waker is not None:
        attempt.waker.dependents.pop(attempt, None)
    tasks.pop(attempt.future, None)
    attempt.future = None
    attempt.end(report, outcome)


def _end_like(attempt: Attempt, future: Any) -> None:
    record = attempt.record
    if future.cancelled():
        _end(attempt, _report_cancel, record)
    elif (exception := future.exception()) is not None:
        _end(attempt, record.fail, exception)
    else:
        _end(attempt, record.succeed, future.result())


def _report_cancel(record: Record) -> int:
    if not c.op_is_cancelled(record.handle):
        c.op_cancel(record.handle)
    elif record.has_timeout:
        record.judge(refusal(Code.TIMED_OUT))
    # After a timeout, only an attempt that reports an error is retried.
    return c.op_fail(record.handle, INTERRUPTED, 1, b"the task was cancelled")


@calls_program
def _start(
    attempt: Attempt,
    awaitable: Awaitable[Any],
    context: Context,
    event_loop: asyncio.AbstractEventLoop,
) -> None:
    if sys.version_info >= (3, 12) and event_loop.get_task_factory() is None:
        # It has had its turn in the queue, so it need not wait for one in the event loop.
        Task(_drive(attempt, awaitable, False), loop=event_loop, context=context, eager_start=True)
        return
    driver = _drive(attempt, awaitable, True)
    driver.send(None)
    task = event_loop.create_task(driver, context=context)
    if not attempt.is_over:  # The program's factory may make eager tasks.
        attempt.future = task
        tasks[task] = attempt


class _Start:
    """A start on its way to the event loop's thread, which it may never reach."""

    def __init__(self, attempt: Attempt, awaitable: Awaitable[Any], context: Context) -> None:
        self.arguments = [(attempt, awaitable, context)]

    def run(self) -> None:
        attempt, awaitable, context = self.arguments.pop()
        try:
            _start(attempt, awaitable, context, asyncio.get_running_loop())
        except Exception as exception:  # From the program's task factory.
            _end(attempt, attempt.record.fail, exception)

    def __del__(self) -> None:
        for _, awaitable, _ in self.arguments:
            discard(awaitable)


@types.coroutine
def _pause() -> Generator[None, None, None]:
    yield


@interruptible
async def _drive(attempt: Attempt, awaitable: Awaitable[Any], pauses: bool) -> None:
    """Ends the attempt in the task's last step, a turn of the event loop before a callback could.

    If the task starts later, this is run up to `_pause` by hand, to see a cancel that comes first.
    """
    record = attempt.record
    try:
        if pauses:
            await _pause()
        if attempt.future is None and (task := asyncio.current_task()):  # It has started eagerly.
            attempt.future, tasks[task] = task, attempt
        result = await awaitable
    except CancelledError:
        discard(awaitable)
        _end(attempt, _report_cancel, record)
        raise
    except GeneratorExit:
        discard(awaitable)
        raise
    except BaseException as exception:
        _end(attempt, record.fail, exception)
        if isinstance(exception, KeyboardInterrupt | SystemExit):
            if task := asyncio.current_task():
                task.add_done_callback(Task.exception)  # It is reported, so asyncio need not.
            raise
    else:
        _end(attempt, record.succeed, result)
