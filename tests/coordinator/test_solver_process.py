"""The separate process in which a deployed coordinator solves a selection."""

import operator
import os
import signal
import subprocess
import sys
from concurrent.futures import CancelledError
from pathlib import Path

import psutil
import pytest

from colonnade import Budget, ColonnadeError, Select, Variant
from coordinator.background import in_subprocess
from tests.support.cases import deal, mixed_table, submit
from tests.support.federation import Federation, eventually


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
        in_subprocess(lambda: False, *step)


def test_a_solver_ends_when_it_is_unwanted_or_its_parent_dies():
    before = psutil.Process().children()
    with pytest.raises(CancelledError):
        in_subprocess(lambda: True, signal.pause)
    assert psutil.Process().children() == before

    step = "import signal; print(flush=True); signal.pause()"
    script = f"from coordinator.background import in_subprocess; in_subprocess(bool, exec, {step!r})"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"\n"
        parent.kill()
        assert parent.stdout.read() == b""  # This returns once the solver, which shares the pipe, has gone too.
