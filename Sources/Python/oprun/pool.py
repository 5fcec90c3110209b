"""Settings of the pool of workers, which all queues but loops share."""

import ctypes
from collections.abc import Callable

from . import _interrupts
from . import _library as c
from ._arguments import SIZE, integer, require_callable
from ._errors import check

__all__ = ["MAX_THREADS", "Hooks", "add_hooks", "set_max_threads", "set_stack_size"]

MAX_THREADS = 512

Hook = Callable[[], object]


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
    key = c.new_key()
    _hooks[key] = on_start, on_exit
    if code := c.pool_add_hooks(_START, _EXIT, key):
        del _hooks[key]
        check(code)
    return Hooks(key)


def _start(key: int) -> None:
    if hook := _hooks[key][0]:
        _interrupts.call_back(hook)


def _exit(key: int) -> None:
    if hook := _hooks[key][1]:
        _interrupts.call_back(hook)


_hooks: dict[int, tuple[Hook | None, Hook | None]] = {}
_START = c.callback(_start, 1)
_EXIT = c.callback(_exit, 1)

# ctypes makes a thread state for each callback, unless the thread has one. An extra hold on it
# keeps it, and the worker's thread-locals, until the worker retires.
_ALREADY_LOCKED = 0
add_hooks(
    ctypes.pythonapi.PyGILState_Ensure,
    lambda: ctypes.pythonapi.PyGILState_Release(_ALREADY_LOCKED),
)


def _stop_for_good() -> None:
    """Keeps every worker out of Python, which cannot be entered once it is finalized."""
    _interrupts.pool_has_stopped = True
    libc = ctypes.CDLL(None)
    libc.calloc.restype = ctypes.c_void_p
    mutex = libc.calloc(1, 256)  # All zeros is an unlocked mutex, and none is this large.
    libc.pthread_mutex_lock(ctypes.c_void_p(mutex))
    c.pool_add_hooks(libc.pthread_mutex_lock, None, mutex)
    for key in list(_hooks):
        Hooks(key).remove()
