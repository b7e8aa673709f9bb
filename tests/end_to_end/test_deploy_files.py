"""The files in deploy/, as far as they can be checked without a Docker engine or a running systemd."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from colonnade.cli import commands

DEPLOY = Path(__file__).parents[2] / "deploy"
UNITS = sorted(DEPLOY.glob("*.service"))


def parsed(words):
    """The options of a command, as the real command line takes them."""
    command = commands
    while isinstance(command, click.Group):
        command, words = command.commands[words[0]], words[1:]
    return command.make_context("colonnade", words).params


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@needs("systemd-analyze")
@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem)
def test_a_unit_is_sound_and_runs_a_real_command(unit):
    [words] = re.findall("ExecStart=/opt/colonnade/bin/colonnade (.*)", unit.read_text())
    assert parsed(words.split())["key"] == "/etc/colonnade/%i.key"
    copy = Path(unit.name.replace("@", "@bank")).absolute()
    copy.write_text(unit.read_text().replace("/opt/colonnade/bin/colonnade", sys.executable))
    verdict = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
    assert verdict.returncode == 0
    assert copy.name not in verdict.stderr


@needs("docker-compose")
def test_the_compose_file_is_sound_runs_real_commands_and_opens_no_port_at_a_site():
    settings = os.environ | {"PARTY": "/srv/bank", "NAME": "bank", "OWNER": "1000:1000"}
    command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "--profile=*", "config", "--format=json"]
    services = json.loads(subprocess.check_output(command, env=settings))["services"]
    assert [parsed(service["command"])["key"] for service in services.values()] == ["bank.key"] * 2
    assert "ports" not in services["site"]


@needs("shellcheck")
def test_the_script_passes_shellcheck():
    assert subprocess.run(["shellcheck", DEPLOY / "loopback.sh"]).returncode == 0
