"""Tells, at the interpreter's exit, which work is worth waiting for and whether it can go on."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from . import _finishers, _threads
from . import _library as c
from ._attempt import Attempt
from ._listeners import listeners, noting_departures
from ._queue_state import QueueState
from ._record import Record, records
from ._states import State


def lineage(record: Record | None) -> Iterator[Record]:
    """The operation, and those in whose slots it runs, up to the first that has a queue."""
    while record is not None:
        yield record
        record = None if record.queue else record.parent or record.delegator


def is_background(record: Record) -> bool:
    return any(
        each.repeats or each.is_daemon or (each.queue is not None and each.queue.is_daemon)
        for each in lineage(record)
    )


def is_reached_by_cancel_all(record: Record) -> bool:
    """If in doubt, False."""
    while not record.is_shielded:
        if (above := record.parent or record.delegator) is None:
            return record.queue is not None
        record = above
    return False


def _state(record: Record) -> int:
    """0 if it was inherited through a fork. The runtime says the same once it is freed."""
    return c.op_state(record.handle) or (0 if record.succeeded is None else State.FINISHED)


def _will_time_out(record: Record | None) -> bool:
    """Its attempt has a timeout to come, or something above it has."""
    while record is not None:
        if record.has_timeout and not c.op_is_cancelled(record.handle):
            return True
        record = record.delegator or record.parent
    return False


class Survey:
    """One look at the operations that have not ended.

    `wanted` holds those for which `is_goal` holds, and all that they wait for. `delays` is kept
    from one survey to the next: it holds when each delay is over at the latest.
    """

    def __init__(self, is_goal: Callable[[Record], bool], delays: dict[int, float]) -> None:
        self.delays = delays
        self._queues: dict[Record, QueueState | None] = {}
        # What ends during the look must count, as it may have added work that the look missed.
        with noting_departures() as departed:
            self.states = {each: at for each in records.copy().values() if (at := _state(each))}
            # Operations that have ended, and whose completions or observers can still run.
            self.ending = [
                each.record
                for each in listeners.copy().values()
                if c.op_state(each.record.handle) == State.FINISHED
                and self._has_threads(each.on or self.queue_of(each.record))
            ]
        self.ending += departed
        self._children: dict[Record, list[Record]] = {}
        for record in self.states:
            if record.parent is not None:
                self._children.setdefault(record.parent, []).append(record)
        self.wanted = self._with_what_they_wait_for(filter(is_goal, self.states))

    def queue_of(self, record: Record) -> QueueState | None:
        """The queue whose threads it runs on."""
        path = []
        for each in lineage(record):
            path.append(each)
            if (queue := self._queues.get(each, each.queue)) or each in self._queues:
                break
        self._queues.update(dict.fromkeys(path, queue))
        return queue

    def may_call_back(self, record: Record) -> bool:
        """A thread may yet run its callbacks."""
        queue = self.queue_of(record)
        is_held = queue is None and record.parent is not None  # Until its compound is added.
        return self.states[record] > State.CREATED and not is_held and self._has_threads(queue)

    def is_stranded(self, record: Record) -> bool:
        """It needs something that only the program could supply."""
        if record.is_promise:
            return True
        if any(self.states.get(each) == State.CREATED for each, _ in record.dependencies or ()):
            return True
        return not self._has_threads(self.queue_of(record)) or self._is_suspended(record)

    def is_open(self, record: Record) -> bool:
        """Its attempt is in the program's hands: in its body, or in what that began."""
        if self.states[record] != State.RUNNING or record in self._resting:
            return False
        return not (record.is_compound or record.delegate in self.states)

    def is_busy(self, record: Record) -> bool:
        """It may get further by itself. Between two steps, work may briefly seem not to."""
        state = self.states[record]
        if record.repeats and not c.op_is_cancelled(record.handle):
            return False  # It never gets to an end.
        if record.is_promise and state != State.FINISHED:
            # A body has handed it to its I/O, or waits for it.
            is_expected = record.delegator is not None or record.handle in self._awaited
            return is_expected and self._may_end(record)
        if not self._has_threads(self.queue_of(record)) or self._is_suspended(record):
            return False
        if state == State.READY or record in self._resting:
            is_held_up = record.queue in self._held or record.parent in self._held
            return not is_held_up or self._has_room(record)
        if state == State.RUNNING:
            return self._may_end(record)
        if state == State.FINISHED:  # A body that never returns can keep its completions out.
            return self.sleepers is None
        return state == State.WAITING and self._is_delayed(record)

    @cached_property
    def sleepers(self) -> dict[int, str] | None:
        """None while a thread or a timer may yet run the program. See `_threads.asleep`."""
        return None if any(map(self._is_coming, self.states)) else _threads.asleep()

    @cached_property
    def handed_over(self) -> dict[Record, Attempt | None]:
        """Those that are wanted, and that nothing but a finisher or a cancel will end."""
        return {
            each: attempt
            for each in self.wanted
            if _finishers.handed_over(each, attempt := each.attempt)
            and self.is_open(each)
            and not _will_time_out(each)
        }

    def _may_end(self, record: Record) -> bool:
        waker = (attempt := record.attempt) and attempt.waker
        if not self.is_open(record) or (waker and not waker.is_running()):
            return False
        return self.sleepers is None

    def _is_coming(self, record: Record) -> bool:
        """The runtime will do something for it, with no help from the program."""
        state = self.states[record]
        if not self._has_threads(self.queue_of(record)):
            return False
        if state == State.READY or record in self._resting:
            return not self._is_suspended(record) and self._has_room(record)
        if state == State.RUNNING:
            return record.has_timeout and not c.op_is_cancelled(record.handle)
        if state == State.FINISHED:
            return self._has_room(record)
        return state == State.WAITING and self._is_delayed(record)

    @cached_property
    def _resting(self) -> set[Record]:
        """Those that are between two attempts."""
        return {
            each
            for each, state in self.states.items()
            if state == State.RUNNING
            and each.attempt is None
            and not (each.is_compound or each.is_promise or each.delegate in self.states)
            and each.refusal_of_finish()
        }

    @cached_property
    def _holders(self) -> list[Record]:
        """Those that have a slot. A child with `on` takes its compound's first."""
        return [
            each
            for each, state in self.states.items()
            if (state == State.RUNNING and not (each.is_promise or each in self._resting))
            or (state == State.READY and each.parent and each.queue)
        ]

    @cached_property
    def _taken(self) -> Counter[object]:
        """The slots and keys that are taken in each queue and compound."""
        taken = Counter[object]()
        for record in {*self._holders, *self.ending}:
            is_ready = self.states.get(record) == State.READY
            taken.update([record.parent] if is_ready else [record.parent, record.queue])
            if record.key is not None and not is_ready:
                taken[record.queue or record.parent, record.key] += 1
        return taken

    @cached_property
    def _held(self) -> set[object]:
        """The queues and compounds in which a slot is held by something that may never end."""
        stuck = [each for each in self._holders if self._may_hold_up(each)]
        if self.ending and self.sleepers is not None:
            stuck += self.ending
        return {place for each in stuck for place in (each.queue, each.parent) if place}

    @cached_property
    def _awaited(self) -> set[int]:
        return {each.awaited for each in self.wanted}

    def _may_hold_up(self, record: Record) -> bool:
        if self.states[record] == State.READY:
            return self._is_suspended(record) or self.sleepers is not None
        return not self._may_end(record)

    def _has_room(self, record: Record) -> bool:
        """If in doubt, False."""
        queue, parent, taken = record.queue, record.parent, self._taken
        if taken[queue or parent, record.key] or (queue and 0 < queue.width <= taken[queue]):
            return False
        is_counted = queue is not None and record not in self._resting
        return not (parent and 0 < parent.width <= taken[parent] - is_counted)

    def _is_suspended(self, record: Record) -> bool:
        if record.queue is None or not record.queue.is_suspended:
            return False
        return self.states[record] < State.RUNNING or record in self._resting

    def _has_threads(self, queue: QueueState | None) -> bool:
        return queue is None or queue.has_threads()

    def _is_delayed(self, record: Record) -> bool:
        if not record.delay or any(each in self.states for each, _ in record.dependencies or ()):
            return False
        if record.parent is not None and self.states.get(record.parent) != State.RUNNING:
            return False
        now = time.monotonic()
        return now < self.delays.setdefault(record.handle, now + record.delay)

    def _with_what_they_wait_for(self, goals: Iterable[Record]) -> set[Record]:
        wanted, stack = set[Record](), list[Record | None](goals)
        while stack:
            record = stack.pop()
            if record is not None and record in self.states and record not in wanted:
                wanted.add(record)
                stack += [each for each, _ in record.dependencies or ()]
                stack += [record.parent, record.delegate, records.get(record.awaited)]
                stack += self._children.get(record, ())
        return wanted
