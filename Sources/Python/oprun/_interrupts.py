"""Calls the program, and keeps Ctrl-C and other signals working meanwhile."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextvars import Context
from threading import getprofile, gettrace
from types import CodeType, FrameType
from typing import Any, TypeVar

from . import _signals, _tools
from ._reminder import Reminder

Function = TypeVar("Function", bound=Callable[..., Any])

logger = logging.getLogger("oprun")
NO_KEYWORDS: dict[str, Any] = {}


class _Thread(threading.local):
    hosting = False  # It is inside `host`.
    deferred: BaseException | None = None


_thread = _Thread()
_interruptible: set[CodeType] = set()
_calling_program: set[CodeType] = set()


def host(call: Callable[..., int], *arguments: object) -> int:
    """Makes a call that runs callbacks on this thread.

    An exception cannot pass through C. So a KeyboardInterrupt, a SystemExit or whatever a signal's
    handler raises in our code is kept, and raised once the call is over.
    """
    was_hosting = _thread.hosting
    guards: list[tuple[int, _Guard]] = []
    try:
        if not was_hosting and is_main_thread():
            for number, handler in _signals.handlers():
                guard = handler if isinstance(handler, _Guard) else _Guard(handler)
                guards.append((number, guard))
                _signals.replace(number, handler, guard)
        _thread.hosting = True
        code = call(*arguments)
    finally:
        for _, guard in guards:
            if guard.reminder is not None:
                guard.reminder.stop()
        _thread.hosting = was_hosting
        for number, guard in guards:
            _signals.replace(number, guard, guard.handler)
    raise_deferred()
    return code


def interruptible(function: Function) -> Function:
    """Marks a function of ours that a body may stay in for long, and that an exception may end."""
    _interruptible.add(function.__code__)
    return function


def calls_program(function: Function) -> Function:
    """Marks where our code ends, even if what it calls is built in and has no frame of its own."""
    _calling_program.add(function.__code__)
    return function


def defer(exception: BaseException) -> bool:
    """Keeps a request to stop the program, if there is a `host` to raise it."""
    if not (_thread.hosting and isinstance(exception, KeyboardInterrupt | SystemExit)):
        return False
    _thread.deferred = exception
    return True


def raise_deferred() -> None:
    if (exception := _thread.deferred) is not None:
        _thread.deferred = None
        raise exception


@calls_program
def call_program(
    context: Context,
    function: Callable[..., Any],
    arguments: Iterable[object],
    keywords: dict[str, Any] = NO_KEYWORDS,
) -> Any:
    if _tools.were_used or gettrace() is not None or getprofile() is not None:
        _tools.follow()
    return context.run(function, *arguments, **keywords)


def call_back(context: Context | None, function: Callable[..., object], *arguments: object) -> None:
    """Calls the program, in a copy of `context`, where no caller could take its exception."""
    try:
        call_program(Context() if context is None else context.copy(), function, arguments)
    except BaseException as exception:
        if not defer(exception):
            logger.exception("exception in callback %r", function)


class _Guard:
    """Stands in for a signal's handler during `host`. If it is left behind, it does no harm."""

    reminder: Reminder | None = None

    def __init__(self, handler: _signals.Handler) -> None:
        self.handler = handler

    @interruptible
    def __call__(self, number: int, frame: FrameType | None) -> None:
        reminder = self.reminder
        if reminder is not None and reminder.is_sent:
            reminder.is_over |= not _is_ours(frame)  # One Ctrl-C interrupts one callback.
            reminder.is_sent = False
            if not _is_ours(frame):
                raise_deferred()
            return
        try:
            self.handler(number, frame)
        except BaseException as exception:
            if not (_thread.hosting and _is_ours(frame)):
                raise
            _thread.deferred = exception
            is_stop = isinstance(exception, KeyboardInterrupt | SystemExit)
            if is_stop and (reminder is None or reminder.is_over):
                self.reminder = Reminder(number, self)


def _is_ours(frame: FrameType | None) -> bool:
    """True where an exception could lose a body or a completion."""
    while frame and (
        frame.f_globals.get("__package__") != __package__ or frame.f_code in _interruptible
    ):
        frame = frame.f_back
    return frame is not None and frame.f_code not in _calling_program


def is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident
