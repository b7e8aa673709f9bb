"""The generated workloads: noisy copies of latent factors, dealt to sites as Parquet files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

FACTORS = 200
FACTORS_IN_LABEL = 60


@dataclass(frozen=True)
class Workload:
    rows: int
    columns: int
    top: int = 0
    sites: int = 4

    def files(self, cache: Path, seed: int = 0) -> list[Path]:
        """The site files, written under `cache` on first use."""
        folder = cache / f"{self.rows}x{self.columns}-{self.sites}-sites-seed-{seed}"
        paths = [folder / f"site{site + 1}.parquet" for site in range(self.sites)]
        if not (folder / "complete").exists():
            folder.mkdir(parents=True, exist_ok=True)
            self._write(paths, np.random.default_rng(seed))
            (folder / "complete").touch()
        return paths

    def _write(self, paths: list[Path], random: np.random.Generator) -> None:
        factors = random.standard_normal((FACTORS, self.rows), np.float32)
        odds = random.normal(0, 0.5, FACTORS_IN_LABEL) @ factors[:FACTORS_IN_LABEL]
        label = (random.logistic(size=self.rows) < odds).astype(np.int8)
        for site, path in enumerate(paths):
            table = {"id": np.arange(self.rows), "y": label}
            for column in range(site, self.columns, self.sites):
                table[f"x{column}"] = _noisy(factors[random.integers(FACTORS)], random.uniform(0.3, 1), random)
            pq.write_table(pa.table(table), path)


@dataclass(frozen=True)
class Discovery:
    """A case in which the features in use cover half of the label's latent factors, and the candidates cover all."""

    rows: int = 20_000
    in_use: int = 75
    candidates: int = 2_000
    drivers: int = 16

    def files(self, folder: Path, seed: int = 0) -> list[Path]:
        """The first site, `today`, holds the features in use. Three others hold the candidates."""
        random = np.random.default_rng(seed)
        factors = random.standard_normal((FACTORS, self.rows), np.float32)
        weights = random.choice([-1, 1], self.drivers) * random.uniform(0.3, 0.9, self.drivers)
        label = (random.logistic(size=self.rows) < weights @ factors[: self.drivers]).astype(np.int8)
        seen = {"today": random.integers(self.drivers // 2, 2 * self.drivers, size=self.in_use)}
        seen |= {f"partner{k + 1}": random.integers(FACTORS, size=len(range(k, self.candidates, 3))) for k in range(3)}
        folder.mkdir(parents=True, exist_ok=True)
        for site, sources in seen.items():
            columns = {
                f"x{k}": _noisy(factors[source], random.uniform(0.3, 1), random) for k, source in enumerate(sources)
            }
            pq.write_table(pa.table({"id": np.arange(self.rows), "y": label, **columns}), folder / f"{site}.parquet")
        return [folder / f"{site}.parquet" for site in seen]


def _noisy(signal: np.ndarray, loading: float, random: np.random.Generator) -> np.ndarray:
    return loading * signal + (1 - loading**2) ** 0.5 * random.standard_normal(len(signal), np.float32)


def deal(table: pd.DataFrame, folder: Path, shares: Sequence[int]) -> list[Path]:
    """Write site files that each hold the label `y`, and share the other columns in the proportions of `shares`."""
    features, turns = table.drop(columns="y"), np.repeat(np.arange(len(shares)), shares)
    owners, files = np.resize(turns, features.shape[1]), [folder / f"site{k + 1}.parquet" for k in range(len(shares))]
    for site, file in enumerate(files):
        pd.concat([features.loc[:, owners == site], table.y], axis=1).rename_axis("id").reset_index().to_parquet(file)
    return files


def _shape(
    rows: int,
    columns: int,
    form: Callable[[np.ndarray, np.random.Generator], Any],
    shares: Sequence[int] = (1, 1, 1, 1),
) -> Callable[[int], tuple[pd.DataFrame, Sequence[int]]]:
    def make(seed: int) -> tuple[pd.DataFrame, Sequence[int]]:
        random = np.random.default_rng(seed)
        factors = random.standard_normal((40, rows), np.float32)
        noisy = (_noisy(factors[random.integers(40)], random.uniform(0.3, 1), random) for _ in range(columns))
        label = random.logistic(size=rows) < factors[:8].sum(axis=0)
        return pd.DataFrame({**{f"x{k}": form(values, random) for k, values in enumerate(noisy)}, "y": label}), shares

    return make


_WORDS = [f"level {k}" for k in range(20)]
SHAPES = {
    "Text, 20 levels": _shape(
        100_000, 60, lambda x, _: pd.Categorical.from_codes((4 * x + 10).clip(0, 19).astype(int), _WORDS)
    ),
    "90% missing": _shape(100_000, 400, lambda x, random: np.where(random.random(len(x)) < 0.9, np.nan, x)),
    "Yes/no, 5% yes": _shape(100_000, 1000, lambda x, _: x > 1.645),
    "Few rows": _shape(400, 20_000, lambda x, _: x),
    "Tall": _shape(2_000_000, 12, lambda x, _: x),
    "Uneven sites": _shape(50_000, 1000, lambda x, _: x, (97, 2, 1)),
}
WORKLOADS = {
    "S": Workload(10_000, 500, top=50),
    "L": Workload(100_000, 2_000, top=100),
    "XL": Workload(1_000_000, 2_000, top=100),
    "T": Workload(100_000, 300),
}
