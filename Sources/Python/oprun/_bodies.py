"""Runs bodies.

Only calling a function tells whether it gives a coroutine. So to the runtime every body is
async, and one that simply returns is finished here.
"""

from types import CoroutineType

from . import _interrupts
from . import _library as c
from ._coroutines import run_as_task
from ._interrupts import call_program
from ._record import records

# What a body returns if the program will finish the operation.
UNFINISHED = object()


def _run(handle: int) -> None:
    record = records[handle]
    try:
        assert record.call is not None
        function, arguments, keywords, event_loop = record.call
        result = call_program(function, arguments, keywords)
        if type(result) is CoroutineType:
            run_as_task(record, result, event_loop)
        elif result is not UNFINISHED:
            record.result = result
            c.op_finish(handle, None)
    except BaseException as exception:
        _interrupts.defer(exception)
        if record.fail(exception):
            _interrupts.logger.exception("exception in a body whose operation had finished")


RUN = c.callback(_run, 1)
