"""Analysts and sites at a real coordinator. One federation serves most of these tests, so each leaves it working."""

import json
import queue
import re
import signal
import socket
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pandas as pd
import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from colonnade import Budget, ColonnadeError, Rank, Run, Select, Train, Variant
from colonnade.deployed import connection
from colonnade.deployed.identities import create_identity
from coordinator.service import submissions
from protocol import messages_pb2 as pb
from protocol import service_pb2
from protocol.crypto import certificates
from protocol.crypto.handshake import Identity
from protocol.transport import calls
from tests.support.cases import mixed_table, submit, write
from tests.support.federation import COMMAND, Federation, eventually, free_port

TABLE = mixed_table(0).assign(
    kind=mixed_table(0, label="classes").y, amount=mixed_table(0, label="numeric").y, secret=np.arange(600) % 2
)
LABELS = ["y", "kind", "amount"]
BUDGET = Budget([Variant(name, {"bytes": cost}) for name, cost in [("n0", 3), ("n1", 2), ("n6", 2)]], {"bytes": 4})


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("federation")
    sites = {"a": [*LABELS, "n0", "n3", "colour"], "b": [*LABELS, "n1", "n4", "flag"], "c": ["n2", "n6", "answer"]}
    files = write({name: TABLE[columns] for name, columns in sites.items()}, folder)
    with Federation(folder, files, labels=LABELS) as federation:
        yield federation.start_all()


@pytest.fixture
def analyst(federation):
    with federation.analyst() as analyst:
        yield analyst


@pytest.fixture
def small():
    """A federation of its own, not yet started, for a test that breaks things."""
    with Federation("parties", write({"a": TABLE[["y", "n0", "secret"]], "b": TABLE[["y", "n1"]]})) as federation:
        yield federation


def simulated(federation, job):
    return submit(list(federation.files.values()), job)


def refusal(member, method, request, channel=None):
    with channel or calls.dial(member) as line, pytest.raises(grpc.RpcError) as error:
        list(calls.call(line, method, request, timeout=30))
    return error.value


@pytest.mark.parametrize(
    "job",
    [
        Rank(label="y"),
        Rank(label="kind", estimator="plugin", bins=7, top=np.int64(4)),
        Train(label="y", features=("n0", "n1", "answer"), l1=0.01),
        Train(label="kind", features=["n0", "n2", "flag"], l2=0.1),
        Train(label="amount", features=["colour", "n4", "n6"]),
        pytest.param(Select(label="y", budget=BUDGET), marks=pytest.mark.slow),
        Select(label="amount", budget=Budget(None, {"bytes": "20B"}, exclude=["a.y", "b.y"], curve=["features"])),
        Run(label="y", budget=BUDGET),
        pytest.param(Run(label="amount"), marks=pytest.mark.slow),
    ],
    ids=lambda job: f"{type(job).__name__}-{job.label}",
)
def test_a_deployed_result_is_the_simulated_one(federation, analyst, job):
    assert analyst.submit(job) == simulated(federation, job)


def test_a_ranking_is_pruned_as_in_a_simulation(federation, analyst):
    job = Run(label="y", top=4, criterion="jmi", baseline=["n*"], drop=["n0"], l2="auto")
    assert analyst.submit(job) == simulated(federation, job)


@pytest.mark.slow
def test_the_ordinary_commands_print_what_they_print_in_a_simulation(cli, federation):
    Path("costs.csv").write_text("feature,bytes\nn0,3\nn1,2\n")
    for command in (["rank"], ["train", "--features=n0,n2"], ["select", "--catalog=costs.csv", "--capacity=bytes=4"]):
        words = [*command, "--label=y", "--json"]
        assert cli(*words, *federation.options()).out == cli(*words, sites=federation.files.values()).out != ""
    cli("rank", "--label=y", "--out=deployed", *federation.options())
    cli("rank", "--label=y", "--out=simulated", sites=federation.files.values())
    assert cli("prune", "deployed", "--json").json == cli("prune", "simulated", "--json").json
    assert "PRIVATE" not in Path("deployed/run.json").read_text()


