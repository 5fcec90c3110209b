"""Fork, Ctrl-C, thread state and leaks, each in a process of its own."""

import signal
import subprocess
import sys
import time

import pytest
from support import PATIENCE, command, run


def test_work_goes_on_when_everything_was_collected():
    source = """
        import gc, oprun, sys, threading
        go, done = threading.Event(), threading.Event()
        queue = oprun.Queue(1)
        queue.submit(go.wait)
        queue.submit(lambda: "body").observe(lambda own, event: None).on_complete(
            lambda own: print(own.result()) or done.set())
        for name in [name for name in sys.modules if name.startswith("oprun")]:
            del sys.modules[name]
        del oprun, queue
        gc.collect()
        go.set()
        done.wait()
    """
    assert run(source) == ["body"]


def test_fork_under_load():
    source = """
        import asyncio, oprun, os, sys, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # Of forking with threads.
        local = threading.local()

        def count():
            local.calls = getattr(local, "calls", 0) + 1
            return local.calls

        async def awaited():
            return await oprun.Queue().submit(int, "5")

        def child():
            for call in (lambda: queue.submit(int), inherited.wait, lambda: executor.submit(int)):
                try:
                    call()
                except oprun.Refused as refusal:
                    assert refusal.code == oprun.Code.BAD_HANDLE
                else:
                    sys.exit("not refused")
            fresh = oprun.Queue(1)
            assert max(fresh.submit(count).result() for _ in range(100)) > 1
            assert asyncio.run(awaited()) == 5
            oprun.Executor().submit(print, "child")
            sys.exit()

        with oprun.Queue() as queue, oprun.Executor() as executor:
            asyncio.run(awaited())
            for _ in range(5):
                for _ in range(500):
                    inherited = queue.submit(sum, range(1000))
                    future = executor.submit(sum, range(1000))
                if os.fork() == 0:
                    child()
                assert os.wait()[1] == 0
        print(inherited.result(), future.result())
    """
    assert run(source) == ["child"] * 5 + ["499500"] * 2


def test_multiprocessing_from_a_body():
    source = """
        import multiprocessing, oprun, warnings
        warnings.simplefilter("ignore", DeprecationWarning)

        def child():
            with oprun.Queue() as queue:
                queue.submit(print, "child")

        def body():
            process = multiprocessing.get_context("fork").Process(target=child)
            process.start()
            process.join()
            return process.exitcode

        print(oprun.Queue().submit(body).result())
    """
    assert run(source) == ["child", "0"]


WAITS = [
    "stuck.wait()",
    "stuck.result(3600)",
    "queue.wait()",
    "queue.wait_for_room()",
    "with queue: pass",
    "stuck.on_complete(id, on=loop); loop.run()",
    "loop.submit(time.sleep, 3600); loop.run()",
    "loop.submit(stuck.wait); loop.drain()",
    "oprun.Operation(lambda _: time.sleep(3600)).start()",
    "asyncio.run(asyncio.wait_for(stuck, None))",
    "executor.submit(stuck.wait).result()",
    "loop.submit(executor.submit(stuck.wait).result); loop.run()",
    "oprun.Operation(lambda own: any(iter(lambda: own.is_cancelled, True))).start()",
    "executor.submit(stuck.wait); executor.shutdown()",
    "oprun.HostedQueue().serve()",
    "hosted = oprun.HostedQueue(); hosted.submit(time.sleep, 3600); hosted.serve()",
    "oprun.parallel_for(lambda _: time.sleep(0.001), 10**9, grain=1)",
    "list(oprun.Queue().map(lambda _: stuck, [1]))",
    "oprun.pool.shutdown()",
]


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_interrupts(wait):
    source = f"""
        import asyncio, oprun, os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        queue, loop, executor = oprun.Queue(capacity=1), oprun.Loop(), oprun.Executor()
        stuck = queue.add(oprun.Operation(delay=3600))
        try:
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            {wait}
        except KeyboardInterrupt:
            print("interrupted", signal.getsignal(signal.SIGINT) is signal.default_int_handler)
        stuck.cancel()
    """
    assert run(source) == ["interrupted", "True"]


def test_main_thread_never_sleeps_in_c_for_long():
    """This bounds the answer to Ctrl-C, without a stopwatch."""
    source = """
        import oprun
        asked, real = [], oprun._library.op_wait
        oprun._library.op_wait = lambda handle, ms: asked.append(ms) or real(handle, ms)
        oprun.Promise().wait(0.3)
        print(max(asked))
    """
    assert int(run(source)[0]) <= 100


