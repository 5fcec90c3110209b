"""What operations and queues have in common."""

from typing import NoReturn

from ._queue_state import QueueState


class Reference:
    """One reference to something of the runtime's. Two that lead to the same thing are equal."""

    __slots__ = ("__weakref__", "_handle")
    _handle: int

    @property
    def handle(self) -> int:
        """The C handle, which is valid for as long as this object lives."""
        return self._handle

    def __eq__(self, other: object) -> bool:
        return self._handle == other._handle if isinstance(other, Reference) else NotImplemented

    def __hash__(self) -> int:
        return self._handle

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"cannot copy or pickle a {type(self).__name__}")


class QueueReference(Reference):
    """Lets an operation tell a queue from anything else."""

    __slots__ = ("_state",)
    _state: QueueState


def optional_queue(queue: QueueReference | None) -> QueueState | None:
    if queue is None:
        return None
    if not isinstance(queue, QueueReference):
        raise TypeError(f"expected a Queue, not {type(queue).__name__}")
    return queue._state
