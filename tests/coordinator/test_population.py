"""A job is about all the labelled rows of one site, whether or not its partners know them. The label stays there."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import colonnade
from colonnade import Budget, ColonnadeError, Rank, Run, Select, Simulation, Train
from tests.support.agents import Sites
from tests.support.cases import mixed_table, row_sets, submit, write

ROWS = 3000


def book(label="binary", seed=0):
    """Partners that know 70% and 45% of the people, mostly those with a low label."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(ROWS, 5)), columns=["own", "useful", "noise", "extra", "idle"])
    table["town"] = random.choice(["Ely", "Hull", "Rye"], ROWS)
    signal = table.own + table.useful + table.extra + (table.town == "Ely") + random.logistic(size=ROWS)
    labels = {
        "binary": (signal > 1.5) * 1,
        "numeric": 50 + signal,
        "classes": np.array([*"pqr"])[np.digitize(signal, [-1, 1])],
    }
    b, c = (random.random(ROWS) < share + 0.05 - 0.2 * (signal > 1.5) for share in (0.7, 0.45))
    return {
        "a": table[["own"]].assign(y=labels[label]),
        "b": table[["useful", "noise", "town"]][b],
        "c": table[["extra", "idle"]][c],
    }


def pooled_matrix(sites, names, training, new=None):
    """An absent row takes each column's mean over the training rows that its site knows."""
    rows, columns = (new or sites)["a"].index, []
    for name in names:
        site, _, column = name.partition(".")
        column, _, level = column.partition("=")
        if column == "(absent)":
            columns.append(~rows.isin((new or sites)[site].index))
            continue
        then, now = (t[site][column] == level if level else t[site][column] for t in (sites, new or sites))
        columns.append(now.astype(float).reindex(rows).fillna(then[then.index.isin(training)].mean()))
    return np.column_stack(columns).astype(float)


def training_rows(sites):
    return sites["a"].index[row_sets(sites["a"]) == "training"]


def test_a_linear_fit_equals_the_pooled_one_and_every_row_is_scored():
    sites, new = book("numeric"), book("numeric", seed=1)
    training, frames = (
        training_rows(sites),
        lambda tables: {k: t.rename_axis("id").reset_index() for k, t in tables.items()},
    )
    with Simulation(frames(sites), engine="inline") as simulation:
        model = simulation.train(label="y")
        scored = simulation.predict(model, frames(new))
    assert (model.alignment.shared, model.rows, model.alignment.population) == (ROWS, len(training), "a")
    peer = LinearRegression().fit(pooled_matrix(sites, model.coefficients, training)[training], sites["a"].y[training])
    assert scored.ids.to_pylist() == [*map(str, range(ROWS))]
    assert scored.scores[0] == pytest.approx(
        peer.predict(pooled_matrix(sites, model.coefficients, training, new)), abs=1e-6
    )
    assert [site.known for site in scored.sites] == [len(table) for table in new.values()]


@pytest.mark.parametrize("label", ["binary", "classes"])
def test_a_logistic_fit_equals_the_pooled_one(label):
    sites = book(label)
    training, model = training_rows(sites), submit(write(sites), Train(label="y", l2=0.01))
    coefficients, positive = (model.coefficients, 1) if label == "binary" else (model.coefficients["r"], "r")
    columns, target = pooled_matrix(sites, coefficients, training), sites["a"].y == positive
    scaler = StandardScaler().fit(columns[training])
    peer = LogisticRegression(C=100 / len(training), tol=1e-10).fit(
        scaler.transform(columns[training]), target[training]
    )
    assert np.multiply([*coefficients.values()], scaler.scale_) == pytest.approx(peer.coef_[0], abs=2e-3)
    if label == "binary":
        held_out = row_sets(sites["a"]) == "validation"
        expected = roc_auc_score(target[held_out], peer.decision_function(scaler.transform(columns[held_out])))
        assert model.validation.auc == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("label", "statistic"), [("binary", "share of class 1"), ("numeric", "mean")])
