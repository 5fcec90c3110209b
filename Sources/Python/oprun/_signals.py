"""Finds and swaps the Python handlers of signals, cheaply enough for each drain."""

import ctypes
import importlib
import itertools
from collections.abc import Callable
from types import FrameType

Handler = Callable[[int, FrameType | None], object]

# The module `signal` tries to turn each handler into an enum, which takes microseconds.
_signal = importlib.import_module("_signal")
_NUMBERS = sorted(_signal.valid_signals())

_Action = ctypes.c_uint64 * 32  # No struct sigaction is this large.
_sigaction = ctypes.PyDLL(None).sigaction


def handlers() -> list[tuple[int, Handler]]:
    found = list(map(_signal.getsignal, _NUMBERS))
    return list(itertools.compress(zip(_NUMBERS, found, strict=True), map(callable, found)))


def replace(number: int, old: Handler, new: Handler) -> None:
    """Does nothing if the program has set another handler meanwhile."""
    if _signal.getsignal(number) is not old:
        return
    # Setting a handler also resets the kernel's side: SA_RESTART, or a handler from C.
    action = _Action()
    _sigaction(number, None, action)
    try:
        found = _signal.signal(number, new)
    finally:
        _sigaction(number, action, None)
    # A handler may run between any two of these steps, and set another.
    latest = _signal.getsignal(number) if found is old else found
    if latest is not new:
        _signal.signal(number, latest)
