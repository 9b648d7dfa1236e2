"""Work in several processes, and the garbage collector's settings for a process that checks."""

import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast

from napkin_core.common.errors import InputError, UsageError, is_ctrl_c

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

MOST_PROCESSES = 8

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class ForkError(Exception):
    """A copy of this process raised an exception. The text is its traceback."""


def received(copy: "Connection") -> Any:
    """The copy's next message, unless it raised an exception before it could send one."""
    try:
        message = copy.recv()
    except OSError:
        # It was killed in the middle of a message.
        raise EOFError from None
    if isinstance(message, ForkError):
        raise message
    return message


def cores() -> int:
    """One, where a process cannot safely be forked."""
    is_safe = sys.platform == "linux" and threading.active_count() == 1
    return min(len(os.sched_getaffinity(0)), MOST_PROCESSES) if is_safe else 1


@contextmanager
def forked(count: int, work: Callable[[int, "Connection"], object]) -> Iterator[list["Connection"]]:
    """Gives a line to each copy, ranked from 1 to `count` - 1, to be read with `received`.

    The block ends if a copy is killed, which leaves its work to be done again.
    """
    from multiprocessing.connection import Pipe

    copies: dict[int, Connection] = {}
    try:
        with suppress(OSError):
            for rank in range(1, count):
                near, far = Pipe()
                if (pid := os.fork()) == 0:
                    try:
                        # To collect a connection whose threads were not copied would crash.
                        gc.freeze()
                        for unused in (near, *copies.values()):
                            unused.close()
                        work(rank, far)
                    except (InputError, UsageError):
                        # The first process meets the user's mistake too, and reports it.
                        pass
                    except Exception as error:
                        if not is_ctrl_c(error):
                            far.send(ForkError(traceback.format_exc()))
                    finally:
                        os._exit(0)
                far.close()
                copies[pid] = near
        with suppress(ConnectionError, EOFError):
            yield list(copies.values())
    finally:
        for pid, connection in copies.items():
            connection.close()
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def in_parallel(
    work: Callable[[Item], Answer], items: Sequence[Item], processes: int
) -> list[Answer]:
    """This process takes the first item, and any for which a copy gives no answer."""
    count, answers = min(processes, cores(), len(items)), dict[int, Answer]()

    def share(rank: int) -> dict[int, Answer]:
        return {number: work(items[number]) for number in range(rank, len(items), count)}

    if count > 1:
        with forked(count, lambda rank, leader: leader.send(share(rank))) as copies:
            answers |= share(0)
            for copy in copies:
                answers |= received(copy)
    return [answers[n] if n in answers else work(item) for n, item in enumerate(items)]


@contextmanager
def ahead(work: Callable[[], Answer]) -> Iterator[Callable[[], Answer]]:
    """Starts it in a copy, and gives a way to wait. With no answer, that does the work itself."""
    with forked(min(cores(), 2), lambda _, leader: leader.send(work())) as copies:

        def answer() -> Answer:
            for copy in copies:
                with suppress(EOFError):
                    return cast(Answer, received(copy))
            return work()

        yield answer


def collect_garbage_rarely() -> None:
    gc.set_threshold(1_000_000, 10, 100)
