"""Queues that run on the shared pool."""

import ctypes
import sys
import weakref
from typing import Any, NamedTuple, Self

from . import _arguments, _interrupts
from . import _library as c
from ._arguments import DEFAULT_WIDTH, SIZE, UINT32, integer, milliseconds
from ._container import AnyOperation, Container
from ._errors import Code, check, created, refusal, succeeded
from ._handle import QueueReference
from ._operation import Operation, handle_of, reference
from ._record import records
from ._states import State

_KEEP_EXISTING = 1
_REPLACE_EXISTING = 2


class Stats(NamedTuple):
    """The first three count the present, and the rest all since the queue was made."""

    waiting: int
    ready: int
    running: int
    succeeded: int
    failed: int
    cancelled: int


class Queue(QueueReference, Container):
    """Runs up to `width` operations at a time, on the shared pool.

    A `with` block waits for the work and closes the queue. An exception cancels the work first.
    """

    __slots__ = ()
    _is_private = False

    def __init__(
        self, width: int = DEFAULT_WIDTH, *, name: str | None = None, capacity: int = 0
    ) -> None:
        handle = self._create(_arguments.optional_name(name), integer(width, UINT32, "width"))
        self._handle = handle
        queues[handle] = self
        if capacity:
            self.set_capacity(capacity)

    def _create(self, name: bytes | None, width: int) -> int:
        if _interrupts.pool_has_stopped:
            raise RuntimeError("cannot make a queue after interpreter shutdown")
        return created(c.queue_create(name, width))

    def _release(self) -> None:
        c.queue_release(self._handle)

    def __del__(self, is_finalizing: c.Int = sys.is_finalizing) -> None:
        if not is_finalizing() and hasattr(self, "_handle"):
            self._release()

    def __repr__(self) -> str:
        label = hex(self._handle) if self.name is None else repr(self.name)
        return f"<{type(self).__name__} {label} with {self.count} unfinished>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if self._handle not in queues:  # It was inherited through a fork.
            return
        try:
            if kind is None:
                self._finish_work()  # Before closing, as that work may add more.
        except BaseException:
            self.close()
            self.cancel_all()
            raise
        self.close()
        if kind is not None:
            self.cancel_all()
        self._finish_work()

    def _finish_work(self) -> None:
        self.wait()

    @staticmethod
    def current() -> "Queue | None":
        """The queue whose callback this thread is in."""
        if not (handle := c.queue_current()):
            return None
        if (queue := queues.get(handle)) is None:
            queue = object.__new__(Queue)
            queue._handle = created(c.queue_retain(handle))
            queues[handle] = queue
        return None if queue._is_private else queue

    def add(self, operation: AnyOperation, /) -> AnyOperation:
        """Adds an operation, and returns it. It goes on even if the program drops it."""
        if code := c.queue_add(self._handle, handle_of(operation)):
            raise refusal(code)
        operation._record.queue = self._handle
        return operation

    def add_barrier(self, operation: AnyOperation, /) -> AnyOperation:
        """Adds an operation that waits for all before it, and that all after it wait for."""
        check(c.queue_add_barrier(self._handle, handle_of(operation)))
        return operation

    def add_unique(self, operation: Operation[Any], /, *, replace: bool = False) -> Operation[Any]:
        """Adds a named operation, so that two of that name never run at once.

        If one is in flight, that one is returned instead, or with `replace` is cancelled.
        """
        own, policy = handle_of(operation), _REPLACE_EXISTING if replace else _KEEP_EXISTING
        while (handle := created(c.queue_add_unique(self._handle, own, policy))) != own:
            if existing := _take_found(handle):
                return existing
        c.op_release(own)
        return operation

    def find(self, name: str) -> Operation[Any] | None:
        """The latest operation of this name that is unfinished and not cancelled."""
        while handle := c.queue_find(self._handle, _arguments.name(name)):
            if found := _take_found(handle):
                return found
        return None

    def set_width(self, width: int) -> None:
        check(c.queue_set_width(self._handle, integer(width, UINT32, "width")))

    def set_capacity(self, capacity: int) -> None:
        """The count at which adding raises Full; 0 for none."""
        check(c.queue_set_capacity(self._handle, integer(capacity, SIZE, "capacity")))

    def set_rate(self, starts: int, interval: float = 1.0, burst: int = 1) -> None:
        """Spaces `starts` evenly over each interval, with a burst after a lull; 0 for no limit."""
        starts, burst = integer(starts, UINT32, "starts"), integer(burst, UINT32, "burst")
        check(c.queue_set_rate(self._handle, starts, milliseconds(interval, "interval"), burst))

    def suspend(self) -> None:
        check(c.queue_suspend(self._handle))

    def resume(self) -> None:
        check(c.queue_resume(self._handle))

    def cancel_all(self) -> None:
        check(c.queue_cancel_all(self._handle))

    def cancel_named(self, name: str) -> None:
        check(c.queue_cancel_named(self._handle, _arguments.name(name)))

    def close(self) -> None:
        """Refuses new work for good. What was added goes on."""
        check(c.queue_close(self._handle))

    def wait(self, timeout: float | None = None) -> bool:
        """Waits for every operation and callback. False if the time runs out."""
        return self._wait(c.queue_wait, timeout)

    def wait_for_room(self, timeout: float | None = None) -> bool:
        """Waits until the count is below the capacity. False if the time runs out."""
        return self._wait(c.queue_wait_for_room, timeout)

    def _wait(self, call: c.Int, timeout: float | None) -> bool:
        return succeeded(_interrupts.wait(call, self._handle, timeout), Code.NOT_FINISHED)

    def stats(self) -> Stats:
        fields = (ctypes.c_uint64 * (1 + len(Stats._fields)))()
        fields[0] = ctypes.sizeof(fields)
        check(c.queue_stats(self._handle, fields))
        return Stats(*fields[1:])

    @property
    def count(self) -> int:
        """The operations that were added and have not finished."""
        return c.queue_count(self._handle)

    @property
    def name(self) -> str | None:
        return _arguments.decode(c.queue_name(self._handle))


queues: weakref.WeakValueDictionary[int, Queue] = weakref.WeakValueDictionary()


def _take_found(handle: int) -> Operation[Any] | None:
    """None if it has ended since the look-up, which is then worth repeating."""
    record = records.get(handle)
    found: Operation[Any] | None = reference(record) if record else None
    is_foreign = not record and c.op_state(handle) != State.FINISHED
    c.op_release(handle)
    if is_foreign:
        raise LookupError("the operation of that name was not made in Python")
    return found
