"""mRMR ranking across sites, against the pooled table and published rankings."""

import json

import numpy as np
import pandas as pd
import pytest

from colonnade import Rank
from tests.support import pooled
from tests.support.assertions import assert_equals_pooled
from tests.support.cases import bare, deal, mixed_table, submit, write
from tests.support.marks import slow_except


@pytest.mark.parametrize("estimator", ["corrected", "plugin"])
@pytest.mark.parametrize("label", ["binary", "classes", "numeric"])
@pytest.mark.parametrize("sites", slow_except([1, 3], [1, 2, 3, 4, 5]))
def test_ranking_equals_the_pooled_one(sites, label, estimator):
    table = mixed_table(sites, rows=601, label=label)
    result = submit(deal(table, sites), Rank(label="y", top=99, holdout=0, estimator=estimator))
    assert len(result.ranking) == 12
    assert_equals_pooled(result, table, estimator)


@pytest.mark.parametrize("name", slow_except(["lung"], ["colon", "leuk", "lung", "lymphoma", "nci9"]))
def test_ranking_finds_pengs_published_top_ten(data, name):
    published = json.loads((data / "peng/published_rankings.json").read_text())
    [expected] = [e["features"] for e in published if e["criterion"] == "MID" and name in e["file"]]
    files = deal(pd.read_csv(data / f"peng/test_{name}_s3.csv").copy(), 3, label="class", suffix="csv")
    result = submit(files, Rank(label="class", top=10, holdout=0, estimator="plugin"))
    assert {bare(entry.feature) for entry in result.ranking} == set(expected)


def test_a_shared_population_ranks_only_the_rows_that_all_sites_hold():
    table = mixed_table(0)
    left, right = table.iloc[:500, :6].assign(y=table.y), table.iloc[:99:-1, 6:-1]
    left["y"] = left.y.mask(left.index % 50 == 0)
    result = submit(write({"left": left, "right": right}), Rank(label="y", population="shared", holdout=0))
    assert result.rows == 392
    assert [(site.rows, site.without_label) for site in result.alignment.sites] == [(500, 10), (500, 0)]
    assert_equals_pooled(result, table.iloc[100:500].query("index % 50 != 0"), "corrected")


def test_exact_ties_break_the_same_way_however_the_columns_are_dealt():
    random = np.random.default_rng(0)
    base = random.integers(4, size=(200, 4))
    table = pd.DataFrame({f"x{j}": random.permutation(4)[base[:, j % 4]] for j in range(12)})
    table["y"] = base[:, :3].sum(axis=1) > 4
    rankings = {
        tuple((bare(e.feature), e.score) for e in submit(deal(table, sites, seed), Rank(label="y", holdout=0)).ranking)
        for seed, sites in enumerate([1, 2, 3, 3, 4, 5])
    }
    [ranking] = rankings
    assert [name for name, _ in ranking if name in ("x2", "x6", "x10")] == ["x2", "x6", "x10"]


def test_awkward_columns_just_work():
    table = mixed_table(1)[["n0", "n2", "y"]]
    awkward = pd.DataFrame(
        {
            "n0": table.n0,
            "constant": 7,
            "empty": np.nan,
            "unique": [f"person {row}" for row in table.index],
            "rare": table.index < 2,
            "huge": table.n2 * 1e300,
        }
    )
    ranking = {e.feature: e for e in submit(write({"a": table, "b": awkward}), Rank(label="y", top=50)).ranking}
    assert len(ranking) == 8
    assert [ranking[f"b.{name}"].relevance for name in ("constant", "empty", "unique")] == [0, 0, 0]
    assert ranking["b.huge"].relevance == ranking["a.n2"].relevance > 0
    assert next(iter(ranking)) == "a.n0"
    assert "b.n0" in list(ranking)[-2:]
    assert ranking["b.n0"].score < 0


def test_a_text_column_keeps_its_250_commonest_categories():
    names = np.concatenate([np.repeat(np.arange(250), 7), np.repeat(np.arange(250, 300), 6)])
    table = pd.DataFrame({"town": [f"t{name}" for name in names], "y": names % 2})
    [entry] = submit(write({"a": table}), Rank(label="y", holdout=0, estimator="plugin")).ranking
    assert entry.relevance == pytest.approx(pooled.information(np.minimum(names, 250), table.y, "plugin"), abs=1e-9)


@pytest.mark.parametrize(("task", "bits"), [("classification", np.log2(20)), ("regression", 2), (None, 2)])
def test_task_overrides_what_the_label_looks_like(task, bits):
    values = np.arange(400) % 20
    table = pd.DataFrame({"x": [f"v{value}" for value in values], "y": values})
    [entry] = submit(write({"a": table}), Rank(label="y", holdout=0, estimator="plugin", bins=4, task=task)).ranking
    assert entry.relevance == pytest.approx(bits)
