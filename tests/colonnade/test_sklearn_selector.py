"""The scikit-learn feature selector."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from colonnade import FeatureSelector, Rank
from tests.support import pooled
from tests.support.cases import bare, deal, mixed_table, submit

TABLE = mixed_table(0).rename_axis("id")


@parametrize_with_checks([FeatureSelector(2), FeatureSelector(2, criterion="jmi", corrected=False)])
def test_the_selector_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("criterion", ["mrmr", "miq", "jmi", "cmim"])
@pytest.mark.parametrize("label", ["binary", "classes", "numeric"])
def test_the_selector_picks_what_the_sites_do(criterion, label):
    table = mixed_table(2, label=label)
    expected = submit(
        deal(table, 3), Rank(label="y", top=6, holdout=0, criterion=criterion, estimator="plugin")
    ).ranking
    selector = FeatureSelector(6, criterion=criterion, corrected=False).fit(table.drop(columns="y"), table.y)
    assert list(selector.feature_names_in_[selector.order_]) == [bare(entry.feature) for entry in expected]
    assert list(selector.scores_) == [entry.score for entry in expected]


@pytest.mark.parametrize("layout", ["C", "F"])
def test_the_selector_equals_a_plain_mrmr_on_many_rows_and_fits_in_a_pipeline(layout):
    table = mixed_table(0, rows=20_000).drop(columns=["colour", "answer", "count"])
    columns = np.asarray(table.drop(columns="y"), float, order=layout)
    selector = FeatureSelector(5).fit(columns, table.y)
    names, _, redundancy = zip(*pooled.mrmr(table, 5, "corrected"), strict=True)
    assert tuple(table.columns[selector.order_]) == names
    assert selector.redundancy_ == pytest.approx(redundancy, abs=1e-9)
    complete = np.nan_to_num(columns)
    assert make_pipeline(FeatureSelector(3), LogisticRegression()).fit(complete, table.y).score(complete, table.y) > 0.7


def test_the_selector_keeps_each_columns_place_whatever_the_index_names_and_types():
    frame = pd.DataFrame(
        {"Unnamed: 0": TABLE.n7, "day": pd.date_range("2020", periods=600), "band": pd.qcut(TABLE.n3, 4)}, TABLE.index
    )
    frame = frame.assign(month=frame.day.dt.to_period("M"), best=TABLE.n0)
    selector = FeatureSelector(1).set_output(transform="pandas")
    assert list(selector.fit_transform(frame, np.where(TABLE.y, "NA", "EU"))) == ["best"]
