"""Operations."""

import asyncio
import threading
from asyncio import _get_running_loop
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, Self, TypedDict, TypeVar, Unpack, overload

from . import _arguments, _interrupts, _listeners, _process, _retry
from . import _library as c
from ._arguments import INT32, integer, milliseconds, require_callable, require_exception
from ._attempt import Attempt, give, open_attempt
from ._awaitables import tasks
from ._bodies import RUN
from ._errors import Code, check, created, succeeded
from ._gathering import Gatherable
from ._handle import QueueReference, optional_queue
from ._interrupts import NO_KEYWORDS
from ._keeper import Call, Keeper
from ._listeners import Listener
from ._outcome import T_co
from ._queue_state import BY_HAND
from ._record import END, Record, records
from ._retry import Retry
from ._states import Event
from ._translation import as_error
from ._unfinished import is_background
from ._waker import Waker, waker_of, wakers

T = TypeVar("T")
# What a body may give in place of its result.
Pending = Awaitable[T] | Future[T]


class Options(TypedDict, total=False):
    """The keywords that an operation is created with. Times are in seconds."""

    name: str | None
    needs: Iterable["Operation[Any]"]
    follows: Iterable["Operation[Any]"]
    priority: int
    key: str | None
    delay: float
    timeout: float | None
    retry: Retry | None
    repeat: float | None
    shield: bool


