"""Selection with gains, storage and variants that the sites measure."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score

from colonnade import Budget, Run, Select, Train, Variant
from tests.support import pooled
from tests.support.cases import bare, deal, mixed_table, submit, write
from tests.support.catalogs import every_set
from tests.support.marks import slow_except
from tests.support.recording import Recording


def near_copies(seed, signals=4, copies=3, rows=3000):
    """Each signal is sold at several prices and qualities, and a cheap copy can be as good as a dear one."""
    random = np.random.default_rng(seed)
    factors = random.standard_normal((signals, rows)) + 0.3 * random.standard_normal(rows)
    noises = random.choice([0.05, 0.1, 0.3, 0.7], (signals, copies))
    columns = {
        f"x{s}_{c}": factors[s] + noises[s, c] * random.standard_normal(rows) for s, c in np.ndindex(noises.shape)
    }
    label = random.uniform(0.3, 1.5, signals) * random.choice([-1, 1], signals) @ factors + random.standard_normal(rows)
    costs = {name: {"money": int(random.integers(1, 30)), "disk": int(random.integers(1, 9))} for name in columns}
    return pd.DataFrame(columns).assign(y=label), costs


def explainer(table):
    correlations = table.corr()

    @cache
    def explained(names):
        with_label = correlations.loc[list(names), "y"].to_numpy()
        return with_label @ np.linalg.solve(correlations.loc[list(names), list(names)].to_numpy(), with_label)

    return lambda rows: explained(tuple(sorted({row.feature.rpartition(".")[2] for row in rows} & {*table})))


@pytest.mark.parametrize("seed", slow_except([0], range(6)))
def test_the_chosen_set_explains_99_percent_of_what_the_best_affordable_one_does(seed):
    table, costs = near_copies(seed)
    catalog = [
        Variant(name, cost, requires=["fee"] if seed % 2 and name[-1] == "0" else []) for name, cost in costs.items()
    ]
    catalog += [Variant("fee", {"money": 10, "disk": 0})] * (seed % 2)
    sets, explained, files = every_set(catalog), explainer(table), deal(table, 3)
    for capacities in ({"money": 15}, {"money": 30, "disk": 12}, {"money": 60, "disk": 16}, {"money": 150}):
        result = submit(files, Select(label="y", holdout=0, budget=Budget(catalog, capacities)))
        best = max(explained(each.rows) for each in sets if each.within(capacities))
        assert all(result.usage[name] <= most for name, most in capacities.items())
        assert result.search.explained == pytest.approx(explained(result.selected), abs=1e-4)
        assert result.search.explained >= 0.99 * best
        assert sum(row.gain for row in result.selected) == pytest.approx(result.gain)


def test_a_cheap_near_copy_is_found_among_more_candidates_than_the_policy_lets_a_model_hold():
    random = np.random.default_rng(0)
    factors = random.standard_normal((3, 450))
    table = pd.DataFrame(random.standard_normal((450, 200))).add_prefix("noise")
    # The strongest signal has more dear copies than the shortlist has room.
    copies = {f"dear0_{k}": factors[0] for k in range(160)} | {f"dear{s}": factors[s] for s in (1, 2)}
    copies |= {f"cheap{s}": factors[s] for s in range(3)}
    table = table.join(pd.DataFrame({name: each + 0.1 * random.standard_normal(450) for name, each in copies.items()}))
    table["y"] = [1.5, 1, 1] @ factors + 0.5 * random.standard_normal(450)
    catalog = [Variant(name, {"money": 10 if "dear" in name else 3}) for name in table if name != "y"]
    result = submit(deal(table, 3), Select(label="y", holdout=0, budget=Budget(catalog, {"money": 10})))
    assert {bare(row.feature) for row in result.selected} == {"cheap0", "cheap1", "cheap2"}
    assert "shortlist of 150 of the 365" in result.notes[0]


def test_what_is_proven_is_kept_apart_from_what_was_searched_and_validation_confirms_it(cli):
    table, _ = near_copies(0, signals=2)
    table = table.assign(y=table.y > 0)
    files = deal(table, 2)
    result = cli("select", "--label=y", "--capacity=features=2", "--curve=features", "--json", sites=files).json
    signals = [{bare(row["feature"])[:2] for row in each["selected"]} for each in (result, result["search"]["start"])]
    assert list(map(len, signals)) == [2, 1]
    assert result["validation"]["auc"] > result["search"]["start"]["validation"]["auc"]
    assert result["search"]["start_sum"] > result["search"]["start"]["gain"] < result["gain"]
    assert (result["gap"], {point["best"]["gap"] for point in result["curves"]["features"]}) == (0, {None})
    gains = [point["best"]["gain"] for point in result["curves"]["features"]]
    assert gains == sorted(gains)
    columns = table[[bare(row["feature"]) for row in result["selected"]]]
    pooled_auc = roc_auc_score(table.y, LogisticRegression().fit(columns, table.y).decision_function(columns))
    assert result["validation"]["auc"] == pytest.approx(pooled_auc, abs=3 * result["validation"]["standard_error"])
    shown = cli("select", "--label=y", "--capacity=features=2", sites=files).out
    assert all(words in shown for words in ("Searched:", "not proven best", "Proven:", "Validation rows: AUC"))


def test_what_ifs_on_measured_gains_agree_with_brute_force():
    table, costs = near_copies(1, signals=3)
    catalog, explained = [Variant(name, cost) for name, cost in costs.items()], explainer(table)
    questions = {"least": ["money"], "trade": ["money", "disk"], "target": 0.5, "why": list(costs), "points": 5}
    result = submit(deal(table, 2), Select(label="y", holdout=0, budget=Budget(catalog, {"money": 40}, **questions)))
    sets = every_set(catalog)
    bits = [-np.log2((1 - explained(each.rows)) * 2999 / (2999 - len(each.rows))) / 2 for each in sets]
    enough = [each for each, gain in zip(sets, bits, strict=True) if gain >= 0.5]
    assert result.least["money"].usage["money"] == min(each.usage["money"] for each in enough)
    assert result.trade.points[-1].usage["disk"] == min(each.usage["disk"] for each in enough)
    for forced in result.why:
        gains = [g for s, g in zip(sets, bits, strict=True) if s.has(bare(forced.feature)) and s.within({"money": 40})]
        assert result.gain - forced.gain_lost == pytest.approx(max(gains), abs=1e-3)


def test_summed_gains_are_each_features_relevance(cli):
    table = mixed_table(0)
    files = write({"a": table[["y", "n0", "n3"]], "b": table[["n1", "n2"]]})
    Path("catalog.csv").write_text(
        "feature,Cost,gain,requires\nn0,2,,\na.n3,2,,\nN1,1,,fee\nb.n2,1,0.001,fee\nfee,1,,\n"
    )
    arguments = "--catalog=catalog.csv", "--capacity=cost=4", "--label=y", "--holdout=0", "--gains=summed", "--json"
    result = cli("select", *arguments, sites=files).json
    assert [row["feature"] for row in result["selected"]] == ["a.n0", "b.n1", "fee"]
    worth = [pooled.information(pooled.bins_of(table[name]), table.y, "corrected") for name in ("n0", "n1")]
    assert (result["gain"], result["usage"], result["gap"]) == (pytest.approx(sum(worth)), {"Cost": 4}, 0)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_without_a_catalog_the_sites_report_each_columns_storage(cli, suffix):
    numbers = np.random.default_rng(0).standard_normal((6, 600))
    columns = {"real": numbers[0], "half": (numbers[1] * 8).round() / 8, "wide": (numbers[2] * 1e6).round()}
    columns |= {"short": (numbers[3] * 1000).round(), "flag": numbers[4] > 0}
    table = pd.DataFrame(columns).assign(word=np.where(numbers[5] > 0, "sí!", "nope"), y=numbers.sum(axis=0))
    files = deal(table, 2, suffix=suffix)
    result = cli("select", "--label=y", "--capacity=bytes=1kB", "--json", sites=files).json
    sizes = {bare(row["feature"]): row["costs"]["bytes"] for row in result["selected"]}
    assert sizes == {"real": 8, "half": 4, "wide": 4, "short": 2, "flag": 1, "word": 4}
    tight = cli("select", "--label=y", "--capacity=bytes=3", "--json", sites=files).json
    assert {bare(row["feature"]) for row in tight["selected"]} == {"short", "flag"}


def test_a_quantised_variant_is_measured_at_its_site_and_the_model_uses_it(cli):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.standard_normal((1024, 2)), columns=["p", "q"])
    table["y"] = 2 * table.p + table.q + random.standard_normal(1024)
    Path("c.csv").write_text("feature,quantise\np,\np,1\np,3\nq,\nq,1\nq,3\n")
    options = "--catalog=c.csv", "--capacity=bytes=0.5", "--label=y", "--holdout=0", "--l2=0", "--json"
    result = cli("select", *options, sites=write({"a": table[["p", "y"]], "b": table[["q"]]})).json
    assert [(row["feature"], row["variant"]) for row in result["selected"]] == [("a.p", "3bit"), ("b.q", "1bit")]
    coarse = np.column_stack(
        [
            table[k].groupby(pd.qcut(table[k], levels), observed=True).transform("mean")
            for k, levels in (("p", 8), ("q", 2))
        ]
    )
    reference = LinearRegression().fit(coarse, table.y)
    assert result["model"]["coefficients"] == pytest.approx(
        dict(zip(["a.p@3bit", "b.q@1bit"], reference.coef_, strict=True))
    )
    assert result["search"]["explained"] == pytest.approx(reference.score(coarse, table.y), abs=1e-5)


@pytest.mark.parametrize(
    "values",
    [
        [0] * 300 + [1] * 299 + [2],
        [0] * 200 + [1] * 200 + [2] * 198 + [3, 9],
        [*np.linspace(0, 1e-3, 300), *np.linspace(1, 1.001, 299), 0.5],
        ["p"] * 300 + ["q"] * 299 + ["rare"],
    ],
    ids=["one odd number", "two odd numbers", "one between clusters", "a rare category"],
)
def test_no_combination_of_a_columns_variants_singles_out_a_few_rows(values):
    """If one did, the rare rows' label would be fitted exactly."""
    table = pd.DataFrame({"x": values, "y": np.random.default_rng(0).standard_normal(600)})
    table.loc[599, "y"] = 1000
    job = Train(label="y", holdout=0, features=["x", "x@1bit", "x@2bit", "x@8bit"], l2=1e-9)
    covariances, _ = Recording(write({"a": table}), job).cross_products("a", len(table))
    with_label, gram = covariances[-1, :-1], covariances[:-1, :-1]
    assert with_label @ np.linalg.pinv(gram, 1e-7) @ with_label < 0.6


