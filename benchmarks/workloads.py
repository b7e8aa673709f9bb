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


WORKLOADS = {
    "S": Workload(10_000, 500, top=50),
    "L": Workload(100_000, 2_000, top=100),
    "XL": Workload(1_000_000, 2_000, top=100),
    "T": Workload(100_000, 300),
}
