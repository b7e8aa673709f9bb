"""The machines and programs that Colonnade runs in: containers, forked processes, plain scripts, and macOS."""

import mmap
import operator
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import CancelledError
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pytest

from colonnade import Budget, ColonnadeError, Run, Select, Variant
from coordinator.background import aside
from protocol.host import cores
from site_agent import scratch
from site_agent.linear import design
from site_agent.reading import unpacking
from tests.cases import deal, mixed_table, submit
from tests.federation import Federation, eventually
from tests.test_records import Sites

V1 = {"cpu/cpu.cfs_period_us": "100000\n"}
LINUX_ONLY = {
    os: "posix_fallocate posix_fadvise fdatasync preadv pwritev sched_getaffinity sched_setaffinity O_TMPFILE O_DIRECT "
    "memfd_create eventfd pidfd_open pipe2 splice copy_file_range getrandom",
    mmap: "MADV_HUGEPAGE MAP_POPULATE",
}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, 48),
        ("0::/", {"cpu.max": "max 100000\n"}, 48),
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", {"cpu.max": "9900000 100000\n"}, 48),
        ("0::/", {"cpu.max": ""}, 48),
        ("0::/a.slice/b.service", {"a.slice/cpu.max": "400000 100000", "a.slice/b.service/cpu.max": "6 1"}, 4),
        ("3:cpuset:/\n2:cpu,cpuacct:/docker/f00\n0::/", V1 | {"cpu/cpu.cfs_quota_us": "200000\n"}, 2),
        ("2:cpu:/", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, 48),
        ("2:cpu:/job", {"cpu/job/cpu.cfs_quota_us": "250000\n", "cpu/job/cpu.cfs_period_us": "50000\n"}, 5),
    ],
)
def test_the_cores_are_those_that_affinity_and_quotas_allow(monkeypatch, groups, files, expected):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(48)), raising=False)
    texts = {f"sys/fs/cgroup/{file}": text for file, text in files.items()}
    for file, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        Path(file).write_text(text)
    assert cores.usable_cores(Path()) == expected


def test_arrow_is_held_to_the_usable_cores_during_a_job_alone(monkeypatch):
    monkeypatch.setattr(cores, "CORES", 1)
    before = pa.cpu_count()
    with cores.without_spinning():
        assert pa.cpu_count() == 1
    assert pa.cpu_count() == before


def test_forked_children_give_the_results_of_a_parent_that_has_used_every_pool():
    script = """
import multiprocessing, sys
import highspy, pandas as pd, colonnade

solver = highspy.Highs()  # It gets workers as on a large machine.
solver.silent()
solver.setOptionValue("threads", 4)
solver.maximize(solver.addBinary())

def work(_):
    table = pd.read_parquet(sys.argv[1]).select_dtypes("number")
    selector = colonnade.FeatureSelector(k=3).fit(table.drop(columns=["id", "y"], errors="ignore"), table.n0 > 0)
    solver = highspy.Highs()
    solver.silent()
    taken = [solver.addBinary() for _ in range(25)]
    for step in (7, 11, 13):
        solver.addConstr(sum((k * step % 31 + 20) * each for k, each in enumerate(taken)) <= 400)
    solver.maximize(sum((k * 17 % 29 + 20) * each for k, each in enumerate(taken)))
    selection = sites.select(label="y", budget=colonnade.Budget(None, {"features": 3}))
    return selector.order_.tolist(), selection.gain, sites.rank(label="y", criterion="jmi"), solver.getObjectiveValue()

sites = colonnade.Simulation(sys.argv[1:], engine="inline")
expected = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(work, range(2)).get(100) == [expected] * 2, work(0) == expected)
"""
    assert subprocess.check_output([sys.executable, "-c", script, *deal(mixed_table(0), 1)]) == b"True True\n"


