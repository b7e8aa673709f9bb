"""Comparing the chosen features with those already in use."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.preprocessing import StandardScaler

from benchmarks.workloads import Discovery
from colonnade import Run
from colonnade.display import findings
from tests.support import pooled
from tests.support.cases import mixed_table, row_sets, submit, write


@pytest.mark.slow
def test_75_features_in_use_become_at_most_half_as_many_with_a_clearly_higher_auc():
    result = submit(Discovery(rows=12_000).files(Path("sites"), seed=3), Run(label="y", baseline=["today.*"]))
    assert len(result.baseline.features) == 75
    assert len(result.chosen) <= 37
    assert result.test["low"] > result.baseline.test["high"]


def test_the_baseline_is_refitted_and_compared_on_the_same_rows(cli):
    table = mixed_table(0, rows=3000).drop(columns="n1")
    files = write({"a": table[["y", "n0", "n3", "n7"]], "b": table[["n2", "n5", "flag"]]})
    result = cli("run", "--label=y", "--baseline=a.*", "--no-splines", "--json", sites=files).json
    today, sets, baseline = ["n0", "n3", "n7"], row_sets(table), result["baseline"]
    scaled = StandardScaler().fit(table[today][sets == "training"]).transform(table[today])
    scores = LogisticRegression().fit(scaled[sets == "training"], table.y[sets == "training"]).decision_function(scaled)
    test = baseline["test"]
    assert test["auc"] == pytest.approx(roc_auc_score(table.y[sets == "test"], scores[sets == "test"]), abs=2e-3)
    assert test["high"] - test["low"] == pytest.approx(2 * 1.96 * test["standard_error"], rel=0.02)
    assert (baseline["kept"], baseline["dropped"]) == (["a.n0"], ["a.n3", "a.n7"])
    assert sorted(baseline["kept"] + baseline["added"]) == sorted(result["chosen"])
    alone = roc_auc_score(table.y[sets == "validation"], table.n0[sets == "validation"])
    assert result["contributions"][1]["without"]["auc"] == pytest.approx(alone, abs=2e-3)
    assert "not the production model" in cli("run", "--label=y", "--baseline=a.*", sites=files).out

    negatives, positives, _ = partial(roc_curve, drop_intermediate=False)(
        table.y[sets == "test"], pooled.scores(table, result["model"])[sets == "test"]
    )
    for across, up in result["diagnostics"][0]["roc"]:
        assert np.hypot(negatives - across, positives - up).min() < 0.01


@pytest.mark.parametrize(
    "content",
    ["n0\nN2\n", "\ufeff# in production\r\nn0, n2\r\n\r\n", "Our model\n\nfeature;owner\nn0;risk\nn2;risk\n", "n[0]\n"],
)
def test_a_baseline_can_come_from_a_file(cli, content):
    Path("today.txt").write_text(content)
    outcome = cli("run", "--label=y", "--baseline=today.txt", "--json", sites=write({"a": mixed_table(0)}))
    if "[" in content:
        outcome.fails_with("unknown feature 'n[0]'")
    else:
        assert outcome.json["baseline"]["features"] == ["a.n0", "a.n2"]


def test_a_baseline_that_matches_nothing_or_is_too_wide_is_refused(cli):
    files = write({"a": mixed_table(0)})
    cli("run", "--label=y", "--baseline=z*", sites=files).fails_with("'z*' matches no feature")
    cli("run", "--label=y", "--baseline=@nowhere.txt", sites=files).fails_with("cannot read nowhere.txt")
    Path("policy.toml").write_text("rows_per_column = 60")
    cli("run", "--label=y", "--baseline=*", "--policy=policy.toml", sites=files).fails_with("--baseline", "allows 7")


def test_the_advice_is_never_to_stay_with_a_leak_and_does_not_depend_on_the_test_rows(cli):
    table = mixed_table(0, rows=3000)
    out = cli("run", "--label=y", "--baseline=leak", sites=write({"a": table.assign(leak=table.y)})).out
    assert "rule out a.leak" in out
    assert "Stay" not in out
    table.loc[row_sets(table) == "test", ["n0", "n1", "n2", "colour"]] = 0, 0, 0, "red"
    assert "Go from today's 1 feature" in cli("run", "--label=y", "--baseline=n5", sites=write({"a": table})).out


def _only_together(seed, rows=3000):
    random = np.random.default_rng(seed)
    before, change, other, noise = random.normal(size=(4, rows))
    today = pd.DataFrame({"before": 30 * before, "after": 30 * before + change, "idle": random.normal(size=rows)})
    return today, change, other, 0.4 * noise, pd.DataFrame(random.normal(size=(rows, 300))).add_prefix("w")


@pytest.mark.parametrize("weight", [0, 1])
def test_baseline_features_that_work_only_together_are_kept(weight):
    today, change, other, noise, idle = _only_together(weight)
    label = change + weight * other + noise > 0
    result = submit(
        write({"a": today.assign(y=label), "b": idle.assign(other=other)}), Run(label="y", baseline=["a.*"])
    )
    assert result.predictive
    assert {*result.chosen} == {"a.before", "a.after", *["b.other"] * weight}
    columns = StandardScaler().fit_transform(np.column_stack([today.before, today.after, weight * other]))
    scores = LogisticRegression().fit(columns, label).decision_function(columns)
    assert result.test["auc"] == pytest.approx(roc_auc_score(label, scores), abs=0.04)
    assert "of today's features, so they joined it" in findings.elimination(result)


def test_a_dropped_baseline_feature_is_not_restored():
    today, change, _, noise, idle = _only_together(0)
    files = write({"a": today.assign(y=change + noise > 0), "b": idle})
    result = submit(files, Run(label="y", baseline=["a.*"], drop=["after"]))
    assert result.chosen == []
    assert "but those that are dropped" in result.decision.advice