def test_jobs_queue_outlive_their_analyst_and_can_be_listed_fetched_and_cancelled(cli, federation):
    federation.set_trap("a", "redundancy", passes=1)
    words = ["rank", "--label=y", "--json", *federation.options("legal")]
    leaver = subprocess.Popen([*COMMAND, *words], stderr=subprocess.PIPE, text=True)
    first = leaver.stderr.readline().split()[-1]
    federation.trapped("a")
    assert any(re.match(r"Ranking: \d of \d", line) for line in leaver.stderr)
    leaver.send_signal(signal.SIGINT)
    assert f"colonnade jobs fetch {first}" in leaver.communicate()[1]
    second, third = (cli(*words, "--detach").json["job"] for _ in range(2))
    listed = cli("jobs", "list", "--json", *federation.options("legal")).json["jobs"]
    assert [(job["name"], job["state"]) for job in listed] == [
        (first, "running"),
        (second, "queued"),
        (third, "queued"),
    ]
    assert "Queued behind 2 jobs" in cli("jobs", "list", *federation.options("legal")).out
    assert "is cancelled" in cli("jobs", "cancel", second, *federation.options("legal")).out
    federation.release("a")

    expected = cli("rank", "--label=y", "--json", sites=federation.files.values()).json
    for name in (first, third):
        assert cli("jobs", "fetch", name, "--json", f"--out={name}", *federation.options("legal")).json == expected
    assert cli("prune", first).status == 0
    cli("jobs", "fetch", second, *federation.options("legal")).fails_with("cancelled")
    assert not federation.audit("a", second)
    assert {record["analyst"] for record in federation.audit("a", first)} == {"legal"}
    for command in ("fetch", "cancel"):
        cli("jobs", command, first, *federation.options("risk")).fails_with("you have no job")
    assert first not in cli("jobs", "list", *federation.options("risk")).out


def test_cancelling_a_running_job_does_not_disturb_the_next(federation, analyst):
    federation.set_trap("b", "weigh")
    doomed = analyst.start(Run(label="y"))
    federation.trapped("b")
    with federation.analyst("hub") as operator:
        assert operator.jobs()[-1].name == doomed
        assert operator.cancel(doomed).state == "cancelled"
    following = analyst.start(Rank(label="y"))
    federation.release("b")
    assert analyst.fetch(following) == simulated(federation, Rank(label="y"))
    assert [record["kind"] for record in federation.audit("b", doomed)][-2:] == ["weigh", "close"]


@pytest.mark.slow
def test_cancelling_a_hard_selection_stops_its_solver(federation, analyst):
    costs = np.random.default_rng(0).uniform(1, 1000, (300, 15))
    rows = [
        Variant(f"fee {k}", {f"r{j}": cost for j, cost in enumerate(row)}, gain=row.sum())
        for k, row in enumerate(costs)
    ]
    catalog = [*rows, Variant("n0", rows[0].costs, gain=0, requires=[row.feature for row in rows])]
    name = analyst.start(Select(label="y", budget=Budget(catalog, dict.fromkeys(rows[0].costs, 70_000))))
    hub = psutil.Process(federation.processes["hub"].pid)
    [solver] = eventually(lambda: [child for child in hub.children() if child.cpu_times().user > 2])
    analyst.cancel(name)
    eventually(lambda: not solver.is_running())
    assert analyst.submit(Rank(label="y")).ranking


@pytest.mark.slow
def test_a_changed_policy_or_roster_holds_from_the_next_job(cli, small):
    small.start("hub", roster=small.write_roster("hub.toml"))
    small.start("a")
    small.start("b")
    analyst = small.connected().analyst()
    assert len(analyst.submit(Rank(label="y")).ranking) == 3
    small.write_policy("a", columns=["n0"])
    assert {entry.feature for entry in analyst.submit(Rank(label="y")).ranking} == {"a.n0", "b.n1"}
    for site in "ab":
        small.write_policy(site, labels=["secret"])
    eventually(lambda: "label secret" in cli("check", *small.options()).out)
    small.write_policy("a", colums=["n0"])
    with pytest.raises(ColonnadeError, match="site a: its policy or its federation file has a fault"):
        analyst.submit(Rank(label="y"))
    assert "unknown key 'colums'" in small.log("a")
    small.write_roster("federation.toml", analysts=["legal"])
    small.write_policy("a")
    with pytest.raises(ColonnadeError, match="does not list the analyst 'risk'"):
        analyst.submit(Rank(label="y"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--label=n0"], ["site a", "(labels)", "'n0'"]),
        (["--label=y", "--id=n0"], ["site a", "(id)", "'n0'"]),
        (["--label=y", "--holdout=0.4"], ["site a", "row sets", "'y'", "site approve"]),
    ],
)
def test_a_refusal_names_the_site_the_rule_and_the_column(cli, federation, analyst, options, words):
    analyst.submit(Rank(label="y"))
    cli("rank", *options, *federation.options()).fails_with(*words)


