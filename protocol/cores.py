"""Spreading kernels that release the GIL over the machine's cores.

Plain threads sleep when idle. Numba's own pool spins, which starves the other parties of a simulation.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CORES = os.cpu_count() or 1
_POOL = ThreadPoolExecutor(CORES, thread_name_prefix="colonnade")


def on_every_core(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """Map `work` over `items` in order. There is one pool, so `work` must not call this again."""
    if len(items) == 1:
        return [work(items[0])]
    return list(_POOL.map(work, items))


def without_spinning() -> AbstractContextManager[Any]:
    """Hold NumPy's linear algebra to one thread. Our matrices are small, and its threads spin after every call."""
    return _libraries().limit(limits=1, user_api="blas")


@cache
def _libraries() -> Any:
    return ThreadpoolController()


def slices(length: int, size: int) -> list[slice]:
    """Cut range(length) into consecutive slices of at most `size`, and of at least one."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
