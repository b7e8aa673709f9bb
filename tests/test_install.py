"""What a new user meets first: the help, the tutorial, and a working folder with files of their own."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

import colonnade
from colonnade.cli import commands

DOCS = Path(__file__).parents[1] / "docs"


def every(command, path=()):
    yield path
    for name, each in getattr(command, "commands", {}).items():
        yield from every(each, (*path, name))


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("path", list(every(commands)), ids=" ".join)
def test_every_command_has_an_example_that_it_accepts_and_is_in_the_reference(cli, path):
    example = re.search(r"Example: colonnade (.*?)\n\n", cli(*path, "--help").out, re.DOTALL)[1]
    words, command = shlex.split(re.sub(r"-\n\s+", "-", example)), commands
    assert tuple(words[: len(path)]) == path
    while isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    assert command.make_context("example", words).args == []
    assert all(word in (DOCS / "commands.md").read_text() for word in path)


def test_help_loads_no_heavy_library():
    script = "import sys; from colonnade.cli import main; main(['--help']); print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True).stderr
    assert not {"numpy", "numba", "pyarrow", "pandas", "ray", "grpc", "cryptography", "pydantic"} & {*loaded.split()}


def python(*words, **variables):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, env=os.environ | variables)


@pytest.mark.parametrize("file", ["optimizer.py", "protocol/__init__.py", "coordinator.py", "site_agent.py"])
def test_a_users_module_that_hides_one_of_ours_is_named_and_not_run(file):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("print('mine')")
    Path("script.py").write_text("from colonnade import Simulation")
    script = python("script.py")
    path = os.pathsep.join([str(Path.cwd()), os.environ.get("PYTHONPATH", str(DOCS.parent))])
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


def test_the_tutorial_does_what_it_says(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    script = "\n".join(blocks("tutorial.md", "sh")[1:])  # The first installs.
    printed = subprocess.check_output(["sh", "-ec", script], text=True)
    for shown in blocks("tutorial.md", "text"):
        assert shown in printed
    assert Path("second/report.html").exists()


def test_the_examples_in_the_python_reference_run(cli):
    cli("demo", "--engine=inline")
    names = {}
    for block in blocks("python.md", "python"):
        exec(block, names)
    assert len(names["scores"]) > 10_000
    assert all(name in (DOCS / "python.md").read_text() for name in dir(names["colonnade"]))
