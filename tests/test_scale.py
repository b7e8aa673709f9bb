"""Stored bins, files in place of memory, and sites that spread over a cluster."""

import gc
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from colonnade import Budget, ColonnadeError, Rank, Run, Simulation, Train
from coordinator.linear import rounds
from protocol.aggregates import gradients, pairs, products
from protocol.crypto.keys import Key, PartyIndex
from site_agent import scratch
from site_agent.linear import design
from site_agent.ranking import shards
from site_agent.rows import offer
from tests.cases import deal, mixed_table, submit
from tests.federation import Federation, eventually
from tests.test_records import SITES, Sites, approve_everything


@pytest.fixture
def binned(monkeypatch):
    """Has an entry for each column that is binned."""
    calls, bins_of = [], shards.bins_of
    monkeypatch.setattr(shards, "bins_of", lambda *arguments: calls.append(1) or bins_of(*arguments))
    return calls


def test_a_later_job_reuses_the_bins_until_the_file_the_rows_or_the_settings_change(cli, binned):
    sites = Sites()

    def columns_binned(job):
        expected = submit(sites.files, job)
        binned.clear()
        assert sites.run(job) == expected
        return len(binned)

    jobs = Rank(label="y"), Run(label="y", estimator="plugin"), Rank(label="y", bins=5), Rank(label="y")
    assert [*map(columns_binned, jobs)] == [4, 0, 4, 0]
    assert columns_binned(Rank(label="y", criterion="jmi")) == 4

    # The same size and the same date, as a careless copy would leave them.
    before, text = Path("a.csv").stat(), Path("a.csv").read_text()
    Path("a.csv").write_text(text.replace("blue", "teal", 80))
    os.utime("a.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert columns_binned(Rank(label="y")) == 2

    with pytest.raises(ColonnadeError, match="approve"):
        sites.run(Rank(label="y", holdout=0.4))
    for site in SITES:
        approve_everything(cli, site)
    assert columns_binned(Rank(label="y", holdout=0.4)) == 4
    files = list(Path("a.state/scratch").iterdir())
    assert len(files) == 2
    assert all(file.stat().st_size < 2 * 430 + 100 and file.stat().st_mode & 0o077 == 0 for file in files)


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:16] + bytes(len(data) - 16), os.urandom])
def test_damaged_bins_are_made_again(damage):
    sites = Sites()
    expected = sites.run(Rank(label="y"))
    [file] = Path("a.state/scratch").iterdir()
    file.write_bytes(damage(len(file.read_bytes()) if damage is os.urandom else file.read_bytes()))
    assert sites.run(Rank(label="y")) == expected


def test_a_simulation_reuses_its_bins_and_keeps_them_in_no_file_with_a_name(binned, monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("temporary").absolute()))
    with Simulation(deal(mixed_table(0), 2), engine="inline") as sites:
        first, count = sites.rank(label="y"), len(binned)
        assert (sites.rank(label="y"), len(binned)) == (first, count)
        assert not [path for path in Path("temporary").rglob("*") if path.is_file()]


def _either(predictor):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["p", "q"])
    return table.assign(id=range(400), y=table[predictor] > 0)


def test_a_change_is_noticed_behind_a_link_and_beside_a_dangling_one():
    Path("a").mkdir()
    Path("store").mkdir()
    Path("a/month=1").symlink_to("../store")
    Path("a/_latest").symlink_to("gone")
    with Simulation(["a"], engine="inline") as sites:
        for predictor in "pq":
            _either(predictor).to_parquet("store/part.parquet")
            assert sites.rank(label="y").ranking[0].feature == f"a.{predictor}"


def test_a_file_that_is_overwritten_after_its_rows_are_matched_stops_the_job():
    def overwrite(step, *_):
        if "aligning" not in step:
            _either("p")[::-1].reset_index(drop=True).to_feather("a.feather", compression="uncompressed")

    _either("p").to_feather("a.feather", compression="uncompressed")
    with pytest.raises(ColonnadeError, match="changed while it was in use"):
        Simulation(["a.feather"], engine="inline", progress=overwrite).rank(label="y")


def test_files_that_hold_no_rows_may_come_and_go_in_a_folder_during_a_job():
    def litter(step, *_):
        Path("a/.DS_Store").write_text(step)
        Path("a/_temporary/part.parquet").write_text(step)

    Path("a/_temporary").mkdir(parents=True)
    _either("p").to_parquet("a/part.parquet")
    assert Simulation(["a"], engine="inline", progress=litter).rank(label="y").ranking[0].feature == "a.p"


