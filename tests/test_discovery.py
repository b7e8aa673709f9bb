"""Leaks, near-copies, baselines, splines and noise."""

import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.preprocessing import StandardScaler

from benchmarks.workloads import Discovery
from colonnade import Budget, Rank, Run, Train, split
from colonnade.display import findings
from optimizer.evaluation.clustering import Clustering
from tests import pooled
from tests.cases import bare, deal, mixed_table, row_sets, submit, write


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


@pytest.mark.parametrize("leak", ["gaps", "text gaps", "rare class", "many classes", "number", "few rows"])
def test_a_feature_that_gives_the_label_away_is_flagged_with_the_reason(leak):
    random = np.random.default_rng(0)
    rows = 150 if leak == "few rows" else 5000
    hidden, noise = random.normal(size=(2, rows))
    y, x = {
        "gaps": (hidden > 0, np.where(hidden > 0, np.nan, noise)),
        "text gaps": (hidden > 0, np.where(hidden > 0, "", np.where(noise > 0, "a", "b"))),
        "rare class": (hidden > 2.4, hidden),
        "many classes": ([f"c{k:02}" for k in np.argsort(np.argsort(hidden)) // 125], hidden),
    }.get(leak, (hidden, np.exp(hidden)))
    files = write({"a": pd.DataFrame({"y": y, "honest": hidden + 2 * noise}), "b": pd.DataFrame({"x": x})})
    result = submit(files, Rank(label="y", holdout=0))
    [flag] = result.flagged
    assert (flag.feature, flag.left_out, result.ranking[0].feature) == ("b.x", False, "b.x")
    assert ("missing" in flag.reason) == ("gaps" in leak)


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


@pytest.mark.parametrize("label", ["class", "number"])
@pytest.mark.parametrize("shape", ["normal", "long tail", "five values"])
def test_a_u_shaped_feature_that_ranks_first_is_not_wasted(shape, label):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(4000, 6))).add_prefix("x")
    signal = 2 * table.x0.round().clip(-2, 2) ** 2 if shape == "five values" else 2 * table.x0**2
    table["x0"] = {"normal": table.x0, "long tail": np.exp(2 * table.x0)}.get(shape, table.x0.round().clip(-2, 2))
    signal = signal.clip(0, 5) + 0.5 * table.x1 + random.logistic(size=4000)
    files = deal(table.assign(y=signal > 2 if label == "class" else signal), 2)
    bent, straight = (submit(files, Run(label="y", splines=splines)) for splines in (True, False))
    assert [*map(bare, bent.splines)] == [bare(bent.ranking[0].feature)] == ["x0"]
    assert bent.test["auc"] > straight.test["high"] if label == "class" else bent.test["high"] < straight.test["rmse"]


def test_straight_effects_get_no_spline():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 4))).add_prefix("x")
    table["y"] = 3 * table.x0 + table.x1 + np.random.default_rng(1).logistic(size=4000) > 0
    result = submit(deal(table, 2), Run(label="y"))
    assert sorted(map(bare, result.model.coefficients)) == ["x0", "x1"]


def test_thinning_takes_out_the_noise_that_mrmr_ranks_above_a_redundant_feature():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(6000, 12))).add_prefix("x")
    table["x1"] = 0.9 * table.x0 + 0.44 * table.x1
    result = submit(deal(table.assign(y=2 * table.x0 - table.x1 + random.normal(size=6000)), 3), Run(label="y"))
    assert result.top > 4
    assert sorted(map(bare, result.chosen)) == ["x0", "x1"]


@pytest.mark.parametrize("label", ["binary", "rare", "classes", "numeric"])
@pytest.mark.parametrize(("seed", "rows"), [(0, 300), (1, 1000), (2, 4000)])
def test_on_pure_noise_nothing_is_informative(seed, rows, label):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 60))).add_prefix("x").assign(town=random.choice([*"abcdef"], rows))
    draw = random.random(rows)
    labels = {"binary": draw < 0.5, "rare": draw < 0.12, "classes": (3 * draw).astype(int), "numeric": draw}
    result = submit(deal(table.assign(y=labels[label]), 3), Run(label="y", top=20))
    assert (result.informative, result.chosen) == (False, [])
    assert result.test.get("auc", 0.5) == 0.5


def test_the_result_says_so_when_nothing_is_informative_or_no_model_can_use_it(cli):
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(6000, 3))).add_prefix("x")
    table["y"] = table.x0 ^ table.x1
    assert "Nothing is informative about y" in cli("run", "--label=y", "--drop=x1", sites=deal(table, 2)).out
    assert "no model here can use" in cli("run", "--label=y", "--criterion=jmi", sites=deal(table, 2)).out


@pytest.mark.parametrize("criterion", ["mrmr", "cmim"])
def test_changing_only_the_features_of_test_rows_changes_no_choice(criterion):
    table = mixed_table(1, rows=2000).assign(twin=lambda t: -t.n0, u=lambda t: t.n7 * (1 + t.y))
    test, changed = row_sets(table) == "test", table.copy()
    changed.loc[test, ["n0", "n1", "u", "colour"]] = 1e9, np.nan, -5, "violet"
    changed.loc[test, "n2"] = table.y[test]
    job = Run(label="y", criterion=criterion, baseline=["n2", "n3"], l2="auto")
    before, after = (vars(submit(deal(each, 2), job)) for each in (table, changed))
    assert {name for name in before if before[name] != after[name]} == {"test", "diagnostics", "baseline"}
    assert before["baseline"].model == after["baseline"].model


