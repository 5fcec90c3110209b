import asyncio
import gc
import os
import threading

import pytest
from support import PATIENCE, throw

import oprun
from oprun import AsyncOperation, Compound, Loop, Operation, Promise, Queue, Retry


def in_asyncio(test):
    """Runs a test twice: with a pool queue, and with a loop queue that asyncio drains."""

    @pytest.mark.parametrize("make", [Queue, lambda n: Loop(n).attach()], ids=["pool", "loop"])
    def run(make):
        async def main():
            async with asyncio.timeout(PATIENCE):
                await test(make(2))

        asyncio.run(main())

    return run


async def forever(started):
    started.set()
    await asyncio.Event().wait()


async def outcome(operation):
    return (await asyncio.gather(operation, return_exceptions=True))[0]


@in_asyncio
async def test_await(queue):
    operation = queue.submit(int, "7")
    assert (await operation, await operation) == (7, 7)
    error = KeyError()
    assert await outcome(queue.submit(throw, error)) is error
    assert isinstance(await outcome(queue.submit(throw, StopIteration())), RuntimeError)


@in_asyncio
async def test_coroutines_run_here_and_hold_slots(queue):
    running, most = 0, 0
    pair = asyncio.Barrier(2)

    async def body(number):
        nonlocal running, most
        running += 1
        most = max(most, running)
        await pair.wait()
        running -= 1
        return number, threading.get_ident()

    results = await asyncio.gather(*[queue.submit(body, number) for number in range(20)])
    assert results == [(number, threading.get_ident()) for number in range(20)]
    assert most == 2


@in_asyncio
async def test_coroutines_in_a_compound(queue):
    async def body(own):
        raise KeyError(own.name)

    compound = Compound(policy=oprun.Policy.CANCEL_ON_ERROR)
    compound.submit(forever, asyncio.Event())
    compound.add(Operation(body, name="bad"))
    assert repr((await outcome(queue.add(compound))).exceptions) == "(KeyError('bad'),)"


@in_asyncio
async def test_cancelling_the_waiter_reaches_the_coroutine(queue):
    started = asyncio.Event()
    operation = queue.submit(forever, started)
    waiter = asyncio.ensure_future(operation)
    await started.wait()
    await asyncio.sleep(0)
    waiter.cancel()
    assert isinstance(await outcome(waiter), asyncio.CancelledError)
    assert isinstance(await outcome(operation), asyncio.CancelledError)
    assert operation.is_cancelled and operation.exception().underlying == ()


@in_asyncio
async def test_cancelling_from_another_thread_reaches_the_waiter(queue):
    started, reason = asyncio.Event(), KeyError()
    operation = queue.submit(forever, started)
    await started.wait()
    Queue().submit(operation.cancel, reason)
    with pytest.raises(asyncio.CancelledError) as caught:
        await operation
    assert caught.value.__cause__.underlying == (reason,)


@in_asyncio
async def test_cancelling_the_coroutines_task_cancels_the_operation(queue):
    async def body():
        asyncio.current_task().cancel()
        await asyncio.sleep(PATIENCE)

    operation = queue.submit(body)
    await outcome(operation)
    assert isinstance(operation.exception(), oprun.Cancelled)


@in_asyncio
async def test_wait_for_cancels_and_shield_does_not(queue):
    plain, shielded = Promise(), Promise()
    for awaitable in (plain, asyncio.shield(shielded)):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(awaitable, 0.001)
    assert plain.is_cancelled and shielded.finish(1) and await shielded == 1


@in_asyncio
async def test_coroutine_that_times_out_is_retried(queue):
    operation = Operation(lambda _: asyncio.sleep(PATIENCE), timeout=0.001, retry=Retry(3, 0))
    assert isinstance(await outcome(queue.add(operation)), oprun.TimedOut)
    assert operation.attempts == 3


@in_asyncio
async def test_misuse(queue):
    async def body(own):
        own.on_cancel(print)

    assert isinstance(await outcome(queue.add(Operation(body))), RuntimeError)
    assert isinstance(await outcome(queue.add(AsyncOperation(body))), TypeError)


def test_coroutine_without_an_event_loop_fails(queue):
    with pytest.raises(RuntimeError, match="needs an event loop"):
        queue.submit(asyncio.sleep, 0).result(PATIENCE)


def test_coroutine_whose_event_loop_has_closed_fails(queue):
    async def make():
        return Operation(lambda _: asyncio.sleep(0))

    with pytest.raises(RuntimeError, match="event loop closed"):
        queue.add(asyncio.run(make())).result(PATIENCE)


def test_closing_the_event_loop_fails_a_coroutine_that_it_left(queue):
    async def main():
        started = asyncio.Event()
        operation = queue.submit(forever, started)
        await started.wait()
        return operation

    event_loop = asyncio.new_event_loop()
    operation = event_loop.run_until_complete(main())
    event_loop.close()
    with pytest.raises(RuntimeError, match="event loop closed"):
        operation.result(PATIENCE)


def test_backlog_of_coroutines_ends_with_the_event_loop(queue):
    async def main():
        started = asyncio.Event()
        operations = [queue.submit(forever, started) for _ in range(100)]
        await started.wait()
        return operations

    assert all(each.exception(PATIENCE) for each in asyncio.run(main()))


def test_end_of_the_event_loop_cancels_running_coroutines(queue):
    async def main():
        started = asyncio.Event()
        operation = queue.submit(forever, started)
        await started.wait()
        return operation

    assert isinstance(asyncio.run(main()).exception(PATIENCE), oprun.Cancelled)


def test_detach():
    async def main():
        loop = Loop().attach()
        loop.detach()
        operation = loop.submit(int)
        await Queue().submit(int)
        assert not operation.done()
        assert loop.attach() and await operation == 0

    asyncio.run(main())


def test_event_loops_leave_no_descriptors(queue):
    async def main():
        await Loop().attach().submit(int)
        started, stubborn = Promise(), AsyncOperation(lambda _: started.finish())
        queue.add(stubborn)
        await started
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(stubborn, 0.001)
        return stubborn  # It outlives the event loop, on which its completion is still due.

    def descriptors_after(runs):
        for _ in range(runs):
            assert asyncio.run(main()).finish() and queue.wait()
        gc.collect()
        Loop()
        return len(os.listdir("/proc/self/fd"))

    assert descriptors_after(1) == descriptors_after(20)