@pytest.mark.parametrize(
    ("number", "handler"),
    [
        (signal.SIGINT, "signal.default_int_handler"),
        (signal.SIGINT, "lambda *_: sys.exit()"),
        (signal.SIGTERM, "lambda *_: sys.exit()"),
    ],
)
def test_a_signal_in_a_busy_loop_loses_nothing(number: int, handler: str) -> None:
    source = f"""
        import oprun, signal, sys
        signal.signal({number}, {handler})
        signal.alarm(120)  # A lost interrupt must not leave the test reading for ever.
        loop, stop = oprun.Loop(), False

        def again(operation):
            if not stop:
                loop.submit(int).on_complete(again)

        for _ in range(20):
            again(None)
            try:
                loop.submit(print, "ready")
                loop.run()
            except (KeyboardInterrupt, SystemExit):
                pass
        stop = True
        print(loop.run(10))
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(source), **pipes) as child:
        for _ in range(20):
            assert child.stdout.readline() == "ready\n"
            time.sleep(0.002)  # Or each signal would land in `print`.
            child.send_signal(number)
        assert child.communicate(timeout=PATIENCE) == ("True\n", "")


def test_what_a_handler_raises_between_callbacks_comes_out_of_the_drain() -> None:
    source = """
        import oprun, signal
        signal.signal(signal.SIGUSR1, lambda *_: 1 / 0)
        real = oprun._library.op_finish
        oprun._library.op_finish = lambda *a: signal.raise_signal(signal.SIGUSR1) or real(*a)
        loop = oprun.Loop()
        operation = loop.submit(int, "7")
        try:
            loop.run()
        except ZeroDivisionError:
            print("raised")
        print(loop.run(), operation.result())
    """
    assert run(source) == ["raised", "True", "7"]


def test_ctrl_c_just_before_a_body_that_blocks_still_interrupts_it() -> None:
    source = """
        import oprun, signal, time
        calls = []
        signal.signal(signal.SIGINT, lambda *a: calls.append(1) or signal.default_int_handler(*a))
        real = oprun._library.op_attempts
        oprun._library.op_attempts = lambda *a: signal.raise_signal(signal.SIGINT) or real(*a)
        loop = oprun.Loop()
        operation = loop.add(oprun.Operation(lambda _: time.sleep(3600)))
        operation.on_complete(lambda _: time.sleep(0.2) or print("clean"))
        try:
            loop.run()
        except KeyboardInterrupt:
            print(loop.run(), type(operation.exception()).__name__, len(calls))
    """
    assert run(source) == ["clean", "True", "KeyboardInterrupt", "1"]


def test_a_drain_leaves_handlers_as_the_program_set_them() -> None:
    source = """
        import faulthandler, oprun, os, signal, tempfile
        signal.signal(signal.SIGUSR1, kept := lambda *_: print("kept"))
        signal.signal(signal.SIGUSR2, lambda *_: signal.signal(signal.SIGUSR2, signal.SIG_IGN))
        with tempfile.TemporaryFile() as traces, oprun.Loop() as loop:
            faulthandler.register(signal.SIGUSR1, traces, chain=True)
            loop.submit(signal.raise_signal, signal.SIGUSR2)
            loop.run()
            signal.raise_signal(signal.SIGUSR1)
            print(os.fstat(traces.fileno()).st_size > 0, signal.getsignal(signal.SIGUSR1) is kept)
            print(signal.getsignal(signal.SIGUSR2).name)
    """
    assert run(source) == ["kept", "True", "True", "SIG_IGN"]


def test_worker_keeps_its_thread_state_until_it_retires():
    source = """
        import oprun, threading
        local, freed, exited = threading.local(), threading.Event(), threading.Event()
        both = threading.Barrier(2)

        class Counter:
            calls = 0

            def __del__(self):
                freed.set()

        def count():
            local.counter.calls += 1
            return threading.get_ident(), local.counter.calls

        oprun.pool.set_stack_size(1 << 20)
        hooks = oprun.pool.add_hooks(lambda: setattr(local, "counter", Counter()), exited.set)
        queue = oprun.Queue(2)
        latest = dict(queue.submit(count).result() for _ in range(200))
        print(sum(latest.values()))

        queue.submit(both.wait), queue.submit(both.wait), queue.wait()
        oprun.pool.set_max_threads(1)
        print(exited.wait(60), freed.wait(60))
        hooks.remove()
        hooks.remove()
    """
    assert run(source) == ["200", "True", "True"]


def test_shutdown_ends_the_workers_and_new_work_starts_them():
    source = """
        import oprun
        queue, exits = oprun.Queue(), []
        oprun.pool.add_hooks(on_exit=lambda: exits.append(1))
        promise = oprun.Promise()
        print(queue.submit(int, "1").result(), oprun.pool.shutdown(0.01))
        promise.finish()
        print(oprun.pool.shutdown(), bool(exits))
        print(type(queue.submit(oprun.pool.shutdown).exception()).__name__)
    """
    assert run(source) == ["1", "False", "True", "True", "WouldDeadlock"]


def test_bodies_wait_for_what_they_add_on_one_thread_as_deep_as_python_recurses():
    source = """
        import oprun, sys
        oprun.pool.set_max_threads(1)
        sys.setrecursionlimit(200)
        queue = oprun.Queue(oprun.UNLIMITED)

        def depth(left):
            return left and 1 + queue.submit(depth, left - 1).result()

        print(queue.submit(depth, 10).result())
        print(type(queue.submit(depth, 200).exception()).__name__)
        queue.cancel_all()
    """
    assert run(source) == ["10", "RecursionError"]


def test_tracers_and_profilers_see_bodies_on_workers_that_were_there_before():
    source = """
        import oprun, sys, threading
        oprun.pool.set_max_threads(1)
        queue = oprun.Queue()

        def body(*_):
            pass

        def calls(install):
            seen = []
            queue.submit(body).wait()
            install(lambda frame, event, _: seen.append((frame.f_code.co_name, event)))
            queue.add(oprun.Operation(body).on_complete(body)).wait()
            install(None)
            queue.submit(body).wait()
            return seen.count(("body", "call"))

        print(calls(threading.settrace), calls(threading.setprofile))
    """
    assert run(source) == ["2", "2"]


def test_history_leaves_nothing_behind():
    source = """
        import gc, oprun, sys
        blocks = []

        def body(own):
            if own.attempts in (1000, 31_000):
                gc.collect()
                blocks.append(sys.getallocatedblocks())
            if own.attempts % 2:
                raise KeyError
            return oprun.Operation(lambda _: 1 / 0)

        oprun.Queue().add(oprun.Operation(body, retry=oprun.Retry(31_000, 0, 0, Exception))).wait()
        print(blocks[1] - blocks[0])
    """
    # A leak would be 15,000 or more. Without a GIL, up to 2,000 blocks wait to be freed.
    assert int(run(source)[0]) < 7500


def test_a_million_operations_leak_nothing():
    source = """
        import asyncio, gc, oprun, resource, sys
        queue, executor = oprun.Queue(1), oprun.Executor(1)

        async def awaited():
            await asyncio.gather(*[queue.submit(asyncio.sleep, 0) for _ in range(100)])

        def every_kind():
            compound = oprun.Compound(name="compound")
            failed = compound.add(oprun.Operation(lambda own: 1 / 0))
            compound.spawn(id, failed).observe(lambda own, event: own.state)
            compound.add(oprun.AsyncOperation(lambda own: own.on_cancel(id) or own.finish(own)))
            queue.add(compound).on_complete(oprun.Operation.exception)
            queue.add(oprun.Operation(delay=3600)).cancel(KeyError(compound))
            oprun.Promise().on_complete(id)
            oprun.Operation(id)
            oprun.Queue().submit(int).wait()
            queue.add(oprun.Operation(lambda own: oprun.RangeOperation(len, 2), key="key"))
            list(queue.map(abs, [1]))
            queue.when_idle()
            executor.submit(int, "x").exception()

        def batch():
            for _ in range(200):
                every_kind()
            asyncio.run(awaited())
            for _ in range(10):
                for number in range(10_000):
                    queue.submit(abs, number)
                queue.wait()
            gc.collect()
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            return sys.getallocatedblocks(), peak * (1 if sys.platform == "darwin" else 1024)

        batch()
        before = batch()
        for _ in range(9):
            batch()
        print(*[now - then for now, then in zip(batch(), before)])
    """
    blocks, resident = map(int, run(source))
    # One object for each of `every_kind` would be 2,000. Without a GIL, as many wait to be freed.
    assert blocks < (1000 if getattr(sys, "_is_gil_enabled", lambda: True)() else 4000)
    assert resident < 16 << 20  # The runtime's record of each operation would be 64 MB.
