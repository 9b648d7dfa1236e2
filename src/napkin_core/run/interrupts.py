"""Stops a run at SIGINT or SIGTERM, whichever thread is busy and whatever it waits for."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")

MOST_SECONDS_TO_STOP = 10
"""A stopped session commits nothing, so one that is stuck in a plugin can be left behind."""

_received: list[int] = []


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """Makes SIGINT and SIGTERM raise KeyboardInterrupt. Only the main thread can have handlers.

    Schedulers stop a task with SIGTERM, and a background job starts with SIGINT ignored.
    """

    def interrupt(number: int, frame: object) -> None:
        _received.append(number)
        raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # A handler that was not set from Python reads as None, and could not be put back.
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) is not None]
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        _received.clear()


def next_of(queue: "SimpleQueue[T]") -> T:
    """Polls the queue, since a signal may not wake this thread and a finalizer may swallow it."""
    while not _received:
        with suppress(Empty):
            return queue.get(timeout=0.1)
    raise KeyboardInterrupt


def interruptibly(action: Callable[[], T], stop: Callable[[], None]) -> T:
    """Runs `action` in another thread, since a driver that waits may not notice Ctrl-C."""
    ended: Future[T] = Future()
    done: SimpleQueue[Future[T]] = SimpleQueue()
    ended.add_done_callback(done.put)

    def act() -> None:
        try:
            ended.set_result(action())
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=act, daemon=True).start()
    try:
        return next_of(done).result()
    except KeyboardInterrupt:
        deadline = time.monotonic() + MOST_SECONDS_TO_STOP
        keep_stopping(stop, lambda: ended.done() or time.monotonic() > deadline)
        raise


def keep_stopping(stop: Callable[[], None], is_over: Callable[[], bool]) -> None:
    """Repeats `stop`, since an interrupt that falls between two statements is lost."""
    while not is_over():
        stop()
        time.sleep(0.02)
