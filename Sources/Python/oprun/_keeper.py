"""Lets the collector see that a promise, or an operation that was never added, has been dropped.

The runtime finds callbacks through tables, which keep them alive. A callback that names its own
operation would keep that alive too, and it would never be abandoned. So until the operation is
sure to end, the program's Operation owns its callbacks, through a keeper, and the tables lead to
them only weakly. Its finalizer gives them back.
"""

import contextlib
import gc
import time
import weakref
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

# A context and a function; for a body, also its arguments and keywords.
Call = tuple[Any, ...]


class Holder:
    """Something that the tables lead to. While `link` is set, a keeper has its call."""

    __slots__ = ("call", "link")
    call: Call | None
    link: "_Link | None"


class _Link(weakref.ref["Keeper"]):
    """The collector clears it before it runs the finalizer, and a callback may come in between."""

    __hash__ = object.__hash__  # A plain one cannot be hashed once it is cleared.
    overdue: deque[Callable[[], object]] | None = None
    is_finalized = False

    def has_calls(self) -> bool:
        keeper = self()
        return keeper is not None and bool(keeper.calls)

    def catch_up(self) -> None:
        while self.overdue:
            with contextlib.suppress(IndexError):  # Another thread took the last.
                self.overdue.popleft()()


class Keeper:
    __slots__ = ("__weakref__", "calls", "is_open", "link")

    def __init__(self) -> None:
        self.calls: dict[Holder, Call] = {}
        self.link = _Link(self)
        self.is_open = True

    def keep(self, holder: Holder) -> None:
        if self.is_open and (call := holder.call) is not None:
            self.calls[holder] = call
            holder.link = self.link
            holder.call = None

    def note_dependent(self) -> None:
        if self.is_open:
            _depended_on.add(self.link)

    def give_back(self) -> list[Holder]:
        self.is_open = False
        if _depended_on:
            _depended_on.discard(self.link)
        holders = list(self.calls)
        for holder in holders:
            if holder.link is self.link and (call := self.calls.get(holder)):
                holder.call = call
                holder.link = None
            self.calls.pop(holder, None)
        return holders

    def finalize(self) -> bool:
        """True if it still had calls."""
        if not (self.is_open or self.calls):
            return False
        had_calls = bool(self.give_back())
        self.link.is_finalized = True
        self.link.catch_up()
        return had_calls


def fetch(holder: Holder, callback: Callable[..., object], *arguments: int) -> Call | None:
    """The holder's call. None if it has none, or if `callback` will be called again for it."""
    while (call := holder.call) is None and (link := holder.link) is not None:
        if (keeper := link()) is None:
            if holder.link is not link:  # The call was given back, so no finalizer will catch up.
                continue
            vars(link).setdefault("overdue", deque()).append(partial(callback, *arguments))
            if link.is_finalized:
                link.catch_up()
            return None
        if call := keeper.calls.get(holder):
            break
    return call or holder.call


def forget(holder: Holder) -> None:
    link, holder.link, holder.call = holder.link, None, None
    if link is not None and (keeper := link()) is not None:
        keeper.calls.pop(holder, None)


_depended_on: set[_Link] = set()  # The open keepers of operations that have dependents.
_next_look = 0.0


def look_for_dropped(is_wanted: bool = False) -> None:
    """A program that only waits allocates nothing, so the collector would never run by itself."""
    global _next_look
    if (now := time.monotonic()) < _next_look or not gc.isenabled():
        return
    if is_wanted or any(link.has_calls() for link in list(_depended_on)):
        before = time.thread_time()
        gc.collect()
        _next_look = now + max(1.0, 50 * (time.thread_time() - before))
