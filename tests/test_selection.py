import itertools
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from colonnade import Budget, ColonnadeError, Variant, select
from tests import pooled
from tests.cases import mixed_table, write


def budget_of(instance, **settings):
    costs = [dict(enumerate(item)) for item in zip(*instance["costs"], strict=True)]
    groups = {item: f"g{k}" for k, group in enumerate(instance.get("groups", [])) for item in group}
    catalog = [
        Variant(groups.get(i, f"f{i}"), {f"r{r}": c for r, c in costs[i].items()}, f"v{i}", gain, i in groups)
        for i, gain in enumerate(instance["gains"])
    ]
    return Budget(catalog, {f"r{r}": most for r, most in enumerate(instance["capacities"])}, **settings)


@pytest.mark.parametrize(("name", "count"), [("mknap1", 7), ("mknap2", 48), ("mmkp_khan", 3)])
def test_selection_reaches_the_proven_optima(data, name, count):
    instances = json.loads((data / f"knapsack/{name}.json").read_text())[:count]
    assert len(instances) == count
    for instance in instances:
        selection = select(budget_of(instance))
        assert (selection.gain, selection.gap) == (pytest.approx(instance["optimum"], abs=1e-6), 0), instance["name"]


def test_a_looser_gap_is_reported_and_holds(data):
    instance = json.loads((data / "knapsack/mknapcb1.json").read_text())[0]
    selection = select(budget_of(instance, gap=0.05))
    assert 0 < selection.gap <= 0.05
    assert selection.gain <= instance["optimum"] <= selection.gain * (1 + selection.gap)


def brute_force(budget):
    features = sorted({row.feature for row in budget.catalog})
    choices = [[None, *(row for row in budget.catalog if row.feature == name)] for name in features]
    gains = []
    for choice in itertools.product(*choices):
        rows = [row for row in choice if row]
        needed = {row.feature for row in budget.catalog if row.required}.union(*(row.requires for row in rows))
        fits = all(sum(row.costs[name] for row in rows) <= most for name, most in budget.capacities.items())
        if fits and needed <= {row.feature for row in rows}:
            gains.append(sum(row.gain for row in rows))
    return max(gains, default=None)


@pytest.mark.parametrize("seed", range(40))
def test_selection_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    unit = 10.0 ** random.choice([-9, 0, 9])
    catalog = [
        Variant(
            f"f{feature}",
            dict(zip("ab", random.integers(10, size=2).tolist(), strict=True)),
            f"v{variant}",
            random.integers(-1, 20) * unit,
            required=random.random() < 0.12,
            requires=[f"f{other}" for other in range(6) if random.random() < 0.1],
        )
        for feature in range(6)
        for variant in range(random.integers(1, 4))
    ]
    budget = Budget(catalog, dict(zip("ab", random.integers(25, size=2).tolist(), strict=True)))
    if (best := brute_force(budget)) is None:
        with pytest.raises(ColonnadeError, match="required features"):
            select(budget)
    else:
        assert select(budget).gain == pytest.approx(best, rel=1e-12, abs=0)


def test_capacities_hold_exactly_and_in_decimals():
    decimals = [Variant("a", {"x": 0.1}, gain=1), Variant("b", {"x": 0.2}, gain=1)]
    assert select(Budget(decimals, {"x": 0.3})).usage == {"x": 0.3}
    lopsided = [Variant("big", {"x": 1e15}, gain=100), *(Variant(f"s{k}", {"x": 1}, gain=k) for k in (1, 2, 3))]
    assert [row.feature for row in select(Budget(lopsided, {"x": 1e15 + 1})).selected] == ["big", "s3"]


def test_a_feature_that_gains_nothing_is_not_bought():
    catalog = [Variant("a", {"x": 1}, gain=1), Variant("idle", {"x": 0}, gain=0)]
    assert [row.feature for row in select(Budget(catalog, {"x": 9})).selected] == ["a"]


def test_blank_gains_are_measured_at_the_sites(cli):
    table = mixed_table(0)
    files = write({"a": table[["y", "n0", "n3"]], "b": table[["n1", "n2"]]})
    rows = "feature,Cost,gain,requires\nn0,2,,\na.n3,2,,\nN1,1,,fee\nb.n2,1,0.001,fee\nfee,1,,\n"
    Path("catalog.csv").write_text(rows)
    arguments = "--catalog=catalog.csv", "--capacity=cost=4", "--label=y", "--holdout=0", "--json"
    result = cli("select", *arguments, sites=files).json
    assert [row["feature"] for row in result["selected"]] == ["a.n0", "b.n1", "fee"]
    worth = [pooled.information(pooled.bins_of(table[name]), table.y, "corrected") for name in ("n0", "n1")]
    assert (result["gain"], result["usage"], result["gap"]) == (pytest.approx(sum(worth)), {"Cost": 4}, 0)


@pytest.mark.parametrize(
    ("rows", "capacity", "words"),
    [
        ("feature,gain,disk\na,1,1", "ram=1", ["unknown resource 'ram'", "disk"]),
        ("feature,gain,disk,required\na,1,4,yes\nb,1,3,TRUE", "disk=5", ["need 7 of 'disk'", "2 above", "--capacity"]),
        ("feature,gain,disk\na,1,-1", "disk=1", ["'a'", "'disk'", "0 or more"]),
        ("feature,gain,disk\na,1,1\nb,1,", "disk=1", ["'b' has no 'disk' cost"]),
        ("feature,gain,disk\na,1,1\na,2,1", "disk=1", ["'a' twice"]),
        ("feature,gain,disk,requires\na,1,1,z", "disk=1", ["'a' requires", "'z'"]),
        ("feature,gain,disk,required\na,1,1,perhaps", "disk=1", ["'perhaps'", "yes or no"]),
        ("feature,gain,disk\na,high,1\nb,1,1", "disk=1", ["'gain'", "word"]),
        ("feature,gain,disk\na,1,free\nb,1,1", "disk=1", ["'disk'", "words"]),
        ("feature,gain,disk\na,1e308,0\nb,1e308,0", "disk=1", ["'a'", "finite"]),
        ("feature,disk\na,1", "disk=1", ["'a' has no gain", "--site"]),
        ("name,gain,disk\na,1,1", "disk=1", ["'feature'"]),
        ("feature,gain,disk\na,1,1", "disk=lots", ["NAME=AMOUNT"]),
        ("feature,gain,disk\na,1,1", "disk=nan", ["finite"]),
    ],
)
def test_a_bad_catalog_gets_one_line(cli, rows, capacity, words):
    Path("catalog.csv").write_text(rows)
    cli("select", "--catalog=catalog.csv", "--capacity", capacity).fails_with(*words)


def test_a_time_limit_too_short_for_any_set_says_so():
    random = np.random.default_rng(0)
    costs = random.integers(1, 1000, (5, 300))
    instance = {"gains": costs.sum(axis=0) + 100.0, "costs": costs, "capacities": costs.sum(axis=1) // 2}
    with pytest.raises(ColonnadeError, match="--time-limit"):
        select(budget_of(instance, time_limit=0))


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
