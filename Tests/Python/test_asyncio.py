import asyncio
import concurrent.futures
import gc
import threading

import pytest
from support import PATIENCE, descriptors, forever, in_asyncio, outcome, throw

import oprun
from oprun import AsyncOperation, Compound, Loop, Operation, Promise, Queue, Retry


@in_asyncio
async def test_await(queue):
    operation = queue.submit(int, "7")
    assert (await operation, await operation) == (7, 7)
    error = KeyError()
    assert await outcome(queue.submit(throw, error)) is error
    for wrap in (lambda operation: operation, asyncio.gather):
        with pytest.raises(RuntimeError, match="StopIteration"):
            await wrap(queue.submit(throw, StopIteration()))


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
async def test_async_operation_refuses_a_coroutine(queue):
    assert isinstance(await outcome(queue.add(AsyncOperation(forever))), TypeError)


@in_asyncio
async def test_coroutine_can_have_a_cancel_handler_too(queue):
    started, heard = asyncio.Event(), []

    async def body(own):
        own.on_cancel(heard.append)
        await forever(started)

    operation = queue.add(Operation(body))
    await started.wait()
    operation.cancel()
    await outcome(operation)
    assert heard == [operation]


@in_asyncio
async def test_coroutine_that_is_cancelled_before_its_first_step(queue):
    def body(own):
        own.cancel()
        return forever(asyncio.Event())

    operation = queue.add(Operation(body))
    await outcome(operation)
    assert isinstance(operation.exception(), oprun.Cancelled)


@in_asyncio
async def test_await_comes_after_the_completions(queue):
    seen = []
    operation = Operation(lambda _: asyncio.sleep(0)).on_complete(seen.append)
    await queue.add(operation)
    assert seen == [operation]


class Custom:
    def __init__(self, future):
        self.future = future

    def __await__(self):
        return self.future.__await__()


def in_a_thread(future):
    other = concurrent.futures.Future()
    other.add_done_callback(lambda _: future.get_loop().call_soon_threadsafe(future.cancel))
    future.add_done_callback(lambda _: future.cancelled() or other.set_result(future.result()))
    return other


@in_asyncio
async def test_any_awaitable_holds_the_slot_and_hears_of_a_cancel(queue):
    event_loop = asyncio.get_running_loop()
    queue.set_width(1)
    for wrap in (lambda future: future, Custom, in_a_thread):
        for ending in ("result", "cancel"):
            future, started = event_loop.create_future(), Promise()
            pending = wrap(future)
            operation = queue.submit(lambda s=started, p=pending: s.finish() and p)
            later = queue.submit(operation.done)
            await started
            await asyncio.sleep(0.005)
            assert not later.done()
            if ending == "result":
                future.set_result(7)
                assert await operation == 7
            else:
                operation.cancel()
                assert isinstance(await outcome(future), asyncio.CancelledError)
            assert await later


def test_future_of_a_thread_needs_no_event_loop(queue):
    with concurrent.futures.ThreadPoolExecutor() as executor:
        assert queue.submit(executor.submit, int, "7").result() == 7
        assert isinstance(queue.submit(executor.submit, int, "x").exception(), ValueError)


@in_asyncio
async def test_what_a_body_creates_has_its_event_loop(queue):
    def body():
        steps = Compound()
        steps.submit(asyncio.sleep, 0, "slept")
        return steps

    assert await queue.submit(body) == ["slept"]


@in_asyncio
async def test_current_operation_of_a_coroutine(queue):
    async def body():
        first = Operation.current()
        await asyncio.sleep(0)
        return first, Operation.current()

    operation = queue.submit(body)
    assert await operation == (operation, operation) and Operation.current() is None


@pytest.mark.skipif(not hasattr(asyncio, "eager_task_factory"), reason="new in Python 3.12")
def test_eager_tasks():
    async def quick():
        return 1

    async def main():
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
        async with Loop() as loop:
            return await loop.submit(quick), await loop.submit(asyncio.sleep, 0.001, 2)

    assert asyncio.run(main()) == (1, 2)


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
        stubborn.on_complete(id, on=Loop().attach())
        return stubborn  # It outlives the event loop, on which its completion is still due.

    def descriptors_after(runs):
        for _ in range(runs):
            assert asyncio.run(main()).finish() and queue.wait()
        gc.collect()
        Loop()
        return descriptors()

    assert descriptors_after(1) == descriptors_after(20)


@pytest.mark.parametrize("closed", ["when idle", "with work", "from another thread"])
def test_attached_loop_gives_up_its_descriptor_when_closed(closed):
    async def main():
        await Queue().submit(int)
        gc.collect()
        before = descriptors()
        loop = Loop(name="kept").attach()
        known = {loop}
        operation = loop.submit(asyncio.sleep, 0, 7)
        if closed != "with work":
            await operation
        await Queue().submit(loop.close) if closed == "from another thread" else loop.close()
        assert await operation == 7
        await asyncio.sleep(0)  # Another thread leaves it to the event loop.
        assert descriptors() == before
        assert (loop.name, loop.count, loop.stats().succeeded) == ("kept", 0, 1)
        assert loop in known and loop.wait() and loop.run()
        loop.close(), loop.detach(), loop.drain()
        for call in (lambda: loop.submit(int), loop.fileno, loop.attach):
            with pytest.raises(oprun.Closed):
                call()

    asyncio.run(main())


@in_asyncio
async def test_async_with_waits_for_work_that_adds_work(queue):
    seen = []

    async def first():
        await asyncio.sleep(0.001)
        queue.submit(seen.append, "second")

    async with queue as entered:
        heartbeat = entered.add(Operation(id, repeat=3600))
        queue.submit(first)
    assert seen == ["second"] and heartbeat.exception(0) is None
    with pytest.raises(oprun.Closed):
        queue.submit(int)


@in_asyncio
async def test_when_idle_and_when_room(queue):
    queue.set_capacity(1)
    go = Promise()
    queue.submit(lambda: go)
    idle, room = queue.when_idle(), queue.when_room()
    assert not idle.done() and not room.done()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(queue.when_idle(), 0.001)
    go.finish()
    await room, await idle
    assert queue.count == 0
    queue.close()
    assert isinstance(await outcome(queue.when_room()), oprun.Closed)


@in_asyncio
async def test_put_waits_for_room_in_turn(queue):
    queue.set_width(1)
    queue.set_capacity(2)
    order = []
    operations = [Operation(lambda _, n=n: order.append(n)) for n in range(50)]
    assert await asyncio.gather(*map(queue.put, operations)) == operations
    await queue.when_idle()
    assert order == list(range(50))
