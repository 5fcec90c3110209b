"""What becomes of work when the program ends, each in a process of its own."""

import signal
import subprocess
import textwrap

import pytest
from support import PATIENCE, command, run

PRELUDE = """
import asyncio, atexit, concurrent.futures as futures, ctypes, oprun, signal, threading, time
from oprun import AsyncOperation, Compound, Loop, Operation, Promise, Queue
queue = Queue(1)
done = lambda *_: print("done")
never = lambda *_: print("never")
succeeded = lambda own: print(own.exception() or "done")
tell = lambda own: print(type(own.exception()).__name__)
later = lambda call: threading.Thread(target=lambda: time.sleep(0.2) or call(), daemon=True).start()
kept = []
"""
# The process lingers once Python is gone, so that a stray callback would crash it.
LINGER = """
libc = ctypes.CDLL(None)
libc["__cxa_atexit"](libc.usleep, ctypes.c_void_p(100_000), None)
"""


def program(source):
    return PRELUDE + LINGER + textwrap.dedent(source)


FINISHED = {
    "backlog": "[queue.submit(sum, range(100)) for _ in range(20_000)]; queue.submit(done)",
    "dropped queue": "queue.submit(time.sleep, 0.2); queue.submit(done); del queue",
    "delay": "queue.add(Operation(done, delay=0.3))",
    "rate": "queue.set_rate(4); queue.submit(int); queue.submit(done)",
    "retry": "queue.add(Operation(lambda own: 1 / (own.attempts - 1) and done(),"
    " retry=oprun.Retry(2, 0.3)))",
    "completion": "queue.submit(int).on_complete(lambda _: time.sleep(0.2) or queue.submit(done))",
    "more work": "queue.submit(lambda: time.sleep(0.1) or Queue().submit(done).wait())",
    "executor": "queue.submit(lambda: time.sleep(0.1) or oprun.Executor().submit(done))",
    "async": "queue.add(AsyncOperation(lambda own: later(own.finish))); queue.submit(done)",
    "promise of a body": "queue.submit(lambda: later((p := Promise()).finish) or p);"
    " queue.submit(done)",
    "async, by name": "queue.add(AsyncOperation(id, name='it')).on_complete(succeeded);"
    " later(lambda: queue.find('it').finish())",
    "async, by a delay": "Queue(daemon=True).add(Operation(lambda _: kept[0].finish(), delay=0.3));"
    " queue.add(AsyncOperation(kept.append)).on_complete(succeeded)",
    "async, by what repeats": "(q := Queue()).add(Operation(lambda _: kept and kept[0].finish(),"
    " repeat=0.3)); queue.add(AsyncOperation(kept.append, delay=0.05)).on_complete(succeeded)",
    "async, by a rate": "(q := Queue()).set_rate(3);"
    " q.add(AsyncOperation(kept.append)).on_complete(succeeded);"
    " q.submit(lambda: kept[0].finish())",
    "async, by a signal": "signal.signal(signal.SIGALRM, lambda *_: kept[0].finish());"
    " queue.add(AsyncOperation(lambda own: kept.append(own) or signal.setitimer(0, 0.3)))"
    ".on_complete(succeeded)",
    "async, by an atexit handler": "atexit.register(lambda: kept[0].finish());"
    " queue.add(AsyncOperation(kept.append)).on_complete(succeeded)",
    "dropped, but retried": "queue.add(Operation(lambda own: own.attempts > 1 or Promise(),"
    " timeout=0.3, retry=oprun.Retry(2, 0))).on_complete(succeeded)",
    "future": "queue.submit(lambda: later(lambda f=(f := futures.Future()): f.set_result(1)) or f)"
    ".on_complete(succeeded)",
    "body that waits": "queue.submit((p := Promise()).result).on_complete(succeeded);"
    " later(p.finish)",
    "bodies that meet": "q, meeting = Queue(20), threading.Barrier(20, done)\n"
    "for _ in range(20): q.submit(meeting.wait)",
    "threads that take turns": "from queue import SimpleQueue\n"
    "there, back, until = SimpleQueue(), SimpleQueue(), time.monotonic() + 0.5\n"
    "Queue().submit(lambda: [back.put(each) for each in iter(there.get, True)])\n"
    "ask = lambda: there.put(over := time.monotonic() > until) or over or back.get()\n"
    "queue.submit(lambda: sum(iter(ask, True))).on_complete(succeeded)",
    "promise that work finishes": "Queue().spawn(done, p := Promise());"
    " queue.submit(lambda: time.sleep(0.2) or p.finish())",
    "thread that resumes": "queue.suspend(); queue.submit(done);"
    " threading.Timer(0.3, queue.resume).start()",
    "atexit handler": "atexit.register(queue.add, Operation(done, delay=0.1))",
    "daemon dependency": "queue.spawn(done, Queue(daemon=True).submit(time.sleep, 0.2))",
    "behind what is stuck": "(c := Compound()).add(p := Promise()); queue.add(c);"
    " queue.submit(done)",
    "after what repeats": "queue.add(Operation(done,"
    " follows=[(q := Queue()).add(Operation(id, repeat=0.001))]))",
    "hosted": "later((q := oprun.HostedQueue()).serve); q.submit(int).wait();"
    " q.add(Operation(done, delay=0.2))",
}