def test_a_forked_child_does_not_write_to_its_parents_bins(monkeypatch):
    kept = {}
    parents = scratch.for_bins("same", kept=kept)
    assert scratch.for_bins("same", kept=kept) is parents
    monkeypatch.setattr(os, "getpid", lambda: 1)
    assert scratch.for_bins("same", kept=kept) is not parents


def test_a_coordinator_in_a_script_without_a_main_guard_runs_a_selection():
    files = deal(mixed_table(0), 1)
    job = Select(label="y", budget=Budget([Variant("n0", {"bytes": 1}), Variant("n1", {"bytes": 1})], {"bytes": 1}))
    with Federation("parties", files) as federation:
        Path("parties/hub.py").write_text("import colonnade\ncolonnade.serve('federation.toml', 'hub.key')")
        federation.processes["hub"] = subprocess.Popen([sys.executable, "hub.py"], cwd="parties")
        federation.start("s0")
        eventually(lambda: "Connected" in federation.log("s0"))
        assert federation.analyst().submit(job) == submit(files, job)


@pytest.mark.parametrize(
    ("step", "kind", "words"),
    [
        ((signal.raise_signal, signal.SIGKILL), ColonnadeError, "enough memory"),
        ((signal.raise_signal, signal.SIGTERM), ColonnadeError, "stopped with signal 15"),
        ((os._exit, 3), ColonnadeError, "stopped with exit status 3"),
        ((operator.truediv, 1, 0), ZeroDivisionError, "by zero"),
    ],
)
def test_memory_is_blamed_only_for_a_solver_that_was_killed(step, kind, words):
    with pytest.raises(kind, match=words):
        aside(lambda: False, *step)


def test_a_solver_ends_when_it_is_unwanted_or_its_parent_dies():
    before = psutil.Process().children()
    with pytest.raises(CancelledError):
        aside(lambda: True, signal.pause)
    assert psutil.Process().children() == before

    step = "import signal; print(flush=True); signal.pause()"
    script = f"from coordinator.aside import aside; aside(bool, exec, {step!r})"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"\n"
        parent.kill()
        assert parent.stdout.read() == b""  # This returns once the solver, which shares the pipe, has gone too.


@pytest.fixture
def like_macos(monkeypatch):
    for module, names in LINUX_ONLY.items():
        for name in names.split():
            monkeypatch.delattr(module, name, raising=False)
    monkeypatch.setattr("tempfile._O_TMPFILE_WORKS", False)
    monkeypatch.setattr(scratch, "_IN_MEMORY", 0)


def test_sites_with_state_and_working_files_need_no_call_that_macos_lacks(request, monkeypatch):
    sites = Sites()
    expected = submit(sites.files, Run(label="y"))
    request.getfixturevalue("like_macos")
    monkeypatch.setattr(design, "_CELLS_HELD", 0)
    assert [sites.run(Run(label="y")) for _ in range(2)] == [expected] * 2
    assert cores.usable_cores(Path()) == os.cpu_count()


def test_without_huge_pages_large_text_is_read_and_vast_text_is_still_mapped(like_macos, monkeypatch):
    monkeypatch.setattr(unpacking, "_UNSEEN_BYTES", 1)
    Path("t.csv").write_text("id\n1\n")
    assert unpacking._contents(Path("t.csv"))[:] == b"id\n1\n"
    monkeypatch.setattr(unpacking, "HELD_BYTES", 1)
    assert unpacking._contents(Path("t.csv")).size() == 5  # Only a mapped file has one.


def test_without_posix_fallocate_a_matrix_takes_its_disk_space_at_once(like_macos, monkeypatch):
    monkeypatch.setattr(scratch, "_ZEROS_AT_ONCE", 1000)
    with Path("file").open("wb") as file:
        scratch._allocate(file, 100_500)
        status = os.fstat(file.fileno())
    assert status.st_size == 100_500 <= status.st_blocks * 512

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10 << 20, limits[1]))
    try:
        with pytest.raises(ColonnadeError, match="cannot write 16 MB"):
            scratch.matrix(None, np.float64, 1000, 2000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
