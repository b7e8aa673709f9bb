"""Scoring new rows with a stored model."""

import base64
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from colonnade import ColonnadeError, Predict, Simulation, Train
from protocol.aggregates import predictions
from protocol.crypto.keys import Key, PartyIndex
from tests.support import pooled
from tests.support.cases import mixed_table, row_sets, write
from tests.support.federation import Federation

COLUMNS = {"a": ["y", "n0", "n1", "colour"], "b": ["n2", "n3", "answer", "flag"]}


def files_of(table, folder="."):
    Path(folder).mkdir(exist_ok=True)
    return write(
        {site: table[[name for name in names if name in table]] for site, names in COLUMNS.items()}, Path(folder)
    )


def predicted(cli, files, *more):
    summary = cli("predict", "run", *more, "--json", sites=files).json
    return summary, pd.read_csv(summary["file"], index_col="id", keep_default_na=False)


@pytest.mark.parametrize("command", [["train", "--l2=0.01"], ["train", "--splines", "--l1=0.01"], ["run", "--keep=*"]])
@pytest.mark.parametrize("label", ["binary", "classes", "numeric"])
def test_predictions_are_the_stored_coefficients_applied_to_the_pooled_table(cli, label, command):
    table, new = mixed_table(0, rows=1000, label=label), mixed_table(1, rows=200).drop(columns="y")
    new.loc[:4, "colour"], new.loc[5:6, "n0"], new.loc[7, "n2"] = "violet", np.nan, 1e7
    result = cli(*command, "--label=y", "--out=run", "--json", sites=files_of(table)).json
    _, found = predicted(cli, files_of(new, "new"))
    expected = pooled.scores(new, result.get("model", result), table[row_sets(table) == "training"])
    scores = found.prediction if label == "numeric" else found.filter(like="score").squeeze()
    assert scores.to_numpy() == pytest.approx(expected, abs=1e-6, rel=1e-12)
    if label == "classes":
        assert list(found.prediction) == [["high", "low", "mid"][k] for k in expected.argmax(axis=1)]
        assert found.filter(like="probability").sum(axis=1).to_numpy() == pytest.approx(1)
    if label == "binary":
        assert found.probability.to_numpy() == pytest.approx(expit(expected))
        assert list(found.prediction) == list(expected > 0)


def test_probabilities_are_within_a_hundredth_of_a_pooled_fit():
    table, names = mixed_table(2, rows=1500), ["n0", "n2", "n3", "flag"]
    with Simulation(files_of(table), engine="inline") as sites:
        model = sites.submit(Train(label="y", features=names, holdout=0, l2=1 / 1500))
        scored = sites.submit(Predict(model=model.name)).table.to_pandas()
    fit = make_pipeline(StandardScaler(), LogisticRegression()).fit(table[names], table.y)
    assert list(scored.id) == [*map(str, table.index)]
    assert scored.probability.to_numpy() == pytest.approx(fit.predict_proba(table[names])[:, 1], abs=0.01)


def test_missing_values_unseen_categories_and_absent_ids_are_counted(cli):
    cli("train", "--label=y", "--features=n0,colour,n2", "--l2=0.01", "--out=run", sites=files_of(mixed_table(0)))
    new = mixed_table(1, rows=100)
    new.loc[10:12, "colour"], new.loc[13:16, "n2"] = "violet", np.nan
    files = write({"a_new": new[COLUMNS["a"]][:90], "b_new": new[COLUMNS["b"]][5:]})
    summary, found = predicted(cli, [f"a={files[0]}", f"b={files[1]}"])
    assert list(found.index) == list(range(90))
    assert (summary["unscored"], summary["missing"], summary["unseen"]) == (
        {"a": 0, "b": 10},
        {"b.n2": 4},
        {"a.colour": 3},
    )
    summary, _ = predicted(cli, files_of(new[12:14], "few"))
    assert (summary["missing"], summary["unseen"]) == ({"b": 1}, {"a": 1})