class Operation(Gatherable[T_co]):
    """Work that ends with what `body(operation)` returns or raises.

    A body that gives an awaitable, a future or another operation keeps its slot until that ends,
    and ends as that does. With no body, it is a join or a timer.
    """

    __slots__ = ()

    @overload
    def __init__(self: "Operation[None]", body: None = None, **options: Unpack[Options]): ...
    @overload
    def __init__(self, body: Callable[[Any], Pending[T_co]], **options: Unpack[Options]): ...
    @overload
    def __init__(self, body: Callable[[Any], T_co], **options: Unpack[Options]): ...
    def __init__(self, body: Callable[[Any], Any] | None = None, **options: Unpack[Options]):
        if body is None:
            self._create(c.op_create(None, None), None, options)
        else:
            require_callable(body, "a body")
            self._create_with_body(body, options)

    def _adopt(self, handle: int, call: Call | None, kind: type[Record] = Record) -> None:
        self._handle = handle or created(handle)
        self._attempt = self._keeper = None
        if (event_loop := _get_running_loop()) is not None:
            waker: Waker | None = waker_of(event_loop)
        else:
            waker = _inherited_waker() if wakers else None
        self._record = records[handle] = record = kind(handle, type(self), call, waker)
        if _process.is_exiting:
            record.is_daemon = _is_made_in_the_background()
        if code := c.op_on_complete(handle, None, END, None):
            del records[handle]
            check(code)

    def _create(
        self, handle: int, call: Call | None, options: Options, kind: type[Record] = Record
    ) -> None:
        self._adopt(handle, call, kind)
        self._keeper = Keeper()
        self._keeper.keep(self._record)
        if options:
            self._configure(**options)

    def _create_with_body(self, body: Callable[[Any], Any], options: Options) -> None:
        call = copy_context(), body, None, NO_KEYWORDS
        self._create(c.op_create_async(RUN, None), call, options)

    def _configure(
        self,
        *,
        name: str | None = None,
        needs: Iterable["Operation[Any]"] = (),
        follows: Iterable["Operation[Any]"] = (),
        priority: int = 0,
        key: str | None = None,
        delay: float = 0,
        timeout: float | None = None,
        retry: Retry | None = None,
        repeat: float | None = None,
        shield: bool = False,
    ) -> None:
        if name is not None:
            check(c.op_set_name(self._handle, _arguments.name(name)))
        for dependency in needs:
            self.needs(dependency)
        for dependency in follows:
            self.follows(dependency)
        if priority:
            self.set_priority(priority)
        if key is not None:
            check(c.op_set_key(self._handle, _arguments.name(key, "a key")))
            self._record.key = key
        if delay:
            check(c.op_set_delay(self._handle, milliseconds(delay, "delay")))
            self._record.delay = delay
        if timeout is not None:
            self.set_timeout(timeout)
        if retry is not None:
            self.set_retry(retry)
        if repeat is not None:
            self.set_repeat(repeat)
        if shield:
            check(c.op_shield(self._handle))
            self._record.is_shielded = True

    @staticmethod
    def current() -> "Operation[Any] | None":
        """The operation whose callback, piece or coroutine is running."""
        handle = c.op_current()
        found: Operation[Any] | None = None
        if (record := _listeners.this_thread.listening) and record.handle == handle:
            found = record.kind._refer(record)
        elif record := records.get(handle):
            found = give(open_attempt(record)) if record.starts else record.kind._refer(record)
        elif attempt := _attempt_of_this_task():
            found = give(attempt)
        return found

    # Before it is added.

    def needs(self, *dependencies: "Operation[Any]") -> Self:
        """It starts once these have succeeded. If one does not, it never runs."""
        for dependency in dependencies:
            self._depend(c.op_needs, dependency)
        return self

    def follows(self, *dependencies: "Operation[Any]") -> Self:
        """It starts once these have ended in any way."""
        for dependency in dependencies:
            self._depend(c.op_follows, dependency)
        return self

    def _depend(self, link: c.Int, dependency: "Operation[Any]") -> None:
        check(link(self._handle, handle_of(dependency)))
        self._record.add_dependency(dependency._record, link is c.op_needs)
        if dependency._keeper is not None:
            dependency._keeper.note_dependent()

    def set_timeout(self, timeout: float | None) -> None:
        """Cancels each attempt this long after it starts; a promise, this long from now."""
        check(c.op_set_timeout(self._handle, milliseconds(timeout, "timeout")))
        self._record.has_timeout = timeout is not None

    def set_repeat(self, period: float | None) -> None:
        """Runs it again after each success, every `period` seconds. Its body stops it by None."""
        if not self._is_outdated():
            check(c.op_set_repeat(self._handle, milliseconds(period, "period")))
            self._record.set_repeats(period is not None)

    def start(self) -> Self:
        """Instead of adding it: runs the body now, on this thread."""
        _process.require_running("start an operation")
        check(_interrupts.host(c.op_start, self._handle))
        self._record.queue = BY_HAND
        self._was_added()
        return self

    # While it runs. Through what a body was given, these do nothing once its attempt is over.

    def on_cancel(self, handler: Callable[[Self], object] | None) -> None:
        """Sets, replaces or removes the cancel handler, which runs at most once."""
        if handler is not None:
            require_callable(handler, "a cancel handler")
        attempt = self._attempt or open_attempt(self._record)
        code = 0 if attempt.is_over else attempt.set_cancel_handler(handler, self._keeper)
        if not (self._attempt and attempt.is_over):
            check(code)

    @property
    def progress(self) -> float:
        """From 0 to 1. A body sets it; a compound's is the mean of its children's."""
        return 1.0 if self._is_outdated() else c.op_progress(self._handle)

    @progress.setter
    def progress(self, fraction: float) -> None:
        with self._record.require_lock():
            if not (self._attempt and self._attempt.is_over):
                check(c.op_set_progress(self._handle, float(fraction)))

    # At any time. Through what a body was given, changes end when a later attempt begins.

    def _is_outdated(self) -> bool:
        return self._attempt is not None and self._attempt.is_outdated

    def on_complete(
        self, completion: Callable[[Self], object], *, on: QueueReference | None = None
    ) -> Self:
        """Calls `completion(operation)` exactly once, on its own queue or else on `on`."""
        require_callable(completion, "a completion")
        _listeners.on_complete(Listener(self._record, completion, optional_queue(on)), self._keeper)
        return self

    def observe(
        self, observer: Callable[[Self, Event], object], *, on: QueueReference | None = None
    ) -> Self:
        """Calls `observer(operation, event)` for the present state, then for each event."""
        require_callable(observer, "an observer")
        _listeners.observe(Listener(self._record, observer, optional_queue(on)), self._keeper)
        return self

    def set_priority(self, priority: int) -> None:
        """Ready operations start highest first. The default is 0."""
        if not self._is_outdated():
            check(c.op_set_priority(self._handle, integer(priority, INT32, "priority")))

    def set_retry(self, retry: Retry) -> None:
        """Repeats an attempt that fails. A body gives up by setting `Retry(1)`."""
        if not self._is_outdated():
            _retry.configure(self._handle, retry)
            is_plain = retry.when is None and retry.pause is None
            self._record.retry = None if is_plain else (copy_context(), retry)

    def cancel(self, reason: BaseException | None = None, *, msg: object = ...) -> bool:
        """True if it will end as Cancelled, and False if it is too late. It never waits.

        `msg` is for `asyncio.gather` alone.
        """
        if msg is not ...:
            return self._cancel_for_gather(msg)
        if self._attempt is not None and self._attempt.is_outdated:
            return False
        if reason is None:
            code = c.op_cancel(self._handle)
        else:
            with as_error(require_exception(reason), self._record.exceptions) as error:
                code = c.op_cancel_with(self._handle, error)
        return succeeded(code, Code.ALREADY_FINISHED)

    @property
    @_interrupts.interruptible
    def is_cancelled(self) -> bool:
        """True once it was cancelled, or its attempt timed out or was followed by another."""
        cancelled, attempt = bool(c.op_is_cancelled(self._handle)), self._attempt
        return cancelled or (attempt is not None and (attempt.was_cancelled or attempt.is_outdated))

    @property
    def attempts(self) -> int:
        return self._attempt.number if self._attempt else c.op_attempts(self._handle)

    @property
    def dependencies(self) -> list["Operation[Any]"]:
        """What it needs and follows, in the order given, until its completions have run."""
        found = [record.kind._refer(record) for record, _ in self._record.dependencies or ()]
        return [dependency for dependency in found if dependency._handle]

    @property
    def parent(self) -> Any:
        """Its Compound; None if it has none, or that has ended and was dropped."""
        record = self._record.parent
        parent = record and record.kind._refer(record)
        return parent if parent and parent._handle else None


