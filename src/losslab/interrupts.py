"""Ctrl-C and SIGTERM, put off until the next point at which it is safe to stop."""

import multiprocessing
import signal
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from multiprocessing.process import BaseProcess
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_received: list[int] = []
_patient = True
_strangers: set[BaseProcess] = set()  # child processes that a caller of the Python API started


class Interrupted(SystemExit):
    """Carries the shell's exit code for the signal. As a SystemExit it ends a worker quietly."""


def _note(number: int, frame: FrameType | None) -> None:
    insisted = number == signal.SIGINT and number in _received
    _received.append(number)
    for child in set(multiprocessing.active_children()) - _strangers:
        child.terminate()
    if insisted or not _patient:
        check()


def listen() -> None:
    if threading.current_thread() is threading.main_thread():
        for number in _SIGNALS:
            signal.signal(number, _note)


def requested() -> bool:
    return bool(_received)


def check() -> None:
    if _received:
        raise Interrupted(128 + _received[0])


@contextmanager
def _patience(patient: bool) -> Iterator[None]:
    global _patient
    before, _patient = _patient, patient
    try:
        check()
        yield
        check()
    finally:
        _patient = before


def immediate() -> AbstractContextManager[None]:
    """Within `deferred`, for work that has no checks and nothing to save."""
    return _patience(False)


@contextmanager
def deferred() -> Iterator[None]:
    """Within this block a signal takes effect at the next `check()`; a second Ctrl-C, at once."""
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    outermost = handlers[signal.SIGINT] is not _note and threading.current_thread() is threading.main_thread()
    if outermost:
        _strangers.update(multiprocessing.active_children())
        listen()
    try:
        with _patience(True):
            yield
    finally:
        if outermost:
            _received.clear()
            _strangers.clear()
            for number, handler in handlers.items():
                signal.signal(number, handler)
