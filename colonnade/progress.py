"""Shows the current step on standard error: a bar in a terminal, and plain lines in a log."""

import sys
import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TimeElapsedColumn

_SECONDS_BEFORE_A_LINE = 1
_SECONDS_BETWEEN_LINES = 5


class ProgressDisplay:
    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = (SpinnerColumn(), "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        self._bars = Progress(*columns, console=console, transient=True) if console.is_interactive else None
        self._step, self._next_line = "", 0.0

    def __enter__(self) -> Self:
        if self._bars:
            self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._bars:
            self._bars.stop()

    def __call__(self, step: str, done: int, total: int) -> None:
        begun, self._step = step != self._step, step
        if self._bars:
            if begun:
                for task in self._bars.task_ids:
                    self._bars.remove_task(task)
                self._bars.add_task(step, total=total or None)
            self._bars.update(self._bars.task_ids[0], completed=done)
        elif begun:
            # A short step logs nothing, so the error of a job that fails early is its only line.
            self._next_line = time.monotonic() + _SECONDS_BEFORE_A_LINE
        elif time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(step + (f": {done:,} of {total:,}" if total else ""), file=sys.stderr)
