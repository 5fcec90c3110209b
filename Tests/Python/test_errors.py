import errno
import gc
import pickle
import traceback
import weakref

import pytest
from support import throw

import oprun
from oprun import Code, Compound, Operation, Promise


class Custom(Exception):
    pass


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    "exception",
    [
        Custom(1),
        Custom("null \0, surrogate \ud800"),
        Unprintable(),
        SystemExit(3),
        KeyboardInterrupt(),
        ExceptionGroup("group", [Custom()]),
        oprun.Error("", 2**70),
    ],
    ids=lambda exception: type(exception).__name__,
)
def test_exception_comes_back_as_itself(queue, exception):
    with pytest.raises(type(exception)) as caught:
        queue.submit(throw, exception).result()
    assert caught.value is exception
    assert traceback.extract_tb(exception.__traceback__)[-1].name == "throw"


def test_the_runtime_sees_domain_code_and_causes(queue):
    cause = OSError(errno.ENOENT, "gone")
    error = oprun.Error("http", 2**40, "no \x1b[2J page", {"url": "/a"}, [cause])
    operation = queue.add(Operation(lambda _: throw(error), name="fetch"))
    assert operation.exception() is error
    top, below = operation.describe_error().splitlines()
    assert all(word in top for word in ("http", str(2**40), "fetch")) and "\x1b" not in top
    assert "posix" in below and "gone" in below


def test_first_cause_outlives_the_operations_between(queue):
    last = queue.submit(lambda: throw(Custom("first")))
    for _ in range(20_000):
        last = queue.spawn(print, last)
    queue.wait()
    gc.collect()
    exception = last.exception()
    assert isinstance(exception, oprun.DependencyFailed) and last.exception() is exception
    assert (exception.domain, exception.code) == ("oprun", Code.DEPENDENCY_FAILED)
    assert repr(exception.__cause__) == "Custom('first')"


def test_compound_raises_a_group(queue):
    outer, inner = Compound(1, name="outer"), Compound()
    outer.submit(lambda: throw(KeyError()))
    inner.submit(lambda: throw(Custom()))
    outer.add(inner)
    del inner
    queue.add(outer).wait()
    gc.collect()
    custom, rest = outer.exception().split(Custom)
    assert isinstance(custom, oprun.ChildFailed) and "'outer'" in str(custom)
    assert isinstance(custom.exceptions[0].exceptions[0], Custom)
    assert isinstance(rest.exceptions[0], KeyError)


def test_group_with_an_exit_is_no_exception(queue):
    compound = Compound()
    compound.submit(throw, SystemExit())
    assert type(queue.add(compound).exception()) is BaseExceptionGroup


def test_deep_tree_needs_no_recursion(queue):
    nest = Operation(lambda _: throw(Custom()))
    for _ in range(3000):
        nest = (outer := Compound()).add(nest) and outer
    exception, depth = queue.add(nest).exception(), 0
    again = queue.submit(throw, exception)
    assert again.exception() is exception
    while isinstance(exception, oprun.ChildFailed):
        exception, depth = exception.exceptions[0], depth + 1
    assert (type(exception), depth) == (Custom, 3000)


def test_reason_reaches_descendants_and_their_dependents(queue):
    outer, inner = Compound(), Compound()
    dependent = queue.spawn(print, inner.add(Operation(delay=3600)))
    outer.add(inner)
    queue.add(outer).cancel(Custom("why"))
    del outer, inner
    queue.wait()
    gc.collect()
    assert isinstance(dependent.exception(), oprun.Cancelled)
    assert repr(dependent.exception().underlying) == "(Custom('why'),)"


def test_cancelled_body_keeps_its_own_exception(queue):
    reason, own = Custom(), KeyError()
    operation = queue.add(Operation(lambda operation: operation.cancel(reason) and throw(own)))
    assert operation.exception().underlying == (reason, own)


def test_cycle_through_a_traceback_is_collected(queue):
    def catch():
        operation = queue.add(Operation(lambda own: throw(Custom())))
        try:
            operation.result()
        except Custom as exception:
            return weakref.ref(exception)

    alive = catch()
    queue.wait()
    gc.collect()
    assert alive() is None


def test_errors_can_be_pickled():
    promise = Promise(name="p")
    promise.cancel(KeyError("why"))
    error = pickle.loads(pickle.dumps(promise.exception()))
    assert (type(error), error.code, error.info) == (oprun.Cancelled, -7001, {"operation": "p"})
    assert error.underlying[0].args == ("why",)
