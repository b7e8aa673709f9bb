"""Times one job in fresh processes, so that its peak memory is its own. Memory figures need Linux."""

import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

import colonnade
from coordinator.api.jobs import Job
from coordinator.sites import Transport
from protocol import messages_pb2 as pb
from tests.support.federation import COMMAND, Federation, free_port


@dataclass(frozen=True)
class Measured:
    """A job's cost. Times are medians that exclude starting the sites, and include reading, aligning and binning."""

    seconds: float
    cpu_seconds: float
    """The total over all processes."""
    peak_bytes: int
    """The peak memory of the largest process."""
    result: Any
    traffic: int = 0
    round_trips: int = 0
    pairs: int = 0
    """The number of measured pairs whose columns are at different sites."""


class CountingTransport:
    def __init__(self, transport: Transport) -> None:
        self.sites, self._transport = transport.sites, transport
        self.traffic = self.round_trips = self.halves = 0

    def call(self, requests: Mapping[str, bytes]) -> Mapping[str, bytes]:
        replies = self._transport.call(requests)
        self.traffic += sum(map(len, [*requests.values(), *replies.values()]))
        self.round_trips += 1
        for request in (pb.Request.FromString(data) for data in requests.values() if len(data) < 1 << 17):
            self.halves += sum(len(b.columns) // 8 for b in request.redundancy.batches if b.left_site != b.right_site)
        return replies


def simulated(
    files: Sequence[Path], job: Job, engine: str, repeats: int, save: bool = False, warm: bool = False
) -> Measured:
    """Measure a simulated job. With `save` it writes the run folder too, and with `warm` sites may reuse their bins."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_simulated, files, job, engine, repeats, save, warm).result()


def _simulated(files: Sequence[Path], job: Job, engine: str, repeats: int, save: bool, warm: bool) -> Measured:
    with colonnade.Simulation(files, engine=engine) as sites:
        if warm:
            sites.submit(job)
        sites.transport = counter = CountingTransport(sites.transport)
        found = _repeated(sites, job, [] if warm else files, repeats, save)
    counts = (each // repeats for each in (counter.traffic, counter.round_trips, counter.halves // 2))
    return replace(found, **dict(zip(("traffic", "round_trips", "pairs"), counts, strict=True)))


def deployed(files: Sequence[Path], job: Job, repeats: int, round_trip: float = 0, save: bool = False) -> Measured:
    """Measure a job over gRPC on loopback. `round_trip` is the delay between each party and the coordinator."""
    with tempfile.TemporaryDirectory() as folder, Federation(folder, files, command=COMMAND) as federation:
        listen = free_port() if round_trip else federation.port
        if round_trip:
            proxy = [sys.executable, "-m", "benchmarks.delay", str(federation.port), str(listen), str(round_trip)]
            federation.processes["proxy"] = subprocess.Popen(proxy)
        federation.start_all(f"--listen=127.0.0.1:{listen}")
        servers = [psutil.Process(process.pid) for process in federation.processes.values()]
        with federation.analyst() as analyst:
            return _repeated(analyst, job, files, repeats, save, servers)


def _repeated(
    sites: Any, job: Job, files: Sequence[Path], repeats: int, save: bool, processes: Sequence[psutil.Process] = ()
) -> Measured:
    processes = processes or [psutil.Process(), *psutil.Process().children(recursive=True)]
    walls, cpus = [], []
    for _ in range(repeats):
        for file in files:
            os.utime(file)  # The sites then treat the file as new, and reuse nothing.
        with tempfile.TemporaryDirectory() as folder:
            cpu, start = _cpu_seconds(processes), time.perf_counter()
            result = sites.submit(job)
            if save:
                sites.save(result, folder)
            walls.append(time.perf_counter() - start)
            cpus.append(_cpu_seconds(processes) - cpu)
    return Measured(statistics.median(walls), statistics.median(cpus), max(map(_peak_bytes, processes)), result)


def _cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())


def _peak_bytes(process: psutil.Process) -> int:
    found = process.is_running() and re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def command(job: Job, files: Sequence[Path], repeats: int, *more: str) -> float:
    """Time a simulated job as a whole command, including start-up."""
    changed = {name: value for name, value in vars(job).items() if value != vars(type(job)(label="?"))[name]}
    options = [f"--{name}={value}" for name, value in changed.items()]
    return program(
        [*COMMAND, type(job).__name__.lower(), *options, *(f"--site={file}" for file in files), *more], repeats
    )


def program(words: Sequence[str], repeats: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return seconds(lambda: subprocess.run(words, cwd=folder, check=True, capture_output=True), repeats)


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
