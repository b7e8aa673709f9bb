"""What a deployed site remembers and records. Its agent is called directly."""

import json
import os
import re
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from colonnade import ColonnadeError, Rank, Run, Train
from colonnade.engines.hosting import InlineTransport
from coordinator.api.jobs import Check
from coordinator.api.progress import quiet
from coordinator.execute import execute
from coordinator.sites import JobContext
from optimizer.information.ranking import Ranking
from protocol import messages_pb2 as pb
from protocol.aggregates import ids
from protocol.host import storage
from protocol.transport import chunks
from site_agent.agent import Agent, OperatorSettings
from site_agent.governance.policy import Policy
from tests.cases import mixed_table, submit, write
from tests.federation import Federation

TABLE = mixed_table(0)
SITES = {"a": TABLE[["y", "n0", "colour"]], "b": TABLE[["y", "n1", "n2"]]}


class Sites:
    """Agents with state folders. Every job meets new ones, as after a restart."""

    def __init__(self, tables=SITES):
        self.files = write(tables)
        self.federation = Federation(".", self.files)
        self.sites, self.sent = list(tables), {name: [] for name in tables}
        for name in tables:
            Path(f"{name}.state").mkdir()

    def run(self, job, name="first", **context):
        self._agents = {site: self._agent(site) for site in self.sites}
        return execute(job, self, quiet, JobContext(name, **context))

    def _agent(self, site):
        member, policy = self.federation.member(site), Policy.read(f"{site}.toml")
        return Agent(member.identity, lambda: OperatorSettings(member.roster.signers, policy, {"": b""}), policy.state)

    def call(self, requests):
        replies = {site: self._agents[site].handle(request) for site, request in requests.items()}
        for site, reply in replies.items():
            self.sent[site].append(reply)
        return replies


def approve_everything(cli, site):
    [request] = cli("site", "pending", f"--policy={site}.toml", "--json").json["pending"]
    assert cli("site", "approve", request["number"], f"--policy={site}.toml").status == 0
    return request["request"]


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


def test_one_person_dropped_at_another_site_is_a_new_row_set_and_the_operator_sees_how_few(cli):
    sites = Sites()
    sites.run(Rank(label="y", holdout=0))
    write({"b": SITES["b"][1:]})
    with pytest.raises(ColonnadeError, match=r"site a: .*site approve") as refusal:
        sites.run(Rank(label="y", holdout=0))
    assert "599" not in str(refusal.value)
    assert "differ by 1 training, 0 validation and 0 test rows" in approve_everything(cli, "a")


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
    for body in ("adopt_labels", "keep", "relevance"):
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


def test_every_reply_is_audited_with_its_size(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 3000)
    sites = Sites()
    sites.run(Run(label="y"))
    for site, replies in sites.sent.items():
        assert [record["bytes"] for record in sites.federation.audit(site)] == [*map(len, replies)]


def test_the_audit_summary_says_who_got_what_about_which_columns(cli):
    sites = Sites()
    sites.run(Train(label="y", features=["n0", "n1"]), "training")
    sent = sum(map(len, sites.sent["a"]))
    sites.run(Rank(label="y"), "ranking")
    with pytest.raises(ColonnadeError):
        sites.run(Rank(label="colour"), "prying")
    summary = cli("site", "audit", "--policy=a.toml", "--json").json
    assert summary["jobs"]["training"]["bytes"] == sent
    assert summary["columns"]["colour"]["kinds"] == ["redundancy", "relevance"]
    assert "relevance" in summary["columns"]["y"]["kinds"]
    assert summary["columns"]["n0"]["jobs"] == ["ranking", "training"]
    assert {"upload", "weigh"} < set(summary["columns"]["n0"]["kinds"])
    assert [(each["job"], each["columns"]) for each in summary["refusals"]] == [("prying", ["id", "colour"])]
    assert list(cli("site", "audit", "--policy=a.toml", "--job=ranking", "--json").json["jobs"]) == ["ranking"]
    assert "No reply" in cli("site", "audit", "--policy=a.toml", "--since=2999-01-01").out
    assert "does not permit 'colour'" in cli("site", "audit", "--policy=a.toml").out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_site_with_a_full_disk_sends_nothing_but_that():
    sites = Sites()
    Path("a.state/audit.jsonl").symlink_to("/dev/full")
    with pytest.raises(ColonnadeError, match="site a: it cannot keep its audit log"):
        sites.run(Rank(label="y"))
    assert [pb.Reply.FromString(reply).WhichOneof("body") for reply in sites.sent["a"]] == ["refusal"]
    Path("a.state/audit.jsonl").unlink()
    assert sites.run(Rank(label="y")).ranking


