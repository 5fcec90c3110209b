"""The documented behaviour of concurrent.futures. ThreadPoolExecutor vouches for each test."""

import asyncio
import concurrent.futures as futures
import decimal
import gc
import itertools
import os
import sqlite3
import threading
import weakref
from concurrent.futures.thread import BrokenThreadPool

import pytest
from support import PATIENCE, are_freed, run, throw

import oprun


class Thing:
    pass


@pytest.fixture(params=[oprun.Executor, futures.ThreadPoolExecutor])
def make(request):
    return request.param


@pytest.fixture
def executor(make):
    with make(2) as executor:
        yield executor


def test_submit(executor):
    future = executor.submit(lambda *a, **k: (a, k), 1, fn=2, self=3)
    assert isinstance(executor, futures.Executor) and isinstance(future, futures.Future)
    assert future.result() == ((1,), {"fn": 2, "self": 3})
    assert future.done() and future.exception() is None
    assert not future.running() and not future.cancelled() and not future.cancel()
    assert "finished returned tuple" in repr(future)
    with pytest.raises(futures.InvalidStateError):
        future.set_result(1)
    assert isinstance(executor.submit(1).exception(), TypeError)


@pytest.mark.parametrize("kind", [KeyError, SystemExit, KeyboardInterrupt])
def test_exception(executor, kind):
    error = kind()
    future = executor.submit(throw, error)
    with pytest.raises(kind):
        future.result()
    assert future.exception() is error


def test_a_coroutine_is_just_a_result(executor):
    assert asyncio.run(executor.submit(asyncio.sleep, 0, "slept").result()) == "slept"


def test_bad_arguments(make):
    for workers in (0, -1):
        with pytest.raises(ValueError):
            make(workers)
    with pytest.raises(TypeError):
        make(initializer=1)


@pytest.mark.parametrize("workers", [1, 12, None])
def test_max_workers_run_at_once_and_no_more(make, gate, workers):
    count = workers or min(32, os.cpu_count() + 4)
    barrier = threading.Barrier(count + 1, timeout=PATIENCE)
    with make(workers) as executor:
        for _ in range(count):
            executor.submit(lambda: (barrier.wait(), gate()))
        extra = executor.submit(int)
        barrier.wait()
        assert not futures.wait([extra], 0.02).done
        gate.open()
    assert extra.done()


def test_one_worker_keeps_the_order(make):
    order = []
    with make(1) as executor:
        for number in range(1000):
            executor.submit(order.append, number)
    assert order == list(range(1000))


def test_cancel_and_timeouts(make, gate):
    ran, called = [], []
    with make(1) as executor:
        running, pending = executor.submit(gate), executor.submit(ran.append, 1)
        pending.add_done_callback(called.append)
        gate.wait_until_entered()
        assert running.running() and not running.cancel() and not pending.running()
        assert pending.cancel() and pending.cancel() and pending.cancelled() and pending.done()
        assert called == [pending]
        for name in ("result", "exception"):
            with pytest.raises(TimeoutError):
                getattr(running, name)(0.001)
            with pytest.raises(futures.CancelledError):
                getattr(pending, name)()
        gate.open()
        assert futures.wait([running, pending]).done == {running, pending}
    assert not ran


def test_every_waiter_wakes(executor, gate):
    future = executor.submit(gate)
    with futures.ThreadPoolExecutor(4) as others:
        waiters = [others.submit(future.result, PATIENCE) for _ in range(4)]
        assert not futures.wait(waiters, 0.01).done
        gate.open()
    assert [each.result() for each in waiters] == ["passed"] * 4


def test_result_does_not_wait_for_done_callbacks(executor):
    start, has_result = threading.Event(), threading.Event()
    future, seen = executor.submit(start.wait, PATIENCE), []
    future.add_done_callback(lambda _: seen.append(has_result.wait(PATIENCE)))
    threading.Thread(target=start.set).start()
    assert future.result()
    has_result.set()
    executor.shutdown()
    assert seen == [True]


