"""The callback through which a job reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of the current step, the work done and the total work. The total is 0 if it is unknown."""


def quiet(step: str, done: int, total: int) -> None:
    pass
