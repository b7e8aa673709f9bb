"""The rule that no row dominates a model, checked on what the coordinator decodes from recorded traffic."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from colonnade import ColonnadeError, Run, Simulation, Train
from protocol import messages_pb2 as pb
from protocol.aggregates import near_copies
from protocol.crypto.keys import Key
from site_agent.linear.training import Trainer
from tests.support import pooled
from tests.support.cases import mixed_table, row_sets, submit, write
from tests.support.marks import slow_except
from tests.support.recording import Recording

ROWS, VICTIM = 2000, 7
OFF = {"policy": {"min_count": 1}}
EXACT = Train(label="y", holdout=0, loss="squared")


def people(seed=0):
    """Site b has twelve private columns and the label. The other columns are for the sites under test."""
    random = np.random.default_rng(seed)
    private = pd.DataFrame(random.normal(size=(ROWS, 12))).add_prefix("private")
    private["y"] = private.private0 + random.normal(size=ROWS)
    own = pd.DataFrame({"age": random.integers(18, 90, ROWS), "income": random.lognormal(10, 0.5, ROWS).round()})
    own["town"] = random.choice(["Ely", "Hull", "Rye", "York"], ROWS, p=[0.1, 0.2, 0.3, 0.4])
    own["score"] = random.normal(size=ROWS).round(3)
    own.loc[VICTIM, "town"] = "Ely"
    return private, own


def edited(column, value, rows=(VICTIM,)):
    return column.mask(column.index.isin(rows), value)


def with_missing(column, rows):
    return edited(column.astype(float), np.nan, rows)


def kinds(b, own):
    """Sites a and c in each kind of table in which some sum of columns is one row."""
    age, income, town, missing = own.age, own.income, own.town, range(100, 400)
    return {
        "outlier": {"a": {"income": edited(income, 999_999_999)}},
        "low outlier": {"a": {"income": edited(income, -1e300)}},
        "outlier among missing values": {"a": {"income": with_missing(edited(income, 999_999_999), missing)}},
        "a row of codes": {"a": {"income": edited(income, 1e9), "age": edited(age, 99_999)}},
        "nearly equal": {"a": {"age": age, "again": edited(age, age + 1)}},
        "off by a little": {"a": {"income": income, "again": edited(income, income + 1)}},
        "a wrong total": {"a": {"age": age, "income": income, "total": edited(age + income, 30_000)}},
        "nearly the same missing values": {
            "a": {"age": with_missing(age, missing), "income": with_missing(income, [VICTIM, *missing])}
        },
        "one has moved": {"a": {"town": town, "now": edited(town, "Hull")}},
        "nearly the label": {"a": {"age": age, "copy": edited(b.y, 0)}},
        "outlier in the label": {"a": {"age": age}, "b": b.assign(y=edited(b.y, 1e9))},
        "two sites": {"a": {"age": age}, "c": {"age": edited(age, age + 1)}},
        "two sites, one in float32": {"a": {"x": own.score}, "c": {"x": edited(own.score, 0.5).astype("float32")}},
        "two sites, a typo and a birthday": {"a": {"age": edited(age, 9999)}, "c": {"age": edited(age, age + 1, [9])}},
        "two sites, one missing value": {"a": {"income": income}, "c": {"income": with_missing(income, [VICTIM])}},
        "two sites, one has moved": {"a": {"town": town}, "c": {"town": edited(town, "Hull")}},
        "two sites, a flag and a level": {"a": {"ely": edited(town == "Ely", False)}, "c": {"town": town}},
    }


def sites_of(kind):
    b, own = people()
    return {name: pd.DataFrame(columns) for name, columns in sorted(({"b": b} | kinds(b, own)[kind]).items())}


def decoded(recording):
    """The covariances of all model columns and then the label, and the positions of site b's columns."""
    gram, layout = recording.cross_products("b", ROWS)
    return gram, np.arange(len(gram))[layout.columns(1)]


def the_victims_record_can_be_read(sites, **settings):
    """Whether some sum of the other columns has products with b's that are proportional to the victim's values."""
    gram, private = decoded(Recording(write(sites, suffix="parquet"), EXACT, **settings))
    values = sites["b"].drop(columns="y")
    record = ((values - values.mean()) / values.std(ddof=0)).loc[VICTIM].to_numpy()
    products_with_private = np.delete(gram[private], private, axis=1)
    fitted = products_with_private @ np.linalg.lstsq(products_with_private, record, rcond=1e-9)[0]
    return abs(fitted - record).max() < 0.02


KINDS = list(kinds(*people()))


@pytest.mark.parametrize("kind", KINDS)
def test_the_cross_products_show_no_record_unless_the_rule_is_off(kind):
    assert not the_victims_record_can_be_read(sites_of(kind))
    assert the_victims_record_can_be_read(sites_of(kind), **OFF)


