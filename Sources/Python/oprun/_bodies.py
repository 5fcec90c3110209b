"""Runs bodies.

Only calling a function tells whether it gives an awaitable. So to the runtime every body is
async, and one that simply returns is finished here.
"""

import asyncio
import concurrent.futures
import inspect
from contextvars import Context
from functools import partial
from types import CoroutineType, NoneType
from typing import Any

from . import _interrupts
from . import _library as c
from ._attempt import Attempt, give, open_attempt
from ._awaitables import await_future, await_in_task
from ._delegation import finish_with
from ._errors import check
from ._interrupts import call_program
from ._keeper import fetch
from ._outcome import Outcome
from ._record import Record, records

# What a body returns if the program will finish the operation.
UNFINISHED = object()
# Asking whether something is awaitable takes longer than a small body, and these never are.
_PLAIN = frozenset({NoneType, bool, int, float, str, bytes, tuple, list, dict, set})


def _run(handle: int) -> None:
    record = records[handle]
    if record.is_doomed:
        return record.end_as_cancelled()
    if not (call := record.call or fetch(record, _run, handle)):
        return
    if record.starts:
        _forget_last_attempt(record)
    record.starts += 1
    context, function, arguments, keywords = call
    context = context.copy()
    given = None
    try:
        if arguments is None:  # The body takes its operation.
            arguments = (give(given := open_attempt(record)),)
        result = call_program(context, function, arguments, keywords)
        attempt = given or record.attempt
        if type(result) is CoroutineType:
            record.attempt = attempt = attempt or Attempt(record)
            await_in_task(attempt, result, context)
        elif attempt is None and type(result) in _PLAIN:
            record.result = result
            c.op_finish(handle, None)
        elif result is not UNFINISHED:
            _end_with(record, attempt, result, context)
        elif attempt is not None:
            attempt.is_handed_over = True
    except BaseException as exception:
        is_kept = _interrupts.defer(exception)
        if (given or record.attempt or Attempt(record)).end(record.fail, exception) and not is_kept:
            _interrupts.logger.exception("exception in a body whose operation had finished")


def _forget_last_attempt(record: Record) -> None:
    record.result = None
    if record.failures:
        record.own_failures().clear()
    if (delegate := record.delegate) is not None:
        record.delegate = delegate.delegator = None
    # It is still open if the operation's creator finished it before the body had begun.
    if (attempt := record.attempt) is not None and attempt.number:
        attempt.end(int, 0)


def _end_with(record: Record, attempt: Attempt | None, result: Any, context: Context) -> None:
    record.attempt = attempt = attempt or Attempt(record)
    if type(result) in _PLAIN:
        attempt.end(record.succeed, result)
    elif isinstance(result, Outcome):
        record.require_lock()  # So that the attempt stays open if this is refused.
        check(attempt.end(partial(finish_with, record), result))
    elif isinstance(result, concurrent.futures.Future) or asyncio.isfuture(result):
        await_future(attempt, result)
    elif inspect.isawaitable(result):
        await_in_task(attempt, result, context)
    else:
        attempt.end(record.succeed, result)


RUN = c.callback(_run, 1)
