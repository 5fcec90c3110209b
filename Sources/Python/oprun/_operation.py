"""Operations."""

import asyncio
import functools
import sys
from asyncio import _get_running_loop
from collections.abc import Callable, Coroutine, Generator, Iterable
from typing import Any, Generic, NamedTuple, Self, TypedDict, TypeVar, Unpack, cast, overload

from . import _arguments, _interrupts
from . import _library as c
from ._arguments import INT32, UINT32, integer, milliseconds, require_callable
from ._bodies import RUN
from ._draining import Waker, wake
from ._errors import Cancelled, Code, check, created, refusal, succeeded
from ._handle import QueueReference, Reference, optional_queue
from ._record import END, Record, records, this_thread
from ._states import Event, State
from ._translation import as_error, as_exception, describe

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Retry(NamedTuple):
    """Up to `attempts` in all. The pause between them doubles, with jitter."""

    attempts: int
    first_pause: float = 0.1
    max_pause: float | None = 30.0


class Options(TypedDict, total=False):
    """The keywords that an operation is created with. Times are in seconds."""

    name: str | None
    needs: Iterable["Operation[Any]"]
    follows: Iterable["Operation[Any]"]
    priority: int
    delay: float
    timeout: float | None
    retry: Retry | None


class Operation(Reference, Generic[T_co]):
    """Work that ends with what `body(operation)` returns or raises.

    A body that gives a coroutine keeps its slot until that ends. With no body, it is a join or
    a timer.
    """

    __slots__ = ("_record",)
    _record: Record

    @overload
    def __init__(self: "Operation[None]", body: None = None, **options: Unpack[Options]): ...
    @overload
    def __init__(
        self, body: Callable[[Any], Coroutine[Any, Any, T_co]], **options: Unpack[Options]
    ): ...
    @overload
    def __init__(self, body: Callable[[Any], T_co], **options: Unpack[Options]): ...
    def __init__(self, body: Callable[[Any], Any] | None = None, **options: Unpack[Options]):
        record = Record()
        if body is None:
            self._adopt(c.op_create(None, 0), record)
        else:
            require_callable(body, "a body")
            self._adopt_body(lambda: call_with(body, record), record)
        self._configure(**options)

    def _adopt(self, handle: int, record: Record) -> None:
        self._handle = record.handle = created(handle)
        self._record = records[handle] = record
        record.kind = type(self)
        if code := c.op_on_complete(handle, None, END, None):
            del records[handle]
            check(code)

    def _adopt_body(self, body: Callable[[], Any], record: Record) -> None:
        record.call = body, (), {}, _get_running_loop()
        self._adopt(c.op_create_async(RUN, None), record)

    def _configure(
        self,
        *,
        name: str | None = None,
        needs: Iterable["Operation[Any]"] = (),
        follows: Iterable["Operation[Any]"] = (),
        priority: int = 0,
        delay: float = 0,
        timeout: float | None = None,
        retry: Retry | None = None,
    ) -> None:
        if name is not None:
            check(c.op_set_name(self._handle, _arguments.name(name)))
        self.needs(*needs).follows(*follows)
        if priority:
            self.set_priority(priority)
        if delay:
            check(c.op_set_delay(self._handle, milliseconds(delay, "delay")))
        if timeout is not None:
            self.set_timeout(timeout)
        if retry is not None:
            self.set_retry(retry)

    def __del__(self, is_finalizing: c.Int = sys.is_finalizing) -> None:
        if not is_finalizing() and hasattr(self, "_handle"):
            c.op_release(self._handle)

    def __repr__(self) -> str:
        state = c.op_state(self._handle)
        label = hex(self._handle) if self.name is None else repr(self.name)
        return f"<{type(self).__name__} {label} {State(state).name if state else 'INHERITED'}>"

    # Before it is added.

    def needs(self, *dependencies: "Operation[Any]") -> Self:
        """It starts once these have succeeded. If one does not, it never runs."""
        for dependency in dependencies:
            check(c.op_needs(self._handle, handle_of(dependency)))
            self._record.add_dependency(dependency._record, needed=True)
        return self

    def follows(self, *dependencies: "Operation[Any]") -> Self:
        """It starts once these have ended in any way."""
        for dependency in dependencies:
            check(c.op_follows(self._handle, handle_of(dependency)))
            self._record.add_dependency(dependency._record, needed=False)
        return self

    def set_timeout(self, timeout: float | None) -> None:
        """Cancels each attempt this long after it starts; a promise, this long from now."""
        check(c.op_set_timeout(self._handle, milliseconds(timeout, "timeout")))

    def start(self) -> Self:
        """Instead of adding it: runs the body now, on this thread."""
        check(_interrupts.host(c.op_start, self._handle))
        return self

    # While it runs.

    def on_cancel(self, handler: Callable[[Self], object] | None) -> None:
        """Sets, replaces or removes the cancel handler, which runs at most once."""
        record = self._record
        if record.task is not None:
            raise RuntimeError("a coroutine has no cancel handler: catch CancelledError instead")
        if handler is None:
            record.set_cancel_handler(None)
        else:
            require_callable(handler, "a cancel handler")
            record.set_cancel_handler(lambda: call_with(handler, record))

    @property
    def progress(self) -> float:
        """From 0 to 1. A body sets it; a compound's is the mean of its children's."""
        return c.op_progress(self._handle)

    @progress.setter
    def progress(self, fraction: float) -> None:
        check(c.op_set_progress(self._handle, float(fraction)))

    # At any time.

    def on_complete(
        self, completion: Callable[[Self], object], *, on: QueueReference | None = None
    ) -> Self:
        """Calls `completion(operation)` exactly once, on its own queue or else on `on`."""
        require_callable(completion, "a completion")
        record = self._record
        record.on_complete(lambda: call_with(completion, record), optional_queue(on))
        return self

    def observe(
        self, observer: Callable[[Self, Event], object], *, on: QueueReference | None = None
    ) -> Self:
        """Calls `observer(operation, event)` for the present state, then for each event."""
        require_callable(observer, "an observer")
        record = self._record
        record.observe(lambda event: call_with(observer, record, Event(event)), optional_queue(on))
        return self

    def set_priority(self, priority: int) -> None:
        """Ready operations start highest first. The default is 0."""
        check(c.op_set_priority(self._handle, integer(priority, INT32, "priority")))

    def set_retry(self, retry: Retry) -> None:
        """Repeats an attempt that fails. A body gives up by setting `Retry(1)`."""
        if not isinstance(retry, Retry):
            raise TypeError(f"expected a Retry, not {type(retry).__name__}")
        attempts = integer(retry.attempts, UINT32[1:], "attempts")
        first = milliseconds(retry.first_pause, "first_pause")
        longest = milliseconds(retry.max_pause, "max_pause")
        check(c.op_set_retry(self._handle, attempts, first, longest))

    def cancel(self, reason: BaseException | None = None) -> bool:
        """True if it will end as Cancelled, and False if it is too late. It never waits."""
        if reason is None:
            code = c.op_cancel(self._handle)
        else:
            with as_error(require_exception(reason), self._record.exceptions) as error:
                code = c.op_cancel_with(self._handle, error)
        return succeeded(code, Code.ALREADY_FINISHED)

    def wait(self, timeout: float | None = None) -> bool:
        """Waits until it has ended and its completions have run. False if the time runs out."""
        code = _interrupts.wait(c.op_wait, self._handle, timeout)
        return code == Code.FAILED or succeeded(code, Code.NOT_FINISHED)

    def result(self, timeout: float | None = None) -> T_co:
        """Waits, then returns its result or raises its exception."""
        record = self._record
        if record.succeeded and not record.completions_due:
            result: T_co = record.result
            return result
        self._wait_for_outcome(timeout)
        return self._outcome()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Waits, then returns its exception, or None if it succeeded."""
        self._wait_for_outcome(timeout)
        return self._exception()

    def describe_error(self) -> str:
        """Its tree of errors, one a line, with the operations' names. Empty for success."""
        error = c.op_error(self._handle)
        return describe(error) if error else ""

    def __await__(self) -> Generator[Any, None, T_co]:
        """Cancelling the task cancels the operation, and the other way round."""
        if self._record.succeeded is None or self._record.completions_due:
            event_loop = asyncio.get_running_loop()
            ended = event_loop.create_future()
            self._record.on_complete(functools.partial(wake, ended), Waker.of(event_loop).handle)
            try:
                yield from ended
            except asyncio.CancelledError:
                self.cancel()
                raise
        if isinstance(exception := self._exception(), Cancelled):
            raise asyncio.CancelledError(str(exception)) from exception
        return self._outcome()

    def _wait_for_outcome(self, timeout: float | None) -> None:
        # The outcome is readable before the completions have run, and the caller may be one.
        if this_thread.listeners and self.done():
            return
        if self._record.succeeded is None:
            _interrupts.let_backlog_advance(self._record.queue, timeout)
        code = _interrupts.wait(c.op_wait, self._handle, timeout)
        if code in (0, Code.FAILED) or self.done():
            return
        raise TimeoutError(f"{self!r} is not done") if code == Code.NOT_FINISHED else refusal(code)

    def _exception(self) -> BaseException | None:
        record = self._record
        if not record.succeeded and record.exception is None and (e := c.op_error(self._handle)):
            record.exception = as_exception(e)
        return record.exception

    def _outcome(self) -> T_co:
        if (exception := self._exception()) is not None:
            raise exception
        return cast(T_co, self._record.value())

    def done(self) -> bool:
        return c.op_state(self._handle) == State.FINISHED

    @property
    def state(self) -> State:
        if state := c.op_state(self._handle):
            return State(state)
        raise refusal(Code.BAD_HANDLE)

    @property
    @_interrupts.interruptible
    def is_cancelled(self) -> bool:
        """True once it was cancelled or its attempt timed out. A long body should look."""
        return bool(c.op_is_cancelled(self._handle))

    @property
    def attempts(self) -> int:
        return c.op_attempts(self._handle)

    @property
    def name(self) -> str | None:
        return _arguments.decode(c.op_name(self._handle))

    @property
    def partial_result(self) -> T_co | None:
        """What the body returned, even if the operation was cancelled or timed out meanwhile."""
        return cast(T_co, self._record.result)

    @property
    def dependencies(self) -> list["Operation[Any]"]:
        """What it needs and follows, in the order given, until its completions have run."""
        found = [reference(record) for record, _ in self._record.dependencies or ()]
        return [dependency for dependency in found if dependency._handle]

    @property
    def parent(self) -> Any:
        """Its Compound; None if it has none, or that has ended and was dropped."""
        parent = self._record.parent and reference(self._record.parent)
        return parent if parent and parent._handle else None


def reference(record: Record) -> Any:
    """A new Operation for a record. Its handle is 0 if the operation has been freed."""
    operation: Operation[Any] = object.__new__(record.kind)
    operation._record = record
    operation._handle = c.op_retain(record.handle)
    return operation


def call_with(function: Callable[..., T], record: Record, *more: object) -> T:
    """Calls one of the program's callbacks, with its operation."""
    return cast(T, _interrupts.call_program(function, (reference(record), *more), {}))


def calling(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Operation[Any]:
    """An operation whose body is `function(*arguments, **keywords)`."""
    require_callable(function, "a body")
    record = Record((function, arguments, keywords, _get_running_loop()))
    operation: Operation[Any] = object.__new__(Operation)
    operation._adopt(c.op_create_async(RUN, None), record)
    return operation


def handle_of(operation: Operation[Any]) -> int:
    if not isinstance(operation, Operation):
        raise TypeError(f"expected an Operation, not {type(operation).__name__}")
    return operation._handle


def require_exception(exception: BaseException) -> BaseException:
    if not isinstance(exception, BaseException):
        raise TypeError(f"expected an exception, not {type(exception).__name__}")
    return exception
