"""A site reuses its stored bins until its data changes."""

import os
import tempfile
from pathlib import Path

import pytest

from colonnade import ColonnadeError, Rank, Run, Simulation
from site_agent.ranking import shards
from tests.support.agents import SITES, Sites, approve_everything
from tests.support.cases import deal, mixed_table, submit, table_decided_by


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
    with pytest.raises(ColonnadeError, match="changed values"):
        sites.run(Rank(label="y"))
    approve_everything(cli, "a")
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


def test_a_change_is_noticed_behind_a_link_and_beside_a_dangling_one():
    Path("a").mkdir()
    Path("store").mkdir()
    Path("a/month=1").symlink_to("../store")
    Path("a/_latest").symlink_to("gone")
    with Simulation(["a"], engine="inline") as sites:
        for predictor in "pq":
            table_decided_by(predictor).to_parquet("store/part.parquet")
            assert sites.rank(label="y").ranking[0].feature == f"a.{predictor}"


def test_a_file_that_is_overwritten_after_its_rows_are_matched_stops_the_job():
    def overwrite(step, *_):
        if "aligning" not in step:
            table_decided_by("p")[::-1].reset_index(drop=True).to_feather("a.feather", compression="uncompressed")

    table_decided_by("p").to_feather("a.feather", compression="uncompressed")
    with pytest.raises(ColonnadeError, match="changed while it was in use"):
        Simulation(["a.feather"], engine="inline", progress=overwrite).rank(label="y")


def test_files_that_hold_no_rows_may_come_and_go_in_a_folder_during_a_job():
    def litter(step, *_):
        Path("a/.DS_Store").write_text(step)
        Path("a/_temporary/part.parquet").write_text(step)

    Path("a/_temporary").mkdir(parents=True)
    table_decided_by("p").to_parquet("a/part.parquet")
    assert Simulation(["a"], engine="inline", progress=litter).rank(label="y").ranking[0].feature == "a.p"


def test_a_partner_that_lacks_the_label_and_some_rows_reuses_its_bins_for_every_criterion(binned):
    table = mixed_table(0)
    with Simulation(
        {"a": table[["y", "n0"]].reset_index(), "b": table[["n1", "n2"]][:400].reset_index()},
        id="index",
        engine="inline",
    ) as sites:
        first = sites.rank(label="y")
        sites.rank(label="y", criterion="jmi")
        assert sites.rank(label="y") == first
    assert len(binned) == 3
