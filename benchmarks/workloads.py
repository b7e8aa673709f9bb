"""The generated workloads: noisy copies of latent factors, dealt to sites as Parquet files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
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
                loading = random.uniform(0.3, 1)
                noise = random.standard_normal(self.rows, np.float32)
                signal = factors[random.integers(FACTORS)]
                table[f"x{column}"] = loading * signal + (1 - loading**2) ** 0.5 * noise
            pq.write_table(pa.table(table), path)


@dataclass(frozen=True)
class Discovery:
    """A production model whose features see half of what drives the label, and candidates that see all of it."""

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


WORKLOADS = {
    "S": Workload(10_000, 500, top=50),
    "L": Workload(100_000, 2_000, top=100),
    "XL": Workload(1_000_000, 2_000, top=100),
    "T": Workload(100_000, 300),
}
