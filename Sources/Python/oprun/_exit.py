"""What happens at the interpreter's exit, and after a fork."""

import atexit
import os
import threading
import time

from . import _interrupts, pool
from . import _library as c
from ._executor import ExecutorQueue
from ._loop import Loop
from ._queue import Queue, queues
from ._record import records
from ._states import State

# How long cancelled bodies have to return. After that they are left, as daemon threads are.
_GRACE = 1.0


def _live_queues() -> list[Queue]:
    # Other threads may be making queues, and only `valuerefs` copies in one step.
    return [queue for reference in queues.valuerefs() if (queue := reference()) is not None]


def _finish_executors() -> None:
    ExecutorQueue.interpreter_is_exiting = True
    executors = [queue for queue in _live_queues() if isinstance(queue, ExecutorQueue)]
    for queue in executors:
        queue.close()
    for queue in executors:
        _interrupts.wait(c.queue_wait, queue.handle, None)


def _stop_operations() -> None:
    try:
        pool_queues = [queue for queue in _live_queues() if not isinstance(queue, Loop)]
        for queue in pool_queues:
            queue.close()
            queue.cancel_all()
        # These include promises, and the work of queues that were dropped.
        unfinished = [handle for handle in list(records) if c.op_state(handle) > State.CREATED]
        for handle in unfinished:
            c.op_cancel(handle)

        deadline = time.monotonic() + _GRACE
        waits = [(c.op_wait, handle) for handle in unfinished]
        for call, handle in waits + [(c.queue_wait, queue.handle) for queue in pool_queues]:
            if (left := deadline - time.monotonic()) > 0:
                _interrupts.wait(call, handle, left)
    finally:
        pool._stop_for_good()


# As for ThreadPoolExecutor, this comes before any atexit handler, and in multiprocessing too.
threading._register_atexit(_finish_executors)  # type: ignore[attr-defined]
atexit.register(_stop_operations)
# The parent's records stay: freeing them would run the finalizers of the parent's objects.
os.register_at_fork(after_in_child=queues.clear)
