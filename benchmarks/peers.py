"""Runs the tools that Colonnade is compared with. Each is given all the columns, pooled in memory."""

import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.preprocessing import scale

_PRAZNIK = """
arguments <- commandArgs(trailingOnly = TRUE)
sizes <- as.integer(arguments[2:4])
codes <- matrix(as.integer(readBin(arguments[1], "raw", sizes[1] * sizes[2])), sizes[1])
table <- as.data.frame(lapply(seq_len(sizes[2]), function(j) factor(codes[, j])), col.names = seq_len(sizes[2]))
features <- table[-1]
seconds <- system.time(found <- getExportedValue("praznik", arguments[5])(features, table[[1]], sizes[3]))[["elapsed"]]
cat(seconds, found$selection - 1)
"""
_MRMR_SELECTION = """
import sys, time, mrmr, pandas
table = pandas.read_feather(sys.argv[1])
label, start = table.pop("y"), time.perf_counter()
print(flush=True)
mrmr.mrmr_classif(table, label, int(sys.argv[2]), show_progress=False)
print(time.perf_counter() - start, flush=True)
"""


@dataclass(frozen=True)
class PooledRanking:
    seconds: float
    """The time taken, including binning."""
    picks: list[str]


def pooled(files: Sequence[Path]) -> tuple[pd.DataFrame, pd.Series]:
    """Join the site files into features and a label. They must list the same rows in the same order."""
    sites = [pd.read_parquet(file) for file in files]
    return pd.concat([site.drop(columns=["id", "y"]) for site in sites], axis=1), sites[0]["y"]


def praznik(
    features: pd.DataFrame, label: pd.Series, top: int, criterion: str = "MRMR", bins: int = 16
) -> PooledRanking:
    """Equal-frequency bins in NumPy, then praznik on every core. Moving the data into R is not timed."""
    start = time.perf_counter()
    cuts = -(-np.arange(1, bins) * len(label) // bins)
    codes = [label.to_numpy(np.uint8)]
    for name in features:
        values = features[name].to_numpy()
        codes.append((values >= np.sort(values)[cuts, None]).sum(axis=0, dtype=np.uint8))
    binning = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        np.stack(codes).tofile(Path(folder, "codes"))
        Path(folder, "rank.R").write_text(_PRAZNIK)
        command = ["Rscript", "rank.R", "codes", str(len(label)), str(len(codes)), str(top), criterion]
        seconds, *picks = subprocess.check_output(command, cwd=folder, text=True).split()
    return PooledRanking(binning + float(seconds), [features.columns[int(pick)] for pick in picks])


def mrmr_selection(features: pd.DataFrame, label: pd.Series, top: int, timeout: float) -> str:
    """Time mrmr_selection on every core. The result is text, since it says "over ..." after a timeout."""
    with tempfile.TemporaryDirectory() as folder:
        features.assign(y=label).to_feather(file := Path(folder, "table"), compression="uncompressed")
        command = [sys.executable, "-c", _MRMR_SELECTION, file, str(top)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
            process.stdout.readline()  # It has loaded the table.
            answered = select.select([process.stdout], [], [], timeout)[0]
            words = f"{float(process.stdout.readline()):.1f} s" if answered else f"over {timeout:g} s"
            os.killpg(process.pid, signal.SIGKILL)
    return words


def mpyc(rows: int) -> list[float]:
    """Time MPyC with three parties. They listen on every interface, so they get a loopback-only network namespace."""
    script = Path(__file__).with_name("secure_peer.py")
    shell = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    printed = subprocess.check_output([*shell, sys.executable, "-P", script, str(rows), "-M3", "--no-log"], text=True)
    return [float(word) for word in printed.split()]


def scikit_learn(features: pd.DataFrame, label: pd.Series, loss: str, l1: float, l2: float) -> float:
    """Seconds for the fit alone, on standardised float64 columns."""
    columns = scale(features.to_numpy(np.float64))
    if loss == "logistic":
        model = LogisticRegression(C=1 / (l2 * len(label)))
    else:
        model = ElasticNet(alpha=l1 + l2, l1_ratio=l1 / (l1 + l2))
    start = time.perf_counter()
    model.fit(columns, label)
    return time.perf_counter() - start
