"""Lets coverage tools, profilers and debuggers see the pool's workers.

They ask `threading` to install their hooks in each new thread. Workers are not its threads, and
outlive any one measurement, so each looks for a change before it calls the program.
"""

import sys
import threading


class _Thread(threading.local):
    is_worker = False
    trace: object = None
    profile: object = None


thread = _Thread()
workers: dict[int, int] = {}  # From Python's identifier of each to the kernel's.
were_used = False


def follow() -> None:
    global were_used
    were_used = True
    if not thread.is_worker:
        return
    if (trace := threading.gettrace()) is not thread.trace:
        thread.trace = trace
        sys.settrace(trace)
    if (profile := threading.getprofile()) is not thread.profile:
        thread.profile = profile
        sys.setprofile(profile)
