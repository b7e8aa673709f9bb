"""What it costs to keep the label at one site, and to have partners that know only part of the rows."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks import measure
from benchmarks.settings import Settings, print_table
from benchmarks.workloads import WORKLOADS
from colonnade import Rank, Train

COVERAGE = 0.9, 0.7, 0.45
"""Of the three partners, where it is partial."""

_JOBS = {
    "L": ("Rank L", Rank(label="y", holdout=0, top=100)),
    "T": ("Logistic on T", Train(label="y", holdout=0, l2=1e-5)),
}


def report(settings: Settings) -> None:
    print_table(["Job, on Ray", "Label at every site", "Label at one site", "And partial coverage"], _rows(settings))


def _rows(settings: Settings) -> Iterator[list[str]]:
    for name, (title, job) in _JOBS.items():
        files = WORKLOADS[name].files(settings.cache, settings.seed)
        times = [measure.simulated(files, job, "ray", settings.repeats).seconds]
        for coverage in ([1.0] * len(COVERAGE), COVERAGE):
            with tempfile.TemporaryDirectory() as folder:
                partners = _without_the_label(files[1:], coverage, Path(folder), settings.seed)
                times.append(measure.simulated([files[0], *partners], job, "ray", settings.repeats).seconds)
        yield [title, *(f"{each:.2f} s" for each in times)]


def _without_the_label(files: Sequence[Path], coverage: Sequence[float], folder: Path, seed: int) -> list[Path]:
    random = np.random.default_rng(seed)
    for file, share in zip(files, coverage, strict=True):
        table = pq.read_table(file).drop_columns("y")
        pq.write_table(table.filter(random.random(len(table)) < share), folder / file.name)
    return [folder / file.name for file in files]
