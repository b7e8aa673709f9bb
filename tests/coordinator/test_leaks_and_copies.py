"""Features that give the label away, and features that are near-copies of each other."""

import numpy as np
import pandas as pd
import pytest

from colonnade import Budget, Rank, Run, split
from tests.support.cases import bare, deal, mixed_table, submit, write


@pytest.mark.parametrize("file", ["titanic3.csv", "titanic_openml.csv"])
def test_titanics_lifeboat_is_flagged_and_left_out_unless_kept(data, cli, file):
    files = split(data / "messy" / file, label="survived", sites=3, out="sites")
    result = cli("run", "--label=survived", "--json", sites=files).json
    [flag] = result["flagged"]
    assert (bare(flag["feature"]), flag["left_out"]) == ("boat", True)
    assert flag["feature"] not in [entry["feature"] for entry in result["ranking"]]
    assert 0.75 < result["test"]["auc"] < 0.92
    kept = cli("run", "--label=survived", "--keep=boat", "--json", sites=files).json
    assert kept["chosen"][0] == flag["feature"]
    assert kept["test"]["auc"] > 0.95


@pytest.mark.parametrize("holdout", [0, 0.3, 0.5])
@pytest.mark.parametrize("estimator", ["corrected", "plugin"])
def test_the_strong_features_of_the_breast_data_are_not_flagged(data, holdout, estimator):
    files = sorted(data.glob("fate/breast_*.csv"))
    assert submit(files, Rank(label="y", holdout=holdout, estimator=estimator)).flagged == []


@pytest.mark.parametrize(
    "leak", ["missing numbers", "missing text", "rare class", "many classes", "number", "few rows"]
)
def test_a_feature_that_gives_the_label_away_is_flagged_with_the_reason(leak):
    random = np.random.default_rng(0)
    rows = 150 if leak == "few rows" else 5000
    hidden, noise = random.normal(size=(2, rows))
    y, x = {
        "missing numbers": (hidden > 0, np.where(hidden > 0, np.nan, noise)),
        "missing text": (hidden > 0, np.where(hidden > 0, "", np.where(noise > 0, "a", "b"))),
        "rare class": (hidden > 2.4, hidden),
        "many classes": ([f"c{k:02}" for k in np.argsort(np.argsort(hidden)) // 125], hidden),
    }.get(leak, (hidden, np.exp(hidden)))
    files = write({"a": pd.DataFrame({"y": y, "honest": hidden + 2 * noise}), "b": pd.DataFrame({"x": x})})
    result = submit(files, Rank(label="y", holdout=0))
    [flag] = result.flagged
    assert (flag.feature, flag.left_out, result.ranking[0].feature) == ("b.x", False, "b.x")
    assert ("missing" in flag.reason) == ("missing" in leak)


@pytest.mark.parametrize("rows", [1000, 20_000])
def test_a_near_copy_of_an_amount_is_flagged_and_a_strong_predictor_is_not(rows):
    hidden, *noise = np.random.default_rng(rows).normal(size=(4, rows))
    columns = {"y": hidden, "copy": hidden + 0.1 * noise[0], "strong": hidden + 0.3 * noise[1]}
    columns |= {"claim": np.maximum(hidden - 0.8, 0), "settled": np.where(hidden > 0.8, noise[2], np.nan)}
    table = pd.DataFrame(columns)
    for label, others, leak in (("y", ["copy", "strong"], "a.copy"), ("claim", ["settled", "strong"], "a.settled")):
        flagged = submit(write({"a": table[[label, *others]]}), Rank(label=label, holdout=0)).flagged
        assert [flag.feature for flag in flagged] == [leak]


def test_a_selection_does_not_buy_a_flagged_or_dropped_feature(cli):
    files = deal(mixed_table(0).assign(leak=lambda t: t.y), 2)
    result = submit(files, Run(label="y", drop=["n0"], budget=Budget(None, {"features": 4})))
    assert not {"leak", "n0"} & {bare(row.feature) for row in result.selection.selected}
    cli("run", "--label=y", "--drop=n*,co*,answer,flag", sites=files).fails_with("leak is flagged", "--keep")


@pytest.mark.parametrize("rows", [900, 12_000])
def test_near_copies_are_found_at_every_site_whatever_their_form(rows):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, 30))).add_prefix("x")
    table["y"] = table.x0 + random.logistic(size=rows) > 0
    table["town"], table["rare"] = random.choice([*"abcdefgh"], rows), random.random(rows) < 0.03
    copies = {"cube": -(table.x0**3), "noisy": table.x0 + 0.15 * table.x1, "cousin": table.x0 + table.x2}
    copies |= {"code": table.town.map(dict(zip("abcdefgh", "qzwxecrv", strict=True))), "common": ~table.rare}
    result = submit(deal(table.assign(**copies), 3), Rank(label="y", top=99, copies=True))
    groups = {
        bare(group.feature): {bare(name): alike for name, alike in group.copies.items()} for group in result.groups
    }
    assert groups.keys() == {"x0", "cube", "noisy", "town", "code", "rare", "common"}
    assert list(groups["x0"]) == ["cube", "noisy"]
    assert [*groups["town"].values(), *groups["rare"].values()] == pytest.approx([1, 1], abs=0.01)


def test_a_copy_of_the_label_is_flagged_on_a_few_dozen_rows():
    values = np.random.default_rng(0).normal(size=36)
    assert submit(write({"a": pd.DataFrame({"y": values, "x": values})}), Rank(label="y", holdout=0)).flagged


def test_a_column_that_marks_out_one_of_many_classes_is_flagged():
    random = np.random.default_rng(0)
    label, (noise, more) = (
        random.choice(["paid", "late", "default"], 4000, p=[0.6, 0.37, 0.03]),
        random.random((2, 4000)),
    )
    columns = {
        "recovered": np.where(label == "default", noise, np.nan),
        "days_late": np.where(label == "paid", 0, 1 + noise),
        "symptom": (label == "late") ^ (more < 0.03),
    }
    flagged = submit(write({"a": pd.DataFrame({"y": label, **columns})}), Rank(label="y")).flagged
    assert {flag.feature for flag in flagged} == {"a.recovered", "a.days_late"}


def test_text_with_more_categories_than_bins_is_flagged_if_they_give_the_label_away():
    random = np.random.default_rng(0)
    label, code = random.integers(2, size=20_000), random.integers(300, size=20_000)
    hint = label ^ (random.random(20_000) < 0.15)
    columns = {
        name: [f"{a}x{b}" for a, b in zip(part, code, strict=True)] for name, part in (("leak", label), ("hint", hint))
    }
    flagged = submit(write({"a": pd.DataFrame({"y": label, **columns})}), Rank(label="y")).flagged
    assert [flag.feature for flag in flagged] == ["a.leak"]


@pytest.mark.parametrize("baseline", [[], ["n0"]])
def test_the_decision_doubts_a_score_that_rests_on_a_kept_leak(baseline):
    files = deal(mixed_table(0).assign(leak=lambda t: t.y), 1)
    evidence = submit(files, Run(label="y", keep=["leak"], baseline=baseline)).decision.evidence
    assert "too good to be true if the leak through s0.leak" in evidence
    assert "clear gain" not in evidence
