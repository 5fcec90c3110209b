"""Sends a signal again, for a Ctrl-C that had to be kept just before a callback that blocks."""

import _thread
import contextlib
import signal
import time

_PAUSE = 0.05


class Reminder:
    """It is made in the signal's handler, so it takes none of `threading`'s locks."""

    def __init__(self, number: int, handler: object) -> None:
        self.is_sent = False
        self.is_over = False
        self._lock = _thread.allocate_lock()
        with contextlib.suppress(RuntimeError):  # No thread is to be had.
            _thread.start_new_thread(self._run, (_thread.get_ident(), number, handler))

    def _run(self, thread: int, number: int, handler: object) -> None:
        while True:
            time.sleep(_PAUSE)
            with self._lock:
                if self.is_over or signal.getsignal(number) is not handler:
                    return
                if not self.is_sent:
                    self.is_sent = True
                    signal.pthread_kill(thread, number)

    def stop(self) -> None:
        """After this, the program's own handler cannot get what was sent."""
        with self._lock:
            self.is_over = True
        if self.is_sent:
            signal.pthread_sigmask(signal.SIG_BLOCK, ())  # It runs the handlers that are due.