def test_a_few_new_cells_are_read_as_the_kind_that_they_were_in_training(cli):
    table = mixed_table(0, label="numeric").assign(colour=lambda t: t.colour.replace({"red": "1", "blue": "02"}))
    model = cli(
        "train", "--label=y", "--features=n0,colour", "--holdout=0", "--out=run", "--json", sites=files_of(table)
    ).json
    Path("a.csv").write_text("ID;Colour;n0\n=1+1;1;NA\n8;02;?\n")
    _, found = predicted(cli, ["a.csv"])
    new = pd.DataFrame({"colour": ["02", "1"], "n0": np.nan})
    assert found.prediction.to_dict() == pytest.approx(
        dict(zip(["8", "'=1+1"], pooled.scores(new, model, table), strict=True))
    )
    Path("a.csv").write_text("id,colour,n0\n1,1,high\n")
    cli("predict", "run", sites=["a.csv"]).fails_with("'n0'", "now holds words")
    Path("a.csv").write_text("id,colour\n1,1\n")
    cli("predict", "run", sites=["a.csv"]).fails_with("lack the model's column 'n0'")
    cli("predict", "run", sites=["b.csv"]).fails_with("needs site a")
    cli("predict", "run", "--out=b.csv").fails_with("already exists")
    cli("predict", "run", "--model=baseline").fails_with("no baseline model")


def test_a_quantised_column_is_rounded_as_in_training(cli):
    table = mixed_table(0, label="numeric")
    cli("train", "--label=y", "--features=n0@2bit", "--holdout=0", "--out=run", sites=files_of(table))
    _, found = predicted(cli, [])
    means = table.n0.groupby(pd.qcut(table.n0, 4)).transform("mean")
    assert found.prediction.to_numpy() == pytest.approx(np.polyval(np.polyfit(means, table.y, 1), means))


@pytest.mark.parametrize("label", ["binary", "classes", "numeric"])
def test_labelled_rows_are_plotted_and_scored(cli, label):
    cli("run", "--label=y", "--baseline=n3", "--out=run", sites=files_of(mixed_table(0, label=label)))
    new = mixed_table(1, label=label)
    summary, found = predicted(cli, files_of(new, "new"), "--plot=fit.svg", "--model=baseline")
    assert "600 rows" in Path("fit.svg").read_text()
    if label == "numeric":
        assert summary["metrics"]["rmse"] == pytest.approx(np.sqrt(np.mean((new.y - found.prediction) ** 2)))
    else:
        assert summary["metrics"]["accuracy"] == pytest.approx(np.mean(new.y == found.prediction))
    if label == "binary":
        assert summary["metrics"]["auc"] == pytest.approx(roc_auc_score(new.y, found.score))


@pytest.mark.parametrize("sites", [1, 2, 5])
def test_masked_parts_add_up_to_the_scores_and_alone_show_nothing(sites):
    random, key = np.random.default_rng(sites), Key.fresh()
    parts = random.normal(size=(sites, 3000)) * 10.0 ** random.integers(-6, 12, size=3000)
    sent = [predictions.encode(key, PartyIndex(site, sites), part) for site, part in enumerate(parts)]
    assert (abs(predictions.decode(sent) - parts.sum(axis=0)) <= 1e-15 * abs(parts).sum(axis=0) + 1e-15).all()
    assert sites == 1 or np.median(abs(predictions.decode(sent[1:]))) > 1e18


def test_deployed_scores_need_approval_and_only_their_recipient_can_read_them(cli):
    table, new = mixed_table(0), mixed_table(1, rows=80).rename(index="person-{:03}".format)
    files, fresh = files_of(table), files_of(new, "new")
    with Federation("parties", files) as federation:
        for site, file in zip("ab", fresh, strict=True):
            federation.write_policy(site, new_rows=str(file.absolute()))
        federation.start_all()
        model = cli("train", "--label=y", "--features=n0,n2", "--out=run", "--json", *federation.options()).json
        for site in "ab":
            assert "not approved for risk" in cli("predict", "run").err
            policy = f"--policy={federation.policy(site)}"
            [request] = cli("site", "pending", policy, "--json").json["pending"]
            assert all(word in request["request"] for word in ("risk", model["name"], "n0" if site == "a" else "n2"))
            cli("site", "approve", request["number"], policy)

        found = pd.read_csv(cli("predict", "run", "--json").json["file"])
        assert list(found.id) == list(new.index)
        assert found.score.to_numpy() == pytest.approx(pooled.scores(new, model), abs=1e-6)
        assert federation.audit("a")[-1]["kind"] in ("predict", "close")
        assert "not approved for legal" in cli("predict", "run", f"--key={federation.key('legal')}").err

        name = cli("predict", "run", "--detach", "--json").json["job"]
        assert cli("jobs", "fetch", name, "--out=later.parquet", *federation.options()).status == 0
        assert list(pd.read_parquet("later.parquet").score) == pytest.approx(list(found.score))
        with federation.analyst() as analyst:
            analyst._received = lambda job, sealed: sealed
            for site, text in analyst.fetch(name).parts.items():
                assert b"person" not in base64.b64decode(text)
                with pytest.raises(ColonnadeError, match="another key"):
                    predictions.unseal(
                        base64.b64decode(text), federation.member("hub").identity.signing_key, model["name"], site
                    )
        assert max(file.stat().st_size for file in Path("parties/hub.state").glob(f"job-{name}/*")) < 500

        federation.write_policy("a", columns=["n1"])
        assert "no longer offers 'n0'" in cli("predict", "run").err
        federation.restart("hub")
        assert "run `predict` again" in cli("jobs", "fetch", name, *federation.options()).err


