"""Knows whether the program still has a way to finish what it is to finish by hand."""

import concurrent.futures
import weakref
from collections.abc import Callable
from typing import Any

from . import _library as c
from ._attempt import Attempt
from ._record import Record

# The handle of each AsyncOperation and Promise object that is alive, by the object's identity.
finishers: dict[int, int] = {}


class WeakFuture(weakref.ref[concurrent.futures.Future[Any]]):
    """A thread's future that a body gave. Whoever is to finish it is what keeps it alive."""

    __hash__ = object.__hash__  # A plain one cannot be hashed once it is cleared.
    cancel_dropped: Callable[[], object]

    def cancel(self) -> None:
        if (future := self()) is None:
            self.cancel_dropped()
        else:
            future.cancel()


def handed_over(record: Record, attempt: Attempt | None) -> bool:
    """Only a finisher can end the attempt, which the program has been given."""
    if record.is_promise:
        return record.delegator is not None and hasattr(record.kind, "finish")
    if attempt is None or (attempt.has_handler and c.op_is_cancelled(record.handle)):
        return False  # The cancel handler is about to be given a finisher.
    return attempt.is_handed_over or type(attempt.future) is WeakFuture


def without_finisher(handed: dict[Record, Attempt | None]) -> list[Record]:
    kept = set(finishers.copy().values()) if handed else set()

    def has_one(record: Record, attempt: Attempt | None) -> bool:
        if type(future := attempt and attempt.future) is WeakFuture:
            return future() is not None
        can_be_found = record.queue and c.op_name(record.handle)
        return record.handle in kept or bool(can_be_found)

    # A finisher is also dropped once it has been used, so the attempt must still be open.
    return [
        each
        for each, attempt in handed.items()
        if not has_one(each, attempt) and each.attempt is attempt and handed_over(each, attempt)
    ]
