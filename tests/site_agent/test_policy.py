"""What a site's policy lets out: columns, labels, rare categories and the cap on model columns."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from colonnade import ColonnadeError, Rank, Train
from colonnade.engines.hosting import InlineTransport
from coordinator.api.progress import quiet
from coordinator.execute import execute
from coordinator.linear import design
from coordinator.rows.alignment import align
from coordinator.sites import Sites
from optimizer.losses import SQUARED
from site_agent.governance.policy import Policy, Rules
from site_agent.linear.encoding import Encoding
from tests.support.agents import site_with
from tests.support.cases import deal, mixed_table, submit, write
from tests.support.recording import Recording


def with_policy(text):
    Path("policy.toml").write_text(text)
    return {"policy": "policy.toml"}


def test_a_column_cannot_be_exported_by_calling_it_the_label():
    with pytest.raises(ColonnadeError, match="site a: the policy does not permit 'n0' as a label"):
        execute(Rank(label="n0"), site_with(), quiet)


@pytest.mark.parametrize("label", ["n0", "absent"])
def test_a_refused_label_does_not_tell_whether_there_is_such_a_column(label):
    with pytest.raises(ColonnadeError, match=f"the policy does not permit '{label}' as a label"):
        execute(Rank(label=label), site_with(columns=["n1"]), quiet)


def test_a_name_in_the_policy_does_not_cover_a_look_alike():
    table = mixed_table(0)[["y", "n0", "n1", "n2", "n3"]].set_axis(["y", "Y", "x[1]", "x1", "X[1]"], axis=1)
    [file] = write({"a": table})
    site = InlineTransport({"a": Policy(file, "id", ["y"], ["x[1]"])})
    assert [entry.feature for entry in execute(Rank(label="y"), site, quiet).ranking] == ["a.x[1]"]
    with pytest.raises(ColonnadeError, match="does not permit 'Y'"):
        execute(Rank(label="Y"), site, quiet)


def test_a_column_that_is_not_offered_is_refused_by_site_rule_and_name():
    with pytest.raises(ColonnadeError, match=r"'a.n0': site a does not offer it \(columns\)"):
        execute(Train(label="y", features=["a.n0"]), site_with(columns=["c*"]), quiet)


def test_a_sites_errors_do_not_name_its_file():
    Path("project-x.csv").write_text("key,y\n1,0\n")
    with pytest.raises(ColonnadeError, match="the site's file has no header") as error:
        execute(Rank(label="y"), InlineTransport({"a": Policy(Path("project-x.csv"), "id", ["y"])}), quiet)
    assert "project" not in str(error.value)


def test_only_offered_columns_are_ranked():
    result = execute(Rank(label="y"), site_with(columns=["c*", "n3"]), quiet)
    assert {entry.feature for entry in result.ranking} == {"a.colour", "a.count", "a.n3"}


def test_the_names_of_rare_categories_and_classes_stay_home():
    table = mixed_table(0, label="classes")[["colour", "y"]]
    table.loc[:3, "colour"], table.loc[4:7, "colour"], table.loc[10:12, "y"] = "vermilion", "ultramarine", "exceptional"
    recording = Recording(write({"a": table}), Train(label="y", holdout=0, l2=0.1))
    assert list(recording.result.coefficients["low"]) == [f"a.colour={c}" for c in ("blue", "green", "red", "other")]
    assert not any(name in recording.wire for name in (b"vermilion", b"ultramarine", b"exceptional"))


def test_a_few_rows_of_a_rare_class_are_not_the_remainder_of_the_other_classes():
    table = mixed_table(0, label="classes")[["n0", "y"]]
    table.loc[0, "y"] = "exceptional"
    [encoded] = Recording(write({"a": table}), Train(label="y", holdout=0, l2=0.1)).of("encode")
    assert sum(target.mean for target in encoded.replies["a"].encoded.targets) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize(
    ("values", "columns"),
    [
        ([1] * 4 + [0] * 596, []),
        ([1] * 5 + [0] * 595, ["a.x"]),
        (["yes"] * 4 + ["no"] * 596, []),
        ([1] * 4 + [np.nan] * 96 + [0] * 500, ["a.x=(missing)"]),
        ([np.nan] * 4 + [*range(596)], ["a.x"]),
        (["odd"] * 2 + ["p"] * 298 + ["q"] * 300, ["a.x=p"]),
    ],
)
def test_no_model_column_or_sum_of_a_features_columns_singles_out_a_few_rows(values, columns):
    table = mixed_table(0)[["n0", "y"]].assign(x=values)
    model = submit(write({"a": table}), Train(label="y", holdout=0, l2=0.1))
    assert list(model.coefficients) == ["a.n0", *columns]
    assert any("a.x" in note for note in model.notes) == (values[4] != 1)


def test_a_label_with_a_few_positives_is_not_modelled():
    table = mixed_table(0)[["n0"]].assign(y=lambda t: t.index < 4)
    with pytest.raises(ColonnadeError, match="'y' needs two values with 5 training rows"):
        submit(write({"a": table}), Train(label="y", holdout=0, loss="squared"))


def wide_sites():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 22))).add_prefix("x")
    return deal(table.rename(columns={"x0": "y"}), 3)


def test_model_columns_over_all_sites_are_at_most_a_third_of_the_rows():
    files = wide_sites()
    with pytest.raises(ColonnadeError, match="needs 21 model columns, and the policy allows 20"):
        submit(files, Train(label="y", holdout=0))
    assert len(submit(files, Train(label="y", holdout=0), **with_policy("rows_per_column = 2")).coefficients) == 21


def test_the_cap_counts_every_model_of_a_job():
    transport = InlineTransport({file.stem: Policy(file, "id", ["y"]) for file in wide_sites()})
    federation = align(Sites(transport, quiet), Train(label="y", holdout=0))
    first, second = federation.features.offered[:11], federation.features.offered[11:]
    design.build(federation, design.survey(federation, first), first, SQUARED)
    with pytest.raises(ColonnadeError, match="needs 21 model columns"):
        design.build(federation, design.survey(federation, second), second, SQUARED)


@pytest.mark.parametrize(
    ("text", "words"),
    [("min_row = 3", "unknown key 'min_row'"), ("min_rows = 0", "1 or more"), ("min_rows = ", "not TOML")],
)
def test_a_mistake_in_the_policy_is_refused(text, words):
    with pytest.raises(ColonnadeError, match=words):
        submit(wide_sites(), Rank(label="y"), **with_policy(text))


@pytest.mark.parametrize("models", [None, "models"])
def test_a_section_that_names_no_site_is_refused(models):
    with pytest.raises(ColonnadeError, match=r"\[sites.s9\], and the sites are s0, s1, s2"):
        submit(wide_sites(), Rank(label="y", holdout=0), models=models, **with_policy("[sites.s9]\nmin_rows = 100"))


def test_a_section_applies_to_its_site_in_any_letter_case():
    with pytest.raises(ColonnadeError, match=r"^site s1: too few rows[^(]*\(min_rows\)[^(]*$"):
        submit(wide_sites(), Rank(label="y", holdout=0), **with_policy("[sites.S1]\nmin_rows = 100"))


@pytest.mark.parametrize("seed", range(30))
def test_no_sum_of_a_splines_columns_singles_out_a_few_rows(seed):
    random = np.random.default_rng(seed)
    counts = random.choice([1, 2, 3, 60, 200], size=random.integers(3, 9))
    values = np.sort(random.normal(size=len(counts)))
    column = np.repeat(values, counts)
    encoding = Encoding.of_spline(column, Rules())
    assert not {knot for term in encoding.terms for knot in term.piece} & {*values}
    basis = np.column_stack([np.ones(len(values)), values, *encoding.apply(values)])
    for size in range(1, 5):
        for few in map(list, itertools.combinations(range(len(values)), size)):
            if counts[few].sum() < 5 and encoding.terms:
                assert np.linalg.matrix_rank(np.delete(basis, few, axis=0)) == np.linalg.matrix_rank(basis)
