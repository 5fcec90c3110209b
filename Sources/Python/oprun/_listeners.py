"""Completions and observers."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from contextvars import copy_context

from . import _library as c
from . import _process
from ._errors import check
from ._interrupts import call_back
from ._keeper import Holder, Keeper, fetch, forget
from ._queue_state import LentState, QueueState
from ._record import Record
from ._states import Event


class Listener(Holder):
    __slots__ = ("on", "record")

    def __init__(self, record: Record, function: Callable[..., object], on: QueueState | None):
        self.record = record
        self.on = on
        self.call = copy_context(), function
        self.link = None


class _Thread(threading.local):
    listening: Record | None = None  # To whom the completion or observer that it is in listens.


this_thread = _Thread()
listeners: dict[int, Listener] = {}  # Each stays until it has returned for the last time.
_departed: list[Record] | None = None


@contextlib.contextmanager
def noting_departures() -> Iterator[list[Record]]:
    """Gives the records whose listeners leave the table during the block."""
    global _departed
    _departed = departed = list[Record]()
    try:
        yield departed
    finally:
        _departed = None


def _depart(key: int) -> None:
    if (departed := _departed) is not None:
        departed.append(listeners[key].record)
    forget(listeners.pop(key))


def on_complete(listener: Listener, keeper: Keeper | None = None) -> None:
    key = c.new_key()
    listener.record.expect_completion(key, listener.on is None)
    try:
        _listen(c.op_on_complete, _COMPLETE, listener, keeper, key)
    except BaseException:
        listener.record.completion_is_over(key)
        raise


def observe(listener: Listener, keeper: Keeper | None) -> None:
    _listen(c.op_observe, _OBSERVE, listener, keeper, c.new_key())


def _listen(
    register: c.Int, callback: object, listener: Listener, keeper: Keeper | None, key: int
) -> None:
    if not isinstance(listener.on, LentState):
        _process.require_running("add a callback")
    if keeper is not None:
        keeper.keep(listener)
    listeners[key] = listener
    if code := register(listener.record.handle, listener.on and listener.on.handle, callback, key):
        forget(listeners.pop(key))
        check(code)


def _notify(record: Record, call: tuple[object, ...], *arguments: object) -> None:
    outer, this_thread.listening = this_thread.listening, record
    call_back(*call, record.kind._refer(record), *arguments)  # type: ignore[arg-type]
    this_thread.listening = outer


def _complete(handle: int, error: int, key: int) -> None:
    listener = listeners[key]
    if call := listener.call or fetch(listener, _complete, handle, error, key):
        _notify(listener.record, call)
        del call
        _depart(key)
        listener.record.completion_is_over(key)


def _observe(handle: int, event: int, key: int) -> None:
    event &= 0xFFFF_FFFF  # It is an int32_t, so the register's upper half means nothing.
    listener = listeners[key]
    if call := listener.call or fetch(listener, _observe, handle, event, key):
        _notify(listener.record, call, Event(event))
        if event == Event.FINISHED:
            _depart(key)


_COMPLETE = c.callback(_complete, 3)
_OBSERVE = c.callback(_observe, 3)