def test_missing_values_take_one_of_a_variants_codes():
    model = submit(deal(mixed_table(0), 1), Train(label="y", holdout=0, features=["n1@1bit"]))
    assert list(model.coefficients) == ["s0.n1@1bit=(missing)"]


def test_a_loose_budget_is_not_spent_on_noise():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(1500, 251))).add_prefix("x").rename(columns={"x0": "y"})
    table["y"] += table.x1 + table.x2
    result = submit(deal(table, 2), Select(label="y", budget=Budget(None, {"features": 250})))
    assert {"x1", "x2"} <= {bare(row.feature) for row in result.selected}
    assert len(result.selected) <= 12  # A third of the useless ones beat the plain chance level.
    assert result.binding == []


def test_likely_slips_in_a_catalog_are_noted():
    catalog = [
        Variant("n0", {}),
        Variant("n0", {}, "int8"),
        Variant("n1", {}, requires=["colours"]),
        Variant("colours", {}),
    ]
    notes = submit(deal(mixed_table(0), 1), Select(label="y", budget=Budget(catalog, {"features": 2}))).notes
    assert ["as for s0.n0" in notes[0], "meant 'colour'" in notes[1]] == [True, True]


def test_a_text_column_in_one_bit_keeps_its_commonest_category():
    table = mixed_table(0)
    model = submit(deal(table, 1), Train(label="y", holdout=0, features=["colour@1bit"]))
    assert list(model.coefficients) == [f"s0.colour@1bit={table.colour.mode()[0]}"]