@pytest.mark.parametrize("work", FINISHED)
def test_work_is_finished(work):
    assert run(program(FINISHED[work] + "\nraise SystemExit(3)"), status=3) == ["done"]


# Each step is all that is left of the work, and may end while the exit is looking at it.
RELAYS = {
    "completions": "Queue().add(Operation(id).on_complete(lambda _: step(left - 1)))",
    "bodies": "queue.submit(lambda: step(left - 1) and None)",
    "finishers": "queue.add(AsyncOperation(lambda own: Queue().submit(own.finish) and None)"
    ".on_complete(lambda own: never() if own.is_cancelled else step(left - 1)))",
}


@pytest.mark.parametrize("relay", RELAYS)
def test_work_that_hands_on_is_finished(relay):
    source = f"""
        import sys
        sys.setswitchinterval(1e-6)
        step = lambda left: {RELAYS[relay]} if left else done()
        step(5000)
    """
    assert run(program(source)) == ["done"]


CANCELLED = {
    "daemon": "Queue(daemon=True).add(Operation(never, delay=3600))",
    "repeats": "queue.add(Operation(id, repeat=0.001))",
    "repeats, and adds work": "(q := Queue()).add(Operation("
    "lambda _: [queue.submit(time.sleep, 0.01)], repeat=0.005))",
    "suspended": "queue.suspend() or queue.submit(never)",
    "promise": "queue.spawn(never, kept := Promise())",
    "never added": "queue.spawn(never, kept := Operation(never))",
    "loop": "(loop := Loop()).submit(never)",
    "needs a loop": "queue.spawn(never, (loop := Loop()).submit(never))",
    "nobody serves": "(hosted := oprun.HostedQueue()).submit(never)",
    "circular": "queue.add(Operation(never, needs=[last := Operation(never)]))",
}


@pytest.mark.parametrize("work", CANCELLED)
def test_work_that_would_never_end_is_cancelled(work):
    source = f"({CANCELLED[work]}).on_complete(tell)"
    if work == "circular":
        source += "\nqueue.add_barrier(last)"
    assert run(program(source)) == ["Cancelled"]


def test_cancel_of_one_part_of_a_circular_wait_starts_no_other():
    source = """
        for _ in range(200):
            kept.append(Queue())
            kept[-1].add(Operation(never, follows=[last := Operation(never)]))
            kept[-1].add_barrier(last)
    """
    assert run(program(source)) == []


def test_work_that_a_daemon_coroutine_makes_during_the_exit_is_cancelled():
    source = """
        async def job():
            await asyncio.sleep(0.001)
            queue.add(Operation(never, delay=3600)).on_complete(tell)

        async def main():
            await Queue(daemon=True).submit(job)

        atexit.register(lambda: asyncio.run(main()))
    """
    assert run(program(source)) == ["Cancelled"]


