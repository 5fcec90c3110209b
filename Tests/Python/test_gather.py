"""`asyncio.gather` takes operations without a task for each, and acts as if it had made them."""

import asyncio
import weakref

import pytest
from support import PATIENCE, are_freed, in_asyncio, outcome, throw

import oprun
from oprun import Loop, Operation, Promise, Queue


@in_asyncio
async def test_it_makes_no_task_for_each(queue):
    promises, before = [Promise(), Promise()], asyncio.all_tasks()
    gathered = asyncio.gather(*promises)
    assert len(asyncio.all_tasks() - before) == 1
    promises[1].finish("second"), queue.submit(promises[0].finish, "first")
    assert await gathered == ["first", "second"] and asyncio.all_tasks() == before


@in_asyncio
async def test_operation_is_no_future_to_anything_else(queue):
    operation = queue.submit(int)
    assert not asyncio.isfuture(operation)
    with pytest.raises(TypeError, match="ensure_future"):
        await asyncio.wait([operation])
    assert isinstance(task := asyncio.ensure_future(operation), asyncio.Task) and await task == 0


@in_asyncio
async def test_mixed_repeated_and_ended_arguments(queue):
    await (ended := queue.submit(int, "1"))
    fresh = queue.submit(int, "2")
    assert await asyncio.gather(ended, fresh, asyncio.sleep(0, 3), fresh, ended) == [1, 2, 3, 2, 1]
    assert await asyncio.gather(ended) == [1]


@in_asyncio
async def test_first_exception_leaves_the_rest_running(queue):
    rest, error = Promise(), KeyError()
    assert await outcome(asyncio.gather(rest, queue.submit(throw, error))) is error
    assert rest.finish()


@in_asyncio
async def test_cancelled_operation_raises_as_under_await(queue):
    operation, reason = queue.add(Operation(delay=PATIENCE)), KeyError()
    gathered = asyncio.gather(operation)
    operation.cancel(reason)
    with pytest.raises(asyncio.CancelledError) as caught:
        await gathered
    assert caught.value.__cause__.underlying == (reason,)
    with pytest.raises(oprun.Cancelled):
        operation.result()


@in_asyncio
async def test_it_comes_after_the_completions(queue):
    seen = []
    early = queue.add(Operation(delay=PATIENCE).on_complete(seen.append))
    late = queue.add(Operation(delay=PATIENCE))
    early.cancel()
    gathered = asyncio.gather(early, late, return_exceptions=True)
    late.on_complete(seen.append).cancel()
    await gathered
    assert set(seen) == {early, late}


def test_operation_that_ended_on_a_busy_queue_does_not_hold_up_the_event_loop(gate):
    async def main():
        queue = Queue(1)
        queue.submit(gate)
        gate.wait_until_entered()
        (operation := queue.submit(int)).cancel()
        gathered = asyncio.gather(operation, return_exceptions=True)
        gate.open()
        return await gathered

    assert isinstance(asyncio.run(main())[0], asyncio.CancelledError)


@pytest.mark.parametrize("make", [Queue, lambda n: Loop(n).attach()], ids=["pool", "loop"])
def test_end_of_the_event_loop_cancels_what_is_left_and_waits(make):
    clean = []

    async def job(failure):
        try:
            failure.fail(KeyError())
            await asyncio.sleep(PATIENCE)
        finally:
            await asyncio.sleep(0.01)
            clean.append(True)

    async def main():
        queue, failure = make(1), Promise()
        operations = [queue.submit(job, failure) for _ in range(5)]
        with pytest.raises(KeyError):
            await asyncio.gather(failure, *operations)
        return operations

    assert all(each.is_cancelled for each in asyncio.run(main())) and clean == [True]


def test_cancel_on_a_stopped_event_loop_does_not_hurry_another(gate):
    operation = Queue().submit(gate)
    gate.wait_until_entered()

    async def gather():
        return asyncio.gather(operation, return_exceptions=True)

    def give_up():
        with asyncio.Runner() as runner:
            gathered = runner.run(gather())
            for _ in range(2):
                gathered.cancel()
                runner.run(asyncio.sleep(0))
            runner.run(outcome(gathered))

    async def main():
        gathered = await gather()
        await asyncio.to_thread(give_up)
        was_early = gathered.done()
        gate.open()
        await gathered
        return was_early

    assert not asyncio.run(main())


@in_asyncio
async def test_it_keeps_nothing(queue):
    operation = queue.submit(set)
    references = [weakref.ref(each) for each in (operation, *await asyncio.gather(operation))]
    del operation
    await queue.when_idle()
    await asyncio.sleep(0)  # The call that woke this task still holds what woke it.
    assert are_freed(references)
