"""Times whole jobs through every transport."""

import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click
import pandas as pd

from benchmarks import measure, peers
from benchmarks.settings import DATA, Settings, print_table
from benchmarks.workloads import SHAPES, WORKLOADS, deal
from colonnade import Rank, Run, Simulation, Train
from coordinator.api.jobs import Job

LONG_LINK = 0.05  # The round-trip time, in seconds.
_HEADER = ["Job", "Inline", "Ray", "gRPC", "Command", "CPU", "Memory", "Traffic", "Round trips", "Peer"]
_PEER_TIMEOUT = 150  # Seconds, for a peer.


def targets(settings: Settings) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(_HEADER, _targets(settings, Path(folder)))
    files = {name: WORKLOADS[name].files(settings.cache, settings.seed) for name in "LT"}
    rank, train = Rank(label="y", holdout=0, top=100), Train(label="y", holdout=0, l2=1e-5)
    print(
        f"Rank L again on Ray, with its bins: {measure.simulated(files['L'], rank, 'ray', 3, warm=True).seconds:.2f} s"
    )
    for title, job, name in (("Rank L", rank, "L"), ("Logistic on T", train, "T")):
        far = measure.deployed(files[name], job, 1, LONG_LINK)
        print(f"{title} over gRPC at {LONG_LINK * 1000:g} ms: {far.seconds:.1f} s\n")


def _targets(settings: Settings, folder: Path) -> Iterator[list[str]]:
    repeats = settings.repeats
    sets = {name: (WORKLOADS[name].files(settings.cache, settings.seed), WORKLOADS[name].top) for name in "SL"}
    if (musk := DATA / "wide" / "musk2.parquet").exists():
        table = pd.read_parquet(musk).rename(columns={"label": "y"})
        sets = {"musk2": (deal(table, folder, [1, 1, 1, 1]), 50), **sets}
    for name, (files, top) in sets.items():
        (features, label), job = peers.pooled(files), Rank(label="y", holdout=0, top=top)
        runs = [peers.praznik(features, label, top) for _ in range(repeats)]
        peer = f"praznik {statistics.median(run.seconds for run in runs):.2f} s"
        if name != "musk2":
            peer += f"; mrmr_selection {peers.mrmr_selection(features, label, top, _PEER_TIMEOUT)}"
        yield [f"Rank {name}", *_cells(job, files, repeats)[0], peer]
        if name == "L":
            for title, changes, rival in (
                ("plain", {"estimator": "plugin"}, runs[0]),
                ("JMI, plain", {"estimator": "plugin", "criterion": "jmi"}, peers.praznik(features, label, top, "JMI")),
            ):
                cells, result = _cells(replace(job, **changes), files, 1)
                same = rival.picks == [entry.feature.partition(".")[2] for entry in result.ranking]
                yield [
                    f"Rank L, {title}",
                    *cells,
                    f"praznik {rival.seconds:.2f} s, {'the same' if same else 'OTHER'} picks",
                ]
            yield ["Rank L, CMIM", *_cells(replace(job, criterion="cmim"), files, 1)[0], ""]
            yield ["Rank L, 30% held out", *_cells(replace(job, holdout=0.3), files, repeats)[0], ""]
            yield ["Run L, with its report", *_cells(Run(label="y"), files, repeats)[0], ""]

    features, label = peers.pooled(files := WORKLOADS["T"].files(settings.cache, settings.seed))
    for title, objective in {
        "Logistic": {"loss": "logistic", "l1": 0.0, "l2": 1e-5},
        "Elastic net": {"loss": "squared", "l1": 1e-3, "l2": 1e-3},
    }.items():
        peer = statistics.median(peers.scikit_learn(features, label, **objective) for _ in range(repeats))
        job = Train(label="y", holdout=0, **objective)
        yield [f"{title} on T", *_cells(job, files, repeats)[0], f"scikit-learn {peer:.2f} s"]
    yield ["The same, and 50 penalties", *_cells(replace(job, path=50), files, repeats)[0], ""]


def _cells(job: Job, files: Sequence[Path], repeats: int) -> tuple[list[str], object]:
    save = isinstance(job, Run)
    inline, on_ray = (measure.simulated(files, job, engine, repeats, save) for engine in ("inline", "ray"))
    deployed = measure.deployed(files, job, repeats, save=save)
    if not on_ray.result == inline.result == deployed.result:
        raise click.ClickException(f"the transports disagree on {job}")
    times = [f"{each.seconds:.2f} s" for each in (inline, on_ray, deployed)]
    whole = f"{measure.command(job, files, 1):.1f} s" if repeats > 1 else ""
    return [*times, whole, *_costs(on_ray)], on_ray.result


def _costs(found: measure.Measured) -> list[str]:
    sizes = f"{found.peak_bytes >> 20:,} MiB", f"{found.traffic / 1e6:,.0f} MB"
    return [f"{found.cpu_seconds:.1f} s", *sizes, f"{found.round_trips:,}"]


def extra_large(settings: Settings) -> None:
    def rows() -> Iterator[list[str]]:
        for job in (Rank(label="y", holdout=0, top=100), Run(label="y")):
            for name, repeats in (("L", settings.repeats), ("XL", 1)):
                found = measure.simulated(WORKLOADS[name].files(settings.cache, settings.seed), job, "ray", repeats)
                yield [f"{type(job).__name__} {name}", f"{found.seconds:.1f} s", *_costs(found)]

    print_table(["Job", "Ray", *_HEADER[5:9]], rows())


def shapes(settings: Settings) -> None:
    """Time the inline engine on tables whose shapes and types differ from the standard workloads."""

    def rows() -> Iterator[list[str]]:
        for name, make in SHAPES.items():
            with tempfile.TemporaryDirectory() as folder:
                table, shares = make(settings.seed)
                files = deal(table, Path(folder), shares)
                rank, run = (
                    measure.simulated(files, job, "inline", 1, isinstance(job, Run))
                    for job in (Rank(label="y"), Run(label="y"))
                )
                with Simulation(files, engine="inline") as sites:
                    names = [entry.feature for entry in rank.result.ranking]
                    train = measure.seconds(lambda names=names: sites.train(label="y", features=names, l2=0.01), 1)
                    model = sites.train(label="y", features=names, l2=0.01)
                    predict = measure.seconds(lambda model=model: sites.predict(model), 1)
            times = (f"{each:.2f} s" for each in (rank.seconds, train, predict, run.seconds))
            yield [name, f"{len(table):,} × {table.shape[1] - 1:,}", *times, f"{run.peak_bytes >> 20:,} MiB"]

    print_table(["Table", "Size", "Rank", "Train", "Predict", "Run", "Memory"], rows())
