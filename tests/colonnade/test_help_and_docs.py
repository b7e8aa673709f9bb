"""The help, the tutorial and the reference's examples do what they say."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from colonnade.cli import commands

DOCS = Path(__file__).parents[2] / "docs"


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


@pytest.mark.slow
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
