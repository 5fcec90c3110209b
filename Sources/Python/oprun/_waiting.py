"""Blocks in the runtime."""

import asyncio
import math
import sys
import time
from collections.abc import Callable
from typing import TypeVar

from . import _keeper, _process
from . import _library as c
from ._arguments import milliseconds
from ._errors import Code
from ._interrupts import is_main_thread, raise_deferred
from ._record import records

T = TypeVar("T")

# Python runs signal handlers only between calls, so no call may hold the main thread for longer.
SLICE = 0.05
_SLICE_MS = milliseconds(SLICE, "slice")
_LONG_BACKLOG = 256
_NAP = 0.0002
_SPARE_FRAMES = 50


def wait(call: Callable[[int, int], int], handle: int, timeout: float | None) -> int:
    """Repeats one of the runtime's waits, in slices. Returns the code of the last."""
    # Most waits end in their first slice, so whatever only later ones need comes after it.
    if timeout is None:
        deadline, slice_ms = math.inf, c.FOREVER if _should_help() else _SLICE_MS
    elif math.isnan(timeout):
        raise ValueError("timeout must be a number, not nan")
    else:
        left = max(timeout, 0)
        deadline, slice_ms = time.monotonic() + left, milliseconds(min(left, SLICE), "timeout")
    while True:
        code = _without_limit(call, handle) if slice_ms == c.FOREVER else call(handle, slice_ms)
        raise_deferred()
        if code != Code.NOT_FINISHED or (left := deadline - time.monotonic()) <= 0:
            return code
        if is_main_thread():
            _process.require_running("wait for operations")
            _keeper.look_for_dropped()
            slice_ms = milliseconds(min(left, SLICE), "timeout")
        elif timeout is None and not asyncio._get_running_loop():
            _require_room(_SPARE_FRAMES)
            slice_ms = c.FOREVER
        else:
            slice_ms = milliseconds(left, "timeout")


def for_ever(call: Callable[..., T], *arguments: int) -> T:
    """A thread whose innermost frame is this one goes on only when the runtime has work for it."""
    return call(*arguments)


def _without_limit(call: Callable[[int, int], int], handle: int) -> int:
    if (waiter := records.get(c.op_current())) is None:
        return for_ever(call, handle, c.FOREVER)
    waiter.awaited = handle
    try:
        return for_ever(call, handle, c.FOREVER)
    finally:
        waiter.awaited = 0


def _should_help() -> bool:
    """A worker in an untimed wait may run the body itself, so it must be fit to run one.

    On a deep stack, the first slice leaves the body to a thread that has more room.
    """
    if is_main_thread() or asyncio._get_running_loop():
        return False
    try:
        sys._getframe(sys.getrecursionlimit() // 4)
    except ValueError:  # The stack is not that deep.
        return True
    return False


def _require_room(frames: int) -> None:
    """Raises RecursionError now, rather than in a callback of ours, which would lose its body."""
    if frames:
        _require_room(frames - 1)


def let_backlog_advance(queue: int, timeout: float | None) -> None:
    """Naps before a wait for one of many operations.

    A thread that reads results in order would otherwise catch up with the worker, and the two
    would hand over the GIL for every few results. That costs more than small bodies do.
    """
    if queue and (timeout is None or timeout > SLICE) and c.queue_count(queue) >= _LONG_BACKLOG:
        time.sleep(_NAP)