@pytest.mark.parametrize(
    ("kind", "columns", "words"),
    [
        ("outlier among missing values", ["a.income", "a.income=(missing)"], "values of a.income are pulled in"),
        ("a row of codes", ["a.income", "a.age"], "values of a.income, a.age are pulled in"),
        ("nearly equal", ["a.age"], "few rows: a.again."),
        (
            "nearly the same missing values",
            ["a.age", "a.age=(missing)", "a.income"],
            "columns of a.income are left out",
        ),
        ("outlier in the label", ["a.age"], "values of the label are pulled in"),
        ("two sites", ["a.age"], "few rows: c.age."),
    ],
)
def test_no_more_is_lost_than_must_be_and_the_result_says_what(kind, columns, words):
    result = submit(write(sites_of(kind), suffix="parquet"), EXACT)
    assert [name for name in result.coefficients if not name.startswith("b.")] == columns
    [note] = result.notes
    assert words in note


def test_an_outlier_is_winsorised_to_the_fifth_highest_value_in_training_and_in_prediction():
    b, own = people()
    table = b[["y"]].assign(income=edited(own.income, 999_999_999))
    table["y"] += own.income / 1e4
    winsorised = table[["income"]].clip(upper=table.income.nlargest(5).min())
    with Simulation({"a": table.rename_axis("id").reset_index()}, engine="inline") as sites:
        model = sites.submit(EXACT)
        scores = sites.predict(model).to_frame().astype({"id": int}).set_index("id").prediction.sort_index()
    assert scores.to_numpy() == pytest.approx(LinearRegression().fit(winsorised, table.y).predict(winsorised), abs=1e-6)


def test_the_bound_stays_at_the_site():
    sites = sites_of("outlier")
    bound = np.float64(sites["a"].income.nlargest(5).min())
    wire = Recording(write(sites), EXACT).wire
    assert bound.tobytes() not in wire
    assert f"{bound:.0f}".encode() not in wire


def test_a_winsorised_label_is_scored_on_its_true_values():
    table = mixed_table(0, label="numeric")[["n0", "n2", "y"]]
    first, validation = (table.index[row_sets(table) == name] for name in ("training", "validation"))
    table.loc[[first[0], validation[0]], "y"] = 1e6, 1e4
    model = submit(write({"a": table[["n0", "y"]], "b": table[["n2"]]}), Train(label="y"))
    training = table.loc[first]
    peer = LinearRegression().fit(training[["n0", "n2"]], training.y.clip(upper=training.y.nlargest(5).min()))
    assert list(model.coefficients.values()) == pytest.approx(peer.coef_)
    errors = table.y[validation] - peer.predict(table.loc[validation, ["n0", "n2"]])
    assert model.validation["rmse"] == pytest.approx((errors**2).mean() ** 0.5, rel=1e-3)


@pytest.mark.parametrize("label", ["binary", "classes", "numeric"])
def test_a_table_without_such_a_row_gives_the_same_result_with_the_rule_off(label):
    table = mixed_table(1, label=label)
    files = write({"a": table[["y", "n0", "n1", "colour"]], "b": table[["n0", "n2", "answer", "flag"]]})
    result = submit(files, Train(label="y", l2=0.01))
    assert result == submit(files, Train(label="y", l2=0.01), **OFF)
    assert not result.notes


@pytest.mark.parametrize("rows", [40, 100, 2000])
@pytest.mark.parametrize("differing", [0, 1, 4, 5])
def test_columns_at_two_sites_are_near_copies_if_one_to_four_rows_differ(rows, differing):
    b, own = people()
    age = own.age[:rows]
    sites = {"a": b[["y"]][:rows].assign(age=age), "c": edited(age, age + 1, range(differing)).to_frame()}
    assert ("c.age" in submit(write(sites), EXACT).coefficients) == (differing in (0, 5))


def test_the_strictest_policy_decides_between_sites():
    files = write(sites_of("two sites"))
    assert "c.age" not in submit(files, EXACT, policy={"min_count": 1, "sites": {"b": {"min_count": 5}}}).coefficients


def test_a_run_prefers_the_baselines_copy_and_never_chooses_what_was_left_out():
    b, own = people()
    sites = {"a": edited(own.age, own.age + 1).to_frame(), "c": own[["age"]].assign(y=b.y + own.age / 10)}
    result = submit(write(sites), Run(label="y", holdout=0.05, baseline=["c.age"]))
    assert result.chosen == ["c.age"]
    assert list(result.baseline.model.coefficients) == ["c.age"]


def test_a_model_with_no_column_left_is_refused_with_the_reason():
    b, _ = people()
    with pytest.raises(ColonnadeError, match=r"no model can hold a\.copy.*equals the label"):
        submit(write({"a": b[["y"]].assign(copy=edited(b.y, 0))}), EXACT)


