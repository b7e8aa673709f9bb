"""Sites that spread their work over Ray workers and nodes."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from colonnade import Rank
from tests.support.cases import deal, mixed_table, submit, write
from tests.support.federation import Federation, eventually


@pytest.mark.slow
def test_sites_spread_over_two_nodes_and_a_job_outlives_a_worker_and_a_node():
    done = subprocess.run(
        [sys.executable, "-m", "tests.support.cluster", Path.cwd()],
        cwd=Path(__file__).parents[2],
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


def test_a_deployed_site_may_start_workers_of_its_own():
    table = mixed_table(0)
    # The site with the workers lacks the label, and knows only some of the rows.
    files = write({"s0": table.iloc[:400, :6], "s1": table.iloc[:, 6:]}, Path.cwd(), "parquet")
    with Federation("parties", files) as federation:
        federation.write_policy("s0", workers=2, data=os.path.relpath(files[0], "parties"))
        with federation.start_all().analyst() as analyst:
            assert analyst.rank(label="y") == submit(files, Rank(label="y"))
        site = psutil.Process(federation.processes["s0"].pid)
        helpers = site.children(recursive=True)
        assert sum(each.name().startswith("ray::Worker") for each in helpers) == 2
        site.terminate()
        eventually(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in helpers))


@pytest.mark.slow
def test_a_simulation_that_is_never_closed_leaves_nothing_and_starts_no_second_ray():
    script = "import colonnade, sys; sites = colonnade.Simulation(sys.argv[1:]); sites.rank(label='y')"
    done = subprocess.run(
        [sys.executable, "-P", "-c", script, *deal(mixed_table(0), 2)], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
