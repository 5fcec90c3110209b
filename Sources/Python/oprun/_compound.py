"""Compound operations."""

import enum
import threading
from typing import Any, Unpack, cast

from . import _library as c
from ._arguments import DEFAULT_WIDTH, UINT32, integer
from ._container import AnyOperation, Container
from ._errors import check
from ._handle import QueueReference, optional_queue
from ._operation import Operation, Options, handle_of
from ._queue_state import QueueState
from ._record import Record


class Policy(enum.IntEnum):
    RUN_ALL = -1  # Every child runs.
    STOP_ON_ERROR = -2  # The first error cancels the children that have not started.
    CANCEL_ON_ERROR = -3  # The first error cancels all the other children.
    CANCEL_ON_SUCCESS = -4  # The first success cancels them, and supplies the result.


class _CompoundRecord(Record):
    is_compound = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.policy = Policy.RUN_ALL
        self.children: list[Record] = []
        # The compound may end between accepting a child and our listing it.
        self.children_lock = threading.RLock()

    def add(self, child: Record, queue: QueueState | None) -> None:
        with self.children_lock:
            previous = child.parent
            child.parent = previous or self  # Its body may look before the call returns.
            if code := c.compound_add(self.handle, child.handle, queue and queue.handle):
                child.parent = previous
                check(code)
            self.children.append(child)
            child.exceptions.append(self.exceptions)  # For the reason of a cancel.
        if queue is not None:
            child.was_added_to(queue)

    def value(self) -> Any:
        with self.children_lock:
            if self.succeeded is not None:
                return self.result
            if self.policy is Policy.CANCEL_ON_SUCCESS:
                return next((child.result for child in self.children if child.succeeded), None)
            return [child.result for child in self.children]

    def end(self, error: int) -> None:
        with self.children_lock:
            self.result = self.value()
            if error:
                self.exceptions.extend(child.exceptions for child in self.children)
            self.children = []
            super().end(error)


class Compound(Operation[Any], Container):
    """An operation that holds one slot of its queue, and runs up to `width` children at a time.

    Fill it, then add it. Its result is the list of its children's, in the order in which they
    were added; with CANCEL_ON_SUCCESS, the winner's alone. It fails with an exception group.
    """

    __slots__ = ()

    def __init__(
        self,
        width: int = DEFAULT_WIDTH,
        policy: Policy = Policy.RUN_ALL,
        **options: Unpack[Options],
    ) -> None:
        policy = Policy(policy)
        handle = c.compound_create(width := integer(width, UINT32, "width"), policy)
        self._create(handle, None, options, _CompoundRecord)
        cast(_CompoundRecord, self._record).policy = policy
        self._record.width = width

    def add(self, child: AnyOperation, /, *, on: QueueReference | None = None) -> AnyOperation:
        """Adds a child, and returns it. With `on`, it runs there and needs a slot of both."""
        handle_of(child)
        record = child._record
        cast(_CompoundRecord, self._record).add(record, optional_queue(on))
        if not record.is_promise:
            # The child is now abandoned if the compound is, which its callbacks may name.
            holders = [record] if child._keeper is None else child._keeper.give_back()
            if self._keeper is not None and self._keeper.is_open:
                for holder in holders:
                    self._keeper.keep(holder)
        return child
