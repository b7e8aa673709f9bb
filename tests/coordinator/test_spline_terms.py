"""A feature gets a spline term only if its effect is not linear."""

import numpy as np
import pandas as pd
import pytest

from colonnade import Run
from tests.support.cases import bare, deal, submit


@pytest.mark.parametrize("label", ["class", "number"])
@pytest.mark.parametrize("shape", ["normal", "long tail", "five values"])
def test_a_u_shaped_feature_that_ranks_first_is_not_wasted(shape, label):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(4000, 6))).add_prefix("x")
    signal = 2 * table.x0.round().clip(-2, 2) ** 2 if shape == "five values" else 2 * table.x0**2
    table["x0"] = {"normal": table.x0, "long tail": np.exp(2 * table.x0)}.get(shape, table.x0.round().clip(-2, 2))
    signal = signal.clip(0, 5) + 0.5 * table.x1 + random.logistic(size=4000)
    files = deal(table.assign(y=signal > 2 if label == "class" else signal), 2)
    with_splines, linear = (submit(files, Run(label="y", splines=splines)) for splines in (True, False))
    assert [*map(bare, with_splines.splines)] == [bare(with_splines.ranking[0].feature)] == ["x0"]
    assert (
        with_splines.test["auc"] > linear.test["high"]
        if label == "class"
        else with_splines.test["high"] < linear.test["rmse"]
    )


def test_linear_effects_get_no_spline_term():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 4))).add_prefix("x")
    table["y"] = 3 * table.x0 + table.x1 + np.random.default_rng(1).logistic(size=4000) > 0
    result = submit(deal(table, 2), Run(label="y"))
    assert sorted(map(bare, result.model.coefficients)) == ["x0", "x1"]
