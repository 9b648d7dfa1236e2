"""The bar that a run shows on a terminal."""

import logging
import sys
import threading
import time
from collections import Counter
from contextlib import AbstractContextManager, ExitStack
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from napkin_core.cli.logs import log
from napkin_core.common.text_table import visible

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.live import Live

MOST_SHOWN = 8
_STYLES = {"succeeded": "green", "failed": "red", "skipped": "yellow", "interrupted": "yellow"}


class ProgressBar:
    """Does nothing unless `is_live`. Leaves nothing on the screen but the log."""

    def __init__(self, total: int, is_live: bool) -> None:
        self._total = total
        self._is_live = is_live
        self._began = time.monotonic()
        self._running: dict[str, float] = {}
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._drawing = threading.RLock()
        self._is_over = threading.Event()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self._is_live:
            from rich.console import Console
            from rich.live import Live

            console = Console(file=sys.stderr)
            self._cleanup.callback(setattr, log, "handlers", log.handlers)
            log.handlers = [_Above(console, handler, self._drawing) for handler in log.handlers]
            live = Live(
                console=console,
                get_renderable=lambda: self._picture(console),
                transient=True,
                auto_refresh=False,
                redirect_stdout=sys.stdout.isatty(),
            )
            self._cleanup.enter_context(live).refresh()
            ticker = threading.Thread(target=self._redraw, args=(live,), daemon=True)
            ticker.start()
            self._cleanup.callback(ticker.join)
            self._cleanup.callback(self._is_over.set)
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def started(self, name: str) -> None:
        with self._lock:
            self._running[name] = time.monotonic()

    def finished(self, name: str, status: str) -> None:
        with self._lock:
            self._running.pop(name, None)
            self._counts[status] += 1

    def _redraw(self, live: "Live") -> None:
        """rich's own timer can redraw in the middle of a log line, and leave stray lines."""
        while not self._is_over.wait(0.125):
            with self._drawing:
                live.refresh()

    def _picture(self, console: "Console") -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        with self._lock:
            running, counts = list(self._running.items()), self._counts.copy()
        now = time.monotonic()
        length = max(10, min(40, console.width - 56))
        filled = length * counts.total() // max(self._total, 1)
        head = Text.assemble(
            (("=" if console.options.ascii_only else "━") * filled, "cyan"),
            (("-" if console.options.ascii_only else "─") * (length - filled), "dim"),
            (f" {counts.total()}/{self._total}", "bold"),
            f"  {timedelta(seconds=int(now - self._began))}",
            *((f"  {counts[s]} {s}", style) for s, style in _STYLES.items() if counts[s]),
        )
        room = max(0, min(MOST_SHOWN, console.height - 3))
        lines = [head]
        for name, since in running[:room]:
            lines.append(Text.assemble((f"{now - since:7.1f} s  ", "dim"), visible(name)))
        if len(running) > room:
            lines.append(Text(f"{'':11}and {len(running) - room} more", "dim"))
        for line in lines:
            line.truncate(console.width - 1, overflow="crop")
        return Group(*lines)


class _Above(logging.Handler):
    """Prints a line as its own handler would have, above the bar."""

    def __init__(
        self, console: "Console", handler: logging.Handler, drawing: AbstractContextManager[bool]
    ) -> None:
        super().__init__(handler.level)
        self._console = console
        self._drawing = drawing
        self.setFormatter(handler.formatter)

    def emit(self, record: logging.LogRecord) -> None:
        with self._drawing:
            self._console.out(self.format(record), highlight=False)
