"""A deployed site treats changed values like changed rows."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from colonnade import ColonnadeError, Rank, Run, Simulation, Site, Train
from coordinator.api.jobs import Check
from tests.support.agents import SITES, TABLE, Sites, approve_everything
from tests.support.cases import mixed_table, row_sets, submit, write

TRAINING = TABLE.index[row_sets(TABLE) == "training"]
RANK = Rank(label="y")


def edited(site, column, rows, value=0.5):
    table = SITES[site].copy()
    table.loc[rows, column] = value
    write({site: table})


def refreshing(tables=SITES):
    sites = Sites(tables)
    for site in sites.sites:
        sites.federation.write_policy(site, approve_refreshes=True)
    return sites


@pytest.mark.parametrize("job", [RANK, Train(label="y"), Run(label="y")])
@pytest.mark.parametrize(("column", "value"), [("n0", 0.5), ("n0", np.nan), ("colour", "mauve")])
def test_a_corrected_cell_needs_approval_and_the_operator_sees_how_few_rows_differ(cli, job, column, value):
    sites = Sites()
    first = sites.run(job)
    edited("a", column, [3], value)
    for _ in range(2):
        with pytest.raises(ColonnadeError, match=r"site a: .*changed values.*site approve") as refusal:
            sites.run(job)
    assert not any(character.isdigit() for character in str(refusal.value))
    assert not Site("b.toml").pending()
    assert f"'{column}' differs in 1 row." in approve_everything(cli, "a")
    assert sites.run(job) == submit(sites.files, job)
    write({"a": SITES["a"]})
    assert sites.run(job) == first


def test_a_corrected_label_needs_approval_at_its_holder_alone(cli):
    tables = {"a": SITES["a"], "b": TABLE[["n1"]]}
    sites = Sites(tables)
    sites.federation.write_policy("a")
    sites.run(RANK)
    edited("a", "y", [3], 1 - TABLE.y[3])
    with pytest.raises(ColonnadeError, match=r"site a: .*changed values"):
        sites.run(Rank(label="Y"))
    assert not Site("b.toml").pending()
    assert "'y' differs in 1 row." in approve_everything(cli, "a")
    assert sites.run(RANK) == submit(sites.files, RANK)


def test_one_request_covers_the_whole_change_and_unchanged_columns_are_answered_meanwhile(cli):
    sites = Sites({"a": TABLE[["y", "n0", "n2", "n3"]]})
    sites.run(RANK)
    write({"a": TABLE[["y", "n3"]].assign(n0=TABLE.n0 + (TABLE.index < 40), n2=TABLE.n2 + (TABLE.index < 3))})
    assert sites.run(Train(label="y", features=["n3"])).coefficients
    with pytest.raises(ColonnadeError, match="changed values"):
        sites.run(Train(label="y", features=["n0"]))
    assert "'n2' differs in 3 rows, 'n0' differs in 40 rows." in approve_everything(cli, "a")
    assert sites.run(RANK).ranking


def test_another_holdout_is_no_way_around_it(cli):
    sites, other = Sites({"a": SITES["a"]}), Rank(label="y", holdout=0)
    sites.run(RANK)
    with pytest.raises(ColonnadeError, match="recorded row sets"):
        sites.run(other)
    approve_everything(cli, "a")
    edited("a", "n0", [3])
    with pytest.raises(ColonnadeError, match="changed values"):
        sites.run(other)


def test_two_waiting_versions_that_are_close_to_each_other_are_shown_as_such():
    sites = Sites()
    sites.run(RANK)
    for rows in (100, 102):
        edited("a", "n0", TABLE.index[:rows])
        with pytest.raises(ColonnadeError, match="changed values"):
            sites.run(RANK)
    assert ["differs in 2 rows" in each.request for each in Site("a.toml").pending()] == [True, True]


def test_what_changes_no_answered_value_needs_no_approval():
    sites = Sites({"a": SITES["a"], "b": SITES["b"][:500]})
    sites.run(Train(label="y", population="shared", features=["n0", "colour", "n1"]))
    edited("b", "n2", [3])  # It has not been answered about.
    write({"b": SITES["b"][:500].assign(n2=0.5 + TABLE.n2)})
    table = SITES["a"].assign(colour=TABLE.colour.str.upper(), new=TABLE.n5, n0=TABLE.n0.mask(TABLE.index >= 500, 1))
    write({"a": table[::-1]}, suffix="parquet")
    sites.federation.write_policy("a", data="a.parquet")
    assert len(sites.run(Rank(label="y", population="shared")).ranking) == 5


def test_a_standing_approval_covers_values_that_differ_from_every_earlier_version_in_enough_rows():
    sites = refreshing()
    sites.run(RANK)
    edited("a", "n0", TRAINING[:30])
    assert sites.run(RANK) == submit(sites.files, RANK)
    held_out = TABLE.index.difference(TRAINING)
    for rows in (TRAINING[100:129], TRAINING[:31], [*TRAINING[:31], *held_out[:40]]):
        edited("a", "n0", rows)
        with pytest.raises(ColonnadeError, match="changed values"):
            sites.run(RANK)


def test_a_large_change_in_one_column_does_not_cover_a_small_one_in_another(cli):
    sites = refreshing()
    sites.run(RANK)
    write({"b": SITES["b"].assign(n1=TABLE.n1 + 1, n2=TABLE.n2 + (TABLE.index == 3))})
    with pytest.raises(ColonnadeError, match="changed values"):
        sites.run(RANK)
    request = approve_everything(cli, "b")
    assert "'n2' differs in 1 row." in request
    assert "n1" not in request


def test_a_standing_approval_covers_enough_new_rows_and_other_sets():
    sites = refreshing({name: table[:500] for name, table in SITES.items()})
    sites.run(RANK)
    for rows, passes in ((529, False), (530, True), (559, False), (600, True)):
        write({name: table[:rows] for name, table in SITES.items()})
        assert (not sites.run(Check(label="y")).unapproved) == passes
        if passes:
            assert sites.run(RANK).alignment.shared == rows
        else:
            with pytest.raises(ColonnadeError, match="recorded row sets"):
                sites.run(RANK)
    assert sites.run(Rank(label="y", holdout=0)).rows == 600
    with pytest.raises(ColonnadeError, match="recorded row sets"):
        sites.run(Rank(label="y", holdout=0.31))


@pytest.mark.parametrize(
    "damage", [shutil.rmtree, lambda folder: [f.write_bytes(bytes(1204)) for f in folder.iterdir()]]
)
def test_without_the_old_hashes_a_change_waits_for_the_operator(cli, damage):
    sites = refreshing()
    sites.run(RANK)
    damage(Path("a.state/values"))
    assert sites.run(RANK).ranking
    edited("a", "n0", TABLE.index[:300])
    with pytest.raises(ColonnadeError, match="changed values"):
        sites.run(RANK)
    assert "'n0' differs in an unknown number of rows" in approve_everything(cli, "a")


def test_hashes_are_kept_for_the_last_four_sets_of_rows():
    sites = refreshing({"a": SITES["a"]})
    for rows in range(350, 601, 50):
        write({"a": SITES["a"][:rows]})
        sites.run(RANK)
    assert len([*Path("a.state/values").iterdir()]) == 4 * 3


def test_a_ledger_of_format_1_carries_on_and_then_notices_changes():
    sites = Sites()
    first = sites.run(RANK)
    for file in Path().glob("*.state/ledger.json"):
        old = {
            key: json.loads(file.read_text())[key] for key in ("allowed", "columns", "pending", "requests", "released")
        }
        file.write_text(json.dumps({"format": 1} | old))
        shutil.rmtree(file.with_name("values"))
    assert sites.run(RANK) == first
    edited("a", "n0", [3])
    with pytest.raises(ColonnadeError, match="changed values"):
        sites.run(RANK)


def test_a_simulation_needs_no_approval():
    with Simulation(write(SITES), engine="inline") as sites:
        before = sites.submit(Train(label="y"))
        edited("a", "n0", TRAINING[:1])
        assert sites.submit(Train(label="y")).coefficients != before.coefficients


@pytest.mark.parametrize("other", ["a", "b"])
def test_near_copies_are_not_modelled_in_separate_jobs_either(other):
    table = mixed_table(0)
    tables = {"a": table[["y", "n0"]], "b": table[["y", "n2"]]}
    tables[other] = tables[other].assign(again=table.n0 + (table.index == TRAINING[0]))
    sites = Sites(tables)
    first = sites.run(Train(label="y", features=["n0"]))
    assert list(sites.run(Train(label="y", features=["again", "n2"])).coefficients) == ["b.n2"]
    assert sites.run(Train(label="y", features=["n0"])) == first


@pytest.mark.parametrize(("old", "new"), [("n0", "N0"), ("y", "Y"), ("n0", "income")])
def test_renaming_a_column_is_no_way_around_it(cli, old, new):
    sites = Sites({"a": SITES["a"]})
    sites.run(RANK)
    table = SITES["a"].copy()
    table.loc[3, old] = 1 - table.loc[3, old]
    write({"a": table.rename(columns={old: new})})
    with pytest.raises(ColonnadeError, match="changed values"):
        sites.run(RANK)
    assert f"'{new}' differs in 1 row." in approve_everything(cli, "a")
    assert sites.run(RANK).ranking


def test_a_renamed_column_with_the_same_values_needs_no_approval():
    sites = Sites({"a": SITES["a"]})
    sites.run(Train(label="y"))
    write({"a": SITES["a"].rename(columns={"n0": "income", "colour": "Colour", "y": "Y"})})
    assert "a.income" in sites.run(Train(label="y")).coefficients


def test_a_second_label_that_differs_in_one_row_needs_approval(cli):
    sites = Sites({"a": SITES["a"].assign(late=TABLE.y ^ (TABLE.index == 3), other=TABLE.flag)})
    sites.federation.write_policy("a", labels=["y", "late", "other"], columns=["n0"])
    for label in ("y", "other"):
        sites.run(Train(label=label))
    with pytest.raises(ColonnadeError, match="changed values"):
        sites.run(Train(label="late"))
    assert "'late' differs in 1 row." in approve_everything(cli, "a")


@pytest.mark.parametrize("odd", [None, 6, 999_999_999])
def test_two_losses_that_treat_one_row_differently_need_approval(cli, odd):
    rating = (TABLE.n0.rank() // 121 + 1).mask((TABLE.index == TRAINING[0]) & bool(odd), odd)
    sites, squared = Sites({"a": TABLE[["n2"]].assign(y=rating)}), Train(label="y", loss="squared")
    sites.run(Train(label="y"))
    if odd:
        with pytest.raises(ColonnadeError, match="changed values"):
            sites.run(squared)
        assert "'y, as this loss models it' differs in 1 row." in approve_everything(cli, "a")
    assert sites.run(squared) == submit(sites.files, squared)


def test_saving_as_float32_does_not_pass_for_a_refresh(cli):
    sites = refreshing({"a": SITES["a"]})
    sites.run(RANK)
    write({"a": SITES["a"].assign(n0=TABLE.n0.mask(TABLE.index == 3, 1).astype("float32"))}, suffix="parquet")
    sites.federation.write_policy("a", data="a.parquet", approve_refreshes=True)
    with pytest.raises(ColonnadeError, match="changed values"):
        sites.run(RANK)
    assert "'n0' differs in 1 row." in approve_everything(cli, "a")