# Nothing is left that could finish these, whatever else is running.
DROPPED = {
    "async": "AsyncOperation(id)",
    "async in a cycle": "AsyncOperation(lambda own: (cycle := [own]).append(cycle))",
    "async with a handler": "AsyncOperation(lambda own: own.on_cancel(id))",
    "async in a compound": "(lambda c: c.add(AsyncOperation(id)) and c)(Compound())",
    "promise": "Operation(lambda _: Promise())",
    "future": "Operation(lambda _: futures.Future())",
    "stopped event loop": "Operation(lambda _, f=asyncio.new_event_loop().create_future(): f)",
}
# The program could finish these, if any of it were still to run.
KEPT = {
    "async": "AsyncOperation(kept.append)",
    "async that timed out": "AsyncOperation(kept.append, timeout=0.01)",
    "promise": "Operation(lambda _: kept.append(Promise()) or kept[0])",
    "future": "Operation(lambda _: kept.append(f := futures.Future())"
    " or f.set_running_or_notify_cancel() and f)",
    "body that waits": "Operation(lambda _: Promise().result())",
    "body that is blocked": "Operation(lambda own: own.on_cancel("
    "lambda _, event=(event := threading.Event()): event.set()) or event.wait())",
}
AWAKE = """
threading.Thread(target=time.sleep, args=[3600], daemon=True).start()
(ticking := Queue()).add(Operation(id, repeat=0.01))
"""
ASLEEP = """
threading.Thread(target=threading.Event().wait, daemon=True).start()
threading.Thread(target=oprun.HostedQueue().serve, daemon=True).start()
threading.Thread(target=lambda: (q := Loop(daemon=True)).spawn(id, hope)
    and q.run(), daemon=True).start()
(idle := futures.ThreadPoolExecutor()).submit(int), (ours := oprun.Executor()).submit(int)
"""
BEHIND = """
queue.add({}).on_complete(lambda own: print(own.exception() is not None))
queue.add(Operation(id, repeat=0.01))
queue.submit(done)
"""


@pytest.mark.parametrize("work", DROPPED)
def test_work_whose_finisher_is_gone_makes_way(work):
    assert run(program(AWAKE + BEHIND.format(DROPPED[work]))) == ["True", "done"]


@pytest.mark.parametrize("work", KEPT)
def test_work_makes_way_once_every_thread_sleeps_for_good(work):
    source = "hope = Promise()" + ASLEEP + BEHIND.format(KEPT[work])
    assert run(program(source)) == ["True", "done"]


def test_backlog_without_finishers_is_cancelled():
    source = "for _ in range(50): queue.add(AsyncOperation(id)).on_complete(tell)"
    assert run(program(source)) == ["Cancelled"] * 50