def adopting(handle: int, call: Call | None) -> Operation[Any]:
    """An Operation for a new handle that is sure to end."""
    operation: Operation[Any] = object.__new__(Operation)
    operation._adopt(handle, call)
    return operation


def calling(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Operation[Any]:
    """An operation whose body is `function(*arguments, **keywords)`."""
    if not callable(function):
        require_callable(function, "a body")
    operation: Operation[Any] = object.__new__(Operation)
    operation._adopt(c.op_create_async(RUN, None), (copy_context(), function, arguments, keywords))
    return operation


def handle_of(operation: Operation[Any]) -> int:
    if not isinstance(operation, Operation):
        raise TypeError(f"expected an Operation, not {type(operation).__name__}")
    return operation._handle


def _attempt_of_this_task() -> Attempt | None:
    task = asyncio.current_task() if _get_running_loop() else None
    return None if task is None else tasks.get(task)


def _inherited_waker() -> Waker | None:
    """What a body creates has the event loop of that body's operation."""
    creator = records.get(c.op_current())
    return creator.waker if creator else None


def _is_made_in_the_background() -> bool:
    """Work that the exit does not wait for must not be able to prolong it."""
    if handle := c.op_current():
        creator = records.get(handle) or _listeners.this_thread.listening
        return creator is not None and is_background(creator)
    if attempt := _attempt_of_this_task():
        return is_background(attempt.record)
    return threading.current_thread().daemon
