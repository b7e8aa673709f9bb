"""Importing Colonnade beside a user's own modules, or on an unsupported system."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import colonnade
from tests.support.programs import python

PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize("file", ["optimizer.py", "protocol/__init__.py", "coordinator.py", "site_agent.py"])
def test_a_users_module_that_hides_one_of_ours_is_named_and_not_run(file):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("print('mine')")
    Path("script.py").write_text("from colonnade import Simulation")
    script = python("script.py")
    path = os.pathsep.join([str(Path.cwd()), os.environ.get("PYTHONPATH", str(PROJECT))])
    command = python("-m", "colonnade", "--help", PYTHONPATH=path)
    words = f"{Path(file).absolute()} hides Colonnade's own package"
    assert script.stderr.splitlines()[-1].startswith(f"ImportError: {words}")
    assert [line.startswith(f"Error: {words}") for line in command.stderr.splitlines()] == [True]
    assert (script.stdout, command.stdout, command.returncode) == ("", "", 1)


def test_a_module_that_the_user_has_imported_is_named_and_a_folder_of_data_hides_nothing():
    Path("protocol").mkdir()
    assert python("-c", "import colonnade; print(colonnade.Rank.__name__)").stdout == "Rank\n"
    Path("optimizer.py").touch()
    assert "optimizer.py hides" in python("-c", "import optimizer, colonnade; colonnade.Rank").stderr


def test_on_windows_it_stops_at_once_and_points_to_wsl(monkeypatch):
    command = python("-c", "import sys; from colonnade.__main__ import start; sys.platform = 'win32'; start()")
    assert (command.returncode, command.stderr.count("\n")) == (1, 1)
    assert "WSL" in command.stderr
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        with pytest.raises(ImportError, match="WSL"):
            colonnade.Simulation  # noqa: B018


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "engine"),
    [([Path(sys.executable).with_name("colonnade")], "inline"), ([sys.executable, "-m", "colonnade"], "ray")],
)
def test_a_users_own_modules_do_not_break_the_command_line(program, engine):
    for name in ("optimizer", "protocol", "coordinator", "site_agent"):
        Path(f"{name}.py").write_text("raise SystemExit('mine')")
    if len(program) == 1:  # With `python -m`, Python would run it in our place.
        Path("colonnade.py").write_text("raise SystemExit('mine')")
    assert b"Run folder" in subprocess.check_output([*program, "demo", f"--engine={engine}"])