def test_thread_of_c_may_still_finish_it(tmp_path):
    (tmp_path / "later.c").write_text("""
        #include <pthread.h>
        #include <unistd.h>
        static void *run(void *call) { return usleep(300000), ((void (*)(void))call)(), NULL; }
        void later(void *call) { pthread_create(&(pthread_t){0}, NULL, run, call); }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "later.c", "-o", "later"], cwd=tmp_path, check=True)
    source = """
        def body(own):
            kept.append(ctypes.CFUNCTYPE(None)(lambda: own.finish() and None))
            ctypes.CDLL("./later").later(kept[0])

        queue.add(AsyncOperation(body)).on_complete(succeeded)
    """
    assert run(program(source), cwd=tmp_path) == ["done"]


def test_cancel_handler_may_still_finish_it():
    source = "queue.add(AsyncOperation(lambda own: own.on_cancel(lambda own: later("
    source += "lambda: print(own.finish()))))).on_complete(id)\nqueue.submit(time.sleep, 0.1)"
    assert run(program(source)) == ["True"]


QUIET = {
    "body that never returns": "queue.submit(threading.Event().wait); queue.submit(never)",
    "completion that never returns": "queue.add(Operation().on_complete("
    "lambda _: threading.Event().wait())); queue.submit(never)",
    "idle": "queue.submit(int).result()",
    "failures": "for _ in range(5000): queue.submit(int, 'x').on_complete(id)",
    "daemon timers": "q = Queue(daemon=True)\n"
    "for n in range(2000): q.add(Operation(id, delay=n / 5000))",
    "never added": "kept = Operation(never).on_complete(id), Promise(timeout=0.05), Compound()\n"
    "kept[2].submit(never)",
    "completion on a loop": "loop = Loop(); queue.submit(int).on_complete(id, on=loop)",
    "stopped event loop": "async def main(): queue.submit(asyncio.sleep, 3600);"
    " await asyncio.sleep(0.1)\n"
    "import logging; logging.disable(); asyncio.new_event_loop().run_until_complete(main())",
    "daemon thread adds work": "def feed():\n"
    " try:\n"
    "  while True: queue.submit(time.sleep, 0.002); time.sleep(0.001)\n"
    " except RuntimeError: pass\n"
    "threading.Thread(target=feed, daemon=True).start(); time.sleep(0.02)",
    "daemon thread runs a loop": "def tick():\n"
    " loop = Loop()\n"
    " while True: loop.add(Operation(id, delay=0.05)); loop.run()\n"
    "threading.Thread(target=tick, daemon=True).start(); time.sleep(0.02)",
}


@pytest.mark.parametrize("work", QUIET)
def test_exit_is_quiet(work):
    assert run(program(QUIET[work])) == []


INTERRUPTED = """
    started, cancelled = threading.Event(), threading.Event()

    def body(own):
        own.on_cancel(lambda _: cancelled.set())
        started.set()
        cancelled.wait(3600)

    running = queue.add(Operation(body)).on_complete(tell)
    queue.submit(never)
    queue.add(Operation(lambda _: time.sleep(1.2) or done(), follows=[running], shield=True))
    started.wait()
"""


def test_uncaught_exception_cancels_all_but_what_is_shielded():
    source = program(INTERRUPTED) + "raise KeyError"
    done = subprocess.run(command(source), capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout.split()) == (1, ["Cancelled", "done"])
    assert done.stderr.endswith("\nKeyError\n")


FOLLOWERS = {
    "body": "Operation(never)",
    "range": "oprun.RangeOperation(never, 3)",
    "child": "(lambda compound: compound.submit(never) and compound)(Compound())",
}


@pytest.mark.parametrize("follower", FOLLOWERS)
def test_cancel_of_one_queue_starts_nothing_on_another(follower):
    source = f"""
        started, other, last = threading.Event(), Queue(), {FOLLOWERS[follower]}

        def body(own):
            own.on_cancel(lambda own: last.wait() and own.finish())
            started.set()

        queue.add(AsyncOperation(body))
        other.add(last.follows(queue.submit(never)))
        started.wait()
        raise KeyError
    """
    ended = subprocess.run(command(program(source)), capture_output=True, timeout=PATIENCE)
    assert (ended.returncode, ended.stdout) == (1, b"")
    assert ended.stderr.count(b"Traceback") == 1 and ended.stderr.endswith(b"\nKeyError\n")


@pytest.mark.parametrize("when", ["in the program", "at its exit"])
def test_ctrl_c_cancels(when):
    source = program(INTERRUPTED)
    source += "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    if when == "in the program":
        source += "print('ready'); time.sleep(3600)"
    else:
        source += "while_exiting = iter(lambda: time.sleep(0.01) or oprun._process.is_exiting, 1)\n"
        source += "later(lambda: [*while_exiting, print('ready')])"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(source), **pipes) as child:
        assert child.stdout.readline() == "ready\n"
        child.send_signal(signal.SIGINT)
        output, errors = child.communicate(timeout=PATIENCE)
    assert output.split() == ["Cancelled", "done"] and "KeyboardInterrupt" in errors


# Both add their work once the exit has found none, and so has gone on to join the threads.
LATE = {
    "while threads are joined": "threading.Thread(target=lambda: threading.main_thread().join()"
    " or add_work() or interrupt() or time.sleep(3600)).start()",
    "after they are joined": "atexit.register(lambda: add_work() or later(interrupt))",
}


@pytest.mark.parametrize("when", LATE)
def test_late_ctrl_c_cancels_all_but_what_is_shielded(when):
    source = """
        import sys
        heard = []

        def interrupt_once(*_):
            heard.append(first := object())
            if heard[0] is first:
                raise KeyboardInterrupt

        signal.signal(signal.SIGINT, interrupt_once)

        def add_work():
            waiting = queue.add(Operation(never, delay=3600)).on_complete(tell)
            slow = lambda _: time.sleep(1.2) or done()
            queue.add(Operation(slow, follows=[waiting], shield=True))

        def interrupt():
            main = threading.main_thread().ident
            while sys._current_frames()[main].f_code.co_name not in ("_surveys", "_shutdown"):
                time.sleep(0.001)
            while not heard:  # CPython misses a signal that comes just before a join blocks.
                signal.pthread_kill(main, signal.SIGINT)
                time.sleep(0.01)
    """
    source = program(source) + LATE[when]
    done = subprocess.run(command(source), capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout.split() == ["Cancelled", "done"] and "KeyboardInterrupt" in done.stderr


def test_ctrl_c_in_asyncio_waits_for_clean_up():
    source = """
        import os, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)

        async def job():
            try:
                os.kill(os.getpid(), signal.SIGINT)
                await asyncio.sleep(3600)
            finally:
                await asyncio.sleep(0.05)
                print("rolled-back")

        async def main():
            try:
                await Loop().attach().submit(job)
            finally:
                print("closed")

        try:
            asyncio.run(main())
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run(program(source)) == ["rolled-back", "closed", "interrupted"]


