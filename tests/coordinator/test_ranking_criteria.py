"""The ranking criteria other than mRMR, against their pooled definitions."""

import json

import numpy as np
import pandas as pd
import pytest

from colonnade import Rank
from tests.support import pooled
from tests.support.cases import bare, deal, mixed_table, submit, write
from tests.support.recording import Recording


def by_brute_force(table, criterion, estimator):
    codes = {name: pooled.bins_of(table[name]) for name in table}
    label, picks = codes.pop("y"), {}
    relevance = {name: pooled.information(column, label, estimator) for name, column in codes.items()}

    def score(name):
        if not picks:
            return relevance[name]
        if criterion == "miq":
            overlaps = [pooled.information(codes[name], codes[pick], estimator) for pick in picks]
            return relevance[name] / (np.mean(overlaps) + 0.0001)
        pairs = {pick: pd.factorize(codes[name] * 1000 + codes[pick])[0] for pick in picks}
        given = [pooled.information(pair, label, estimator) - relevance[pick] for pick, pair in pairs.items()]
        return np.mean(given) if criterion == "jmi" else min(given)

    while len(picks) < 7:
        scores = {name: score(name) for name in sorted(codes) if name not in picks}
        best = max(scores, key=lambda name: round(scores[name], 10))
        picks[best] = scores[best]
    return picks


@pytest.mark.parametrize(("label", "sites"), [("binary", 3), ("classes", 4), ("numeric", 2), ("binary", 1)])
@pytest.mark.parametrize(
    ("criterion", "estimator"),
    [("miq", "plugin"), ("jmi", "plugin"), ("jmi", "corrected"), ("cmim", "plugin"), ("cmim", "corrected")],
)
def test_each_criterion_equals_its_pooled_definition(criterion, estimator, label, sites):
    table = mixed_table(sites, rows=901, label=label)
    job = Rank(label="y", top=7, holdout=0, criterion=criterion, estimator=estimator)
    found = {bare(entry.feature): entry.score for entry in submit(deal(table, sites), job).ranking}
    expected = by_brute_force(table, criterion, estimator)
    assert list(found) == list(expected)
    assert found == pytest.approx(expected, abs=1e-7)


def test_miq_gives_pengs_published_order_and_scores(data, cli):
    published = json.loads((data / "peng/published_rankings.json").read_text())
    ten, twenty = (entry for entry in published if entry["criterion"] == "MIQ")
    files = deal(pd.read_csv(data / "peng/test_colon_s3.csv").copy(), 3, label="class")
    ranking = cli("rank", "--label=class", "--holdout=0", "--criterion=miq", "--json", sites=files).json["ranking"]
    assert [bare(entry["feature"]) for entry in ranking[:10]] == ten["features"]
    assert [entry["score"] for entry in ranking[:10]] == pytest.approx(ten["scores"], abs=6e-4)
    assert {bare(entry["feature"]) for entry in ranking} == set(twenty["features"])


def test_on_madelon_jmi_finds_the_interacting_features_that_mrmr_misses(data):
    table = pd.read_parquet(data / "wide/madelon.parquet").copy()
    # The 20 useful features are mixtures of five, and so the only ones that correlate with another.
    alike = table.drop(columns="label").corr().abs()
    useful = set(alike.index[(alike > 0.5).sum() > 1])
    assert len(useful) == 20
    files = deal(table, 3, label="label")
    found = {
        criterion: {bare(e.feature) for e in submit(files, Rank(label="label", holdout=0, criterion=criterion)).ranking}
        for criterion in ("jmi", "mrmr")
    }
    assert len(found["jmi"] & useful) >= 18
    assert len(found["mrmr"] & useful) <= 8


@pytest.mark.parametrize("criterion", ["jmi", "cmim"])
def test_the_partner_of_an_exclusive_or_is_found_at_another_site(criterion):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(2, size=(4000, 30))).add_prefix("x")
    table["x0"] = random.random(4000) < 0.5
    table["x7"] = random.random(4000) < 0.4
    table["y"] = table.x0 ^ table.x7
    files = write({"a": table.drop(columns="x7"), "b": table[["x7"]]})
    first, second = submit(files, Rank(label="y", top=2, criterion=criterion)).ranking
    assert (first.feature, second.feature) == ("a.x0", "b.x7")
    assert second.relevance < 0.01 < 0.9 < second.score


def test_no_table_is_split_by_a_class_of_a_few_rows():
    table = mixed_table(0, label="classes")
    table.loc[:1, "y"] = "odd"
    recording = Recording(deal(table, 2), Rank(label="y", holdout=0, criterion="jmi"))
    counts = table.y.value_counts()
    assert sorted(recording.of("relevance")[0].replies["s0"].relevance.classes) == sorted(
        [counts.iloc[0] + 2, *counts[1:3]]
    )
    assert "rare classes" in recording.result.notes[0]
