"""The audit log and the ledger on disk: what they record, and how they survive damage."""

import json
import os
from collections import Counter
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from colonnade import ColonnadeError, Rank, Run, Train
from coordinator.api.jobs import Check
from protocol import messages_pb2 as pb
from protocol.host import storage
from protocol.transport import chunks
from site_agent.governance.audit import DISCLOSES
from site_agent.handlers import HANDLERS
from tests.support.agents import TABLE, Sites
from tests.support.cases import row_sets


def test_every_kind_of_request_has_a_handler_and_a_description_for_the_operator():
    kinds = {field.name for field in pb.Request.DESCRIPTOR.oneofs_by_name["body"].fields}
    assert {*HANDLERS} == kinds - {"chunk", "fetch", "close"}
    assert {*HANDLERS} < {*DISCLOSES}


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


def test_the_audit_says_how_many_of_the_sites_rows_a_job_used(cli):
    sites = Sites()
    sites.run(Check(label="y"), "trial")
    sites.run(Rank(label="y"), "first")
    expected = dict(Counter(row_sets(TABLE)))
    assert [(each["job"], each["rows"]) for each in sites.federation.audit("b") if each["rows"]] == [
        ("first", expected)
    ]
    jobs = cli("site", "audit", "--policy=b.toml", "--json").json["jobs"]
    assert (jobs["first"]["rows"], jobs["first"]["sites"], jobs["trial"]["rows"]) == (expected, ["a", "b"], {})
    line = "first {training} {validation} {test} a, b".format(**expected)
    assert line in " ".join(cli("site", "audit", "--policy=b.toml").out.split())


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
