"""Runs kernels that release the GIL on all of the machine's cores.

It uses plain threads, which sleep when idle. Numba's own pool busy-waits, which starves the other parties of a
simulation.
"""

import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def usable_cores(root: Path = Path("/")) -> int:
    """Return the number of cores that this process may use, given its CPU affinity and any cgroup quota."""
    allowed = [len(os.sched_getaffinity(0))] if hasattr(os, "sched_getaffinity") else []
    return min([os.cpu_count() or 1, *allowed, *_quotas(root)])


def _quotas(root: Path) -> Iterator[int]:
    """Yield the CPU quota of this process's cgroup and of each of its ancestors, in cores, rounded up.

    A container's quota is at the top of the hierarchy, and a systemd unit's is further down.
    """
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes())
    except OSError:
        return
    for controllers, group in re.findall(r"^\d+:([^:]*):/(.*)", memberships, re.MULTILINE):
        if not controllers:  # Version 2.
            mount, files = "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        for level in (own := Path(group), *own.parents):
            with suppress(OSError, ValueError):  # No limit is "max" in version 2, and -1 in version 1.
                quota, period = map(int, " ".join((root / mount / level / file).read_text() for file in files).split())
                if quota > 0:
                    yield math.ceil(quota / period)


CORES = usable_cores()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, thread_name_prefix="colonnade")


# A forked child has the pool but none of its threads, and would wait for them for ever.
os.register_at_fork(after_in_child=_pool.cache_clear)


def on_every_core(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """Map `work` over `items` in order. There is one pool, so `work` must not call this again."""
    if len(items) == 1:
        return [work(items[0])]
    return list(_pool().map(work, items))


@contextmanager
def without_spinning() -> Iterator[None]:
    """Limit BLAS to one thread. Our matrices are small, and its threads busy-wait after every call.

    Arrow is also limited to the usable cores, since it ignores cgroup quotas.
    """
    with _libraries().limit(limits=1, user_api="blas"), ExitStack() as restoring:
        if (arrow := sys.modules.get("pyarrow")) and arrow.cpu_count() > CORES:
            restoring.callback(arrow.set_cpu_count, arrow.cpu_count())
            arrow.set_cpu_count(CORES)
        yield


@cache
def _libraries() -> Any:
    return ThreadpoolController()


def slices(length: int, size: int) -> list[slice]:
    """Cut range(length) into consecutive slices of at most `size` items. A `size` below 1 counts as 1."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