def test_a_cancel_ends_a_wait_by_the_only_worker(make):
    handed, is_waiting = futures.Future(), threading.Event()

    def wait_for_later_call():
        later = handed.result()
        is_waiting.set()
        return later.result()

    with make(1) as executor:
        first = executor.submit(wait_for_later_call)
        handed.set_result(executor.submit(int))
        assert is_waiting.wait(PATIENCE) and handed.result().cancel()
        assert isinstance(first.exception(PATIENCE), futures.CancelledError)


def test_one_call_at_a_time(executor):
    for number in range(1000):
        assert executor.submit(abs, -number).result() == number
        with pytest.raises(KeyError):
            executor.submit(throw, KeyError()).result()


def test_done_callbacks(executor, gate, caplog):
    seen = []
    future = executor.submit(gate)
    future.add_done_callback(lambda _: seen.append(1))
    future.add_done_callback(lambda _: 1 / 0)
    future.add_done_callback(lambda own: seen.append(own.result()))
    gate.open()
    executor.shutdown()
    future.add_done_callback(lambda _: seen.append("at once"))
    assert seen == [1, "passed", "at once"]
    assert caplog.records[0].exc_info[0] is ZeroDivisionError


def test_wait_and_as_completed(executor, gate):
    slow, good, bad = executor.submit(gate), executor.submit(int), executor.submit(int, "x")
    assert futures.wait([slow, good], return_when=futures.FIRST_COMPLETED) == ({good}, {slow})
    assert futures.wait([slow, bad], return_when=futures.FIRST_EXCEPTION) == ({bad}, {slow})
    assert futures.wait([slow, good, good], 0.001) == ({good}, {slow})
    with pytest.raises(TimeoutError):
        list(futures.as_completed([slow], 0.001))
    with futures.ThreadPoolExecutor(1) as other:
        foreign = other.submit(slow.result)
        each = futures.as_completed([slow, good, good, foreign])
        assert next(each) is good
        gate.open()
        assert set(each) == {slow, foreign}


def test_as_completed_misses_nothing_in_a_race(executor):
    for _ in range(100):
        pending = [executor.submit(int, number) for number in range(20)]
        assert sorted(f.result() for f in futures.as_completed(pending, PATIENCE)) == [*range(20)]


def test_map(executor, gate):
    assert list(executor.map(pow, range(4), itertools.repeat(2), chunksize=9)) == [0, 1, 4, 9]
    results = executor.map(int, ["1", "x"])
    assert next(results) == 1
    with pytest.raises(ValueError):
        next(results)
    results = executor.map(gate, [1], timeout=0.001)
    with pytest.raises(TimeoutError):
        next(results)
    gate.open()


def test_shutdown_without_waiting(make, gate):
    executor = make(1)
    pending = [executor.submit(gate), executor.submit(int)]
    executor.shutdown(wait=False)
    for call in (lambda: executor.submit(int), lambda: executor.map(int, [1])):
        with pytest.raises(RuntimeError, match="after shutdown"):
            call()
    gate.open()
    executor.shutdown()
    assert [each.result(0) for each in pending] == ["passed", 0]


def test_shutdown_cancels_only_its_own_pending_futures(make, gate):
    with make(1) as executor, make(1) as other:
        running, pending = executor.submit(gate), executor.submit(int)
        other.submit(running.result)
        unrelated = other.submit(int)
        gate.wait_until_entered()
        pending.add_done_callback(lambda _: gate.open())
        executor.shutdown(cancel_futures=True)
        assert (running.result(0), pending.cancelled(), unrelated.result()) == ("passed", True, 0)


def test_shutdown_from_its_own_worker_is_an_error(make):
    with make(1) as executor:
        assert isinstance(executor.submit(executor.shutdown).exception(), RuntimeError)


def test_work_goes_on_when_the_executor_is_dropped(make, gate):
    executor = make(1)
    executor.submit(gate)
    future, alive = executor.submit(int, "3"), weakref.ref(executor)
    del executor
    gate.open()
    assert (alive(), future.result(PATIENCE)) == (None, 3)


