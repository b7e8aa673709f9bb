"""How many features `run` keeps and how well they score, beside pooled models. Prints the table for docs/quality.md."""

import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import colonnade
from benchmarks.settings import DATA
from benchmarks.workloads import Discovery
from protocol import messages_pb2 as pb
from site_agent.governance.row_sets import RowSets

FATE = {"breast": "y", "default_credit": "y", "motor": "motor_speed", "student": "y", "vehicle_scale": "y"}
HEADER = ["Set", "Score", "Features", "Kept", "Colonnade", "Linear", "Boosted", "mrmr_selection", "Aim", "Time"]


@click.command()
@click.argument("names", nargs=-1)
@click.option("--data", type=Path, default=DATA, help="The folder that holds wide/ and fate/.")
@click.option("--seed", default=0, show_default=True, help="The seed of the generated case.")
@click.option("--criterion", default="mrmr", show_default=True)
def main(names: Sequence[str], data: Path, seed: int, criterion: str) -> None:
    """Compare on the named sets, or on all. It needs the `benchmarks` extra."""
    print(f"| {' | '.join(HEADER)} |\n|{' --- |' * len(HEADER)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, files, id, label in _sets(data, Path(scratch), seed, names):
            baseline = ["today.*"] if name == "generated" else []
            job = colonnade.Run(label=label, criterion=criterion, baseline=baseline)
            print(f"| {name} | {' | '.join(_compare(files, id, job))} |", flush=True)


def _sets(data: Path, scratch: Path, seed: int, names: Sequence[str]) -> Iterator[tuple[str, list[Path], str, str]]:
    for file in sorted(data.glob("wide/*.parquet")):
        if not names or file.stem in names:
            yield file.stem, colonnade.split(file, label="label", sites=4, out=scratch / file.stem), "id", "label"
    for name, label in FATE.items():
        if not names or name in names:
            yield name, sorted(data.glob(f"fate/{name}_hetero_*.csv")), "idx" if name == "motor" else "id", label
    if not names or "generated" in names:
        yield "generated", Discovery().files(scratch / "generated", seed), "id", "y"


def _compare(files: Sequence[Path], id: str, job: colonnade.Run) -> list[str]:
    start = time.perf_counter()
    with colonnade.Simulation(files, id=id, engine="inline") as sites:
        result = sites.submit(job)
    seconds, classes, kept = time.perf_counter() - start, result.test.name == "auc", len(result.chosen)
    ours = result.test.value

    tables = {f.stem: (pd.read_csv if f.suffix == ".csv" else pd.read_parquet)(f).set_index(id) for f in files}
    label = next(table[job.label] for table in tables.values() if job.label in table)
    features = pd.concat(
        [t.drop(columns=job.label, errors="ignore").add_prefix(f"{s}.") for s, t in tables.items()], axis=1
    )
    sets = RowSets.by_id(pa.array(label.index.astype(str)), job.holdout).codes
    training, test = sets == pb.TRAINING, sets == pb.TEST

    def score(model, columns) -> float:
        model.fit(features.loc[training, columns], label[training])
        if not classes:
            return root_mean_squared_error(label[test], model.predict(features.loc[test, columns]))
        scores = model.decision_function(features.loc[test, columns]).reshape(test.sum(), -1)
        targets = model.classes_[-scores.shape[1] :]
        return float(
            np.mean([roc_auc_score(label[test] == each, s) for each, s in zip(targets, scores.T, strict=True)])
        )

    import mrmr

    linear = make_pipeline(
        StandardScaler(), OneVsRestClassifier(LogisticRegression(max_iter=2000)) if classes else Ridge()
    )
    boosted = (HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor)(random_state=0)
    with warnings.catch_warnings(action="ignore"):
        pick = mrmr.mrmr_classif if classes else mrmr.mrmr_regression
        picks = pick(features[training].astype(float), label[training], max(kept, 1), n_jobs=1, show_progress=False)
    pooled = [score(linear, features.columns), score(boosted, features.columns), score(linear, picks)]
    small, good = 2 * kept <= features.shape[1], ours >= pooled[0] if classes else ours <= pooled[0]
    misses = [text for text, met in (("too many", small), ("worse", good)) if not met]
    aim = " and ".join(misses) or "met"
    if today := result.baseline:
        aim += f"; today's {len(today.features)} score {today.test['auc']:.4f}"
    scores = [f"{ours:.4f} ± {result.test['standard_error']:.4f}", *(f"{each:.4f}" for each in pooled)]
    return ["AUC" if classes else "RMSE", f"{features.shape[1]:,}", str(kept), *scores, aim, f"{seconds:.1f} s"]


if __name__ == "__main__":
    main()
