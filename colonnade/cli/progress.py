"""Shows the current step on standard error: a bar in a terminal, and plain lines in a log."""

import sys
import threading
from contextlib import AbstractContextManager
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

from colonnade.display import printable

_SECONDS_BETWEEN_LINES = 2.0
_QUIET_LINES = 5


class _Bar:
    def __init__(self, console: Console) -> None:
        # The text may hold a site's name, which must not be read as markup.
        step = TextColumn("{task.description}", markup=False)
        columns = SpinnerColumn(), step, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        self._bars = Progress(*columns, console=console, transient=True)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._bars.stop()

    def __call__(self, step: str, done: int, total: int) -> None:
        step = printable(step)
        if [task.description for task in self._bars.tasks] != [step]:
            for task in self._bars.task_ids:
                self._bars.remove_task(task)
            self._bars.add_task(step, total=total or None)
        self._bars.update(self._bars.task_ids[0], completed=done)


class _Log:
    """Logs the current step every few seconds.

    A step without a count is logged only once it has run for a while, so that a job that fails early prints nothing but
    its error.
    """

    def __init__(self) -> None:
        self._state = "", 0, 0
        self._finished = threading.Event()
        self._writer = threading.Thread(target=self._write, daemon=True)

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._finished.set()
        self._writer.join()

    def __call__(self, step: str, done: int, total: int) -> None:
        self._state = printable(step), done, total

    def _write(self) -> None:
        skipped = 0
        while not self._finished.wait(_SECONDS_BETWEEN_LINES):
            step, done, total = self._state
            skipped = 0 if total or skipped == _QUIET_LINES else skipped + 1
            if step and not skipped:
                print(step + (f": {done:,} of {total:,}" if total else ""), file=sys.stderr)


def progress_display() -> AbstractContextManager[_Bar | _Log]:
    console = Console(stderr=True)
    return _Bar(console) if console.is_interactive else _Log()
