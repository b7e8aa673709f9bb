"""Times one job in a fresh process, so that its peak memory is its own. Memory figures need Linux."""

import multiprocessing
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil

import colonnade
from coordinator.jobs import Job
from coordinator.results import Result
from coordinator.sites import Transport
from tests.federation import COMMAND, Federation, free_port


@dataclass(frozen=True)
class Measured:
    seconds: float
    """The median, with the sites started. Reading, aligning and binning are included every time."""
    peak_bytes: int
    """Of the largest process."""
    traffic: int
    round_trips: int
    result: Result


@dataclass(frozen=True)
class Deployed:
    seconds: float
    command_seconds: float
    peak_bytes: int
    result: Result


class Counting:
    def __init__(self, transport: Transport) -> None:
        self.sites, self._transport = transport.sites, transport
        self.traffic = self.round_trips = 0

    def call(self, requests: Mapping[str, bytes]) -> Mapping[str, bytes]:
        replies = self._transport.call(requests)
        self.traffic += sum(map(len, [*requests.values(), *replies.values()]))
        self.round_trips += 1
        return replies


def job(files: Sequence[Path], asked: Job, engine: str, repeats: int) -> Measured:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_job, files, asked, engine, repeats).result()


def _job(files: Sequence[Path], asked: Job, engine: str, repeats: int) -> Measured:
    times = []
    with colonnade.Simulation(files, engine=engine) as sites:
        sites.transport = counter = Counting(sites.transport)
        for _ in range(repeats):
            start = time.perf_counter()
            result = sites.submit(asked)
            times.append(time.perf_counter() - start)
        peak = max(map(_peak_bytes, [psutil.Process(), *psutil.Process().children(recursive=True)]))
    return Measured(statistics.median(times), peak, counter.traffic // repeats, counter.round_trips // repeats, result)


def deployed(files: Sequence[Path], asked: Job, repeats: int, round_trip: float = 0) -> Deployed:
    """Over gRPC on loopback, from the analyst's side. With a round trip, every party is that far from the hub."""
    with tempfile.TemporaryDirectory() as folder, Federation(folder, files, site_command=COMMAND) as federation:
        listen = free_port() if round_trip else federation.port
        if round_trip:
            proxy = [sys.executable, "-m", "benchmarks.delay", str(federation.port), str(listen), str(round_trip)]
            federation.processes["proxy"] = subprocess.Popen(proxy)
        federation.start_all(f"--listen=127.0.0.1:{listen}")
        times = []
        with federation.analyst() as analyst:
            for _ in range(repeats):
                start = time.perf_counter()
                result = analyst.submit(asked)
                times.append(time.perf_counter() - start)
        peak = max(_peak_bytes(psutil.Process(process.pid)) for process in federation.processes.values())
        whole = 0.0 if round_trip else command([*arguments(asked), *federation.options()], repeats)
    return Deployed(statistics.median(times), whole, peak, result)


def _peak_bytes(process: psutil.Process) -> int:
    found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def arguments(asked: Job) -> list[str]:
    """The command for a job, less its sites."""
    given = {name.replace("_", "-"): value for name, value in vars(asked).items() if value is not None}
    return [type(asked).__name__.lower(), *(f"--{name}={value}" for name, value in given.items())]


def command(words: Sequence[str], repeats: int) -> float:
    """The median seconds of a whole command."""
    times = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            subprocess.run([*COMMAND, *words], cwd=folder, check=True, capture_output=True)
            times.append(time.perf_counter() - start)
    return statistics.median(times)
