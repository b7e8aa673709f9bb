"""The best set from a catalog that gives the gains."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.optimize import LinearConstraint, milp

from colonnade import Budget, ColonnadeError, Variant, select
from optimizer.knapsack import optimum
from tests.support.catalogs import best_gain, budget_of, every_set, exact, random_catalog, set_of
from tests.support.marks import slow_except


@pytest.fixture(params=["enumeration", "split", "HiGHS"])
def any_solver(request, monkeypatch):
    monkeypatch.setattr(optimum, "_ROWS_FOR_BRANCHING", 1 if request.param == "split" else 30)
    if request.param == "HiGHS":
        monkeypatch.setattr(optimum, "branch_and_bound", lambda *arguments: None)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("mknap1", 7),
        pytest.param("mknap2", 48, marks=pytest.mark.slow),
        pytest.param("mmkp_khan", 3, marks=pytest.mark.slow),
    ],
)
def test_selection_reaches_the_published_optima(data, name, count):
    """The benchmarks solve the slow ones too."""
    instances = json.loads((data / f"knapsack/{name}.json").read_text())[:count]
    assert len(instances) == count
    for instance in instances:
        selection = select(budget_of(instance))
        assert (selection.gain, selection.gap) == (pytest.approx(instance["optimum"], abs=1e-6), 0), instance["name"]


@pytest.mark.parametrize("settings", [{"gap": 0.05}, {"gap": 0.005}, {"time_limit": 0}])
def test_stopping_early_gives_a_set_and_a_gap_that_holds(data, any_solver, settings):
    instance = json.loads((data / "knapsack/mknapcb1.json").read_text())[0]
    selection = select(budget_of(instance, **settings))
    assert 0 < selection.gap <= settings.get("gap", 0.2)
    assert selection.gain <= instance["optimum"] <= selection.gain * (1 + selection.gap)
    assert all(selection.usage[name] <= most for name, most in selection.capacities.items())


AMOUNTS = {
    "whole": {},
    "decimal": {"gain": lambda r: r.integers(20) / 10, "cost": lambda r: r.integers(10) / 10},
    "tiny gains": {"gain": lambda r: r.random() * 1e-9},
    "tiny beside large": {"gain": lambda r: r.integers(1, 9) * r.choice([1e-9, 1e9])},
    "near ties": {"gain": lambda r: 1 + r.integers(5) * 2.0**-52},
    "lopsided costs": {"cost": lambda r: r.choice([0, 1e15]) + r.integers(3)},
    "extremes": {"gain": lambda r: 10.0 ** r.integers(-300, 300), "cost": lambda r: 10.0 ** r.integers(-300, 299)},
}


@pytest.mark.parametrize("amounts", AMOUNTS)
@pytest.mark.parametrize("seed", slow_except([0], range(12)))
def test_selection_equals_brute_force_exactly(any_solver, amounts, seed):
    catalog, random = random_catalog(seed, **AMOUNTS[amounts]), np.random.default_rng(seed)
    sets = every_set(catalog)
    for _ in range(3):
        # What some rows use, so that sets sit exactly on the limit and just beyond it.
        capacities = {name: float(sum(exact(r.costs[name]) for r in catalog if random.random() < 0.3)) for name in "ab"}
        if (best := best_gain(sets, capacities)) is None:
            with pytest.raises(ColonnadeError, match="required"):
                select(Budget(catalog, capacities))
        else:
            selection = select(Budget(catalog, capacities))
            found = set_of(selection.selected, sets)
            assert (found.gain, found.within(capacities), selection.gap) == (best, True, 0)
            assert selection.gain == float(best)


@pytest.mark.parametrize("resources", slow_except([1], [1, 2, 3]))
def test_a_large_catalog_with_a_codec_reaches_what_the_plain_program_does(any_solver, resources):
    random, size = np.random.default_rng(resources), 300
    gains = np.append(np.outer(random.integers(1, 10**4, size), [10, 9]), 0)
    costs = np.hstack([random.integers(1, 1000, (resources, 2 * size)), np.full((resources, 1), 2000)])
    rows = [{f"r{r}": cost for r, cost in enumerate(row)} for row in costs.T.tolist()]
    catalog = [
        Variant(f"f{k // 2}", rows[k], f"v{k % 2}", gains[k], requires=["codec"][: k % 2]) for k in range(2 * size)
    ]
    selection = select(Budget([*catalog, Variant("codec", rows[-1])], dict.fromkeys(rows[0], 20_000)))
    groups = np.pad(np.kron(np.eye(size), [1, 1]), [(0, 0), (0, 1)])
    needs = np.hstack([np.kron(np.eye(size), [0, 1]), -np.ones((size, 1))])
    limits = [LinearConstraint(costs, ub=20_000), LinearConstraint(groups, ub=1), LinearConstraint(needs, ub=0)]
    plain = milp(-gains, integrality=1, bounds=(0, 1), constraints=limits, options={"mip_rel_gap": 0})
    assert (selection.gain, selection.gap) == (round(-plain.fun), 0)


def test_many_small_rows_beside_a_vast_one_are_told_apart(any_solver):
    small = [Variant(f"s{k}", {"x": 1}, gain=(k + 1) * 1e-9) for k in range(60)]
    selection = select(Budget([Variant("vast", {"x": 1e15}, gain=1e6), *small], {"x": 1e15 + 20}))
    assert [row.feature for row in selection.selected] == ["vast", *(f"s{k}" for k in range(40, 60))]


def test_a_capacity_of_zero_and_one_that_holds_everything_just_work():
    catalog = [Variant("a", {"x": 1}, gain=1), Variant("free", {"x": 0}, gain=2), Variant("idle", {"x": 0}, gain=0)]
    for capacity, chosen, binding in [(0, ["free"], ["x"]), (1, ["a", "free"], []), (1e300, ["a", "free"], [])]:
        selection = select(Budget(catalog, {"x": capacity}))
        assert ([row.feature for row in selection.selected], selection.binding) == (chosen, binding)
    assert select(Budget(catalog[:1], {"x": 0})).selected == []


def test_a_fee_is_paid_once_and_only_if_something_needs_it():
    tests = [Variant(name, {"x": 1}, gain=1, requires=["draw"]) for name in ("chol", "sugar")]
    catalog = [*tests, Variant("draw", {"x": 5}), Variant("age", {"x": 1}, gain=1.5)]
    assert select(Budget(catalog, {"x": 8})).usage == {"x": 8}
    assert select(Budget(catalog, {"x": 6})).usage == {"x": 1}
    assert select(Budget(catalog, {"x": 9}, exclude=["DRAW"])).usage == {"x": 1}
    assert select(Budget(catalog, {"x": 6}, require=["chol"])).usage == {"x": 6}
    assert select(Budget(catalog, {"features": 2})).gain == 2.5


@pytest.mark.slow
def test_ctrl_c_ends_a_long_solve():
    random = np.random.default_rng(0)
    costs = pd.DataFrame(random.integers(1, 1000, (500, 30))).add_prefix("r")
    gains = costs.mean(axis=1) + 500 * random.random(500)
    costs.assign(gain=gains).to_csv("hard.csv", index_label="feature")
    capacities = [f"--capacity={name}={total // 4}" for name, total in costs.sum().items()]
    arguments = [sys.executable, "-m", "colonnade", "select", "--catalog=hard.csv", "--time-limit=120", *capacities]
    command = psutil.Popen(arguments, stderr=subprocess.PIPE, text=True)
    while command.poll() is None and command.cpu_times().user < 4:
        time.sleep(0.1)
    command.send_signal(signal.SIGINT)
    assert command.communicate(timeout=60)[1].splitlines()[-1] == "Error: interrupted"
    assert command.returncode == 130
