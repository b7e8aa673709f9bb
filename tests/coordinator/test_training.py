"""Linear and logistic models across sites, against scikit-learn and certified values."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge

from colonnade import ColonnadeError, Train
from tests.support import pooled
from tests.support.cases import bare, deal, mixed_table, submit, write
from tests.support.marks import slow_except

PENALTIES = [(0, 0), (0, 0.1), (0.02, 0), (1e-6, 0), (0.01, 0.05)]
TOLERANCE = {"squared": 1e-7, "logistic": 1e-4}


def scikit_learn(loss, l1, l2, rows):
    if loss == "logistic" and l1:
        ratio, strength = l1 / (l1 + l2), 1 / (rows * (l1 + l2))
        return LogisticRegression(C=strength, l1_ratio=ratio, solver="saga", tol=1e-7, max_iter=5000, random_state=0)
    if loss == "logistic":
        return LogisticRegression(C=1 / (rows * l2) if l2 else np.inf, tol=1e-10, max_iter=10_000)
    if l1:
        return ElasticNet(alpha=l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-12, max_iter=200_000, precompute=True)
    return Ridge(alpha=rows * l2) if l2 else LinearRegression()


def assert_reaches_scikit_learn(table, target, intercept, coefficients, loss, l1=0.0, l2=0.0):
    columns, target = pooled.matrix(table, coefficients), np.asarray(target, float)
    means, scales = columns.mean(axis=0), columns.std(axis=0)
    peer = scikit_learn(loss, l1, l2, len(table)).fit((columns - means) / scales, target)
    slopes = peer.coef_.ravel() / scales
    best = pooled.objective(columns, target, np.ravel(peer.intercept_)[0] - means @ slopes, slopes, loss, l1, l2)
    found = pooled.objective(columns, target, intercept, np.array([*coefficients.values()]), loss, l1, l2)
    assert found <= best * (1 + TOLERANCE[loss])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("l1", "l2"), PENALTIES)
@pytest.mark.parametrize(("label", "loss"), [("numeric", "squared"), ("binary", "logistic")])
@pytest.mark.parametrize("sites", slow_except([2], [1, 2, 5]))
def test_fits_reach_scikit_learns_objective(sites, label, loss, l1, l2):
    table = mixed_table(sites, label=label)
    model = submit(deal(table, sites), Train(label="y", holdout=0, l1=l1, l2=l2))
    assert model.loss == loss
    levels = {
        "n1=(missing)",
        "colour=blue",
        "colour=green",
        "colour=red",
        "answer=yes",
        "answer=no",
        "answer=(missing)",
    }
    assert set(map(bare, model.coefficients)) == {f"n{j}" for j in range(8)} | {"count", "flag"} | levels
    assert_reaches_scikit_learn(table, table.y, model.intercept, model.coefficients, loss, l1, l2)


@pytest.mark.parametrize(("loss", "l1", "l2"), [("logistic", 0, 1 / 569), ("squared", 0, 0), ("squared", 1e-3, 0)])
def test_fits_on_the_correlated_breast_data_reach_scikit_learns_objective(data, loss, l1, l2):
    files = [data / f"fate/breast_hetero_{side}.csv" for side in ("guest", "host")]
    guest, host = (pd.read_csv(file, index_col="id").add_prefix(file.stem[14]) for file in files)
    model = submit(files, Train(label="y", holdout=0, loss=loss, l1=l1, l2=l2))
    coefficients = {f"site.{name[14]}{bare(name)}": value for name, value in model.coefficients.items()}
    assert len(coefficients) == 30
    assert_reaches_scikit_learn(guest.join(host), guest.gy, model.intercept, coefficients, loss, l1, l2)


def test_the_lasso_gives_exact_zeros_where_scikit_learn_does():
    table = mixed_table(3, label="numeric").drop(columns=["colour", "answer"])
    model = submit(deal(table, 3), Train(label="y", holdout=0, l1=1.0))
    columns = pooled.matrix(table, model.coefficients)
    peer = scikit_learn("squared", 1.0, 0, len(table)).fit(columns / columns.std(axis=0), table.y)
    assert [value == 0 for value in model.coefficients.values()] == (peer.coef_ == 0).tolist()
    assert 0 < np.count_nonzero(peer.coef_) < len(peer.coef_)


def test_abalone_over_three_sites_equals_the_closed_form_and_numpy(data):
    table = pd.read_csv(data / "abalone/abalone.csv")
    files = deal(table, 3, label="Rings")
    model = submit(files, Train(label="Rings", holdout=0, features=list(table.columns[1:-1])))
    columns = np.column_stack([np.ones(len(table)), pooled.matrix(table, model.coefficients)])
    found = [model.intercept, *model.coefficients.values()]
    assert found == pytest.approx(np.linalg.solve(columns.T @ columns, columns.T @ table.Rings), rel=1e-6)
    assert found == pytest.approx(np.linalg.lstsq(columns, table.Rings)[0], rel=1e-6)

    # With all three levels of Sex the coefficients are not unique, but the fitted values are.
    model = submit(files, Train(label="Rings", holdout=0))
    columns = np.column_stack([np.ones(len(table)), pooled.matrix(table, model.coefficients)])
    fitted = columns @ [model.intercept, *model.coefficients.values()]
    assert fitted == pytest.approx(columns @ np.linalg.lstsq(columns, table.Rings)[0], abs=1e-6)


@pytest.mark.parametrize(("name", "degree"), [("norris", 1), ("pontius", 2)])
def test_nists_certified_coefficients_are_matched(data, name, degree):
    table = pd.read_csv(data / f"nist/{name}.csv")
    sites = {f"s{power}": table.assign(x=table.x.astype(float) ** power) for power in range(1, degree + 1)}
    model = submit(write(sites), Train(label="y", holdout=0))
    certified = json.loads((data / "nist/certified.json").read_text())[name]["coefficients"]
    assert [model.intercept, *model.coefficients.values()] == pytest.approx(certified, rel=1e-5, abs=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (1e-3, 0), (0, 1e-6)])
def test_collinear_columns_converge_with_modest_coefficients(loss, l1, l2):
    random = np.random.default_rng(0)
    a, b = random.integers(5, size=(2, 20_000))
    near = random.normal(size=20_000)
    table = pd.DataFrame({"a": a, "b": b, "sum": a + b, "copy": a, "near": near})
    table["nearer"] = near + random.normal(0, 0.01, 20_000)
    table["y"] = (a - 2) ** 2 / 2 - b / 2 + near + random.logistic(size=20_000) > 0
    sites = {"p": table[["y", "a", "near"]], "q": table[["b", "copy"]], "r": table[["sum", "nearer"]]}
    model = submit(write(sites, suffix="parquet"), Train(label="y", holdout=0, loss=loss, l1=l1, l2=l2))
    assert max(map(abs, model.coefficients.values())) < 10
    assert_reaches_scikit_learn(table, table.y, model.intercept, model.coefficients, loss, l1, l2)


def test_many_classes_get_one_model_each_against_the_rest():
    table = mixed_table(0, label="classes")
    model = submit(deal(table, 2), Train(label="y", holdout=0, l2=0.01))
    assert list(model.intercept) == ["high", "low", "mid"]
    for name, intercept in model.intercept.items():
        assert_reaches_scikit_learn(table, table.y == name, intercept, model.coefficients[name], "logistic", l2=0.01)


@pytest.mark.parametrize(("low", "high"), [("bad", "good"), (-1, 1), (9, 10), ("a", "B")])
def test_the_positive_class_sorts_last(low, high):
    table = mixed_table(0)[["n0", "y"]]
    model = submit(write({"a": table.assign(y=np.where(table.y, high, low))}), Train(label="y"))
    assert model.positive_class == str(high)
    assert model.coefficients["a.n0"] > 0


def test_values_near_the_largest_float_only_rescale_the_answer():
    table = mixed_table(0, label="numeric")[["n0", "n2", "y"]]
    plain = submit(write({"a": table}), Train(label="y"))
    huge = submit(write({"a": table.assign(n0=table.n0 * 1e300, y=table.y * 1e300)}), Train(label="y"))
    assert huge.coefficients["a.n0"] == pytest.approx(plain.coefficients["a.n0"])
    assert huge.coefficients["a.n2"] == pytest.approx(plain.coefficients["a.n2"] * 1e300)
    assert huge.validation["rmse"] == pytest.approx(plain.validation["rmse"] * 1e300, rel=2e-3)  # The grid's dither.


def test_a_penalty_that_removes_every_column_leaves_the_base_rate():
    table = mixed_table(0)
    model = submit(deal(table, 2), Train(label="y", holdout=0, l1=10))
    assert not any(model.coefficients.values())
    assert model.intercept == pytest.approx(np.log(table.y.mean() / (1 - table.y.mean())), abs=1e-3)


def test_results_do_not_depend_on_the_session_key():
    files = deal(mixed_table(0), 3)
    assert submit(files, Train(label="y")) == submit(files, Train(label="y"))


def test_separable_classes_are_reported_with_the_remedy():
    table = mixed_table(0)[["n0", "n2"]].assign(y=lambda t: t.n0 + t.n2 > 0)
    files = deal(table, 2)
    with pytest.raises(ColonnadeError, match=r"separable.*--l2"):
        submit(files, Train(label="y"))
    assert submit(files, Train(label="y", l2=0.01)).validation["auc"] > 0.99


ROW = np.arange(600)
SURE = ROW < 38


@pytest.mark.parametrize(
    ("columns", "infinite"),
    [
        ({"flag": SURE}, {"flag": 1}),
        ({"debts": np.where(SURE, -1.0 - ROW, 0)}, {"debts": -1}),
        ({"town": np.where(SURE, "Ely", np.where(ROW % 2, "Rye", "York"))}, {"town=Ely": 1}),
        ({"age": np.where(SURE, np.nan, ROW % 50)}, {"age=(missing)": 1}),
        ({"wide": ROW < 150, "narrow": (ROW < 150) & ~SURE}, {"wide": 1, "narrow": -1}),
        ({"odd": ~SURE & (ROW % 2 == 1), "even": ~SURE & (ROW % 2 == 0)}, {"odd": -1, "even": -1, "": 1}),
        ({"flag": ROW < 45}, {}),
        ({"huge": np.where(ROW < 3, 1e5, ROW % 7)}, {}),
    ],
)
def test_a_coefficient_with_no_finite_value_is_shown_as_infinite(cli, columns, infinite):
    table = mixed_table(0)[["n0", "y"]].assign(**columns)
    files = deal(table.assign(y=table.y | SURE), 2)
    result = cli("train", "--label=y", "--holdout=0", "--json", sites=files).json
    assert {bare(each["column"]): each["sign"] for each in result["infinite"]} == infinite
    text = cli("train", "--label=y", "--holdout=0", sites=files).out
    assert (text.count("infinity"), "Converged" in text, "--l2" in text) == (
        len(infinite),
        not infinite,
        bool(infinite),
    )
    assert not submit(files, Train(label="y", holdout=0, l2=0.001)).infinite


def test_beside_an_infinite_coefficient_the_others_are_those_of_the_remaining_rows():
    table = mixed_table(0, label="classes")[["n0", "y"]].assign(flag=SURE)
    table.loc[SURE, "y"] = "mid"
    frame = submit(write({"a": table}), Train(label="y", holdout=0)).to_frame()
    assert frame.loc["a.flag"].to_dict() == {"high": -np.inf, "low": -np.inf, "mid": np.inf}
    peer = LogisticRegression(C=np.inf, tol=1e-9).fit(table[["n0"]][~SURE], table.y[~SURE] == "low")
    assert frame.low["a.n0"] == pytest.approx(peer.coef_.item(), abs=5e-3)


def test_standard_errors_are_withheld_where_rows_come_in_groups():
    table = mixed_table(0, label="numeric")[["n0", "y"]].assign(home=ROW // 6)
    result = submit(write({"a": table}), Train(label="y", group="home"))
    assert result.standard_errors is None
    assert any("no standard errors" in note and "home" in note for note in result.notes)


def test_a_fit_that_did_not_converge_says_so_and_fails(cli):
    cli("train", "--label=y", "--max-rounds=1", sites=deal(mixed_table(0), 3)).fails_with("did not converge")


@pytest.mark.parametrize("name", ["norris", "pontius"])
def test_standard_errors_match_nists_to_four_digits(data, name):
    certified, table = (
        json.loads((data / "nist/certified.json").read_text())[name],
        pd.read_csv(data / f"nist/{name}.csv"),
    )
    sites = {"a": table} | ({"b": pd.DataFrame({"square": table.x**2.0})} if name == "pontius" else {})
    errors = submit(write(sites), Train(label="y", holdout=0)).standard_errors
    assert [errors.intercept, *errors.coefficients.values()] == pytest.approx(
        certified["standard_errors"], rel=2e-5, abs=0
    )


def test_only_unpenalised_coefficients_that_the_columns_determine_have_standard_errors():
    table = mixed_table(0, label="numeric")[["n0", "n2", "colour", "y"]]
    files, columns = deal(table, 2), pd.get_dummies(table.drop(columns="y")).to_numpy(float)
    variance = np.linalg.lstsq(columns, table.y)[1][0] / (len(table) - 5)
    expected = np.sqrt(variance * np.linalg.inv(columns.T @ columns).diagonal())
    errors = submit(files, Train(label="y", holdout=0)).standard_errors
    found = {name.partition(".")[2]: error for name, error in errors.coefficients.items()}
    assert [found.pop("n0"), found.pop("n2")] == pytest.approx(expected[:2])
    assert {errors.intercept, *found.values()} == {None}
    assert submit(files, Train(label="y", l2=0.1)).standard_errors is None


@pytest.mark.parametrize("penalty", ["l1", "l2"])
@pytest.mark.parametrize("label", ["class", "number"])
def test_a_penalty_chosen_on_validation_rows_beats_a_slight_one_and_a_heavy_one(penalty, label):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(500, 80))).add_prefix("x")
    signal = table.x0 + table.x1 + random.logistic(size=500)
    files = deal(table.assign(y=signal > 0 if label == "class" else signal), 2)
    slight, chosen, heavy = (submit(files, Train(label="y", **{penalty: each})) for each in (0.002, "auto", 20))
    loss = "log_loss" if label == "class" else "rmse"
    assert chosen.validation[loss] < min(slight.validation[loss], heavy.validation[loss])
    assert submit(files, Train(label="y", **{penalty: getattr(chosen, penalty)})) == chosen


def test_a_path_holds_the_models_that_its_penalties_give_alone():
    files = deal(mixed_table(0, label="numeric").drop(columns=["colour", "answer"]), 2)
    path = submit(files, Train(label="y", path=6, l2=0.01)).path
    assert not any(abs(value) > 1e-9 for value in path[0].coefficients.values())
    assert any(path[1].coefficients.values())
    for point in path[1::2]:
        assert point.coefficients == pytest.approx(submit(files, Train(label="y", l1=point.l1, l2=0.01)).coefficients)
