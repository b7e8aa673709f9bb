"""Multiplies each dimension of a ranking job by ten in turn, and fits a cost model to the measurements."""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from benchmarks import measure
from benchmarks.settings import Settings, print_table
from benchmarks.workloads import WORKLOADS, Workload
from colonnade import Rank

_BASE = Workload(50_000, 500, top=10, sites=2)
_EXTRAPOLATED = Workload(100_000_000, 20_000, top=100, sites=20)
_LINK = 125e6  # Bytes a second.
_TERMS = ["a row at a site", "a cell", "a row of a pair across sites"]


def report(settings: Settings) -> None:
    cases = {
        "Base": _BASE,
        **{f"10 × {k}": replace(_BASE, **{k: 10 * v}) for k, v in vars(_BASE).items()},
        "L": WORKLOADS["L"],
    }
    found = {
        name: measure.simulated(
            each.files(settings.cache, settings.seed),
            Rank(label="y", holdout=0, top=each.top),
            "inline",
            settings.repeats,
        )
        for name, each in cases.items()
    }
    terms = np.array([_terms(cases[name], each.pairs) for name, each in found.items()])
    costs = {}
    for cost in ("cpu_seconds", "traffic"):
        actual = np.array([getattr(each, cost) for each in found.values()], float)
        # Dividing by the actual cost minimises the relative error.
        costs[cost] = nnls(terms / actual[:, None], np.ones(len(actual)))[0]
    trips = np.array([[cases[name].top, each.traffic / cases[name].sites] for name, each in found.items()])
    per_pick, per_byte = nnls(trips, np.array([each.round_trips for each in found.values()], float))[0]

    header = [
        "Case",
        "Rows × columns, picks, sites",
        "Inline",
        "CPU",
        "Model's CPU",
        "Memory",
        "Traffic",
        "Round trips",
        "Pairs",
    ]
    rows = [
        [
            name,
            f"{case.rows:,} × {case.columns:,}, {case.top}, {case.sites}",
            *(f"{seconds:.2f} s" for seconds in (each.seconds, each.cpu_seconds, term @ costs["cpu_seconds"])),
            f"{each.peak_bytes >> 20:,} MiB",
            f"{each.traffic / 1e6:,.0f} MB",
            f"{each.round_trips:,}",
            f"{each.pairs:,}",
        ]
        for (name, each), case, term in zip(found.items(), cases.values(), terms, strict=True)
    ]
    print_table(header, rows)
    units = zip(_TERMS, costs["cpu_seconds"], costs["traffic"], strict=True)
    print_table(
        ["For", "CPU", "Traffic"], ([term, f"{cpu * 1e9:.3g} ns", f"{size:.3g} B"] for term, cpu, size in units)
    )
    print(
        f"Round trips: {per_pick:.2f} for each pick, and one for each {1e-6 / max(per_byte, 1e-30):.3g} MB at a site."
    )

    share = found["L"].pairs / _all_pairs(cases["L"])
    cpu, traffic = (_terms(_EXTRAPOLATED, share * _all_pairs(_EXTRAPOLATED)) @ costs[cost] for cost in costs)
    round_trips = per_pick * _EXTRAPOLATED.top + per_byte * traffic / _EXTRAPOLATED.sites
    print(
        f"Predicted for {_EXTRAPOLATED}, if {share:.1%} of the pairs are needed, as on L: {cpu / 3600:.1f} CPU hours, "
        f"{traffic / 1e12:.1f} TB, {round_trips:,.0f} round trips, "
        f"and {traffic / _LINK / 3600:.0f} hours on the coordinator's link.\n"
    )


def _terms(case: Workload, pairs: float) -> np.ndarray:
    return case.rows * np.array([case.sites, case.columns, pairs], float)


def _all_pairs(case: Workload) -> float:
    return (case.top - 1) * (case.columns - case.top / 2) * (1 - 1 / case.sites)