def test_new_cells_that_are_ambiguous_are_read_as_in_training_and_a_change_of_kind_is_refused(cli):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(99).round(2), "day": pd.date_range("2026-01-01", periods=99)})
    table["y"] = 100 * table.x + table.index
    table.to_csv("a.csv", index_label="id", decimal=",", date_format="%d/%m/%Y")
    cli("train", "--label=y", "--holdout=0", "--out=run", sites=["a.csv"])
    Path("a.csv").write_text('id,x,day\n1,"1,500",01/02/2026\n')
    assert predicted(cli, [])[1].prediction[1] == pytest.approx(150 + 31)
    Path("a.csv").write_text("id,x,day\n1,1.5,20260201\n")
    cli("predict", "run").fails_with("'day' held dates in training")
    Path("a.csv").write_text("id,x,day\n1,1e300,13/02/2026\n")
    cli("predict", "run").fails_with("'x' has values too far beyond")


def test_a_category_is_the_same_in_any_letter_case_unless_it_is_one_letter():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"town": random.choice(["Zürich", "Oslo", "Other"], 300), "code": random.choice(["a", "A"], 300)}
    )
    table["y"] = 3.5 * (table.town == "Oslo") + 2 * (table.code == "A") + 0.25 * (table.town == "Other")
    untidy = table.assign(town=table.town.where(random.random(300) < 0.7, table.town.str.lower()))
    with Simulation({"a": untidy.rename_axis("id").reset_index()}, engine="inline") as sites:
        model = sites.train(label="y", holdout=0, task="regression")
        shouted = table.assign(town=table.town.str.upper()).rename_axis("id").reset_index()
        scores = sites.predict(model, {"a": shouted}).to_frame()
    assert {*model.coefficients} == {"a.town=Zürich", "a.town=Oslo", "a.town=Other", "a.code=a", "a.code=A"}
    assert scores.prediction.tolist() == pytest.approx(table.y[scores.id.astype(int)].tolist(), abs=1e-6)


def test_an_id_that_the_policy_calls_text_is_scored_as_it_is_trained():
    table = mixed_table(0)[["y", "n0"]].rename(index={0: "NA"})
    with Simulation(write({"a": table}), engine="inline", policy={"text": ["id"]}) as sites:
        model = sites.submit(Train(label="y"))
        assert model.alignment.shared == 600
        assert sorted(sites.predict(model).ids.to_pylist()) == sorted(map(str, table.index))


@pytest.mark.parametrize(("trained", "unseen"), [("other", 3), ("Other", 3), ("grey", 43)])
def test_a_real_category_named_other_is_not_unseen(trained, unseen):
    table = mixed_table(0)[["y", "colour"]].replace("red", trained)
    new = pd.DataFrame({"id": range(50), "colour": ["other"] * 40 + ["violet"] * 3 + ["blue"] * 7})
    with Simulation(write({"a": table}), engine="inline") as sites:
        assert sites.predict(sites.submit(Train(label="y", l2=0.1)), {"a": new}).unseen == {"a.colour": unseen}


def test_a_model_scores_text_as_it_scores_the_typed_values_that_it_was_trained_on(cli):
    table = mixed_table(0)
    spans = pd.to_timedelta((table.n0.fillna(0) * 3600).round(), "s")
    table = table[["y"]].assign(span=spans, day=pd.date_range("2020-01-01", periods=600))
    Path("policy.toml").write_text('date_format = "%y%m%d"')
    cli("train", "--label=y", "--out=run", "--policy=policy.toml", sites=write({"a": table}, suffix="parquet"))
    expected = pd.read_csv(cli("predict", "run", "--json").json["file"])
    [file] = write({"a": table.assign(day=table.day.dt.strftime("%y%m%d"))})
    found = pd.read_csv(cli("predict", "run", f"--site={file}", "--out=again.csv", "--json").json["file"])
    pd.testing.assert_frame_equal(found, expected)
