"""How a job tells where it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a step's name, the work done and the total, which is 0 where it is not known."""


def quiet(step: str, done: int, total: int) -> None:
    pass
