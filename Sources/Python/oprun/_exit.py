"""What happens at the interpreter's exit, and after a fork.

The work is finished first, as an executor's is. Then what is left is cancelled, until no worker has
a reason to enter Python, which cannot be entered once it is finalized. The pool itself goes on, as
C code may be using it.
"""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from . import _executor, _process, _tools, pool
from . import _library as c
from ._awaitables import abandon
from ._finishers import without_finisher
from ._keeper import look_for_dropped
from ._lent import run_ready_callbacks
from ._listeners import listeners
from ._queue import queues
from ._queue_state import BY_HAND, LentState, QueueState, states
from ._record import Record, records
from ._states import State
from ._unfinished import Survey, is_background, is_reached_by_cancel_all, lineage
from ._waiting import SLICE

# How long cancelled bodies have to return. After that they are left, as daemon threads are.
_GRACE = 1.0
# How long nothing must change before work counts as stuck.
_SETTLE = 0.05
_FIRST_PAUSE = 0.001

_has_failed = False
_to_be_joined: set[threading.Thread] = set()


def _before_threads_are_joined() -> None:
    """Other threads may still resume a queue or finish a promise, so nothing is stuck yet."""
    _process.is_exiting = True
    try:
        if _ended_by_exception():
            _fail()
        _finish(_SETTLE)
    except BaseException:  # Such as Ctrl-C.
        _fail()
        raise
    finally:
        _to_be_joined.update(each for each in threading.enumerate() if not each.daemon)
        _to_be_joined.difference_update([threading.main_thread(), threading.current_thread()])
        _executor.finish_all()


def _after_threads_are_joined() -> None:
    _process.is_exiting = True
    try:
        if _to_be_joined.intersection(threading.enumerate()):  # Ctrl-C has cut the joins short.
            _fail()
        _finish_or_cancel()
    except BaseException:
        if not _has_failed:
            _fail()
            _finish_or_cancel()  # What is shielded.
        raise
    finally:
        _stop()


def _finish_or_cancel() -> None:
    cancelled: set[Record] = set()
    patience = _SETTLE
    while stuck := _finish(patience):
        if causes := _causes(stuck, cancelled):
            patience = _SETTLE
        elif _abandon(each for each in stuck.wanted & cancelled if stuck.is_open(each)):
            patience = _SETTLE
            continue
        elif patience < _GRACE:
            patience = _GRACE  # It may be a circular wait, or only a slow machine.
            continue
        elif not (causes := list(stuck.wanted - cancelled)):
            break
        cancelled.update(causes)
        _cancel(causes)


def _ended_by_exception() -> bool:
    """Only an exception that nothing caught has a traceback that begins in the outermost frame."""
    traceback = getattr(sys, "last_traceback", None)
    return traceback is not None and traceback.tb_frame.f_back is None and not hasattr(sys, "ps1")


def _fail() -> None:
    global _has_failed
    _has_failed = True
    _doom(filter(is_reached_by_cancel_all, records.copy().values()))
    for state in _live_states():
        c.queue_cancel_all(state.handle)
    _cancel(each for each in records.copy().values() if each.queue is BY_HAND)


def _is_goal(record: Record) -> bool:
    if _has_failed:
        is_added = record.is_shielded and any(each.queue for each in lineage(record))
    else:
        is_added = record.queue is not None
    return is_added and not is_background(record)


def _surveys(is_goal: Callable[[Record], bool]) -> Iterator[Survey]:
    delays: dict[int, float] = {}
    pause = _FIRST_PAUSE
    while True:
        began = time.thread_time()
        survey = Survey(is_goal, delays)
        if _end_what_has_no_finisher(survey):
            pause = _FIRST_PAUSE  # The next in its slot may be no better.
        yield survey
        # Surveys of a long backlog must leave the work most of the GIL.
        time.sleep(max(pause, 4 * (time.thread_time() - began)))
        pause = min(2 * pause, SLICE / 2)


def _end_what_has_no_finisher(survey: Survey) -> bool:
    if not (orphans := without_finisher(survey.handed_over)):
        if survey.handed_over:
            look_for_dropped(is_wanted=True)
        return False
    # The cancel handler is given a finisher, so only a later look can tell that it is lost too.
    was_cancelled = [each for each in orphans if c.op_is_cancelled(each.handle)]
    fresh = [each for each in orphans if not c.op_is_cancelled(each.handle)]
    for record in fresh:
        c.op_cancel(record.handle)
    return _abandon(was_cancelled) or bool(fresh)