def test_the_result_gives_each_partners_coverage_and_the_label_on_either_side(label, statistic):
    sites = book(label)
    alignment, y = submit(write(sites), Train(label="y")).alignment, sites["a"].y[training_rows(sites)]
    assert alignment.label_statistic == statistic
    for partner in alignment.sites[1:]:
        known = y.index.isin(sites[partner.site].index)
        assert partner.known == len(sites[partner.site])
        assert [partner.label_where_known, partner.label_where_absent] == pytest.approx(
            [y[known].mean(), y[~known].mean()], rel=1e-5
        )


@pytest.mark.parametrize(("claims", "shown"), [(0, True), (1, False), (4, False), (5, True)])
def test_a_mean_that_rests_on_a_few_rows_is_withheld(claims, shown):
    sites = book("numeric")
    absent = sites["a"].index.difference(sites["b"].index)
    claimants = absent.intersection(training_rows(sites))[:claims]
    sites["a"]["y"] *= sites["a"].index.isin(claimants) | sites["a"].index.isin(sites["b"].index[::3])
    partner = submit(write(sites), Rank(label="y")).alignment.sites[1]
    assert (partner.label_where_known is not None, partner.label_where_absent is not None) == (shown, shown)


def test_elimination_does_not_claim_to_leave_out_an_absence_that_the_model_has():
    result = submit(write(book()), Run(label="y", splines=False))
    top = {entry.feature for entry in result.ranking[: result.top]}
    assert {"b.(absent)", "c.(absent)"} & top
    assert not (top - set(result.chosen)) & set(result.model.coefficients)


def test_a_model_that_uses_a_partner_has_its_absence():
    model = submit(write(book()), Train(label="y", features=["own", "useful"]))
    assert list(model.coefficients) == ["a.own", "b.useful", "b.(absent)"]


def test_run_finds_the_useful_columns_and_scores_the_whole_book(cli):
    result = cli("run", "--label=y", "--baseline=a.*", "--out=run", "--json", sites=write(book())).json
    assert {"a.own", "b.useful", "c.extra"} <= {*result["chosen"]}
    assert not {"b.noise", "c.idle"} & {*result["chosen"]}
    assert result["decision"]["action"] == "switch"
    assert cli("predict", "run", "--json").json["rows"] == ROWS
    assert cli("prune", "run", "--json").json["alignment"]["shared"] == ROWS


def test_a_partner_whose_absence_leaks_the_label_is_left_out_until_the_absence_is_kept():
    sites = book()
    known = sites["a"].index[(sites["a"].y == 0) ^ (sites["a"].index < 40)]
    files = write(sites | {"c": pd.DataFrame({"x": np.random.default_rng(1).normal(size=len(known))}, known)})
    result = submit(files, Run(label="y"))
    assert {flag.feature for flag in result.flagged if flag.left_out} == {"c.(absent)", "c.x"}
    assert "c.(absent)" not in result.model.coefficients
    assert "c.(absent)" in submit(files, Run(label="y", keep="c.(absent)")).model.coefficients
    assert submit(files, Rank(label="y", drop="c.(absent)")).drop == ["c.(absent)", "c.x"]


def test_a_selection_is_confirmed_on_the_whole_book():
    result = submit(write(book()), Select(label="y", budget=Budget(None, {"features": 2})))
    assert {each.feature for each in result.selected} == {"a.own", "b.useful"}
    assert "b.(absent)" in result.model.coefficients


def test_shared_keeps_the_rows_that_every_site_has(cli):
    sites = book("numeric")
    rows = sites["b"].index.intersection(sites["c"].index)
    result = cli(
        "train", "--label=y", "--population=shared", "--holdout=0", "--out=run", "--json", sites=write(sites)
    ).json
    assert result["rows"] == cli("predict", "run", "--json").json["rows"] == len(rows)
    peer = LinearRegression().fit(pooled_matrix(sites, result["coefficients"], rows)[rows], sites["a"].y[rows])
    assert result["coefficients"]["c.extra"] == pytest.approx(peer.coef_[-2])


