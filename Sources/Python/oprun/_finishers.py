"""Knows whether the program still has a way to finish what it is to finish by hand."""

import concurrent.futures
import weakref
from collections.abc import Callable
from typing import Any

from . import _library as c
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


def handed_over(record: Record) -> bool:
    """Only a finisher can end its attempt, which the program has been given."""
    if record.is_promise:
        return record.delegator is not None and hasattr(record.kind, "finish")
    attempt = record.attempt
    return attempt is not None and (attempt.is_handed_over or type(attempt.future) is WeakFuture)


def without_finisher(handed: list[Record]) -> list[Record]:
    kept = set(finishers.copy().values()) if handed else set()

    def has_one(record: Record) -> bool:
        if type(future := record.attempt and record.attempt.future) is WeakFuture:
            return future() is not None
        return record.handle in kept or bool(
            record.queue and c.op_name(record.handle)
        )  # For `find`.

    return [each for each in handed if not has_one(each)]
