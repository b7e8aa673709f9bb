"""Runs Colonnade and its pooled peers side by side, and prints the table for docs/speed.md."""

import shutil
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from benchmarks import measure, peers
from benchmarks.workloads import WORKLOADS
from colonnade import Rank, Run, Train
from coordinator.jobs import Job

LONG_LINK = 0.05  # Seconds there and back.
TIMES = ["Inline", "Ray", "gRPC", f"gRPC, {LONG_LINK * 1000:g} ms"]
HEADER = ["Job", *TIMES, "Command", "Memory", "Traffic", "Round trips", "Pooled peer"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(["demo", *WORKLOADS]))
@click.option("--repeats", default=3, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--cache", type=Path, default=Path(tempfile.gettempdir(), "colonnade-workloads"), show_default=True)
def main(names: Sequence[str], repeats: int, seed: int, cache: Path) -> None:
    """Time the named workloads, or all but XL. The ranking peer needs Rscript with praznik on the PATH."""
    _print(HEADER)
    _print(["---"] * len(HEADER))
    for name in names or ("demo", "S", "L", "T"):
        if name == "demo":
            _print(["Demo", *[""] * len(TIMES), f"{measure.command(['demo'], repeats):.1f} s", "", "", "", ""])
            continue
        files = WORKLOADS[name].files(cache.absolute(), seed)
        for row in (_ranking if WORKLOADS[name].top else _training)(name, files, repeats):
            _print(row)


def _ranking(name: str, files: Sequence[Path], repeats: int) -> Iterator[list[str]]:
    top, peer, picks = WORKLOADS[name].top, "praznik is not installed", None
    if shutil.which("Rscript"):
        features, label = peers.pooled(files)
        runs = [peers.praznik(features, label, top) for _ in range(repeats)]
        ranking = statistics.median(run.ranking_seconds for run in runs)
        binning = statistics.median(run.binning_seconds for run in runs)
        peer, picks = f"praznik {ranking:.2f} s + binning {binning:.2f} s", runs[0].picks
    for estimator in ("corrected", "plugin"):
        cells, on_ray = _time(Rank(label="y", holdout=0, top=top, estimator=estimator), files, repeats)
        if picks and estimator == "plugin":
            same = picks == [entry.feature.partition(".")[2] for entry in on_ray.result.ranking]
            peer = "the same picks as praznik" if same else "OTHER PICKS THAN PRAZNIK"
        yield [f"Rank {name}, {estimator}", *cells, peer]
    yield [f"Run {name}", *_time(Run(label="y", top=top), files, repeats)[0], ""]


def _training(name: str, files: Sequence[Path], repeats: int) -> Iterator[list[str]]:
    features, label = peers.pooled(files)
    for title, objective in {
        "Logistic": {"loss": "logistic", "l1": 0.0, "l2": 1e-5},
        "Elastic net": {"loss": "squared", "l1": 1e-3, "l2": 1e-3},
    }.items():
        peer = statistics.median(peers.scikit_learn(features, label, **objective) for _ in range(repeats))
        cells, _ = _time(Train(label="y", holdout=0, **objective), files, repeats)
        yield [f"{title} on {name}", *cells, f"scikit-learn {peer:.2f} s"]


def _time(job: Job, files: Sequence[Path], repeats: int) -> tuple[list[str], measure.Measured]:
    on_ray, inline = (measure.job(files, job, engine, repeats) for engine in ("ray", "inline"))
    near, far = (measure.deployed(files, job, repeats, round_trip) for round_trip in (0, LONG_LINK))
    if not on_ray.result == inline.result == near.result == far.result:
        raise click.ClickException(f"the transports disagree on {job}")
    whole = measure.command([*measure.arguments(job), *(f"--site={file}" for file in files)], repeats)
    cells = [f"{each.seconds:.2f} s" for each in (inline, on_ray, near, far)]
    cells += [f"{whole:.1f}; {near.command_seconds:.1f} s", f"{on_ray.peak_bytes >> 20}; {near.peak_bytes >> 20} MiB"]
    return [*cells, f"{on_ray.traffic / 1e6:,.0f} MB", str(on_ray.round_trips)], on_ray


def _print(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