def test_the_population_is_the_holder_with_the_most_labels_unless_another_is_named():
    sites = book()
    files = write(sites | {"b": sites["b"].assign(y=sites["a"].y)})
    assert submit(files, Train(label="y", l2=0.1)).alignment.population == "a"
    assert submit(files, Train(label="y", l2=0.1, population="B")).alignment.shared == len(sites["b"])
    for name, words in (("c", "lacks the label 'y'; name a or b"), ("d", r"one of the sites \(a, b, c\)")):
        with pytest.raises(ColonnadeError, match=words):
            submit(files, Train(label="y", population=name))


@pytest.mark.parametrize("label", ["binary", "classes"])
def test_a_partner_whose_copy_of_the_label_differs_in_one_row_is_noticed(label):
    sites = book(label)
    copy = sites["b"].assign(y=sites["a"].y)
    copy.iloc[0, -1] = next(each for each in copy.y if each != copy.y.iloc[0])
    with pytest.raises(ColonnadeError, match="differs between sites a and b"):
        submit(write(sites | {"b": copy}), Train(label="y"))


@pytest.mark.parametrize(("rows", "words"), [(range(5000, 5200), "none of the rows"), (range(25), "fewer than 30")])
def test_a_partner_that_knows_too_few_is_left_out_and_the_job_goes_on(rows, words):
    sites = book()
    alone = submit(write({"a": sites["a"], "b": sites["b"]}), Train(label="y", l2=0.1))
    result = submit(write(sites | {"c": pd.DataFrame({"x": np.arange(len(rows))}, rows)}), Train(label="y", l2=0.1))
    assert result.coefficients == alone.coefficients
    assert [site.known for site in result.alignment.sites] == [ROWS, len(sites["b"]), 0]
    assert result.notes[0].startswith(f"Site c is left out, as it knows {words}")


def test_a_partner_with_ten_times_the_rows_contributes_only_those_of_the_population():
    table = mixed_table(0, rows=6000, label="numeric")
    large, small = (
        submit(write({"a": table[["y", "n0"]][:600], "b": table[["n2"]][:rows]}), Train(label="y"))
        for rows in (6000, 600)
    )
    assert large.coefficients == small.coefficients


def test_a_partner_that_lacks_one_row_lacks_five():
    table = mixed_table(0)
    result = submit(write({"a": table[["y", "n0"]], "b": table[["n2"]][1:]}), Train(label="y", holdout=0))
    assert result.alignment.sites[1].known == 595
    assert any(note.startswith("4 rows of b count as absent") for note in result.notes)


def test_a_near_copy_on_the_rows_that_a_partner_knows_is_left_out():
    sites = book()
    copy = sites["a"].own[sites["b"].index]
    for differing, kept in ((0, False), (1, False), (5, True)):
        partner = sites["b"].assign(copy=copy + (np.arange(len(copy)) < differing))
        assert (
            "b.copy" in submit(write(sites | {"b": partner}), Train(label="y", holdout=0, l2=0.1)).coefficients
        ) == kept


@pytest.mark.parametrize(("label", "loss"), [("numeric", "squared"), ("binary", "logistic"), ("classes", "logistic")])
def test_a_fit_is_the_same_with_the_label_at_one_site_or_at_all(label, loss):
    table, job = mixed_table(2, rows=1000, label=label), Train(label="y", loss=loss, l2=0.01, splines=True)
    parts = {"a": table[["n0", "colour"]], "b": table[["y", "n1"]], "c": table[["n2", "answer"]]}
    at_one = submit(write(parts), job)
    at_all = submit(write({name: part.assign(y=table.y) for name, part in parts.items()}), job)
    assert at_one.to_frame().to_numpy() == pytest.approx(at_all.to_frame().to_numpy(), abs=1e-3)


