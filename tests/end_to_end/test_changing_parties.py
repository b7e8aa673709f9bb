"""Deployed jobs need only their own sites, and parties join and leave a coordinator that keeps running."""

import signal
from collections import Counter

import grpc
import pytest

from colonnade import ColonnadeError, Predict, Rank, Site, Train, load
from protocol import service_pb2
from protocol.transport import calls
from tests.support import pooled
from tests.support.cases import mixed_table, row_sets, write
from tests.support.federation import Federation, eventually

pytestmark = pytest.mark.slow

TABLE = mixed_table(0)


@pytest.fixture
def federation():
    tables = {"a": TABLE[["y", "n2"]], "b": TABLE[["y", "n0"]], "c": TABLE[["y", "n1"]]}
    with Federation("parties", write(tables)) as federation:
        yield federation


def sites_of(result):
    return "".join(each.site for each in result.alignment.sites)


def connect(federation, *sites, roster=None):
    for site in sites:
        federation.start(site, roster=roster)
    eventually(lambda: all(f"Site {site} is connected" in federation.log("hub") for site in sites))


def test_a_job_neither_waits_for_nor_disturbs_a_site_that_it_does_not_need(cli, federation):
    federation.start("hub", "--wait=2")
    connect(federation, "b", "c")
    analyst = federation.analyst()
    with pytest.raises(ColonnadeError, match=r"site a has been away .* --only b,c$"):
        analyst.rank(label="y")
    with pytest.raises(ColonnadeError, match="no site 'd'; in --only, choose among a, b, c"):
        analyst.start(Rank(label="y", only=["b", "d"]))
    findings = cli("check", "--only=b,c", "--json", *federation.options()).json["findings"]
    assert {each["verdict"] for each in findings} == {"ok"}
    assert "600 rows: b knows 100.0%, c knows 100.0%" in [each["detail"] for each in findings]
    assert "no site 'd'" in cli("check", "--only=b,d", *federation.options()).out

    model = analyst.train(label="y", only=["b", "c"])
    with pytest.raises(ColonnadeError, match="approve"):
        analyst.predict(model)
    for site in (Site(federation.policy(name)) for name in "bc"):
        site.approve([each.number for each in eventually(site.pending)])
    expected = pooled.scores(TABLE, vars(model), TABLE[row_sets(TABLE) == "training"])

    def scores():
        frame = analyst.submit(Predict(model=model.name)).to_frame()
        return frame.set_index(frame["id"].astype(int)).score.loc[TABLE.index].to_numpy()

    assert scores() == pytest.approx(expected)
    connect(federation, "a")
    assert sites_of(analyst.rank(label="y", only="c")) == "c"
    assert not (federation.folder / "a.state" / "audit.jsonl").exists()
    assert scores() == pytest.approx(expected)
    federation.processes["a"].send_signal(signal.SIGSTOP)
    assert scores() == pytest.approx(expected)
    assert "Site a is gone" not in federation.log("hub")


def test_a_site_joins_a_running_coordinator_and_changes_no_job(cli, federation):
    before = federation.write_roster("before.toml", sites=["a", "b"])
    federation.write_roster("federation.toml", sites=["a", "b"])
    federation.start("hub")
    federation.start("a")
    connect(federation, "b", roster=before)
    analyst = federation.analyst()
    assert cli("rank", "--label=y", "--out=first", *federation.options()).status == 0
    federation.set_trap("a", "open")
    running, queued = analyst.start(Rank(label="y")), analyst.start(Train(label="y"))
    federation.trapped("a")

    federation.write_roster("federation.toml")
    connect(federation, "c")
    assert federation.log("hub").count("Listening") == 1
    federation.restart("hub")
    federation.release("a")
    assert [sites_of(analyst.fetch(name)) for name in (running, queued)] == ["ab", "ab"]
    assert cli("prune", "first").status == 0
    assert sites_of(load("first/pruned").result) == "ab"

    with pytest.raises(ColonnadeError, match=r"site b: .* does not list the site 'c'; .* --only a,b$"):
        analyst.rank(label="y")
    assert sites_of(analyst.rank(label="y", only=["a", "b"])) == "ab"
    federation.write_roster("before.toml")
    assert sites_of(analyst.fetch(first := analyst.start(Rank(label="y")))) == "abc"
    assert Site(federation.policy("c")).audit().jobs[first].rows == Counter(row_sets(TABLE))
    assert [job.sites for job in analyst.jobs()][-2:] == [["a", "b"], ["a", "b", "c"]]


def test_a_faulty_file_changes_nothing_and_a_removed_party_is_no_longer_served(federation):
    everyone = federation.write_roster("everyone.toml")
    federation.start("hub")
    connect(federation, "a", "b", roster=everyone)
    risk, legal = federation.analyst(roster=everyone), federation.analyst("legal", everyone)
    federation.write_roster("federation.toml", sites=["a", "unknown"])
    assert sites_of(risk.rank(label="y", only=["a", "b"])) == "ab"
    assert federation.log("hub").count("has a fault") == 1
    assert "unknown.crt" in federation.log("hub")

    waiting, queued = legal.start(Rank(label="y")), risk.start(Rank(label="y", only=["a", "b"]))
    with calls.dial(federation.member("legal", everyone)) as channel:
        assert len(list(calls.call(channel, "List", service_pb2.Nothing()))) == 1
        federation.write_roster("federation.toml", sites=["a", "c"], analysts=["risk"])
        with pytest.raises(ColonnadeError, match="site b is no longer in the federation"):
            risk.fetch(queued)
        with pytest.raises(grpc.RpcError, match="not listed"):
            list(calls.call(channel, "List", service_pb2.Nothing()))
    details = {job.name: job.detail for job in federation.analyst("hub").jobs()}
    assert details[waiting] == "its analyst is no longer in the federation"
    eventually(lambda: "turns away the certificate of site b" in federation.log("b"))
    assert sites_of(risk.rank(label="y", only="a")) == "a"