def test_keeps_no_references(executor):
    things = [Thing(), Thing()]
    alive = [weakref.ref(thing) for thing in things]
    gc.disable()
    try:
        executor.submit(lambda thing: thing, things.pop())
        executor.submit(int, things.pop())
        executor.shutdown()
        assert are_freed(alive)
    finally:
        gc.enable()


def test_initializer_and_names(make):
    local, threads = threading.local(), []

    def initialize(value):
        local.value = value
        threads.append(threading.get_native_id())

    with make(3, "prefix", initialize, (7,)) as executor:
        seen = executor.map(lambda _: (local.value, threading.current_thread().name[:7]), range(99))
        assert set(seen) == {(7, "prefix_")}
    assert len(threads) == len(set(threads))


def test_its_threads_are_its_own(make):
    def third():
        return decimal.Decimal(1) / 3

    with make(1) as executor, make(4) as other:
        connection = executor.submit(sqlite3.connect, ":memory:").result()
        # A new one, as without a GIL a thread inherits its starter's.
        executor.submit(decimal.setcontext, decimal.Context(prec=3)).result()
        for _ in range(50):
            assert other.submit(third).result() == third()
            executor.submit(connection.execute, "select 1").result()
        assert str(executor.submit(third).result()) == "0.333"
        executor.submit(connection.close).result()
        thread = executor.submit(threading.current_thread).result()
        assert type(thread) is threading.Thread and not thread.daemon
    assert not thread.is_alive()


def test_done_callback_can_wait_for_another_call(make, gate):
    seen = futures.Future()
    with make(2) as executor:
        future = executor.submit(gate)
        future.add_done_callback(lambda _: seen.set_result(executor.submit(int).result(PATIENCE)))
        gate.open()
        assert seen.result(PATIENCE) == 0


def test_threads_end_when_the_executor_is_dropped(make):
    executor = make(1)
    thread = executor.submit(threading.current_thread).result()
    del executor
    gc.collect()
    thread.join(PATIENCE)
    assert not thread.is_alive()


def test_initializer_that_raises_breaks_it(make, gate, caplog):
    with make(1, initializer=lambda: gate() / 0) as executor:
        pending = [executor.submit(int) for _ in range(3)]
        gate.open()
        assert all(isinstance(each.exception(), BrokenThreadPool) for each in pending)
        with pytest.raises(BrokenThreadPool):
            executor.submit(int)
    assert caplog.records[0].exc_info[0] is TypeError


def test_asyncio(executor):
    async def main():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(executor)
        return await loop.run_in_executor(executor, int, "1"), await asyncio.to_thread(int, "2")

    assert asyncio.run(main()) == (1, 2)


@pytest.mark.parametrize("ending", ["pass", "executor.shutdown(wait=False)", "del executor"])
def test_work_finishes_before_exit_and_its_handlers(make, ending):
    source = f"""
        import atexit, time, {make.__module__}
        make = {make.__module__}.{make.__name__}

        @atexit.register
        def late():
            try:
                make().submit(print, "never")
            except RuntimeError:
                print("refused")

        executor = make(1)
        executor.submit(time.sleep, 0.05)
        executor.submit(print, "finished")
        {ending}
    """
    assert run(source) == ["finished", "refused"]


def test_its_queue_is_out_of_reach():
    with oprun.Executor() as executor:
        assert executor.submit(int).result() == 0  # The first call starts a thread.
        assert executor.submit(oprun.Queue.current).result() is None
        assert executor.submit(oprun.Operation.current).result() is None


def test_result_is_not_refused_when_the_call_ends_as_the_wait_begins() -> None:
    source = """
        import oprun, threading
        executor, go = oprun.Executor(), threading.Event()
        future = executor.submit(go.wait)
        future._operation = oprun.Operation().handle  # As stale as if the call had just ended.
        sleep = future._condition.wait

        def let_call_end(timeout):
            go.set()
            return sleep(timeout)

        future._condition.wait = let_call_end
        print(future.result())
    """
    assert run(source, env={**os.environ, "OPRUN_DEBUG": "1"}) == ["True"]
