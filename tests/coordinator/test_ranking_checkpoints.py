"""An interrupted ranking resumes from its checkpoint."""

from pathlib import Path

from colonnade import Rank
from colonnade.engines.hosting import InlineTransport
from coordinator.api.progress import quiet
from coordinator.execute import execute
from coordinator.sites import JobContext
from optimizer.information.ranking import Ranking
from site_agent.governance.policy import Policy
from tests.support.agents import SITES
from tests.support.cases import submit, write


def test_picks_are_resumed_only_on_unchanged_data(monkeypatch):
    restored, restore = [], Ranking.restore
    monkeypatch.setattr(Ranking, "restore", lambda *state: restored.append(restore(*state)))
    files = write(SITES)
    agents = InlineTransport({file.stem: Policy(file, "id", ["y"]) for file in files})

    def rank():
        return execute(Rank(label="y"), agents, quiet, JobContext(checkpoint=Path("ranking.json")))

    assert rank() == rank()
    assert len(restored) == 1
    # The relevance stays as it was, since rows swap values only within a class.
    write({"b": SITES["b"].assign(n1=SITES["b"].groupby("y").n1.transform(lambda values: values.to_numpy()[::-1]))})
    assert rank() == submit(files, Rank(label="y"))
    assert len(restored) == 1
