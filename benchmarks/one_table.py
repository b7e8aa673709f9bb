"""Reading a large file, and the scikit-learn selector, each beside its peer. Prints the table for docs/speed.md."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks import peers
from benchmarks.workloads import WORKLOADS
from colonnade import FeatureSelector
from site_agent.policy import Spelling
from site_agent.table import open_table

_ROWS = {"csv": 1_150_000, "parquet": 1_330_000}  # About 1 GB each.
_COLUMNS = 100


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["reading", "selector"]))
@click.option("--repeats", default=3, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--cache", type=Path, default=Path(tempfile.gettempdir(), "colonnade-workloads"), show_default=True)
def main(parts: tuple[str, ...], repeats: int, seed: int, cache: Path) -> None:
    """The selector's peer needs Rscript with praznik on the PATH."""
    print("| Job | Colonnade | Peer | Times as fast |\n| --- | --- | --- | --- |")
    if not parts or "reading" in parts:
        for suffix, plain in (("csv", pyarrow.csv.read_csv), ("parquet", pq.read_table)):
            file = _large_file(cache, suffix, seed)
            ours, theirs = (_seconds(lambda read=read, file=file: read(file), repeats) for read in (_read, plain))
            _row(f"Read {file.stat().st_size / 1e9:.2f} GB of {suffix}", ours, "pyarrow", theirs)
    if not parts or "selector" in parts:
        features, label = peers.pooled(WORKLOADS["L"].files(cache.absolute(), seed))
        runs = [peers.praznik(features, label, 100) for _ in range(repeats)]
        theirs = statistics.median(run.binning_seconds + run.ranking_seconds for run in runs)
        for form, table in (("array", np.ascontiguousarray(features)), ("DataFrame", features)):
            for corrected in (True, False):
                selector = FeatureSelector(100, corrected=corrected)
                ours = _seconds(lambda selector=selector, table=table: selector.fit(table, label), repeats)
                if not corrected and list(features.columns[selector.order_]) != runs[0].picks:
                    raise click.ClickException("the selector and praznik pick different features")
                _row(
                    f"Selector on L, {form}, {'corrected' if corrected else 'plain'}",
                    ours,
                    "praznik and binning",
                    theirs,
                )


def _read(file: Path) -> object:
    """All the way to columns that can be binned."""
    table = open_table(file, "id", "", Spelling())
    return table.read(table.names)


def _large_file(cache: Path, suffix: str, seed: int) -> Path:
    """IDs, decimals, whole numbers and a tenth of text."""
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


def _seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _row(job: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {job} | {ours:.2f} s | {peer} {theirs:.2f} s | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
