"""Settings of the pool of workers, which plain queues share."""

import ctypes
import threading
from collections.abc import Callable

from . import _interrupts, _process, _tools, _waiting
from . import _library as c
from ._arguments import SIZE, integer, require_callable
from ._errors import Code, check, succeeded

__all__ = [
    "MAX_THREADS",
    "Hooks",
    "add_hooks",
    "cpu_count",
    "set_max_threads",
    "set_stack_size",
    "shutdown",
]

MAX_THREADS = 512

Hook = Callable[[], object]


def cpu_count() -> int:
    """The CPUs that the pool sizes itself by, now: a good width for work that only computes."""
    return c.pool_cpu_count()


def shutdown(timeout: float | None = None) -> bool:
    """Waits until the pool has no work, then ends its threads. False if the time runs out.

    New work starts them again.
    """
    code = _waiting.wait(lambda _, slice_ms: c.shutdown(slice_ms), 0, timeout)
    return succeeded(code, Code.NOT_FINISHED)


def set_max_threads(count: int) -> None:
    """The most workers. Surplus ones exit when they are idle."""
    check(c.pool_set_max_threads(integer(count, range(1, MAX_THREADS + 1), "count")))


def set_stack_size(size: int) -> None:
    """The stack size, in bytes, of workers that start from now on; 0 for the system's default."""
    check(c.pool_set_stack_size(integer(size, SIZE, "size")))


class Hooks:
    """A pair of hooks that was added."""

    def __init__(self, key: int) -> None:
        self._key = key

    def remove(self) -> None:
        """Removes the pair, and waits for any thread that is inside one of the two."""
        c.pool_remove_hooks(_START, _EXIT, self._key)
        _hooks.pop(self._key, None)


def add_hooks(on_start: Hook | None = None, on_exit: Hook | None = None) -> Hooks:
    """Each worker calls `on_start` before its next callback, and `on_exit` when it retires."""
    for hook in (on_start, on_exit):
        if hook is not None:
            require_callable(hook, "a hook")
    _process.require_running("add hooks")
    key = c.new_key()
    _hooks[key] = on_start, on_exit
    if code := c.pool_add_hooks(_START, _EXIT, key):
        del _hooks[key]
        check(code)
    return Hooks(key)


def _start(key: int) -> None:
    if hook := _hooks[key][0]:
        _interrupts.call_back(None, hook)


def _exit(key: int) -> None:
    if hook := _hooks[key][1]:
        _interrupts.call_back(None, hook)


_hooks: dict[int, tuple[Hook | None, Hook | None]] = {}
_START = c.callback(_start, 1)
_EXIT = c.callback(_exit, 1)

# ctypes makes a thread state for each callback, unless the thread has one. An extra hold on it
# keeps it, and the worker's thread-locals, until the worker retires.
_ALREADY_LOCKED = 0


def _adopt_worker() -> None:
    ctypes.pythonapi.PyGILState_Ensure()
    _tools.thread.is_worker = True
    _tools.workers[threading.get_ident()] = threading.get_native_id()


def _dismiss_worker() -> None:
    _tools.workers.pop(threading.get_ident(), None)
    ctypes.pythonapi.PyGILState_Release(_ALREADY_LOCKED)


add_hooks(_adopt_worker, _dismiss_worker)


def _remove_all_hooks() -> None:
    for key in list(_hooks):
        Hooks(key).remove()
