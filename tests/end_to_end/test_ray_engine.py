"""Simulations on Ray: the same results, only loopback traffic, and no process left behind."""

import ipaddress
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import uv

from colonnade import ColonnadeError, Rank, Run, Simulation
from colonnade.engines.quiet_ray import quiet_ray
from tests.support.assertions import assert_equals_pooled
from tests.support.cases import deal, mixed_table, submit
from tests.support.marks import slow_except

COMMAND = [sys.executable, "-P", "-m", "colonnade"]


class TestOnARunningRay:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _ray(cls):
        with quiet_ray(5):
            yield

    @pytest.mark.parametrize("sites", slow_except([2], [1, 2, 3, 4, 5]))
    def test_actors_rank_as_the_pooled_table_does_and_run_as_inline_sites_do(self, sites):
        table = mixed_table(sites)
        files = deal(table, sites)
        with Simulation(files) as actors:
            for estimator in ("corrected", "plugin"):
                assert_equals_pooled(actors.submit(Rank(label="y", holdout=0, estimator=estimator)), table, estimator)
            assert actors.submit(Run(label="y")) == submit(files, Run(label="y"))

    @pytest.mark.slow
    def test_a_site_that_dies_is_named_and_ray_prints_nothing(self, capsys):
        with Simulation(deal(mixed_table(0), 1)) as actors:
            for process in psutil.Process().children(recursive=True):
                if process.name().startswith("ray::Simulated"):
                    process.kill()
            with pytest.raises(ColonnadeError, match="site s0: its process stopped"):
                actors.submit(Rank(label="y"))
            time.sleep(1)  # Ray's own report of the death comes from another thread.
        assert capsys.readouterr().out == ""


@pytest.mark.slow
def test_the_main_job_runs_on_the_breast_files(data):
    Path("protocol.py").write_text("raise SystemExit('a file of the user, not of ours')")
    sites = [f"--site={data}/fate/breast_hetero_{side}.csv" for side in ("guest", "host")]
    result = json.loads(subprocess.check_output([*COMMAND, "run", *sites, "--label=y", "--json"]))
    assert len(result["ranking"]) == 30
    assert len(result["chosen"]) <= 15
    assert result["test"]["auc"] > 0.95


@pytest.mark.slow
@pytest.mark.parametrize("first", ["", "import ray"])
def test_under_uv_run_the_working_folder_is_not_packed_for_the_workers(first):
    """Ray's hook is replaced, since it would fill the disk if it ran."""
    Path("script.py").write_text(f"""
import sys, colonnade
from colonnade.engines.quiet_ray import quiet_settings
{first}
with quiet_settings():
    from ray._private.runtime_env import uv_runtime_env_hook as uv
    assert uv._get_uv_run_cmdline()
    uv.hook = lambda settings: sys.exit("the folder would be packed")
with colonnade.Simulation(sys.argv[1:]) as sites:
    print(len(sites.rank(label="y", top=3).ranking))
""")
    command = [uv.find_uv_bin(), "run", "--offline", "--no-project", "--python", sys.executable, "script.py"]
    settings = os.environ | ({"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token"} if first else {})
    assert subprocess.check_output([*command, *deal(mixed_table(0), 1)], env=settings, timeout=200) == b"3\n"


@pytest.mark.slow
def test_a_forked_child_is_told_that_it_cannot_use_ray_and_leaves_the_parents_alone():
    script = """
import multiprocessing, sys, colonnade
def work(_):
    try:
        with sites:
            sites.rank(label="y")
    except colonnade.ColonnadeError as error:
        return str(error)
def in_a_child():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.map_async(work, [0]).get(60)[0])
with colonnade.Simulation(sys.argv[1:]) as sites:
    in_a_child()
    print(len(sites.rank(label="y", top=3).ranking))
in_a_child()
"""
    printed = subprocess.check_output([sys.executable, "-c", script, *deal(mixed_table(0), 1)], text=True)
    during, ranked, after = printed.splitlines()
    assert ranked == "3"
    assert during == after
    assert "forked" in after


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_default_run_stays_on_loopback_and_only_a_sites_process_opens_its_file():
    files = deal(mixed_table(0), 2, suffix="csv")
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg,openat,open"
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-s", "300", "-e", calls, "-o", "trace"]
    subprocess.run([*trace, *COMMAND, "run", "--label=y", *(f"--site={file}" for file in files)], check=True)
    log = Path("trace").read_text()
    found = re.findall(r'inet_addr\("([^"]+)"|inet_pton\(AF_INET6, "([^"]+)"', log)
    addresses = {ipaddress.ip_address(v4 or v6.removeprefix("::ffff:")) for v4, v6 in found}
    assert addresses
    assert all(address.is_loopback for address in addresses), addresses
    openers = [set(re.findall(rf'^(\d+) +open.*"{re.escape(str(file))}"', log, re.MULTILINE)) for file in files]
    assert [len(each) for each in openers] == [1, 1]
    assert len({log.split()[0], *openers[0], *openers[1]}) == 3


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["gcs_server", "raylet", "ray::Simulated"])
def test_ctrl_c_leaves_no_process_behind(moment):
    files = deal(mixed_table(0), 2)
    arguments = [*COMMAND, "run", "--label=y", *(f"--site={file}" for file in files)]
    command = psutil.Popen(arguments, stderr=subprocess.PIPE, text=True, start_new_session=True)

    def session():
        others = [p for p in psutil.process_iter(["name", "status"]) if p.info["status"] != psutil.STATUS_ZOMBIE]
        return [process for process in others if _session_of(process) == command.pid]

    while not any(process.info["name"].startswith(moment) for process in session()):
        assert command.poll() is None
        time.sleep(0.05)
    os.killpg(command.pid, signal.SIGINT)
    assert command.communicate(timeout=60)[1].splitlines()[-1] == "Error: interrupted"
    assert command.returncode == 130
    psutil.wait_procs(session(), timeout=10)
    assert session() == []


def _session_of(process):
    try:
        return os.getsid(process.pid)
    except ProcessLookupError:
        return None