def test_an_excluded_feature_is_never_measured():
    table = mixed_table(0)[["y", "n0", "n1"]]
    job = Select(label="y", budget=Budget(None, {"features": 2}, exclude=["n0"]))
    recording = Recording(write({"a": table}), job)
    assert [row.feature for row in recording.result.selected] == ["a.n1"]
    assert [list(each.requests["a"].relevance.columns) for each in recording.of("relevance")] == [[1]]


def test_run_selects_within_what_pruning_leaves_of_the_cap():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 120))).add_prefix("x").rename(columns={"x0": "y"})
    table["y"] = table.x1 + table.x2 + 0.1 * table.y
    result = submit(deal(table, 2), Run(label="y", budget=Budget(None, {"features": 2})))
    assert {bare(row.feature) for row in result.selection.selected} == {"x1", "x2"}
    assert result.selection.validation["rmse"] < 0.15


@pytest.mark.slow
def test_the_worked_example_prints_what_the_manual_shows_and_pays_turneys_prices(cli, data):
    page = (Path(__file__).parents[2] / "docs" / "capacity.md").read_text()
    script, commands, shown = (
        re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("python", "sh", "text")
    )
    for name in ("heart_cleveland.csv", "heart_costs.csv"):
        Path(name).symlink_to(data / "costs" / name)
    exec(script, {})
    split, select = (line.split()[1:] for line in commands.splitlines())
    cli(*split)
    assert shown in cli(*select, "--engine=inline").out
    prices = pd.read_csv("heart_costs.csv", index_col="feature")
    for point in cli(*select, "--engine=inline", "--json").json["curves"]["dollars"]:
        tests = prices.loc[[bare(row["feature"]) for row in point["best"]["selected"] if "." in row["feature"]]]
        discounted = tests.group.notna() & tests.group.duplicated()
        assert point["best"]["usage"]["dollars"] == pytest.approx(
            tests.discounted_cost.where(discounted, tests.cost).sum()
        )
