"""A simulation releases its files and works in a forked child."""

import gc
import os
import subprocess
import sys

import pytest

from colonnade import Simulation
from site_agent import scratch
from tests.support.cases import deal, mixed_table, table_decided_by


def test_a_simulation_closes_its_files(recwarn):
    with Simulation({"a": table_decided_by("p")}, engine="inline") as sites:
        sites.rank(label="y")
        sites.rank(label="y", bins=4)
    del sites
    gc.collect()
    assert not [each for each in recwarn if each.category is ResourceWarning]


@pytest.mark.slow
def test_forked_children_give_the_results_of_a_parent_that_has_used_every_pool():
    script = """
import multiprocessing, sys
import highspy, pandas as pd, colonnade

solver = highspy.Highs()  # It gets workers as on a large machine.
solver.silent()
solver.setOptionValue("threads", 4)
solver.maximize(solver.addBinary())

def work(_):
    table = pd.read_parquet(sys.argv[1]).select_dtypes("number")
    selector = colonnade.FeatureSelector(k=3).fit(table.drop(columns=["id", "y"], errors="ignore"), table.n0 > 0)
    solver = highspy.Highs()
    solver.silent()
    taken = [solver.addBinary() for _ in range(25)]
    for step in (7, 11, 13):
        solver.addConstr(sum((k * step % 31 + 20) * each for k, each in enumerate(taken)) <= 400)
    solver.maximize(sum((k * 17 % 29 + 20) * each for k, each in enumerate(taken)))
    selection = sites.select(label="y", budget=colonnade.Budget(None, {"features": 3}))
    return selector.order_.tolist(), selection.gain, sites.rank(label="y", criterion="jmi"), solver.getObjectiveValue()

sites = colonnade.Simulation(sys.argv[1:], engine="inline")
expected = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(work, range(2)).get(100) == [expected] * 2, work(0) == expected)
"""
    assert subprocess.check_output([sys.executable, "-c", script, *deal(mixed_table(0), 1)]) == b"True True\n"


def test_a_forked_child_does_not_write_to_its_parents_bins(monkeypatch):
    kept = {}
    parents = scratch.for_bins("same", kept=kept)
    assert scratch.for_bins("same", kept=kept) is parents
    monkeypatch.setattr(os, "getpid", lambda: 1)
    assert scratch.for_bins("same", kept=kept) is not parents
