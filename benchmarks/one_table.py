"""Times reading a large file and fitting the scikit-learn selector, each beside a comparable tool."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks import peers
from benchmarks.measure import seconds
from benchmarks.settings import Settings, print_comparison
from benchmarks.workloads import WORKLOADS
from colonnade import FeatureSelector
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table

_ROWS = {"csv": 1_150_000, "parquet": 1_330_000}  # About 1 GB each.
_COLUMNS = 100


def targets(settings: Settings) -> None:
    print_comparison(_jobs(settings))


def _jobs(settings: Settings) -> Iterator[tuple[str, float, str, float]]:
    for suffix, plain in (("csv", pyarrow.csv.read_csv), ("parquet", pq.read_table)):
        file = _large_file(settings.cache, suffix, settings.seed)
        ours, theirs = (seconds(partial(read, file), 2 * settings.repeats - 1) for read in (_read, plain))
        yield f"Read {file.stat().st_size / 1e9:.2f} GB of {suffix}", ours, "pyarrow", theirs
    features, label = peers.pooled(WORKLOADS["L"].files(settings.cache, settings.seed))
    runs = [peers.praznik(features, label, 100) for _ in range(settings.repeats)]
    theirs = statistics.median(run.seconds for run in runs)
    for form, table in (("array", np.ascontiguousarray(features)), ("DataFrame", features)):
        for corrected in (True, False):
            selector = FeatureSelector(100, corrected=corrected)
            ours = seconds(partial(selector.fit, table, label), settings.repeats)
            if not corrected and list(features.columns[selector.order_]) != runs[0].picks:
                raise click.ClickException("the selector and praznik pick different features")
            yield f"Selector on L, {form}, {'corrected' if corrected else 'plain'}", ours, "praznik", theirs


def _read(file: Path) -> object:
    """Read a file into columns that are ready to be binned."""
    table = open_table(file, "id", "", ParseOptions())
    return table.read(table.names)


def _large_file(cache: Path, suffix: str, seed: int) -> Path:
    """Return a cached file with IDs, floats and integers, in which a tenth of the columns are text."""
    if not (file := cache / f"large-seed-{seed}.{suffix}").exists():
        random, rows = np.random.default_rng(seed), _ROWS[suffix]
        words = pa.array([f"category {k}" for k in range(40)])
        columns = {"id": np.arange(rows)}
        for k in range(_COLUMNS):
            numbers = random.normal(size=rows) if k % 10 > 1 else random.integers(40 if k % 10 else 10**6, size=rows)
            columns[f"x{k}"] = words.take(numbers) if k % 10 == 1 else numbers.round(6 if suffix == "csv" else 15)
        cache.mkdir(parents=True, exist_ok=True)
        if suffix == "csv":
            pyarrow.csv.write_csv(pa.table(columns), file, pyarrow.csv.WriteOptions(quoting_style="none"))
        else:
            pq.write_table(pa.table(columns), file)
    return file