def test_ctrl_c_interrupts_the_first_step_of_a_coroutine():
    source = """
        import os
        signal.signal(signal.SIGINT, lambda *_: signal.default_int_handler(*_))

        async def job():
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(3600)

        async def main():
            kept.append(Loop().attach().submit(job))
            await asyncio.sleep(3600)

        try:
            asyncio.run(main())
        except KeyboardInterrupt:
            tell(kept[0])
    """
    assert run(program(source)) == ["KeyboardInterrupt"]


def test_daemon_work_that_will_not_stop_is_left_and_the_pool_goes_on():
    source = """
        import atexit, ctypes, threading, time

        @atexit.register
        def after_the_work_has_stopped():
            refused = [oprun.Queue, oprun.Promise, lambda: queue.submit(int), stuck.wait]
            for call in [*refused, oprun.Operation(id).start, lambda: stuck.on_complete(id)]:
                try:
                    call()
                except RuntimeError:
                    print("refused")
            c = oprun._library  # As C code would use it.
            body = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p)
            print(c.op_wait(c.queue_spawn(c.queue_create(None, 1), body, None, None, None), 60_000))

        import oprun
        started = threading.Barrier(6)

        def repeat(step, *arguments):
            started.wait()
            while True:
                step(*arguments)

        queue = oprun.Queue(8, daemon=True)
        queue.submit(repeat, int)
        queue.submit(repeat, time.sleep, 0.001)
        stuck = queue.submit(repeat, time.sleep, 3600)
        queue.add(oprun.AsyncOperation(lambda _: started.wait()))
        threading.Thread(target=repeat, args=[stuck.wait, 0.001], daemon=True).start()
        started.wait()
    """
    assert run(textwrap.dedent(source) + LINGER) == ["refused"] * 6 + ["0"]


def test_child_of_multiprocessing_finishes_its_work():
    source = """
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        queue.add(Operation(delay=3600)), queue.cancel_all()
        work = lambda: Queue().add(Operation(done, delay=0.1))
        multiprocessing.get_context("fork").Process(target=work).start()
    """
    assert run(program(source)) == ["done"]
