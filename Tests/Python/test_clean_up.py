"""A cancelled `await` ends only after the operation's clean-up, as for a task."""

import asyncio

import pytest
from support import PATIENCE, in_asyncio, outcome

import oprun
from oprun import Compound, Loop, Operation, Promise, Queue


class Job:
    def __init__(self):
        self.started, self.cleaning, self.may_end = (asyncio.Event() for _ in range(3))
        self.is_clean = False

    async def __call__(self):
        try:
            self.started.set()
            await asyncio.sleep(PATIENCE)
        finally:
            self.cleaning.set()
            await self.may_end.wait()
            self.is_clean = True


async def awaiting(queue, job):
    await queue.submit(job)


async def awaiting_a_compound(queue, job):
    compound = Compound()
    compound.submit(job)
    await queue.add(compound)


async def gathering(queue, job):
    await asyncio.gather(queue.submit(job))


async def gathering_twice(queue, job):
    await asyncio.gather(Promise(), *[queue.submit(job)] * 2, return_exceptions=True)


async def inside_a_block(queue, job):
    async with queue:
        queue.submit(job)
        await asyncio.sleep(PATIENCE)


async def leaving_a_block(queue, job):
    async with queue:
        queue.submit(job)


async def mapping(queue, job):
    async for _ in queue.map(lambda _: job(), range(2)):
        pass


@pytest.mark.parametrize("make", [Queue, lambda: Loop().attach()], ids=["pool", "loop"])
@pytest.mark.parametrize(
    "use",
    [
        awaiting,
        awaiting_a_compound,
        gathering,
        gathering_twice,
        inside_a_block,
        leaving_a_block,
        mapping,
    ],
)
def test_cancel_waits_for_clean_up(make, use):
    async def main():
        job = Job()
        waiter = asyncio.create_task(use(make(), job))
        await job.started.wait()
        waiter.cancel("why")
        await job.cleaning.wait()
        assert not (await asyncio.wait([waiter], timeout=0.01))[0]
        job.may_end.set()
        with pytest.raises(asyncio.CancelledError, match="why"):
            await waiter
        assert job.is_clean

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


@in_asyncio
async def test_second_cancel_interrupts_the_clean_up(queue):
    for use in (awaiting, gathering):
        job = Job()
        waiter = asyncio.create_task(use(queue, job))
        for event in (job.started, job.cleaning):
            await event.wait()
            waiter.cancel()
        assert isinstance(await outcome(waiter), asyncio.CancelledError) and not job.is_clean


@pytest.mark.parametrize("wrap", [asyncio.ensure_future, asyncio.gather])
def test_thread_is_waited_for_until_the_second_cancel(queue, gate, wrap):
    async def main():
        waiter = wrap(operation := queue.submit(gate))
        await asyncio.sleep(0)
        gate.wait_until_entered()
        waiter.cancel()
        assert not (await asyncio.wait([waiter], timeout=0.01))[0] and operation.is_cancelled
        waiter.cancel()
        assert isinstance(await outcome(waiter), asyncio.CancelledError)
        gate.open()

    asyncio.run(main())


@pytest.mark.parametrize("make", [Promise, Operation, lambda: Compound().submit(int)])
@pytest.mark.parametrize("wrap", [lambda operation: operation, asyncio.gather])
def test_timeout_does_not_wait_for_what_has_not_started(make, wrap):
    async def main():
        operation = make()
        with pytest.raises((TimeoutError, oprun.Abandoned)):
            async with asyncio.timeout(0.001):
                await wrap(operation)

    asyncio.run(main())


@pytest.mark.parametrize("make", [Queue, lambda: Loop().attach()], ids=["pool", "loop"])
def test_end_of_the_event_loop_does_not_cancel_twice(make):
    job, kept = Job(), []

    async def main():
        kept.append(asyncio.create_task(awaiting(make(), job)))
        await job.started.wait()
        asyncio.get_running_loop().call_later(0.05, job.may_end.set)

    asyncio.run(main())
    assert job.is_clean
