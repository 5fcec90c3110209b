"""Keeps Ctrl-C and other signals working while the main thread is in the runtime."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any, TypeVar

from . import _library as c
from . import _signals
from ._arguments import milliseconds
from ._errors import Code

Function = TypeVar("Function", bound=Callable[..., Any])

# Python runs signal handlers only between calls, so no call may wait for longer than this.
SLICE = 0.05
_SLICE_MS = milliseconds(SLICE, "slice")
_LONG_BACKLOG = 256
_NAP = 0.0002

logger = logging.getLogger("oprun")
pool_has_stopped = False


class _Thread(threading.local):
    hosting = False  # It is inside `host`.
    deferred: BaseException | None = None


_thread = _Thread()
_interruptible: set[CodeType] = set()


def wait(call: Callable[[int, int], int], handle: int, timeout: float | None) -> int:
    """Repeats one of the runtime's waits, in slices. Returns the code of the last."""
    # Most waits end in their first slice, so whatever only later ones need comes after it.
    if timeout is None:
        deadline, slice_ms = math.inf, _SLICE_MS
    elif math.isnan(timeout):
        raise ValueError("timeout must be a number, not nan")
    else:
        left = max(timeout, 0)
        deadline, slice_ms = time.monotonic() + left, milliseconds(min(left, SLICE), "timeout")
    while True:
        code = call(handle, slice_ms)
        _raise_deferred()
        if code != Code.NOT_FINISHED or (left := deadline - time.monotonic()) <= 0:
            return code
        if _is_main_thread():
            if pool_has_stopped:
                raise RuntimeError("cannot wait for operations after interpreter shutdown")
            left = min(left, SLICE)
        slice_ms = milliseconds(left, "timeout")


def let_backlog_advance(queue: int, timeout: float | None) -> None:
    """Naps before a wait for one of many operations.

    A thread that reads results in order would otherwise catch up with the worker, and the two
    would hand over the GIL for every few results. That costs more than small bodies do.
    """
    if queue and (timeout is None or timeout > SLICE) and c.queue_count(queue) >= _LONG_BACKLOG:
        time.sleep(_NAP)


def host(call: Callable[..., int], *arguments: object) -> int:
    """Makes a call that runs callbacks on this thread.

    An exception cannot pass through C. So a KeyboardInterrupt, a SystemExit or whatever a signal's
    handler raises in our code is kept, and raised once the call is over.
    """
    was_hosting = _thread.hosting
    guards: list[tuple[int, _Guard]] = []
    try:
        if not was_hosting and _is_main_thread():
            for number, handler in _signals.handlers():
                guard = handler if isinstance(handler, _Guard) else _Guard(handler)
                guards.append((number, guard))
                _signals.replace(number, handler, guard)
        _thread.hosting = True
        code = call(*arguments)
    finally:
        _thread.hosting = was_hosting
        for number, guard in guards:
            _signals.replace(number, guard, guard.handler)
    _raise_deferred()
    return code


def interruptible(function: Function) -> Function:
    """Marks a function of ours that a body may stay in for long, and that an exception may end."""
    _interruptible.add(function.__code__)
    return function


def defer(exception: BaseException) -> bool:
    """Keeps a request to stop the program, if there is a `host` to raise it."""
    if not (_thread.hosting and isinstance(exception, KeyboardInterrupt | SystemExit)):
        return False
    _thread.deferred = exception
    return True


def call_program(
    function: Callable[..., Any], arguments: Iterable[object], keywords: dict[str, Any]
) -> Any:
    """Marks where our code ends, even if `function` is built in and has no frame of its own."""
    return function(*arguments, **keywords)


def call_back(function: Callable[..., object], *arguments: object) -> None:
    """Calls the program where no caller could take its exception."""
    try:
        call_program(function, arguments, {})
    except BaseException as exception:
        if not defer(exception):
            logger.exception("exception in callback %r", function)


class _Guard:
    """Stands in for a signal's handler during `host`. If it is left behind, it does no harm."""

    def __init__(self, handler: _signals.Handler) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            call_program(self.handler, (number, frame), {})
        except BaseException as exception:
            if not (_thread.hosting and _is_ours(frame)):
                raise
            _thread.deferred = exception


def _is_ours(frame: FrameType | None) -> bool:
    """True where an exception could lose a body or a completion."""
    while frame and (
        frame.f_globals.get("__package__") != __package__ or frame.f_code in _interruptible
    ):
        frame = frame.f_back
    return frame is not None and frame.f_code is not call_program.__code__


def _raise_deferred() -> None:
    if (exception := _thread.deferred) is not None:
        _thread.deferred = None
        raise exception


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident
