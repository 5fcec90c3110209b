"""Tells whether any other thread may yet do something by itself.

One that sleeps without a time limit, on a lock of this process, moves only if another wakes it. So
once all do, and none has run since the last look, none ever will. Only Linux tells how a thread
sleeps. Elsewhere, each of Python's is taken to be awake unless it is in a wait of ours.
"""

import os
import signal
import sys
import threading
from pathlib import Path

from . import _signals, _tools
from ._waiting import for_ever

_TASKS = Path("/proc/self/task")
_FUTEX = {"x86_64": "202", "aarch64": "98", "riscv64": "98"}.get(os.uname().machine)
_FUTEX_IS_PRIVATE = 0x80


def asleep() -> dict[int, str] | None:
    """None if a thread is awake. Otherwise, a value that changes whenever one has run."""
    if any(handler is not signal.default_int_handler for _, handler in _signals.handlers()):
        return None  # The program's own handler may run on this thread at any time.
    places = {ident: frame.f_code for ident, frame in sys._current_frames().items()}
    del places[threading.get_ident()]
    # The runtime looks around now and then while these sleep, but runs only work that is ready.
    in_runtime = {ident for ident, code in places.items() if code is for_ever.__code__}
    workers = _tools.workers.copy()
    in_runtime.update(workers.keys() - places.keys())
    native = {each.ident: each.native_id for each in threading.enumerate()} | workers
    try:
        return _ask_the_kernel({native.get(ident) for ident in in_runtime})
    except OSError:
        return {} if in_runtime.issuperset(places) else None


def _ask_the_kernel(in_runtime: set[int | None]) -> dict[int, str] | None:
    own = threading.get_native_id()
    (_TASKS / str(own) / "syscall").read_bytes()  # Raises where the kernel does not tell.
    switches = {}
    for task in _TASKS.iterdir():
        if (thread := int(task.name)) == own:
            continue
        try:
            call = (task / "syscall").read_text().split()
            status = (task / "status").read_text(errors="replace").splitlines()
        except OSError:  # It has just ended, and may have started another.
            return None
        if call == ["running"]:
            return None
        if thread in in_runtime or status[0].endswith("\toprun-watcher"):
            continue
        if call[0] != _FUTEX or not int(call[2], 16) & _FUTEX_IS_PRIVATE or int(call[4], 16):
            return None
        switches[thread] = "".join(line for line in status if "ctxt_switches" in line)
    return switches