def test_an_approval_reaches_a_running_site(cli, federation, analyst):
    analyst.submit(Rank(label="y"))
    job = Rank(label="y", holdout=0)
    with pytest.raises(ColonnadeError, match="site approve"):
        analyst.submit(job)
    for site in federation.files:
        policy = f"--policy={federation.policy(site)}"
        cli("site", "approve", cli("site", "pending", policy, "--json").json["pending"][-1]["number"], policy)
    assert analyst.submit(job) == simulated(federation, job)


def test_a_refusal_does_not_wait_for_a_slow_site(federation, analyst):
    federation.set_trap("c", "open")
    with pytest.raises(ColonnadeError, match=r"site a: .*\(b refused too\)"):
        analyst.submit(Rank(label="n0"))
    federation.release("c")


def test_an_analyst_cannot_attend_and_a_site_cannot_submit(federation, analyst):
    posing = refusal(federation.member("risk"), "Attend", iter([]))
    assert posing.code() is grpc.StatusCode.PERMISSION_DENIED
    assert "analyst risk, which cannot act as a site" in posing.details()
    assert "wrong role" in refusal(federation.member("a"), "List", service_pb2.Nothing()).details()
    name = analyst.start(Rank(label="y"))
    for party in ("a", "hub"):
        assert "wrong role" in refusal(federation.member(party), "Collect", service_pb2.JobName(name=name)).details()
    assert analyst.submit(Rank(label="y")).ranking


def test_there_is_no_way_in_without_tls_and_a_listed_certificate(federation):
    pinned = (federation.folder / "hub.crt").read_bytes()
    named = [("grpc.ssl_target_name_override", certificates.TLS_NAME)]
    for channel in (
        grpc.insecure_channel(federation.address),
        grpc.secure_channel(federation.address, grpc.ssl_channel_credentials(pinned), named),
    ):
        assert refusal(None, "List", service_pb2.Nothing(), channel).code() is grpc.StatusCode.UNAVAILABLE


@pytest.mark.slow
def test_a_certificate_that_a_listed_party_signed_in_anothers_name_is_refused(small):
    """The analyst brings a certificate that may sign others, which TLS honours."""
    risk, forger = small.member("risk"), Identity.fresh("a")

    def signed_by_risk(model, key):
        subject, issuer = model.subject, risk.party.certificate.subject
        builder = x509.CertificateBuilder(
            issuer, subject, key, 1, model.not_valid_before_utc, model.not_valid_after_utc
        )
        builder = builder.add_extension(x509.BasicConstraints(subject == issuer, None), critical=True)
        return certificates.pem_of(builder.sign(risk.identity.signing_key, hashes.SHA256()))

    forged = signed_by_risk(small.member("a").party.certificate, forger.signing_key.public_key())
    (small.folder / "risk.crt").write_bytes(signed_by_risk(risk.party.certificate, risk.party.certificate.public_key()))
    small.start("hub")
    eventually(lambda: "Listening" in small.log("hub"))
    pair = certificates.pem_of_key(forger.signing_key), forged
    credentials = grpc.ssl_channel_credentials((small.folder / "hub.crt").read_bytes(), *pair)
    channel = grpc.secure_channel(
        small.address, credentials, [("grpc.ssl_target_name_override", certificates.TLS_NAME)]
    )
    assert "not listed" in refusal(None, "Attend", iter([]), channel).details()


def test_a_party_that_only_its_own_roster_lists_is_told_so(cli, federation):
    create_identity("stranger", federation.folder, days=1)
    roster = federation.write_roster("stranger.toml", analysts=["stranger"])
    outcome = cli("rank", "--label=y", *federation.options("stranger", roster))
    outcome.fails_with("analyst stranger", "not listed in the coordinator's federation file")


def test_a_server_with_another_certificate_is_not_trusted(cli, federation):
    create_identity("elsewhere", federation.folder, days=1)
    roster = federation.write_roster("elsewhere.toml", hub="elsewhere")
    cli("rank", "--label=y", *federation.options("risk", roster)).fails_with("is not the coordinator's")


def test_a_coordinator_that_is_not_there_is_named(cli, federation, monkeypatch):
    monkeypatch.setattr(connection, "SECONDS_TO_FIND", 0.1)
    address = f"127.0.0.1:{free_port()}"
    roster = federation.write_roster("nowhere.toml", address)
    cli("rank", "--label=y", *federation.options("risk", roster)).fails_with("cannot reach", address, "colonnade serve")