def test_the_advice_is_never_to_stay_with_a_leak_and_does_not_depend_on_the_test_rows(cli):
    table = mixed_table(0, rows=3000)
    out = cli("run", "--label=y", "--baseline=leak", sites=write({"a": table.assign(leak=table.y)})).out
    assert "rule out a.leak" in out
    assert "Stay" not in out
    table.loc[row_sets(table) == "test", ["n0", "n1", "n2", "colour"]] = 0, 0, 0, "red"
    assert "Go from today's 1 feature" in cli("run", "--label=y", "--baseline=n5", sites=write({"a": table})).out


def test_a_signal_that_the_penalty_removes_is_not_called_noise(cli):
    assert "--l1 may be too high" in cli("run", "--label=y", "--l1=1", sites=write({"a": mixed_table(0)})).out


def test_a_copy_of_the_label_is_flagged_on_a_few_dozen_rows():
    values = np.random.default_rng(0).normal(size=36)
    assert submit(write({"a": pd.DataFrame({"y": values, "x": values})}), Rank(label="y", holdout=0)).flagged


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
    assert "of today's features, so they joined it" in findings.thinning(result)


def test_a_dropped_baseline_feature_is_not_restored():
    today, change, _, noise, idle = _only_together(0)
    files = write({"a": today.assign(y=change + noise > 0), "b": idle})
    result = submit(files, Run(label="y", baseline=["a.*"], drop=["after"]))
    assert result.chosen == []
    assert "but those that are dropped" in findings.decision(result, "y")[0]


def _in_groups(seed, groups, rows=3000):
    random = np.random.default_rng(seed)
    member = random.integers(groups, size=rows)
    traits = pd.DataFrame(random.normal(size=(groups, 21))[member]).add_prefix("w")
    return member, traits.pop("w20"), traits, random.normal(size=(2, rows))


@pytest.mark.parametrize("seed", range(6))
def test_noise_that_follows_the_groups_is_not_informative(seed):
    member, hidden, traits, _ = _in_groups(seed, 100)
    files = write({"a": pd.DataFrame({"y": hidden > 0, "g": member}), "b": traits})
    result = submit(files, Run(label="y", group="g"))
    assert (result.informative, result.chosen) == (False, [])


@pytest.mark.parametrize(("groups", "few"), [(40, True), (600, False)])
def test_an_empty_result_blames_the_groups_only_if_they_are_few(groups, few):
    member, hidden, traits, _ = _in_groups(0, groups)
    result = submit(write({"a": traits.assign(y=hidden > 0, g=member)}), Run(label="y", group="g"))
    assert result.chosen == []
    assert any("add groups" in note for note in result.notes) == few


def test_a_noisy_measurement_of_what_decides_a_groups_label_is_chosen():
    member, _, _, (noise, _) = _in_groups(0, 60, rows=1200)
    files = write({"a": pd.DataFrame({"y": member % 2, "g": member, "x": member % 2 + noise})})
    assert submit(files, Run(label="y", group="g")).chosen == ["a.x"]


def test_a_label_follows_the_groups_whatever_their_sizes():
    random = np.random.default_rng(0)
    for _ in range(20):
        groups = np.repeat(np.arange(120), np.ceil(random.lognormal(2, 1, 120)).astype(int))
        own, mixed = (random.random(120) < 0.15)[groups], random.random(len(groups)) < 0.15
        assert [Clustering.of(groups, label.view(np.uint8), False).wholly for label in (own, mixed)] == [True, False]


@pytest.mark.parametrize(("groups", "own"), [(30, 1), (300, 0)])
def test_groups_widen_the_interval_by_the_design_effect_and_hide_no_real_feature(groups, own):
    member, hidden, traits, (x, noise) = _in_groups(1, groups)
    label = hidden + own * (x + noise) > 0
    files = write({"a": pd.DataFrame({"y": label, "g": member}), "b": traits.assign(x=x if own else hidden + noise)})
    result = submit(files, Run(label="y", group="g"))
    assert "b.x" in result.chosen
    # Kish: 1 + (rows in a group − 1) × the correlation within groups, which is (2/π)·asin(1/3) for the signs.
    effect = 1 + 3000 / groups * (2 / np.pi * np.arcsin(1 / 3) if own else 1)
    [point] = (point for point in result.curve if point.size == len(result.chosen))
    assert (result.validation["standard_error"] / point.validation["standard_error"]) ** 2 == pytest.approx(effect, 0.4)
    assert any("alike in y" in note for note in result.notes)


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
    evidence = findings.decision(submit(files, Run(label="y", keep=["leak"], baseline=baseline)), "y")[1]
    assert "too good to be true if the leak through s0.leak" in evidence
    assert "clear gain" not in evidence


@pytest.mark.parametrize("cutoff", [datetime.date(2021, 3, 1), pd.Timestamp("2021-03-01")])
def test_a_class_that_begins_after_the_cutoff_is_pointed_out(cutoff):
    table = mixed_table(0).assign(
        day=pd.date_range("2020-01-01", periods=600), y=lambda t: np.where(t.n0 > 0, "a", "b")
    )
    job = Train(label="y", features=["n1"], date="day", cutoff=cutoff)
    assert job.cutoff == "2021-03-01"
    assert not submit(deal(table, 1), job).notes
    table.loc[550:, "y"] = "new"
    assert "no training row has" in submit(deal(table, 1), job).notes[0]