def test_a_simulation_closes_its_files(recwarn):
    with Simulation({"a": _either("p")}, engine="inline") as sites:
        sites.rank(label="y")
        sites.rank(label="y", bins=4)
    del sites
    gc.collect()
    assert not [each for each in recwarn if each.category is ResourceWarning]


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


@pytest.mark.parametrize("runs", [[301], [100, 201], [50]])
def test_any_share_of_a_batch_is_encoded_as_it_is_in_the_whole(runs):
    random, key = np.random.default_rng(0), Key.fresh()
    codes, everything = random.integers(9, size=(40, 301), dtype=np.uint8), np.arange(40)
    whole = pairs.encode(key, 0, codes, everything, everything, 9, runs)
    for _ in range(10):
        places = np.flatnonzero(random.random(40) < 0.5)
        assert (pairs.encode(key, 0, codes, places, places, 9, runs) == whole[places]).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_pass_over_some_of_the_columns_gives_their_gradients(seed):
    random, key = np.random.default_rng(seed), Key.fresh()
    layout = products.Layout(int(random.integers(30, 90_000)), (7, 0, 4, 9))
    columns, weights = random.uniform(-1, 1, (20, layout.rows)), random.uniform(-1, 1, (2, layout.rows))
    models = [sorted(random.choice(20, random.integers(5), replace=False).tolist()) for _ in weights]
    shares = np.array([[np.frombuffer(each, np.uint64) for each in gradients.deal(row, 4)] for row in weights])
    encoders = [
        products.Encoder(key, layout, site, own, weights, np.empty(own.size, np.uint64))
        for site, own in enumerate(np.split(columns, [7, 7, 11]))
    ]
    replies = [gradients.encode(key, PartyIndex(site, 4), encoders[site], shares[:, site], models) for site in range(4)]
    uploads = list(zip(*(each.uploads for each in encoders), strict=True))
    for found, model, row in zip(gradients.decode(layout, uploads, replies, models), models, weights, strict=True):
        assert found == pytest.approx([row.mean(), *columns[model] @ row / layout.rows], abs=1e-7)


def test_a_path_holds_the_models_that_its_penalties_give_alone():
    files = deal(mixed_table(0, label="numeric").drop(columns=["colour", "answer"]), 2)
    path = submit(files, Train(label="y", path=6, l2=0.01)).path
    assert not any(abs(value) > 1e-9 for value in path[0].coefficients.values())
    assert any(path[1].coefficients.values())
    for point in path[1::2]:
        assert point.coefficients == pytest.approx(submit(files, Train(label="y", l1=point.l1, l2=0.01)).coefficients)


def test_sites_spread_over_two_nodes_and_a_job_outlives_a_worker_and_a_node():
    done = subprocess.run(
        [sys.executable, "-m", "tests.cluster", Path.cwd()],
        cwd=Path(__file__).parents[1],
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_a_deployed_site_may_start_workers_of_its_own():
    files = deal(mixed_table(0), 2)
    with Federation("parties", files) as federation:
        federation.write_policy("s0", workers=2, data=os.path.relpath(files[0], "parties"))
        with federation.start_all().analyst() as analyst:
            assert analyst.rank(label="y") == submit(files, Rank(label="y"))
        site = psutil.Process(federation.processes["s0"].pid)
        helpers = site.children(recursive=True)
        assert sum(each.name().startswith("ray::Worker") for each in helpers) == 2
        site.terminate()
        eventually(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in helpers))


def test_a_simulation_that_is_never_closed_leaves_nothing_and_starts_no_second_ray():
    script = "import colonnade, sys; sites = colonnade.Simulation(sys.argv[1:]); sites.rank(label='y')"
    done = subprocess.run(
        [sys.executable, "-P", "-c", script, *deal(mixed_table(0), 2)], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_rows_so_many_that_a_batch_is_one_pair_give_the_same(monkeypatch):
    files = deal(mixed_table(0).assign(twin=lambda t: t.n0, triplet=lambda t: -t.n0), 3)
    job = Run(label="y", budget=Budget(None, {"features": 3}))
    expected = submit(files, job)
    monkeypatch.setattr(pairs, "CELLS_PER_BATCH", 1)
    assert submit(files, job) == expected
