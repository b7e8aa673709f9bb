"""A run's conclusion is part of its result, and the text only shows it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import colonnade
from tests.support.cases import write


def sites(label):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 5)), columns=["own", "idle", "new", "u", "v"])
    noise = np.random.default_rng(1).normal(size=3000)
    return write({"a": table[["own", "idle"]].assign(y=label(table) + noise), "b": table[["new", "u", "v"]]})


@pytest.mark.parametrize(
    ("label", "baseline", "action", "features", "difference"),
    [
        (lambda t: t.own + 2 * t.new, [], "use", ["b.new", "a.own"], None),
        (lambda t: t.own + 2 * t.new, ["--baseline=a.own"], "switch", ["b.new", "a.own"], "gain"),
        (lambda t: t.own, ["--baseline=a.*"], "switch", ["a.own"], "unclear"),
        (lambda t: t.own, ["--baseline=a.own"], "stay", ["a.own"], "unclear"),
        (lambda t: 0, ["--baseline=a.own"], "none", [], None),
    ],
)
def test_the_json_holds_the_advice_that_the_text_shows(cli, label, baseline, action, features, difference):
    decision = cli("run", "--label=y", *baseline, "--out=run", "--json", sites=sites(label)).json["decision"]
    assert (decision["action"], decision["features"], decision["test_difference"]) == (action, features, difference)
    assert decision["signal"] == ("none" if action == "none" else "validation_likelihood")
    assert Path("run/summary.txt").read_text().splitlines()[-2:] == [decision["advice"], decision["evidence"]]
    opened = colonnade.load("run").result
    assert opened.decision.action == action
    assert opened.validation.rmse == json.loads(Path("run/result.json").read_text())["validation"]["rmse"]
