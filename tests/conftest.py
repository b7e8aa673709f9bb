"""Fixtures for every test: a scratch folder, the command line, and the real data sets."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from colonnade.cli import main

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return DATA


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def fails_with(self, *words):
        """One line, a non-zero exit, and nothing on standard output."""
        assert self.status != 0
        assert not self.out
        *progress, line = self.err.splitlines()
        assert all(re.fullmatch(r"[\w .,]+(:\d+)?(: [\d,]+ of [\d,]+)?", earlier) for earlier in progress)
        assert line.startswith("Error: ")
        for word in words:
            assert word in line


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, with the inline engine for any sites."""

    def run(*arguments, sites=()):
        words = [*map(str, arguments), *(f"--site={site}" for site in sites), *(["--engine=inline"] if sites else [])]
        status = 0
        try:
            main(words)
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run