def wide(positives=30):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 24))).add_prefix("x")
    y = (table.sum(axis=1).rank(ascending=False) <= positives) * 1
    return {"a": table[["x0"]].assign(y=y), "b": table.drop(columns="x0")}


def test_a_site_without_the_label_models_a_third_as_many_columns_as_the_rarer_class_has_rows():
    sites, job = wide(), Train(label="y", holdout=0, l2=0.1)
    with pytest.raises(
        ColonnadeError, match="needs 23 model columns at site b, which lacks the label and so may have 10"
    ):
        submit(write(sites), job)
    assert len(submit(write(sites | {"b": sites["b"].assign(y=sites["a"].y)}), job).coefficients) == 24


def test_pruning_stays_within_that_cap():
    sites = wide(60)
    result = submit(write(sites), Run(label="y", splines=False))
    assert result.contributions[1].modelled == sites["a"].y[training_rows(sites)].sum() // 3
    assert any("passes over some features of site b" in note for note in result.notes)


def test_a_partners_audit_log_has_its_own_rows():
    tables = book()
    sites = Sites(tables)
    sites.run(Train(label="y", holdout=0, l2=0.1))
    [record] = [each for each in sites.federation.audit("b") if each["kind"] == "keep"]
    assert record["rows"] == {"training": len(tables["b"]), "validation": 0, "test": 0}


def test_the_holders_ledger_counts_those_columns_across_jobs():
    sites = Sites(wide())
    sites.run(Train(label="y", holdout=0, l2=0.1, features=[f"x{j}" for j in range(1, 9)]))
    with pytest.raises(
        ColonnadeError, match=r"site a: with earlier jobs.*11 model columns at b, which lacks the label"
    ):
        sites.run(Train(label="y", holdout=0, l2=0.1, features=["x9", "x10", "x11"]))


@pytest.mark.parametrize("policy", [{"share_labels": True}, {"sites": {"a": {"share_labels": False}}}])
def test_the_key_for_sharing_labels_names_its_upgrade_step(policy):
    with pytest.raises(ColonnadeError, match=r"share_labels.*delete that line"):
        submit(write(book()), Rank(label="y"), policy=policy)


def test_a_partner_that_lacks_rows_cannot_decide_the_holdout():
    files = write(book())
    with pytest.raises(ColonnadeError, match=r"site b lacks some of the rows of a.*--population shared"):
        submit(files, Train(label="y", group="noise"))
    assert submit(files, Train(label="y", group="noise", population="shared")).validation


def test_whole_values_of_a_keys_most_varied_column_are_held_out():
    """The label is fixed for each person, so a partner's random store would seem to predict it if people were split."""
    random = np.random.default_rng(0)
    people, months = np.repeat(np.arange(1500), 6), np.tile(np.arange(6), 1500)
    key = pd.DataFrame({"month": months, "id": people})
    a = key.assign(y=random.integers(2, size=1500)[people], limit=random.normal(size=9000))
    b = key.assign(store=[f"S{k}" for k in random.integers(240, size=1500)[people]])
    with Simulation({"a": a, "b": b}, id=["month", "id"], engine="inline") as sites:
        result = sites.train(label="y", l2=0.001)
        assert sites.train(label="y", features="limit", loss="squared").standard_errors is None
    assert [rows % 6 for rows in (result.rows, result.alignment.validation, result.alignment.test)] == [0, 0, 0]
    assert result.validation.low < 0.5 < result.validation.high
    assert result.notes[0].startswith("Rows with the same id are held out together")


def test_a_run_folder_of_format_1_keeps_to_the_shared_rows(cli):
    stored = Path(__file__).parents[1] / "stored" / "1"
    shutil.copytree(stored, ".", dirs_exist_ok=True)
    pd.read_csv("b.csv")[:240].to_csv("b.csv", index=False)
    assert colonnade.load("run").job.population == "shared"
    assert cli("prune", "run", "--json").json["alignment"]["shared"] == 240
    assert cli("predict", "run", "--model=baseline", "--json").json["rows"] == 240
