"""Times selection beside a plain CVXPY and HiGHS formulation, and checks every published optimum.

python -m benchmarks.selection
"""

import json
import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np

import colonnade
from colonnade import Budget, Variant
from tests.support.catalogs import budget_of

DATA = Path(__file__).parents[2] / "shared" / "data" / "knapsack"
POINTS = 20


class Catalog:
    """A random catalog with log-normal gains and costs.

    Each feature has a second variant, which loses up to a fifth of the gain, and uses less of the first resource but
    more of the others.
    """

    def __init__(self, features: int, resources: int, seed: int, fees: int = 0) -> None:
        random = np.random.default_rng(seed)
        gains, costs = random.lognormal(0, 1, features), random.lognormal(0, 1, (resources, features))
        factors = np.vstack([random.uniform(0.2, 0.6, features), random.uniform(1, 1.5, (resources - 1, features))])
        self.gains = np.stack([gains, gains * random.uniform(0.8, 1, features)], axis=-1)
        self.costs = np.stack([costs, costs * factors], axis=-1)
        self.capacities = costs.sum(axis=1) / 5
        self.fees = random.uniform(0, 0.1, (resources, fees)) * self.capacities[:, None]
        self.fee_of = random.integers(fees or 1, size=features)
        self.sweep = np.arange(1, POINTS + 1) * np.round(self.capacities[0] / 10)

    def colonnade(self, gap: float, curve: bool) -> tuple[float, list[float]]:
        names = [f"r{r}" for r in range(len(self.costs))]
        rows = [
            Variant(
                f"f{k}",
                dict(zip(names, self.costs[:, k, v].tolist(), strict=True)),
                f"v{v}",
                float(self.gains[k, v]),
                requires=[f"fee{self.fee_of[k]}"] if v and self.fees.size else [],
            )
            for k, v in np.ndindex(self.gains.shape)
        ]
        rows += [
            Variant(f"fee{k}", dict(zip(names, fee, strict=True)), gain=0) for k, fee in enumerate(self.fees.T.tolist())
        ]
        # As for the plain formulation, loading the code is not timed.
        colonnade.select(Budget([Variant(name, {"x": 2}, gain=1) for name in "ab"], {"x": 3}))
        curves = [f"r0={self.sweep[0]}:{self.sweep[-1]}"] if curve else []
        start = time.perf_counter()
        found = colonnade.select(
            Budget(rows, dict(zip(names, self.capacities.tolist(), strict=True)), gap, curve=curves)
        )
        return time.perf_counter() - start, [p.best.gain for p in found.curves["r0"]] if curve else [found.gain]

    def plain(self, gap: float, curve: bool) -> tuple[float, list[float]]:
        import cvxpy as cp

        def solve(first: float) -> float:
            take, paid = cp.Variable(self.gains.shape, boolean=True), cp.Variable(self.fees.shape[1] or 1, boolean=True)
            limits = [cp.sum(take, axis=1) <= 1, *([take[:, 1] <= paid[self.fee_of]] if self.fees.size else [])]
            for costs, fees, most in zip(self.costs, self.fees, [first, *self.capacities[1:]], strict=True):
                limits.append(cp.sum(cp.multiply(costs, take)) + (fees @ paid if fees.size else 0) <= most)
            problem = cp.Problem(cp.Maximize(cp.sum(cp.multiply(self.gains, take))), limits)
            return problem.solve(solver=cp.HIGHS, mip_rel_gap=gap)

        start = time.perf_counter()
        gains = [solve(first) for first in (self.sweep if curve else self.capacities[:1])]
        return time.perf_counter() - start, gains


def _measured(work: Callable, *arguments: object) -> tuple[float, list[float], int]:
    return *work(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def _in_fresh_process(work: Callable, *arguments: object) -> tuple[float, list[float], int]:
    """Run `work` in a new process, so that the peak memory is that of `work` alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measured, work, *arguments).result()


CASES = {
    "2,000 features": (2000, 2, 0, 0.0, False),
    "2,000 features, 20-point curve": (2000, 2, 0, 0.0, True),
    "2,000 features, gap 0.01%": (2000, 2, 0, 1e-4, False),
    "2,000 features, 20-point curve, gap 0.01%": (2000, 2, 0, 1e-4, True),
    "2,000 features, 1 fee": (2000, 2, 1, 0.0, False),
    "2,000 features, 10 fees": (2000, 2, 10, 0.0, False),
    "2,000 features, 300 fees": (2000, 2, 300, 0.0, False),
    "2,000 features, 3 resources": (2000, 3, 0, 0.0, False),
    "50,000 features, gap 0.01%": (50_000, 2, 0, 1e-4, False),
}


@click.command()
@click.option("--seed", default=0, show_default=True)
@click.option("--repeats", default=3, show_default=True, help="Each repeat uses the next seed.")
def main(seed: int, repeats: int) -> None:
    print("| Catalog | Colonnade | Plain | Times as fast | Memory |\n| --- | --- | --- | --- | --- |")
    for title, (features, resources, fees, gap, curve) in CASES.items():
        catalogs = [Catalog(features, resources, seed + k, fees) for k in range(repeats)]
        ours, plain = (
            [_in_fresh_process(getattr(each, way), gap, curve) for each in catalogs] for way in ("colonnade", "plain")
        )
        if not all(np.allclose(a[1], b[1], rtol=gap + 1e-5, atol=0) for a, b in zip(ours, plain, strict=True)):
            raise click.ClickException(f"the gains differ for {title}")
        seconds = [statistics.median(run[0] for run in runs) for runs in (ours, plain)]
        ratios = sorted(b[0] / a[0] for a, b in zip(ours, plain, strict=True))
        memory = "; ".join(str(max(run[2] for run in runs)) for runs in (ours, plain))
        cells = [title, *(f"{each:.2f} s" for each in seconds), f"{ratios[0]:.1f} to {ratios[-1]:.1f}", f"{memory} MiB"]
        print(f"| {' | '.join(cells)} |", flush=True)
    for file in sorted(DATA.glob("*.json")):
        instances, start = json.loads(file.read_text()), time.perf_counter()
        found = [colonnade.select(budget_of(each)) for each in instances]
        right = sum(
            abs(s.gain - each["optimum"]) < 1e-6 and not s.gap for s, each in zip(found, instances, strict=True)
        )
        print(f"{file.stem}: {right} of {len(instances)} optima proven, in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
