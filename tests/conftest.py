"""Which tests run, and the fixtures that all share: a scratch folder, the command line, and the real data sets."""

import json
import re
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

from colonnade.cli import main
from protocol.host.cores import usable_cores

DATA = Path(__file__).parents[2] / "shared" / "data"


def pytest_configure():
    """A shell starts a background job with Ctrl-C ignored, which the commands that tests interrupt would inherit."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _named_files(config):
    """The files on the command line, whole or as `file::test`."""
    paths = (config.invocation_params.dir / argument.partition("::")[0] for argument in config.args)
    return {path.resolve() for path in paths if path.suffix == ".py"}


def pytest_collection_modifyitems(config, items):
    """Leave out the slow tests, unless `-m` chooses by marker or their file is named."""
    if config.option.markexpr:
        return
    named = _named_files(config)
    left_out = {item for item in items if item.get_closest_marker("slow") and item.path.resolve() not in named}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """A file runs in one process anyway, so a single file needs no workers, and `--pdb` and `-s` work."""
    return 0 if len(config.args) == len(_named_files(config)) == 1 else min(usable_cores(), 4)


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