def test_the_address_may_be_a_name_and_loopback_needs_no_proxy(federation, monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{free_port()}")
    with federation.analyst(roster=federation.write_roster("named.toml", f"localhost:{federation.port}")) as analyst:
        assert analyst.submit(Rank(label="y")).ranking


def test_another_protocol_is_refused_with_both_releases(analyst, monkeypatch):
    release = calls.RELEASE
    monkeypatch.setattr(calls, "VERSION", 99)
    monkeypatch.setattr(calls, "RELEASE", "9.9")
    with pytest.raises(ColonnadeError, match=f"risk runs release '9.9' with protocol 99, .* '{release}'"):
        analyst.jobs()


def submission(**changes):
    plain = {"name": "0123456789", "command": "rank", "settings": {"label": "y"}} | changes
    return [service_pb2.Piece(data=json.dumps(plain).encode()).SerializeToString()]


@pytest.mark.parametrize(
    ("pieces", "words"),
    [
        ([b"\xff\xff"], "could not be read"),
        ([], "could not be read"),
        ([service_pb2.Piece(data=b"[" * 100_000).SerializeToString()], "could not be read"),
        (submission(name="../../escape"), "could not be read"),
        (submission(id="\udce9"), "not valid text"),
        (submission(command="export"), "could not be read"),
        (submission(settings={"label": "y", "min_rows": 1}), "could not be read"),
        (submission(settings={"label": "y", "bins": 10**6}), "--bins"),
        ([service_pb2.Piece(data=bytes(9 << 20)).SerializeToString()], ""),
        ([service_pb2.Piece(data=bytes(1 << 20)).SerializeToString()] * 40, "above the limit"),
    ],
    ids=range(10),
)
def test_a_malformed_or_oversized_job_is_refused_and_the_service_stays_up(federation, analyst, pieces, words):
    before = analyst.jobs()
    with calls.dial(federation.member("risk")) as channel, pytest.raises(grpc.RpcError) as error:
        channel.stream_unary(f"/{calls.SERVICE.full_name}/Submit")(iter(pieces), 30, calls.greeting())
    assert words in error.value.details()
    assert not calls.is_link_failure(error.value)
    assert analyst.jobs() == before
    assert "Traceback" not in federation.log("hub")


def test_a_job_that_is_sent_twice_runs_once(federation, analyst):
    document = submissions.encode(submissions.Submission.of("aaaaaaaaaa", Rank(label="y"), None))
    with calls.dial(federation.member("risk")) as channel:
        for _ in range(2):
            calls.call(channel, "Submit", calls.pieces(document), timeout=30)
            analyst.fetch("aaaaaaaaaa")
    assert [job.starts for job in analyst.jobs() if job.name == "aaaaaaaaaa"] == [1]


def test_noise_on_the_port_does_no_harm(federation, analyst):
    for noise in (b"GET / HTTP/1.1\r\n\r\n", np.random.default_rng(0).bytes(10_000)):
        with socket.create_connection(("127.0.0.1", federation.port)) as line:
            line.sendall(noise)
    assert analyst.submit(Rank(label="y")).ranking


@pytest.mark.slow
def test_a_second_coordinator_shares_neither_the_port_nor_the_state(federation):
    for more, words in (([], "another server is using"), (["--state=other"], "cannot listen")):
        second = subprocess.run([*COMMAND, "serve", *federation.options("hub"), *more], capture_output=True, timeout=60)
        assert second.returncode == 1
        assert [words in line for line in second.stderr.decode().splitlines()] == [True]


@pytest.mark.slow
def test_a_site_that_misbehaves_fails_the_job_by_name_and_the_service_stays_up(small):
    small.start("hub", "--wait=3")
    small.start("a")
    eventually(lambda: "Site a is connected" in small.log("hub"))
    unasked = refusal(small.member("b"), "Attend", iter([pb.Reply(agreed={}).SerializeToString()]))
    assert "nobody had asked for" in unasked.details()
    for reply, words in ((b"\xff\xff", "site b sent a reply that is malformed"), (bytes(9 << 20), "site b")):
        with small.analyst() as analyst, calls.dial(small.member("b")) as channel:
            replies = queue.SimpleQueue()
            requests = calls.call(channel, "Attend", iter(replies.get, None))
            name = analyst.start(Rank(label="y"))
            next(requests)
            replies.put(reply)
            with pytest.raises(ColonnadeError, match=words):
                analyst.fetch(name)
            replies.put(None)
    small.start("b")
    eventually(lambda: "Connected" in small.log("b"))
    assert small.analyst().submit(Rank(label="y")) == simulated(small, Rank(label="y"))


@pytest.mark.slow
def test_a_site_outside_a_sites_own_roster_gets_it_no_session_key(small):
    small.start("a", roster=small.write_roster("only-a.toml", sites=["a"], analysts=["risk"]))
    small.start("b")
    small.start("hub")
    with pytest.raises(ColonnadeError, match="site a: its federation file does not list the site 'b'"):
        small.analyst().submit(Rank(label="y"))
    with pytest.raises(ColonnadeError, match="site a: its federation file does not list the analyst 'legal'"):
        small.analyst("legal").submit(Rank(label="y"))
    assert {record["kind"] for record in small.audit("a") if not record["refusal"]} <= {"greet", "close"}
    assert {record["session"] for site in "ab" for record in small.audit(site)} == {""}


@pytest.mark.slow
def test_a_certificate_that_expires_on_an_open_connection_stops_working(small):
    for party in ("b", "legal"):
        small.reissue(party, seconds=3600)
    legal = small.member("legal")
    small.start_all()
    with calls.dial(legal) as channel:
        assert list(calls.call(channel, "List", service_pb2.Nothing())) == []
        small.advance_clock(seconds=3601)
        assert "analyst legal expired" in refusal(None, "List", service_pb2.Nothing(), channel).details()
    with pytest.raises(ColonnadeError, match="the certificate of site b expired"):
        small.analyst().submit(Rank(label="y"))


def test_check_passes_on_a_sound_federation(cli, federation):
    findings = cli("check", "--json", *federation.options()).json["findings"]
    assert {finding["verdict"] for finding in findings} == {"ok"}
    assert {"coordinator", "site c", "label y", "label kind", "overlap"} < {finding["subject"] for finding in findings}
    at_a_site = cli("check", f"--policy={federation.policy('a')}", *federation.options("a"))
    assert at_a_site.status == 0
    assert "offers 3 columns and 3 labels on 600 rows" in at_a_site.out


@pytest.mark.slow
def test_check_names_each_fault_with_a_remedy(cli, small, monkeypatch):
    def faults(party="risk", *more):
        outcome = cli("check", "--json", *small.options(party), *more)
        found = [f for f in json.loads(outcome.out)["findings"] if f["verdict"] in ("FAIL", "warn")]
        assert (outcome.status == 1) == any(finding["verdict"] == "FAIL" for finding in found)
        return "\n".join(f"{finding['subject']}: {finding['detail']}" for finding in found)

    monkeypatch.setattr(connection, "SECONDS_TO_FIND", 0.1)
    monkeypatch.setattr("colonnade.deployed.checks._SECONDS_FOR_SITES", 1)
    small.write_policy("a", columns=["n0", "n_0"])
    small.key("a").chmod(0o644)
    at_a_site = faults("a", f"--policy={small.policy('a')}")
    assert all(words in at_a_site for words in ("mode 600", "'n_0' in columns matches no column", "colonnade serve"))

    small.start("hub")
    small.start("a")
    eventually(lambda: "Site a is connected" in small.log("hub"))
    assert faults() == "site b: not connected: its operator should start `colonnade site serve`, or read its log"
    small.start("b")
    small.connected()
    for table, words in [
        (TABLE.assign(y=1 - TABLE.y), "differs between sites a and b"),
        (TABLE.set_axis(TABLE.index + 1000), "No ID is shared"),
        (TABLE.set_axis(TABLE.index.where(TABLE.index < 11, TABLE.index + 1000)), "Only 11 IDs are shared"),
        (
            TABLE.set_axis(TABLE.index.where(TABLE.index < 240, TABLE.index + 1000)),
            "600 rows: a knows 100.0%, b knows 40.0%",
        ),
    ]:
        write({"b": table[["y", "n1"]]})
        assert words in faults()
    assert "240 rows: a knows 100.0%, b knows 100.0%" in faults("risk", "--population=shared")
    assert "does not permit 'secret'" in faults("risk", "--label=secret")
    assert not list(small.folder.glob("*.state/ledger.json"))


@pytest.mark.slow
def test_a_million_rows_pass_and_none_reaches_the_coordinators_disk():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.standard_normal((1_000_000, 3), np.float32), columns=["p", "q", "r"])
    table["y"] = table.p - table.r + random.logistic(size=len(table)) > 0
    files, job = write({"a": table[["y", "p", "q"]], "b": table[["r"]]}, suffix="parquet"), Run(label="y")
    with Federation("parties", files) as federation:
        assert federation.start_all().analyst().submit(job) == submit(files, job)
    assert sum(record["bytes"] for record in federation.audit("a") if record["kind"] == "open") > 16_000_000
    assert max(record["bytes"] for record in federation.audit("a")) < (8 << 20) + 100
    assert sum(path.stat().st_size for path in Path("parties/hub.state").rglob("*.*")) < 20_000
