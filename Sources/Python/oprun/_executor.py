"""A concurrent.futures executor that runs on a queue."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.thread import BrokenThreadPool
from typing import Any, ParamSpec, TypeVar

from . import _library as c
from ._arguments import UINT32
from ._errors import Code, refusal
from ._future import LightFuture
from ._queue import Queue, queues

P = ParamSpec("P")
T = TypeVar("T")

_BROKEN = "a thread initializer failed, so the executor cannot be used"


class ExecutorQueue(Queue):
    """An executor's queue. Each call keeps it alive, as the executor may be dropped."""

    _is_private = True  # Cancelling its operations would leave their futures pending.
    interpreter_is_exiting = False

    def __init__(self, width: int, prefix: str, initialize: Callable[[], object] | None) -> None:
        super().__init__(min(width, UINT32[-1]), name=prefix or "Executor")
        self.prefix = prefix
        self.initialize = initialize
        self.is_broken = False
        self.worker = threading.local()
        if self.interpreter_is_exiting:
            self.close()

    def run_as_own_worker(self, call: "_Call") -> None:
        """Workers are shared, so each takes the executor's name only while it works for it."""
        thread = threading.current_thread()
        name = thread.name
        if self.prefix:
            thread.name = f"{self.prefix}_{thread.native_id}"
        try:
            self.initialize_worker()
            _perform(call if not self.is_broken else (self, call[1], _raise_broken, (), {}))
        finally:
            thread.name = name

    def initialize_worker(self) -> None:
        if self.initialize is None or self.is_broken or vars(self.worker):
            return
        self.worker.is_initialized = True
        try:
            self.initialize()
        except BaseException:
            self.is_broken = True
            self.close()
            logging.getLogger("concurrent.futures").critical(_BROKEN, exc_info=True)

    def refusal(self, code: int) -> Exception:
        if code != Code.CLOSED:
            return refusal(code)
        if self.is_broken:
            return BrokenThreadPool(_BROKEN)
        event = "interpreter shutdown" if self.interpreter_is_exiting else "shutdown"
        return RuntimeError(f"cannot schedule new futures after {event}")


_Call = tuple[ExecutorQueue, Future[Any], Callable[..., Any], tuple[Any, ...], dict[str, Any]]
_calls: dict[int, _Call] = {}


class Executor(ThreadPoolExecutor):
    """Takes the place of ThreadPoolExecutor, but runs on the shared pool.

    It inherits the checks and defaults of the arguments, and `map`. Being a subclass also lets
    it be an event loop's default executor.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        thread_name_prefix: str = "",
        initializer: Callable[..., object] | None = None,
        initargs: tuple[Any, ...] = (),
    ) -> None:
        super().__init__(max_workers, thread_name_prefix, initializer, initargs)
        initialize = None if initializer is None else lambda: initializer(*initargs)
        self._queue = ExecutorQueue(self._max_workers, thread_name_prefix, initialize)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        queue = self._queue
        future: LightFuture[T] = LightFuture()
        key = c.new_key()
        _calls[key] = queue, future, fn, args, kwargs
        future._operation = operation = c.queue_spawn(queue._handle, _RUN, key, None, None)
        if not operation:
            code = c.last_refusal()
            del _calls[key]
            raise queue.refusal(code)
        c.op_release(operation)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        queue = self._queue
        if queue.handle not in queues:  # It was inherited through a fork.
            return
        queue.close()
        if cancel_futures:
            for future in [call[1] for call in _calls.copy().values() if call[0] is queue]:
                future.cancel()
        if wait:
            queue.wait()


def _run(handle: int, key: int) -> None:
    queue = _calls[key][0]
    try:
        if queue.prefix or queue.initialize:
            queue.run_as_own_worker(_calls[key])
        else:
            _perform(_calls[key])
    finally:
        del _calls[key]


def _perform(call: _Call) -> None:
    _, future, function, arguments, keywords = call
    if not future.set_running_or_notify_cancel():
        return
    try:
        result = function(*arguments, **keywords)
    except BaseException as exception:
        future.set_exception(exception)
        del call, future  # The traceback holds this frame, which would close a cycle.
    else:
        future.set_result(result)


def _raise_broken() -> None:
    raise BrokenThreadPool(_BROKEN)


_RUN = c.callback(_run, 2)
