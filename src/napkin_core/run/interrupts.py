"""SIGINT and SIGTERM during a run, which must stop it whenever they come."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

Result = TypeVar("Result")

MOST_SECONDS_TO_STOP = 10
"""A stopped session commits nothing, so one that is stuck in a plugin can be left behind."""


_received: list[int] = []


@contextmanager
def terminated_like_interrupted() -> Iterator[None]:
    """Schedulers stop a task with SIGTERM, and a background job starts with SIGINT ignored."""

    def interrupt(number: int, frame: object) -> None:
        _received.append(number)
        raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        _received.clear()


def next_of(queue: "SimpleQueue[Result]") -> Result:
    """Waits in short spells. A signal may not wake this thread, and a finalizer may swallow it."""
    while not _received:
        with suppress(Empty):
            return queue.get(timeout=0.1)
    raise KeyboardInterrupt


def interruptibly(action: Callable[[], Result], stop: Callable[[], None]) -> Result:
    """A driver that waits for a statement may not stop it at Ctrl-C, so another thread must."""
    ended: Future[Result] = Future()
    done: SimpleQueue[Future[Result]] = SimpleQueue()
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
        # Again and again, since an interrupt that falls between two statements is lost.
        while not ended.done() and time.monotonic() < deadline:
            stop()
            time.sleep(0.02)
        raise
