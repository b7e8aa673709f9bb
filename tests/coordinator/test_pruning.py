"""Pruning a ranking to the smallest model that scores as well."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from colonnade import Run
from protocol.aggregates import ids
from tests.support import pooled
from tests.support.cases import bare, deal, mixed_table, row_sets, submit, write


@pytest.mark.parametrize("label", ["binary", "numeric"])
def test_the_test_score_is_that_of_the_reported_model_on_the_test_rows(label):
    table = mixed_table(0, rows=4000, label=label).drop(columns="n1")
    result = submit(deal(table, 3), Run(label="y"))
    test, model = table[row_sets(table) == "test"], result.model
    scores = model.intercept + pooled.matrix(test, model.coefficients) @ list(model.coefficients.values())
    name, measure = ("auc", roc_auc_score) if label == "binary" else ("rmse", root_mean_squared_error)
    assert result.test[name] == pytest.approx(measure(test.y, scores), rel=1e-3)
    assert result.alignment.test == len(test)
    assert model.l2 == 1 / result.rows


@pytest.mark.parametrize("shape", ["outlier", "heavy tail", "flag", "no effect", "outlying label"])
def test_scores_stay_accurate_under_outliers_and_ties(shape):
    random = np.random.default_rng(0)
    signal = random.normal(size=3000)
    table = pd.DataFrame({"x": signal, "y": 2 * signal + random.logistic(size=3000) > 0})
    first = np.flatnonzero(row_sets(table) == "training")[0]
    table["x"] = {"heavy tail": np.exp(3 * signal), "flag": signal > 0}.get(shape, signal) * 1.0
    if shape == "outlier":
        table.loc[first, ["x", "y"]] = 999_999, True
    if shape == "outlying label":
        table["y"] = (signal + random.normal(size=3000)) * np.where(table.index == first, 1e5, 1)
    result = submit(write({"a": table}), Run(label="y", keep=["x"], l1=100 * (shape == "no effect")))
    test = table[row_sets(table) == "test"]
    scores = result.model.intercept + pooled.matrix(test, result.model.coefficients) @ [
        *result.model.coefficients.values()
    ]
    if shape == "outlying label":
        assert result.test["rmse"] == pytest.approx(root_mean_squared_error(test.y, scores), rel=1e-3)
    else:
        exact = roc_auc_score(test.y, scores)
        assert result.test["auc"] == pytest.approx(exact, abs=1e-12 if shape in ("flag", "no effect") else 0.005)


def test_a_feature_that_alone_exceeds_the_cap_is_passed_over():
    table = mixed_table(0)[["n0", "y"]].assign(
        town=lambda t: (t.y ^ (t.index % 17 == 0)).astype(str) + "t" + (t.index % 20).astype(str)
    )
    Path("policy.toml").write_text("rows_per_column = 20")
    result = submit(write({"a": table}), Run(label="y"), policy="policy.toml")
    assert (result.ranking[0].feature, result.chosen) == ("a.town", ["a.n0"])
    assert "a.town" in result.notes[-1]


def test_pruning_keeps_the_features_that_matter_and_drops_the_noise():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(3000, 20))).add_prefix("x")
    table["y"] = 3 * table.x3 - 2 * table.x11 + table.x17 + random.normal(size=3000)
    result = submit(deal(table, 4), Run(label="y"))
    assert list(map(bare, result.chosen)) == ["x3", "x11", "x17"]
    assert result.test["rmse"] == pytest.approx(1, abs=0.1)
    assert [point.size for point in result.curve][-1] == 20


def test_the_test_rows_take_no_part_in_any_choice():
    table = mixed_table(0, rows=1500)
    test = row_sets(table) == "test"
    changed = table.copy()
    changed.loc[test, "n0"] = 1e300
    changed.loc[test, ["colour", "y"]] = table.loc[test, ["colour", "y"]].to_numpy()[::-1].tolist()
    before, after = (submit(deal(each, 2), Run(label="y")) for each in (table, changed))
    assert before.test != after.test
    first, second = (
        replace(each, test=None, diagnostics=None, decision=replace(each.decision, evidence=""))
        for each in (before, after)
    )
    assert first == second


def test_a_rows_set_never_changes():
    """Stored rankings are pruned later, which is honest only if the same rows stay held out."""
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
    from cryptography.hazmat.primitives.kdf.hkdf import HKDF

    key = HKDF(hashes.SHA256(), 32, (7).to_bytes(8) + b"row set", b"colonnade").derive(b"public")
    blocks = (3).to_bytes(16, "little") + b"C17".ljust(16, b"\0")
    mac = Cipher(algorithms.AES(key), modes.CBC(bytes(16))).encryptor().update(blocks)[16:]
    draws = ids.uniform("row set", pa.array(["other", "C17"]))
    assert draws[1] == pytest.approx(int.from_bytes(mac[:8], "little") / 2**64)


def test_pruning_stops_at_the_policys_cap():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 120))).add_prefix("x")
    result = submit(deal(table.assign(y=table.x0 + table.x1), 2), Run(label="y"))
    assert result.curve[-1].size == result.rows // 3 < len(result.ranking)
    assert "rows_per_column" in result.notes[0]


def test_features_without_model_columns_are_passed_over():
    table = mixed_table(0)[["n0", "y"]].assign(constant=1, rare=lambda t: t.index < 2)
    result = submit(write({"a": table}), Run(label="y"))
    assert [point.last for point in result.curve] == result.chosen == ["a.n0"]
    assert "a.constant" in result.notes[0]


def test_many_classes_are_scored_by_their_mean_auc():
    table = mixed_table(0, rows=3000, label="classes").drop(columns="n1")
    result = submit(deal(table, 2), Run(label="y"))
    test = table[row_sets(table) == "test"]
    aucs = [
        roc_auc_score(test.y == name, pooled.matrix(test, vector) @ list(vector.values()))
        for name, vector in result.model.coefficients.items()
    ]
    assert result.test["auc"] == pytest.approx(np.mean(aucs), abs=2e-3)


def test_pruning_a_stored_ranking_gives_what_run_gives(cli, monkeypatch):
    files = [file.relative_to(Path.cwd()) for file in deal(mixed_table(0), 2)]
    whole = cli("run", "--label=y", "--holdout=0.4", "--json", sites=files).json
    cli("rank", "--label=y", "--holdout=0.4", "--out=elsewhere/ranked", sites=files)
    monkeypatch.chdir("elsewhere")
    assert cli("prune", "ranked", "--json").json == whole
    assert cli("prune", "ranked", "--l2=0.5", "--json").json["model"]["l2"] == 0.5
    assert json.loads(Path("ranked/pruned/result.json").read_text()) == whole
    assert Path("ranked/pruned-2/summary.txt").exists()


def test_backward_elimination_takes_out_the_noise_that_mrmr_ranks_above_a_redundant_feature():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(6000, 12))).add_prefix("x")
    table["x1"] = 0.9 * table.x0 + 0.44 * table.x1
    result = submit(deal(table.assign(y=2 * table.x0 - table.x1 + random.normal(size=6000)), 3), Run(label="y"))
    assert result.top > 4
    assert sorted(map(bare, result.chosen)) == ["x0", "x1"]


@pytest.mark.parametrize("criterion", ["mrmr", "cmim"])
def test_changing_only_the_features_of_test_rows_changes_no_choice(criterion):
    table = mixed_table(1, rows=2000).assign(twin=lambda t: -t.n0, u=lambda t: t.n7 * (1 + t.y))
    test, changed = row_sets(table) == "test", table.copy()
    changed.loc[test, ["n0", "n1", "u", "colour"]] = 1e9, np.nan, -5, "violet"
    changed.loc[test, "n2"] = table.y[test]
    job = Run(label="y", criterion=criterion, baseline=["n2", "n3"], l2="auto")
    before, after = (vars(submit(deal(each, 2), job)) for each in (table, changed))
    assert {name for name in before if before[name] != after[name]} == {"test", "diagnostics", "baseline", "decision"}
    assert before["decision"].advice == after["decision"].advice
    assert before["baseline"].model == after["baseline"].model
