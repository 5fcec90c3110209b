"""What Python knows of an operation.

An Operation object is one of the program's references, so dropping the last one can abandon the
operation. A record holds no reference. It is listed in `records` until the operation's first
completion, which is always `END`, and then lasts as long as anything may read its result.

Any thread may use a record, with or without a GIL. Each change is one store, or one call on a
built-in container, and what is made on first use is published under one lock.
"""

from __future__ import annotations

import os
from _thread import RLock
from contextvars import Context
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from . import _library as c
from . import _retry
from ._keeper import Call, Holder, forget
from ._queue_state import QueueState
from ._translation import as_error
from ._waker import Waker

if TYPE_CHECKING:
    from ._attempt import Attempt

T = TypeVar("T")

_publishing = RLock()
os.register_at_fork(after_in_child=_publishing._at_fork_reinit)  # type: ignore[attr-defined]


class Record(Holder):
    """Most fields keep their defaults, which cost nothing to set up."""

    is_compound = False
    width = 0  # Of a compound.
    retry: tuple[Context, _retry.Retry] | None = None  # Only one that looks at exceptions.
    parent: Record | None = None
    dependencies: list[tuple[Record, bool]] | None = None  # True for those it needs.

    delegate: Record | None = None  # What this attempt ends with.
    delegator: Record | None = None

    exception: BaseException | None = None  # Made when it is first asked for.
    _exceptions: list[object] | None = None
    failures: list[object] | None = None  # Those of them that the next attempt outdates.
    completions: set[int] | None = None  # The keys of those that are due.
    cancel_message: object = None  # What `asyncio.gather` cancelled it with.

    # What the exit must know.
    is_promise = is_shielded = is_daemon = repeats = has_timeout = False
    is_doomed = False  # Its cancel is on the way, so it must not start.
    delay = 0.0
    key: str | None = None
    awaited = 0  # The handle for which its body is in a wait without a time limit.

    def __init__(self, handle: int, kind: type[Any], call: Call | None, waker: Waker | None):
        self.handle = handle
        self.kind = kind
        self.call = call
        self.link = None
        self.waker = waker  # Of the event loop for an awaitable that the body may give.
        self.queue: QueueState | None = None
        self.starts = 0
        self.attempt: Attempt | None = None  # Only while it is open, and if anything needs it.
        self.lock: RLock | None = None
        self.succeeded: bool | None = None  # None until it has ended.
        self.result: Any = None
        self.own_completions: set[int] | None = None  # Those of `completions` that have no `on`.

    def publish(self, field: str, value: T) -> T:
        """Sets a field that is None. Returns its value, which may be another thread's."""
        with _publishing:
            if (found := getattr(self, field)) is None:
                setattr(self, field, found := value)
        return found  # type: ignore[no-any-return]

    def require_lock(self) -> RLock:
        return self.lock or self.publish("lock", RLock())

    @property
    def exceptions(self) -> list[object]:
        """Keeps alive the exceptions that its error may include: its own, and relatives' lists."""
        return self._exceptions if self._exceptions is not None else self.publish("_exceptions", [])

    def own_failures(self) -> list[object]:
        empty: list[object] = []
        if (failures := self.publish("failures", empty)) is empty:
            self.exceptions.append(failures)
        return failures

    def add_dependency(self, dependency: Record, needed: bool) -> None:
        (self.dependencies or self.publish("dependencies", [])).append((dependency, needed))

    def was_added_to(self, queue: QueueState) -> None:
        self.queue = queue
        if self.repeats:
            queue.repeating.add(self.handle)
            if not self.repeats:  # It has ended meanwhile.
                queue.repeating.discard(self.handle)

    def set_repeats(self, repeats: bool) -> None:
        self.repeats = repeats
        if self.queue is not None and not repeats:
            self.queue.repeating.discard(self.handle)

    def value(self) -> Any:
        """Its result, which can be asked for a moment before `END` has run."""
        record = self
        while (delegate := record.delegate) is not None:
            record = delegate
        return record.result if record is self else record.value()

    def succeed(self, result: object) -> int:
        self.result = result
        return c.op_finish(self.handle, None)

    def end_as_cancelled(self) -> None:
        """In place of its body."""
        c.op_cancel(self.handle)
        c.op_finish(self.handle, None)

    def fail(self, exception: BaseException) -> int:
        if self.retry is not None and not self.refusal_of_finish():
            self.judge(exception)
        with as_error(exception, self.own_failures()) as error:
            return c.op_finish(self.handle, error)

    def refusal_of_finish(self) -> int:
        return c.op_set_result(self.handle, None, None)  # Refused just when finish is.

    def judge(self, exception: BaseException) -> None:
        if (chosen := self.retry) is not None:
            context, retry = chosen
            context.copy().run(_retry.judge, self.handle, retry, exception)

    def expect_completion(self, key: int, is_own: bool) -> None:
        self.publish("completions", set[int]()).add(key)
        if is_own:
            self.publish("own_completions", set[int]()).add(key)

    def completion_is_over(self, key: int) -> None:
        for keys in (self.completions, self.own_completions):
            if keys:
                keys.discard(key)
        if self.succeeded is not None:
            self.settle()

    def end(self, error: int) -> None:
        self.call = self.waker = self.attempt = self.retry = None
        if self.link is not None:
            forget(self)
        if self.repeats:
            self.set_repeats(False)
        if (delegate := self.delegate) is not None:
            self.result = delegate.value()
            self.delegate = delegate.delegator = None
        if error and (dependencies := self.dependencies):
            self.exceptions.extend([each.exceptions for each, needed in dependencies if needed])
        self.succeeded = not error
        if self in waiters or self.dependencies:
            self.settle()

    def settle(self) -> None:
        """Does what follows the end and the completions. It may be called more than once."""
        if self.dependencies and not self.completions:
            self.dependencies = None
        if not self.own_completions:
            for waiter in waiters.pop(self, ()):
                waiter.wake()


class Waiter(Protocol):
    def wake(self) -> None:
        """It may be called from any thread, and more than once."""


records: dict[int, Record] = {}
waiters: dict[Record, list[Waiter]] = {}  # Each is woken when its record settles.


def _end(handle: int, error: int) -> None:
    records.pop(handle).end(error)


END = c.callback(_end, 2)
