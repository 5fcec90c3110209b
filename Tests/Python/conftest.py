import threading

import pytest
from support import PATIENCE

import oprun


@pytest.fixture
def queue():
    queue = oprun.Queue(4, name="test")
    yield queue
    queue.cancel_all()
    assert queue.wait(PATIENCE)


class Gate:
    """A body that holds its worker until the test lets it go."""

    def __init__(self):
        self.entered, self.opened = threading.Event(), threading.Event()

    def __call__(self, *_):
        self.entered.set()
        assert self.opened.wait(PATIENCE)
        return "passed"

    def wait_until_entered(self):
        assert self.entered.wait(PATIENCE)

    def open(self):
        self.opened.set()


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()
