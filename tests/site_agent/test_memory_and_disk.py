"""Sites that are short of memory or disk give the same result or a clear refusal."""

import os

import pytest

from colonnade import Budget, ColonnadeError, Run, Simulation, Train
from coordinator.linear import rounds
from protocol.aggregates import pairs
from site_agent import scratch
from site_agent.linear import design
from site_agent.rows import offer
from tests.support.cases import deal, mixed_table, submit


def test_wide_logistic_models_that_are_fitted_a_few_at_a_time_come_out_the_same(monkeypatch):
    files, job = deal(mixed_table(0, label="classes"), 2), Train(label="y", path=3, l2=0.01)
    together = submit(files, job)
    monkeypatch.setattr(rounds, "_CELLS_AT_ONCE", 1000)
    apart = submit(files, job)
    assert apart.passes > together.passes
    for one, other in zip([together, *together.path], [apart, *apart.path], strict=True):
        assert all(other.coefficients[name] == pytest.approx(each) for name, each in one.coefficients.items())


def test_a_site_that_reads_a_column_at_a_time_and_keeps_its_matrices_on_disk_gives_the_same(monkeypatch):
    files, job = deal(mixed_table(0), 2), Run(label="y", baseline=["n*"])
    expected = submit(files, job)
    for module, name in ((offer, "_CELLS_PER_READ"), (design, "_CELLS_HELD"), (scratch, "_IN_MEMORY")):
        monkeypatch.setattr(module, name, 0)
    assert submit(files, job) == expected


def test_a_full_disk_is_a_clear_refusal(monkeypatch):
    monkeypatch.setattr(os, "pwrite", lambda file, data, place: len(data) // 2)
    with pytest.raises(ColonnadeError, match=r"site s0: it cannot write .* check the disk"):
        Simulation(deal(mixed_table(0), 1), engine="inline").rank(label="y")


def test_rows_so_many_that_a_batch_is_one_pair_give_the_same(monkeypatch):
    files = deal(mixed_table(0).assign(twin=lambda t: t.n0, triplet=lambda t: -t.n0), 3)
    job = Run(label="y", budget=Budget(None, {"features": 3}))
    expected = submit(files, job)
    monkeypatch.setattr(pairs, "CELLS_PER_BATCH", 1)
    assert submit(files, job) == expected
