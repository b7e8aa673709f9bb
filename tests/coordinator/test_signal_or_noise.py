"""Whether any feature is informative, also when rows come in groups or are split by date."""

import datetime

import numpy as np
import pandas as pd
import pytest

from colonnade import Run, Train
from optimizer.evaluation.clustering import Clustering
from tests.support.cases import deal, mixed_table, submit, write
from tests.support.marks import slow_except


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


def test_a_signal_that_the_penalty_removes_is_not_called_noise(cli):
    assert "--l1 may be too high" in cli("run", "--label=y", "--l1=1", sites=write({"a": mixed_table(0)})).out


def _in_groups(seed, groups, rows=3000):
    random = np.random.default_rng(seed)
    member = random.integers(groups, size=rows)
    traits = pd.DataFrame(random.normal(size=(groups, 21))[member]).add_prefix("w")
    return member, traits.pop("w20"), traits, random.normal(size=(2, rows))


@pytest.mark.parametrize("seed", slow_except([0, 1], range(6)))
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
        assert [Clustering.of(groups, label.view(np.uint8), False).follows_groups for label in (own, mixed)] == [
            True,
            False,
        ]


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
