"""A deployed site remembers its row sets and model columns, and a change needs the operator's approval."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from colonnade import ColonnadeError, Rank, Train
from coordinator.api.jobs import Check
from protocol import messages_pb2 as pb
from protocol.aggregates import ids
from tests.support.agents import SITES, TABLE, Sites, approve_everything
from tests.support.cases import submit, write


def test_a_second_row_set_needs_every_operators_approval(cli):
    sites, other = Sites(), Rank(label="y", holdout=0)
    first = sites.run(Rank(label="y"))
    for _ in range(2):
        with pytest.raises(ColonnadeError, match=r"site a: .*'y'.*recorded row sets.*site approve.*b refused too"):
            sites.run(other)
    assert "600 training" in approve_everything(cli, "a")
    with pytest.raises(ColonnadeError, match=r"site b: .*site approve"):
        sites.run(other)
    approve_everything(cli, "b")
    assert sites.run(other) == submit(sites.files, other)
    assert sites.run(Rank(label="y")) == first
    assert cli("site", "pending", "--policy=a.toml").out == "Nothing is pending.\n"


@pytest.mark.parametrize(("population", "asked", "rows"), [("shared", "a", 1), ("a", "b", 5)])
def test_one_person_dropped_at_a_partner_is_a_new_row_set_and_the_operator_sees_how_few(cli, population, asked, rows):
    sites, job = Sites(), Rank(label="y", population=population, holdout=0)
    sites.run(job)
    write({"b": SITES["b"][1:]})
    with pytest.raises(ColonnadeError, match=rf"site {asked}: .*site approve") as refusal:
        sites.run(job)
    assert str(600 - rows) not in str(refusal.value)
    assert f"differ by {rows} training, 0 validation and 0 test rows" in approve_everything(cli, asked)


def test_two_requests_that_are_close_to_each_other_are_shown_as_such(cli):
    sites = Sites()
    sites.run(Rank(label="y", holdout=0))
    draws = np.sort(ids.uniform("row set", pa.array(map(str, TABLE.index))))
    for holdout in draws[300:302].tolist():
        with pytest.raises(ColonnadeError, match="site approve"):
            sites.run(Rank(label="y", holdout=holdout))
    for request in cli("site", "pending", "--policy=a.toml", "--json").json["pending"]:
        assert re.search(r"\(pending, holdout [\d.]+\) differ by 1 training", request["request"])


def test_the_same_rows_in_another_order_need_no_approval():
    sites = Sites()
    first = sites.run(Rank(label="y"))
    write({"a": SITES["a"][::-1]})
    assert sites.run(Rank(label="y")) == first


def test_neither_a_check_nor_a_job_with_a_mistake_fixes_the_row_sets():
    sites = Sites()
    assert sites.run(Check(label="y", holdout=0.5)).shared == 600
    for kind in (Check, Rank):
        with pytest.raises(ColonnadeError, match=r"min_rows.*--holdout 0.01"):
            sites.run(kind(label="y", holdout=0.01))
    with pytest.raises(ColonnadeError, match="unknown feature"):
        sites.run(Train(label="y", holdout=0.5, features=["typo"]))
    sites.run(Rank(label="y"))
    assert sites.run(Check(label="y", holdout=0.5)).unapproved == ["a", "b"]


def test_a_check_is_no_way_around_approval():
    sites = Sites()
    sites.run(Check(label="y"))
    assert not pb.Reply.FromString(sites.sent["a"][-1]).kept.rows
    for body in ("settle_label", "describe_label", "keep", "relevance"):
        request = pb.Request(operation=100 + len(sites.sent["a"]), **{body: {}}).SerializeToString()
        assert "out of order" in pb.Reply.FromString(sites.call({"a": request})["a"]).refusal


def test_model_columns_are_counted_across_jobs_until_the_operator_resets_the_count(cli):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 31))).add_prefix("x").rename(columns={"x0": "y"})
    sites = Sites({"a": table[["y", "x1"]], "b": table.drop(columns="x1")})

    def train(first, last):
        return sites.run(Train(label="y", holdout=0, features=["x1", *(f"x{j}" for j in range(first, last + 1))]))

    for _ in range(2):
        train(2, 12)
    train(13, 20)
    with pytest.raises(ColonnadeError, match=r"site a: .* 22 model columns.*rows_per_column.*'b.x21'.*site approve"):
        train(20, 22)
    for site in "ab":
        assert "Reset the count of model columns, now 20" in approve_everything(cli, site)
    assert len(train(20, 22).coefficients) == 4


def test_new_values_under_old_names_count_as_new_model_columns(cli):
    def wide(seed):
        return pd.DataFrame(np.random.default_rng(seed).normal(size=(60, 12))).add_prefix("x").assign(y=TABLE.y)

    sites, job = Sites({"a": TABLE[["y", "colour"]][:60], "b": wide(0)}), Train(label="y", holdout=0, l2=1)
    sites.run(job)
    write({"a": TABLE[["y", "colour"]][:60][::-1], "b": wide(0)[::-1]})
    sites.run(job)
    write({"b": wide(1)})
    with pytest.raises(ColonnadeError, match=r"site b: .*changed values"):
        sites.run(job)
    approve_everything(cli, "b")
    with pytest.raises(ColonnadeError, match=r"site a: with earlier jobs, this one needs 27 model columns"):
        sites.run(job)


def test_an_id_column_other_than_the_policys_is_refused():
    sites = Sites()
    with pytest.raises(ColonnadeError, match=r"site a: the policy does not permit 'n0' as the ID column \(id\)"):
        sites.run(Rank(label="y"), id="n0")
    assert sites.run(Rank(label="y"), id="ID").ranking


def test_approving_an_unknown_request_changes_nothing(cli):
    Sites()
    cli("site", "approve", 7, "--policy=a.toml").fails_with("no request 7")
