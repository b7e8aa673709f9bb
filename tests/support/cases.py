"""Seeded tables, and ways to deal them to sites."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from colonnade import Simulation
from protocol.aggregates import ids


def mixed_table(seed, rows=600, label="binary"):
    """Correlated numbers, missing values, text and flags."""
    random = np.random.default_rng(seed)
    factors = random.standard_normal((4, rows))
    table = pd.DataFrame({f"n{j}": factors[j % 4] + random.normal(0, 0.3 + j / 8, rows) for j in range(8)})
    table["n1"] = table["n1"].mask(random.random(rows) < 0.1)
    table["count"] = random.poisson(np.exp(factors[2] / 2))
    table["colour"] = np.array(["blue", "green", "red"])[np.digitize(factors[0] + factors[1], [-0.7, 0.7])]
    table["answer"] = np.where(factors[3] + random.normal(size=rows) > 0, "yes", "no")
    table["answer"] = table["answer"].mask(random.random(rows) < 0.1)
    table["flag"] = factors[1] > 0.8
    signal = factors[0] - 0.8 * factors[1] + 0.5 * factors[2] + random.logistic(size=rows) * 0.7
    labels = {
        "binary": (signal > 0).astype(int),
        "classes": np.array(["high", "low", "mid"])[np.digitize(signal, [-0.7, 0.7])],
        "numeric": 50 + 10 * signal,
    }
    return table.assign(y=labels[label])


def deal(table, sites, seed=0, label="y", suffix="parquet"):
    """Site files with random columns and row orders. The ID is the table's index."""
    random, folder = np.random.default_rng(seed), Path(tempfile.mkdtemp(dir=".")).absolute()
    columns = random.permutation([name for name in table if name != label])
    parts = {f"s{site}": table[[label, *columns[site::sites]]] for site in range(sites)}
    return write({name: part.sample(frac=1, random_state=random) for name, part in parts.items()}, folder, suffix)


def write(sites, folder=Path(), suffix="csv"):
    paths = [folder / f"{name}.{suffix}" for name in sites]
    for path, table in zip(paths, sites.values(), strict=True):
        getattr(table.rename_axis("id").reset_index(), f"to_{suffix}")(path, index=False)
    return paths


def submit(files, job, engine="inline", **settings):
    with Simulation(files, engine=engine, **settings) as sites:
        return sites.submit(job)


def bare(feature):
    return feature.partition(".")[2]


def row_sets(table):
    draws = ids.uniform("row set", pa.array(table.index.astype(str)))
    return np.select([draws < 0.15, draws < 0.3], ["test", "validation"], "training")


def table_decided_by(predictor):
    """Two columns, `p` and `q`, of which the one named decides the label."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["p", "q"])
    return table.assign(id=range(400), y=table[predictor] > 0)
