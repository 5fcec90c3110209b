"""Shows what the runtime is doing. All of it is safe while work runs."""

import contextlib
import ctypes
import os
import tempfile
from collections.abc import Iterator

from . import _library as c
from ._errors import Code, check

__all__ = ["dump", "dump_dot", "trace"]


def dump() -> str:
    """Each queue, then its running and waiting operations and what each waits for."""
    return _capture(c.dump)


def dump_dot() -> str:
    """The unfinished operations, their queues and their edges, as Graphviz DOT."""
    return _capture(c.dump_dot)


@contextlib.contextmanager
def trace(path: str | os.PathLike[str]) -> Iterator[None]:
    """Records the block's timeline, and writes it in the Chrome trace format."""
    # Opened first so that a bad path fails early, but emptied only once the trace is certain.
    with open(path, "ab") as file:
        check(c.trace_start())
        try:
            if os.path.isfile(path):
                file.truncate(0)
            yield
        finally:
            _write(c.trace_stop, file.fileno())


def _capture(writer: c.Int) -> str:
    with tempfile.TemporaryFile() as file:
        _write(writer, file.fileno())
        file.seek(0)
        return file.read().decode(errors="replace")


def _write(writer: c.Int, descriptor: int) -> None:
    code = writer(descriptor)
    if code == Code.BAD_ARGUMENT:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    check(code)
