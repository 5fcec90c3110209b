"""The stages of an operation's life."""

import enum


class State(enum.IntEnum):
    """States only advance, and may be skipped."""

    CREATED = 1
    WAITING = 2
    READY = 3
    RUNNING = 4
    FINISHED = 5


class Event(enum.IntEnum):
    """What an observer hears. The first four equal the states of the same name."""

    WAITING = 2
    READY = 3
    RUNNING = 4
    FINISHED = 5
    CANCEL_REQUESTED = 16
    PROGRESSED = 17
