"""What earlier releases stored must still open. Each folder under stored/ is a format, and is never written again."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import colonnade
from colonnade.files import runs
from coordinator.ranking import checkpoint
from protocol.host import storage
from site_agent.governance.ledger import Ledger
from site_agent.linear.models import ModelStore
from tests.support import pooled
from tests.support.cases import row_sets
from tests.support.federation import Federation

FORMATS = sorted(Path(__file__).parents[1].joinpath("stored").iterdir())


@pytest.fixture(params=FORMATS, ids=lambda folder: folder.name, autouse=True)
def _sample(request, _in_a_scratch_folder):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


def expected_scores(model):
    table = pd.read_csv("a.csv", index_col="id").join(pd.read_csv("b.csv", index_col="id").n1)
    return pooled.scores(table, model, table[row_sets(table) == "training"])


def within(stored, opened):
    """A later format may add keys."""
    if isinstance(stored, dict):
        return all(key in opened and within(value, opened[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(opened) and all(map(within, stored, opened))
    return stored == opened


def test_the_current_format_has_a_sample():
    assert FORMATS[-1].name == str(storage.FORMAT) == str(runs.FORMAT)


def test_a_run_folder_opens_whole_and_is_pruned_and_used(cli):
    stored = json.loads(Path("run/result.json").read_text())
    assert within(stored, json.loads(runs.to_json(colonnade.load("run").result)))
    decision = colonnade.load("run").result.decision
    assert Path("run/summary.txt").read_text().splitlines()[-2:] == [decision.advice, decision.evidence]
    assert cli("prune", "run", "--json").json["keep"] == ["a.colour"]
    scores = pd.read_csv(cli("predict", "run", "--json").json["file"]).score
    assert scores.to_numpy() == pytest.approx(expected_scores(stored["model"]))


def test_the_state_of_a_site_and_of_the_coordinator_opens_and_carries_on():
    [unfinished] = Path("hub.state").glob("*/ranking.json")
    saved = storage.load(unfinished, checkpoint._Saved)
    assert len(saved.picks) == 3
    with Federation(".", ["a.csv", "b.csv"]) as federation, federation.start_all().analyst() as analyst:
        site = colonnade.Site("a.toml")
        assert ["row sets" in each.request or "scores" in each.request for each in site.pending()] == [True, True]
        assert site.audit().unreadable_lines == 0 < len(site.audit().refusals)
        trained, refused, _, resumed = analyst.jobs()
        assert (trained.state, refused.state) == ("done", "failed")
        assert "a.n0" in analyst.fetch(trained.name).coefficients
        assert analyst.fetch(resumed.name).chosen
        with pytest.raises(colonnade.ColonnadeError, match=r"site a: .*recorded row sets"):
            analyst.rank(label="y", holdout=0)


@pytest.mark.slow
def test_a_stored_models_sites_are_found_from_its_name_while_another_site_is_away():
    Path("idle.csv").write_text("id,x\n1,2\n")
    [unfinished] = Path("hub.state").glob("*/ranking.json")
    shutil.rmtree(unfinished.parent)
    [file] = Path("a.state/models").iterdir()
    with Federation(".", ["a.csv", "b.csv", "idle.csv"]) as federation, federation.analyst() as analyst:
        for party in ("hub", "a", "b"):
            federation.start(party)
        # The sample has no state of site b, so the job gets as far as asking b for its part.
        with pytest.raises(colonnade.ColonnadeError, match=r"site a: .*approve.*\(b refused too\)"):
            analyst.submit(colonnade.Predict(model=file.stem))


def test_an_approval_still_names_the_stored_model_after_it_is_stored_again():
    [release] = [each.subject for each in Ledger(Path("a.state")).pending() if "scores" in each.request]
    [file] = Path("a.state/models").iterdir()
    store = ModelStore(file.parent)
    store.put(store.get(file.stem))
    assert store.digest(file.stem) == release.model
