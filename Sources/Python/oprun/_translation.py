"""Turns exceptions into the runtime's errors, and back.

An error's payload names its exception, but does not own it. A traceback often leads back to the
operation, and the collector could never free a cycle that passed through C. So Python owns each
exception, through the records of the operations whose errors may include it.
"""

import contextlib
import ctypes
import itertools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from . import _library as c
from ._arguments import INT64, decode
from ._errors import CLASSES, DOMAIN, ChildFailed, Code, Error, with_name

Node = TypeVar("Node")
Built = TypeVar("Built")

# The domain of an error that only says "this attempt did not get to its end".
INTERRUPTED = b"python.interrupted"
_LONGEST_TEXT = 4096


class Payload:
    """Holds an exception, as most cannot be referenced weakly."""

    def __init__(self, exception: BaseException) -> None:
        self.exception = exception


_payloads: weakref.WeakValueDictionary[int, Payload] = weakref.WeakValueDictionary()


@contextlib.contextmanager
def as_error(exception: BaseException, owner: list[object]) -> Iterator[int]:
    """Lends an error, which leads back to `exception` for as long as `owner` lives."""
    errors = _fold(exception, id, _parts, _make_error)
    try:
        key = c.new_key()
        _payloads[key] = payload = Payload(exception)
        owner.append(payload)
        c.error_set_payload(errors[id(exception)], key, None)
        yield errors[id(exception)]
    finally:
        for error in errors.values():
            c.error_release(error)


def as_exception(error: int) -> BaseException:
    return _fold(error, int, _underlying, _make_exception)[error]


def describe(error: int) -> str:
    buffer = ctypes.create_string_buffer(c.error_describe(error, None, 0) + 1)
    c.error_describe(error, buffer, len(buffer))
    return buffer.value.decode(errors="replace")


def _fold(
    root: Node,
    identify: Callable[[Node], int],
    parts_of: Callable[[Node], Sequence[Node]],
    build: Callable[[Node, list[Built]], Built],
) -> dict[int, Built]:
    """Builds each node of a tree once, after its parts, and without recursion."""
    built: dict[int, Built] = {}
    opened: dict[int, Sequence[Node]] = {}
    stack = [root]
    while stack:
        key = identify(stack[-1])
        if key not in opened:
            opened[key] = parts_of(stack[-1])
            stack += [part for part in opened[key] if identify(part) not in opened]
            continue
        node = stack.pop()
        if key not in built:
            parts = map(identify, opened[key])
            built[key] = build(node, [built[part] for part in parts if part in built])
    return built


def _parts(exception: BaseException) -> Sequence[BaseException]:
    if isinstance(exception, BaseExceptionGroup):
        return exception.exceptions
    return getattr(exception, "underlying", ()) if isinstance(exception, Error) else ()


def _make_error(exception: BaseException, underlying: list[int]) -> int:
    try:
        domain, code, message, info = _summarize(exception)
    except Exception:  # Such as a broken __str__. The operation must fail all the same.
        domain, code, message, info = b"python", 1, _text(type(exception).__name__), {}
    error = c.error_create(domain, code, message)
    for key, value in info.items():
        c.error_set_info(error, key, value)
    for part in underlying:
        c.error_add_underlying(error, part)
    return error


def _summarize(exception: BaseException) -> tuple[bytes, int, bytes, dict[bytes, bytes]]:
    domain, code, info = "python", 1, {}
    if isinstance(exception, Error):
        domain, code, message = exception.domain, exception.code, exception.message
        info = {_text(key): _text(value) for key, value in exception.info.items()}
    else:
        message = f"{type(exception).__name__}: {exception}"
    if isinstance(exception, OSError) and exception.errno:
        domain, code = "posix", exception.errno
    if not domain or int(code) not in INT64:
        raise ValueError("the runtime cannot hold this domain and code")
    return _text(domain), int(code), _text(message), info


def _text(value: object) -> bytes:
    return str(value)[:_LONGEST_TEXT].replace("\0", "\\0").encode(errors="backslashreplace")


def _underlying(error: int) -> list[int]:
    if c.error_payload(error) in _payloads:
        return []
    parts = [c.error_underlying(error, index) for index in range(c.error_underlying_count(error))]
    return [part for part in parts if c.error_domain(part) != INTERRUPTED]


def _make_exception(error: int, underlying: list[BaseException]) -> BaseException:
    if payload := _payloads.get(c.error_payload(error)):
        return payload.exception
    domain, code = decode(c.error_domain(error)) or "", c.error_code(error)
    message, info = decode(c.error_message(error)) or "", _info(error)
    if domain != DOMAIN:
        return Error(domain, code, message, info, underlying)
    if code == Code.CHILD_FAILED and underlying:
        return _group(with_name(message, info), underlying)
    return CLASSES.get(code, Error)(domain, Code(code), message, info, underlying)


def _group(message: str, exceptions: list[BaseException]) -> BaseException:
    group = BaseExceptionGroup(message, exceptions)
    # One that holds a SystemExit, say, must stay out of reach of `except Exception`.
    return ChildFailed(message, group.exceptions) if isinstance(group, ExceptionGroup) else group


def _info(error: int) -> dict[str, str]:
    keys = itertools.takewhile(bool, (c.error_info_key(error, n) for n in itertools.count()))
    return {decode(key) or "": decode(c.error_info(error, key)) or "" for key in keys}
