"""A job asks only the sites that it needs."""

from pathlib import Path

import pandas as pd
import pytest

from colonnade import Simulation, load
from colonnade.engines.hosting import InlineTransport
from coordinator.api.jobs import Predict, Train
from coordinator.api.progress import quiet
from coordinator.execute import execute
from coordinator.rows.alignment import agree_key, align
from coordinator.sites import Sites
from protocol.crypto.handshake import Identity
from protocol.errors import ColonnadeError
from site_agent.governance.policy import Policy
from tests.support.cases import mixed_table, write

TABLE = mixed_table(0)
TABLES = {"a": TABLE[["y", "n0"]][:300], "b": TABLE[["y", "n1"]], "c": TABLE[["y", "n2"]]}


class Attendance(InlineTransport):
    """Remembers which sites it has called."""

    def __init__(self):
        files = dict(zip(TABLES, write(TABLES), strict=True))
        policies = {name: Policy(file, "id", labels=["y"], models=Path(name)) for name, file in files.items()}
        super().__init__(policies, Identity.fresh("").public_key)
        self.called = set()

    def call(self, requests):
        self.called |= set(requests)
        return super().call(requests)


def test_some_sites_of_a_session_can_go_on_in_a_new_one_without_the_others():
    transport = Attendance()
    everyone = Sites(transport, quiet)
    agree_key(everyone)
    transport.called.clear()
    federation = align(everyone.among(["c", "b"]), Train(label="y", holdout=0))
    assert transport.called == {"b", "c"}
    assert federation.alignment.training == len(TABLE)
    assert (everyone.names, federation.sites.names) == (["a", "b", "c"], ["b", "c"])


@pytest.mark.parametrize(
    ("names", "error"), [(["a", "d"], "no site 'd'; in --only, choose among a, b, c"), ([], "at least one")]
)
def test_sites_must_be_chosen_among_those_there_are(names, error):
    with pytest.raises(ColonnadeError, match=error):
        Sites(Attendance(), quiet).among(names)


def test_a_job_on_some_sites_gives_what_those_sites_alone_would():
    with Simulation(write(TABLES), engine="inline") as sites:
        limited = sites.train(label="y", only=["c", "b"])
        assert [each.site for each in sites.rank(label="y", only="a").alignment.sites] == ["a"]
    with Simulation(write({name: TABLES[name] for name in "bc"}), engine="inline") as sites:
        assert limited == sites.train(label="y")


def test_prune_keeps_the_sites_of_its_run_unless_told_otherwise(cli):
    assert cli("rank", "--label=y", "--only=b, c", "--out=first", sites=write(TABLES)).status == 0
    assert [each["site"] for each in cli("prune", "first", "--json").json["alignment"]["sites"]] == ["b", "c"]
    assert load("first/pruned").job.only == ["b", "c"]
    other = cli("prune", "first", "--only=a", "--only=b", "--out=second", "--json").json
    assert [each["site"] for each in other["alignment"]["sites"]] == ["a", "b"]


@pytest.mark.parametrize(("only", "words"), [("b,d", ["no site 'd'", "a, b, c"]), ("", ["one or more sites"])])
def test_a_mistake_in_only_is_named(cli, only, words):
    cli("rank", "--label=y", f"--only={only}", sites=write(TABLES)).fails_with("--only", *words)


def test_prediction_passes_over_a_site_that_never_saw_the_model(cli):
    cli("train", "--label=y", "--only=b,c", "--out=fit", sites=write(TABLES))
    model, scores = load("fit").model(), pd.read_csv(cli("predict", "fit", "--json").json["file"], index_col="id")
    assert len(scores) == len(TABLE)
    assert set(model.coefficients) >= {"b.n1", "c.n2"}
    cli("predict", "fit", "--only=b", "--out=other.csv").fails_with("needs site c")


def test_prediction_asks_no_further_once_a_site_has_named_the_models_sites():
    transport = Attendance()
    model = execute(Train(label="y", features=["n0", "n1"]), transport, quiet)
    transport.called.clear()
    assert set(execute(Predict(model=model.name), transport, quiet).parts) == transport.called == {"a", "b"}
    with pytest.raises(ColonnadeError, match=r"site a: it has not stored a model 0{12}.*\(b, c refused too\)"):
        execute(Predict(model="0" * 12), transport, quiet)
