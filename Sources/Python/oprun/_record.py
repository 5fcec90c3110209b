"""What Python knows of an operation, and the callbacks that keep it up to date.

An Operation object is one of the program's references, so dropping the last one can abandon the
operation. A record holds no reference. It is listed in `records` until the operation's first
completion, which is always `END`, and then lasts as long as anything may read its result.
"""

import threading
from asyncio import AbstractEventLoop, Task
from collections.abc import Callable
from typing import Any

from . import _interrupts
from . import _library as c
from ._errors import check
from ._states import Event
from ._translation import as_error

# A function, its arguments and keywords, and the event loop for the coroutine that it may give.
Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any], AbstractEventLoop | None]


class Record:
    __slots__ = (
        "_exceptions",
        "call",
        "cancel_handler",
        "completions_due",
        "dependencies",
        "exception",
        "handle",
        "kind",
        "parent",
        "queue",
        "result",
        "succeeded",
        "task",
    )
    handle: int
    kind: type[Any]

    def __init__(self, call: Call | None = None) -> None:
        self.call = call
        self.queue = 0
        self.task: Task[Any] | None = None
        self.cancel_handler: Callable[[], object] | None = None
        self.result: Any = None
        self.exception: BaseException | None = None  # Made when it is first asked for.
        self.succeeded: bool | None = None  # None until it has ended.
        self.completions_due = 0
        self.parent: Record | None = None
        self.dependencies: list[tuple[Record, bool]] | None = None  # True for those it needs.
        self._exceptions: list[object] | None = None

    @property
    def exceptions(self) -> list[object]:
        """Keeps alive the exceptions that its error may include: its own, and relatives' lists."""
        empty: list[object] = []  # Made first, as allocating may let another thread run.
        if self._exceptions is None:
            self._exceptions = empty
        return self._exceptions

    def value(self) -> Any:
        return self.result

    def add_dependency(self, dependency: "Record", needed: bool) -> None:
        if self.dependencies is None:
            self.dependencies = []
        self.dependencies.append((dependency, needed))

    def fail(self, exception: BaseException) -> int:
        with as_error(exception, self.exceptions) as error:
            return c.op_finish(self.handle, error)

    def end(self, error: int) -> None:
        self.call = self.cancel_handler = None
        if self.dependencies:
            if error:
                self.exceptions.extend(d.exceptions for d, needed in self.dependencies if needed)
            if not self.completions_due:
                self.dependencies = None
        self.succeeded = not error

    def set_cancel_handler(self, handler: Callable[[], object] | None) -> None:
        # Removing the old handler first waits for it, if another thread is running it.
        check(c.op_on_cancel(self.handle, None, 0))
        self.cancel_handler = handler
        if handler is not None:
            check(c.op_on_cancel(self.handle, _CANCEL, 0))

    def on_complete(self, completion: Callable[[], object], queue: int) -> None:
        self.completions_due += 1
        try:
            _listen(c.op_on_complete, _COMPLETE, self, completion, queue)
        except BaseException:
            self.completion_is_over()
            raise

    def completion_is_over(self) -> None:
        self.completions_due -= 1
        if self.succeeded is not None and not self.completions_due:
            self.dependencies = None

    def observe(self, observer: Callable[[int], object], queue: int) -> None:
        _listen(c.op_observe, _OBSERVE, self, observer, queue)


class _Thread(threading.local):
    listeners = 0  # How many completions and observers it is inside.


this_thread = _Thread()
records: dict[int, Record] = {}
_listeners: dict[int, tuple[Record, Callable[..., object]]] = {}


def _listen(
    register: c.Int, callback: object, record: Record, listener: Callable[..., object], queue: int
) -> None:
    key = c.new_key()
    _listeners[key] = record, listener
    if code := register(record.handle, queue, callback, key):
        del _listeners[key]
        check(code)


def _notify(listener: Callable[..., object], *arguments: object) -> None:
    this_thread.listeners += 1
    _interrupts.call_back(listener, *arguments)
    this_thread.listeners -= 1


def _end(handle: int, error: int) -> None:
    records.pop(handle).end(error)


def _complete(handle: int, error: int, key: int) -> None:
    record, completion = _listeners.pop(key)
    _notify(completion)
    record.completion_is_over()


def _observe(handle: int, event: int, key: int) -> None:
    event &= 0xFFFF_FFFF  # It is an int32_t, so the register's upper half means nothing.
    _, observer = _listeners.pop(key) if event == Event.FINISHED else _listeners[key]
    _notify(observer, event)


def _cancel(handle: int) -> None:
    if handler := records[handle].cancel_handler:
        _interrupts.call_back(handler)


END = c.callback(_end, 2)
_COMPLETE = c.callback(_complete, 3)
_OBSERVE = c.callback(_observe, 3)
_CANCEL = c.callback(_cancel, 1)