def test_columns_that_were_not_screened_are_not_encoded():
    recording = Recording(write(sites_of("nearly equal")), EXACT)
    operation = recording.exchanges[-1].requests["a"].operation

    def ask(request):
        nonlocal operation
        request.operation = operation = operation + 1
        return pb.Reply.FromString(recording.inner.call({"a": request.SerializeToString()})["a"])

    survey, screen = (recording.of(kind)[0].requests["a"] for kind in ("survey", "screen"))
    both = pb.Request(encode=pb.Encode(features=screen.screen.features))
    assert not ask(survey).refusal
    assert "out of order" in ask(both).refusal
    assert not ask(screen).refusal
    assert "screened" in ask(both).refusal


@pytest.mark.parametrize("seed", slow_except(range(5), range(25)))
def test_no_row_of_a_skewed_and_sparse_table_is_left_with_a_high_leverage(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.lognormal(0, 2.5, (150, 8)) * (random.random((150, 8)) < 0.3)).add_prefix("x")
    table = table.assign(kind=random.choice([*"abcdefgh"], 150), x0=table.x0.mask(random.random(150) < 0.1))
    table["y"] = random.integers(2, size=150)
    with Simulation({"a": table.rename_axis("id").reset_index()}, engine="inline", models="models") as sites:
        model = sites.submit(Train(label="y", holdout=0, l2=0.1, splines=bool(seed % 2)))
    [file] = Path("models/a").iterdir()
    for feature in json.loads(file.read_text())["features"]:
        if any(bounds := feature["encoding"]["bounds"]):
            table[feature["column"]] = table[feature["column"]].clip(*bounds)
    columns = np.column_stack([np.ones(150), table.y, pooled.matrix(table, model.coefficients)])
    assert (columns * np.linalg.pinv(columns, 1e-11).T).sum(axis=1).max() <= 0.8 + 1e-6


def test_a_comparison_does_not_tell_which_rows_differ():
    left, places = np.zeros(ROWS), set()
    right = (np.arange(ROWS) == VICTIM) * 1.0
    for key in (Key.fresh() for _ in range(20)):
        sides = [np.frombuffer(near_copies.encode_rows(key, each), np.uint32)[:ROWS] for each in (left, right)]
        assert len(np.unique(sides[0])) > ROWS - 5
        places.update(np.flatnonzero(sides[0] != sides[1]).tolist())
    assert len(places) > 15


def test_the_seed_follows_from_the_training_rows_alone_and_travels_sealed(monkeypatch):
    seeds, start = [], Trainer.__init__
    monkeypatch.setattr(Trainer, "__init__", lambda *given: (seeds.append(given[2]), start(*given))[1])
    table = mixed_table(0)[["n0", "n2", "y"]]
    for flipped in ("none", "test", "training"):
        y = table.y ^ (table.index == next(iter(table.index[row_sets(table) == flipped]), -1))
        wire = Recording(write({"a": table[["n0"]], "b": table[["n2"]].assign(y=y)}), Train(label="y")).wire
        assert seeds[-1].secret not in wire
    assert seeds[:4] == [seeds[0]] * 4
    assert seeds[4] == seeds[5] != seeds[0]


def test_a_near_copy_is_found_among_many_rare_categories():
    """Rare levels agree on most of the first rows, so ruling their pairs out takes further ranges of rows."""
    b, _ = people()
    first, second = (
        pd.Series(each).map("c{}".format) for each in np.random.default_rng(0).integers(120, size=(2, ROWS))
    )
    flag = edited(first == "c3", first[VICTIM] != "c3")
    sites = {"a": first.to_frame("code"), "b": b[["y"]].assign(other=second, flag=flag)}
    recording = Recording(write(sites), Train(label="y", holdout=0, l2=0.1))
    assert len(recording.of("count_agreements")) > 1
    assert len(recording.result.coefficients) == 240
    assert "b.flag" not in recording.result.coefficients


@pytest.mark.parametrize("other", [2, 10])
def test_sites_with_different_thresholds_agree_on_which_classes_are_rare(other):
    table = mixed_table(0, label="classes")[["n0", "n2", "y"]]
    table.loc[:2, "y"], table.loc[3:5, "y"] = "rare", "scarce"
    files, job = write({"a": table[["y", "n0"]], "b": table[["y", "n2"]]}), Train(label="y", holdout=0, l2=0.01)
    mixed = submit(files, job, policy={"sites": {"b": {"min_count": other}}})
    assert mixed == submit(files, job, policy={"min_count": max(other, 5)})


def test_winsorising_one_copy_does_not_hide_that_it_is_a_near_copy():
    b, _own = people()
    age = pd.Series(np.random.default_rng(0).normal(45, 12, ROWS).round(1), name="age")
    sites = {"a": edited(age, 9999).to_frame(), "b": b, "c": edited(age, age + 1, [9]).to_frame()}
    assert "c.age" not in submit(write(sites), EXACT).coefficients
