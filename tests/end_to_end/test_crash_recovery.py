"""Processes that are killed, frozen or stuck in the middle of a job."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from colonnade import Budget, ColonnadeError, Rank, Run, Variant
from tests.support.cases import deal, mixed_table, submit, write
from tests.support.federation import QUICK_HANG_UP, Federation, eventually
from tests.support.marks import slow_except

JOB = Run(
    label="y", copies=False, budget=Budget([Variant("n0", {"bytes": 1}), Variant("n1", {"bytes": 1})], {"bytes": 1})
)
PHASES = [("introduce", 0), ("keep", 0), ("relevance", 0), ("redundancy", 6), ("upload", 0), ("solve", 2), ("weigh", 1)]


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("federation"), mixed_table(1)
    files = write({"a": table[["y", *table.columns[:6]]], "b": table[table.columns[6:]]}, folder)
    with Federation(folder, files) as federation:
        yield federation.start_all()


@pytest.fixture(scope="module")
def undisturbed(federation):
    """The simulated result, and the kinds of reply that a site sends for it."""
    with federation.analyst() as analyst:
        analyst.fetch(name := analyst.start(JOB))
    return submit(list(federation.files.values()), JOB), [record["kind"] for record in federation.audit("a", name)]


@pytest.mark.parametrize("victim", slow_except(["a"], ["a", "hub"]))
@pytest.mark.parametrize(
    "phase", slow_except([("redundancy", 6)], [*PHASES, ("score", "last")]), ids=lambda phase: phase[0]
)
def test_a_job_survives_a_kill_under_a_new_key_without_redoing_picks(federation, undisturbed, victim, phase):
    (expected, kinds), (kind, passes) = undisturbed, phase
    federation.set_trap("a", kind, kinds.count(kind) - 1 if passes == "last" else passes)
    with federation.analyst() as analyst, ThreadPoolExecutor() as background:
        name = analyst.start(JOB)
        watching = background.submit(analyst.fetch, name)
        federation.trapped("a")
        federation.restart(victim)
        federation.release("a")
        assert watching.result() == expected
    records = federation.audit("a", name)
    assert len({record["session"] for record in records} - {""}) == (1 if kind == "introduce" else 2)
    assert sum(record["kind"] == "redundancy" for record in records) <= kinds.count("redundancy") + 1
    assert "Traceback" not in federation.log("hub") + federation.log("a")


@pytest.mark.slow
def test_the_queue_and_the_results_outlive_the_coordinator(federation, undisturbed):
    with federation.analyst("legal") as analyst:
        analyst.fetch(done := analyst.start(JOB))
        federation.set_trap("a", "open")
        names = [done, *(analyst.start(JOB) for _ in range(3))]
        analyst.cancel(names[2])
        federation.trapped("a")
        federation.restart("hub")
        federation.release("a")
        assert [analyst.fetch(names[k]) for k in (0, 1, 3)] == [undisturbed[0]] * 3
        assert [(job.name, job.starts) for job in analyst.jobs()] == list(zip(names, [1, 2, 0, 1], strict=True))


@pytest.mark.slow
def test_a_site_that_stays_away_or_never_answers_fails_the_job_by_name():
    steps = []
    with Federation("parties", deal(mixed_table(0), 2), timeouts=QUICK_HANG_UP) as federation:
        federation.start_all("--wait=2", "--step-limit=6")
        analyst = federation.analyst(progress=lambda step, done, total: steps.append(step))
        federation.set_trap("s1", "relevance")
        with pytest.raises(ColonnadeError, match="site s1 is connected, but gave no answer in 6 s"):
            analyst.submit(Rank(label="y"))
        federation.processes["s1"].send_signal(signal.SIGSTOP)
        eventually(lambda: "Site s1 is gone" in federation.log("hub"), seconds=45)
        with pytest.raises(ColonnadeError, match=r"site s1 has been away for 2 s; .*colonnade site serve"):
            analyst.submit(Rank(label="y"))
        assert "Waiting up to 2 s for s1 to connect" in steps

        federation.processes["s0"].send_signal(signal.SIGTERM)
        assert federation.processes["s0"].wait(timeout=30) == 0


@pytest.mark.slow
def test_parties_start_in_any_order_and_a_second_process_replaces_the_first():
    files = deal(mixed_table(0), 2)
    with Federation("parties", files) as federation:
        federation.start("s0")
        eventually(lambda: "cannot reach the coordinator" in federation.log("s0"))
        federation.start("hub")
        name = federation.analyst().start(Rank(label="y"))
        federation.start("s1")
        assert federation.analyst().fetch(name) == submit(files, Rank(label="y"))

        federation.processes["first"] = federation.processes.pop("s0")
        # In a file of its own: a changed policy would make the first dial again, and perhaps be the newer.
        (policy := federation.policy("again")).write_text(federation.policy("s0").read_text())
        federation.start("s0", f"--policy={policy}")
        assert federation.processes["first"].wait(timeout=60) == 1
        assert "Error: another process has connected as site s0" in federation.log("s0")

        # A supervisor starts the first again. It leaves the second in place, and takes over once that has gone.
        federation.processes["second"] = federation.processes.pop("s0")
        calls = federation.log("hub").count("Site s0 is connected")
        federation.start("s0")
        eventually(lambda: "Standing by" in federation.log("s0"))
        assert federation.analyst().submit(Rank(label="y")).ranking
        assert federation.log("hub").count("Site s0 is connected") == calls
        assert federation.processes["second"].poll() is None
        federation.kill("second")
        assert federation.analyst().submit(Rank(label="y")).ranking
        assert not (federation.folder / "s0.state" / "replaced").exists()


@pytest.mark.slow
def test_a_job_whose_status_is_damaged_keeps_its_owner_and_its_result():
    with Federation("parties", deal(mixed_table(0), 1)) as federation, federation.start_all().analyst() as analyst:
        names = [analyst.start(Rank(label="y")) for _ in range(6)]
        [expected, *_] = [analyst.fetch(name) for name in names]
        federation.kill("hub")
        folders = [federation.folder / "hub.state" / f"job-{name}" for name in names]
        (folders[0] / "status.json").write_bytes((folders[1] / "status.json").read_bytes())
        for folder in folders[1:]:
            (folder / "status.json").write_text('{"format": 1')
        (folders[2] / "status.json").unlink()
        (folders[3] / "status.json").unlink()
        (folders[3] / "status.json").mkdir()
        (folders[4] / "delivery.json").unlink()
        (folders[5] / "receipt.json").unlink()
        federation.restart("hub")

        assert [analyst.fetch(name) for name in names[:4]] == [expected] * 4
        for name in names[4:]:
            with pytest.raises(ColonnadeError, match="record of it is damaged; submit it again"):
                analyst.fetch(name)
        assert [(job.name, job.state) for job in analyst.jobs()] == [
            *zip(names, ["done"] * 4 + ["failed"], strict=False)
        ]
        assert [job.name for job in federation.analyst("hub").jobs()] == names
        assert federation.analyst("legal").jobs() == []
        for name, words in ((names[0], "you have no job"), (names[5], "damaged")):
            with pytest.raises(ColonnadeError, match=words):
                federation.analyst("legal").fetch(name)
        assert (folders[5] / "status.json").read_text() == '{"format": 1'
        assert f"{folders[5] / 'status.json'} is damaged" in federation.log("hub")
