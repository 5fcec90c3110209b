"""Parallel loops."""

import inspect
from collections.abc import Callable
from contextvars import Context, copy_context
from typing import Unpack

from . import _interrupts, _process
from . import _library as c
from ._arguments import DEFAULT_WIDTH, SIZE, UINT32, integer, require_callable
from ._awaitables import discard
from ._errors import check
from ._keeper import fetch
from ._operation import Operation, Options
from ._record import records

Body = Callable[[range], object]

# oprun_apply cannot be stopped, so a failure has to skip each of its pieces. We split them further.
_MOST_PIECES = 4096
# Each call of parallel_for: its context, body and grain, and the exceptions of its pieces.
_loops: dict[int, tuple[Context, Body, int, list[BaseException]]] = {}


def parallel_for(body: Body, count: int, *, grain: int = 0) -> None:
    """Calls `body(piece)` on ranges that cover `range(count)`, here and on idle workers.

    A piece is at most `grain` long; with 0, the runtime chooses. The first exception skips the
    pieces that have not begun, and is raised once the others have returned.
    """
    require_callable(body, "a body")
    count, grain = integer(count, SIZE, "count"), integer(grain, SIZE, "grain")
    _process.require_running("run a parallel loop")
    key = c.new_key()
    failures: list[BaseException] = []
    _loops[key] = copy_context(), body, grain, failures
    batch = grain and grain * max(1, count // grain // _MOST_PIECES)
    try:
        check(_interrupts.host(c.apply, count, batch, _LOOP_PIECE, key))
        if failures:
            raise failures[0]
    finally:
        del _loops[key]
        failures.clear()  # The traceback holds this frame, which would close a cycle.


class RangeOperation(Operation[None]):
    """The loop of `parallel_for` as one operation, with up to `width` pieces at a time.

    A cancel, a timeout or the first exception stops the pieces that have not begun.
    """

    __slots__ = ()

    def __init__(
        self,
        body: Body,
        count: int,
        *,
        grain: int = 0,
        width: int = DEFAULT_WIDTH,
        **options: Unpack[Options],
    ) -> None:
        require_callable(body, "a body")
        count, grain = integer(count, SIZE, "count"), integer(grain, SIZE, "grain")
        handle = c.op_create_range(
            count, grain, integer(width, UINT32, "width"), _RANGE_PIECE, None
        )
        self._create(handle, (copy_context(), body), options)


def _call(context: Context, body: Body, begin: int, end: int) -> None:
    result = _interrupts.call_program(context.copy(), body, (range(begin, end),))
    if result is not None and inspect.iscoroutine(result):
        discard(result)
        raise TypeError("a piece of a parallel loop cannot be a coroutine: use Queue.map instead")


def _loop_piece(_: int, begin: int, end: int, key: int) -> None:
    context, body, grain, failures = _loops[key]
    grain = grain or end - begin
    try:
        for start in range(begin, end, grain):
            _interrupts.raise_deferred()
            if failures:
                return
            _call(context, body, start, min(start + grain, end))
    except BaseException as exception:
        _interrupts.defer(exception)
        failures.append(exception)


def _range_piece(handle: int, begin: int, end: int) -> None:
    record = records[handle]
    if record.is_doomed:
        return record.end_as_cancelled()
    if not (call := record.call or fetch(record, _range_piece, handle, begin, end)):
        return
    try:
        _call(call[0], call[1], begin, end)
    except BaseException as exception:
        _interrupts.defer(exception)
        with record.require_lock():
            if not record.refusal_of_finish():
                if record.failures:  # An earlier attempt's.
                    record.own_failures().clear()
                record.fail(exception)


_LOOP_PIECE = c.callback(_loop_piece, 4)
_RANGE_PIECE = c.callback(_range_piece, 3)