def _finish(patience: float) -> Survey | None:
    """Waits for the goals. If they get stuck, it returns what it saw last."""
    seen: object = None
    changed = time.monotonic()
    for survey in _surveys(_is_goal):
        is_ending = not _has_failed and not all(map(is_background, survey.ending))
        if not (survey.wanted or is_ending):
            break
        if (is_ending and survey.sleepers is None) or any(map(survey.is_busy, survey.wanted)):
            seen = None
            continue
        previous = seen
        progress = {each: survey.states[each] for each in survey.wanted if not each.repeats}
        is_up_to_threads = is_ending or any(map(survey.is_open, progress))
        seen = progress, is_up_to_threads and survey.sleepers
        if seen != previous:
            changed = time.monotonic()
        elif time.monotonic() - changed >= patience:
            return survey
    return None


def _causes(survey: Survey, cancelled: set[Record]) -> list[Record]:
    """What keeps the goals from going on."""
    left = [each for each, state in survey.states.items() if state > State.CREATED]
    left = [each for each in left if each not in cancelled]
    wanted = [each for each in left if each in survey.wanted]
    return (
        [each for each in left if is_background(each)]
        or [each for each in wanted if survey.is_stranded(each)]
        or [each for each in wanted if survey.is_open(each) and not each.awaited]
    )


def _abandon(doomed: Iterable[Record]) -> bool:
    """Ends the attempts that a cancel did not, for the work behind them. False if there is none."""
    attempts = [attempt for each in doomed if (attempt := each.attempt) and not attempt.is_over]
    attempts = [each for each in attempts if each.is_handed_over or each.future or each.waker]
    for attempt in attempts:
        abandon(attempt)
    return any(each.is_over for each in attempts)


def _doom(doomed: Iterable[Record]) -> list[Record]:
    """All before any is cancelled, as the end of one could start another."""
    marked = list(doomed)
    for record in marked:
        record.is_doomed = True
    return marked


def _added() -> list[Record]:
    return [each for each in records.copy().values() if c.op_state(each.handle) > State.CREATED]


def _cancel(doomed: Iterable[Record]) -> None:
    for record in _doom(doomed):
        c.op_cancel(record.handle)
    for state in _live_states():
        if isinstance(state, LentState) and _is_deserted(state):
            c.queue_cancel_all(state.handle)
            run_ready_callbacks(state)


def _is_deserted(state: LentState) -> bool:
    owner = state.owner
    is_taken = owner is not None and owner.is_alive() and owner is not threading.current_thread()
    return not (is_taken or state.has_threads()) and c.queue_wait(state.handle, 0) != 0


def _stop() -> None:
    try:
        _doom(_added())
        pooled = [state for state in _live_states() if not isinstance(state, LentState)]
        # All first, or what repeats would end with success, and what adds work with `Closed`.
        for state in pooled:
            c.queue_cancel_all(state.handle)
        for state in pooled:
            c.queue_close(state.handle)
        left = _added()
        _cancel(left)
        _wait_while_any_ends({*left, *(each.record for each in listeners.copy().values())})
    finally:
        _process.has_stopped = True
        pool._remove_all_hooks()


def _wait_while_any_ends(left: set[Record]) -> None:
    deadline, count = 0.0, -1
    for survey in _surveys(left.__contains__):
        running = [each for each in survey.wanted if survey.may_call_back(each)]
        if count != (count := len(running) + len(left.intersection(survey.ending))):
            deadline = time.monotonic() + _GRACE
        if not count or time.monotonic() >= deadline:
            return


def _live_states() -> list[QueueState]:
    # Other threads may be making queues, and only `valuerefs` copies in one step.
    return [state for reference in states.valuerefs() if (state := reference()) is not None]


def _forget_the_parent() -> None:
    """Its records stay: freeing them would run the finalizers of the parent's objects."""
    _process.was_forked = True
    queues.clear()
    states.clear()
    _tools.workers.clear()
    _executor.forget_all()


# As for ThreadPoolExecutor, this comes before any atexit handler, and in multiprocessing too.
threading._register_atexit(_before_threads_are_joined)  # type: ignore[attr-defined]
atexit.register(_after_threads_are_joined)
os.register_at_fork(after_in_child=_forget_the_parent)