def test_a_torn_line_in_the_audit_log_costs_no_other(cli):
    sites = Sites()
    Path("a.state/audit.jsonl").write_text('{"format": 1, "ti')
    sites.run(Rank(label="y"))
    summary = cli("site", "audit", "--policy=a.toml", "--json").json
    assert (summary["unreadable_lines"], summary["jobs"]["first"]["replies"]) == (1, len(sites.sent["a"]))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "damaged"),
        ("", "damaged"),
        ('{"format":1}', "damaged"),
        ('{"format":2}', "damaged"),
        ('{"format": 99}', "newer"),
    ],
)
def test_a_ledger_that_cannot_be_read_is_not_taken_for_a_new_one(cli, content, words):
    sites = Sites()
    Path("a.state/ledger.json").write_text(content)
    with pytest.raises(ColonnadeError, match="site a: it cannot keep") as refusal:
        sites.run(Rank(label="y"))
    assert "ledger.json" not in str(refusal.value)
    assert Path("a.state/ledger.json").read_text() == content
    cli("site", "pending", "--policy=a.toml").fails_with("ledger.json", words)


def test_a_ledger_that_has_lost_any_one_key_is_damaged(cli):
    Sites().run(Train(label="y"))
    whole = Path("a.state/ledger.json").read_text()
    places = [[key] for key in json.loads(whole)] + [["allowed", 0, "cutoff"]]
    for *path, key in [*places, ["populations", *json.loads(whole)["populations"], "allowed"]]:
        ledger = json.loads(whole)
        del reduce(getitem, path, ledger)[key]
        Path("a.state/ledger.json").write_text(json.dumps(ledger))
        cli("site", "pending", "--policy=a.toml").fails_with("ledger.json", "damaged")


def test_state_is_private_versioned_and_whole_after_a_failed_write(monkeypatch):
    Sites().run(Rank(label="y"))
    ledger = Path("a.state/ledger.json")
    before = ledger.read_bytes()
    assert [json.loads(file.read_text())["format"] for file in ledger.parent.glob("*.json")] == [storage.FORMAT] * 2
    assert {path.stat().st_mode & 0o077 for path in ledger.parent.iterdir() if path.suffix != ".lock"} == {0}
    monkeypatch.setattr(os, "fsync", lambda file: os.close(-1))
    with pytest.raises(OSError, match="descriptor"):
        storage.write(ledger, b"{}")
    assert ledger.read_bytes() == before
    assert not list(ledger.parent.glob(".*"))


def test_approving_an_unknown_request_changes_nothing(cli):
    Sites()
    cli("site", "approve", 7, "--policy=a.toml").fails_with("no request 7")


def test_picks_are_resumed_only_on_unchanged_data(monkeypatch):
    restored, restore = [], Ranking.restore
    monkeypatch.setattr(Ranking, "restore", lambda *state: restored.append(restore(*state)))
    files = write(SITES)
    agents = InlineTransport({file.stem: Policy(file, "id", ["y"]) for file in files})

    def rank():
        return execute(Rank(label="y"), agents, quiet, JobContext(checkpoint=Path("ranking.json")))

    assert rank() == rank()
    assert len(restored) == 1
    # The relevance stays as it was, since rows swap values only within a class.
    write({"b": SITES["b"].assign(n1=SITES["b"].groupby("y").n1.transform(lambda values: values.to_numpy()[::-1]))})
    assert rank() == submit(files, Rank(label="y"))
    assert len(restored) == 1
