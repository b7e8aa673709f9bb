"""The Python API: data frames as sites, saved runs, and results in a notebook."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import colonnade
from colonnade import ColonnadeError, Rank, Simulation
from site_agent.rows import alignment
from tests.support import pooled
from tests.support.cases import mixed_table, row_sets, submit, write

TABLE = mixed_table(0).rename_axis("id")
SITES = {"a": TABLE[["y", "n0", "n1", "colour"]], "b": TABLE[["n2", "answer", "flag"]]}
FORMS = {
    "index": lambda frame: frame,
    "column": lambda frame: frame.reset_index().iloc[::-1],
    "objects": lambda frame: frame.reset_index().astype(object),
    "mixed objects": lambda frame: frame.astype(object).assign(
        **{frame.columns[0]: lambda t: [str(t.iloc[0, 0]), *t.iloc[1:, 0]]}
    ),
    "categories": lambda frame: frame.astype({name: "category" for name in frame if name in ("colour", "answer", "y")}),
    "nullable": lambda frame: frame.reset_index().convert_dtypes(),
    "polars": lambda frame: pl.from_pandas(frame.reset_index()),
    "polars categories": lambda frame: pl.from_pandas(frame.reset_index()).with_columns(
        pl.col(pl.String).cast(pl.Categorical)
    ),
    "arrow": lambda frame: pa.table(frame.reset_index()),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_frame_gives_what_its_file_gives(form):
    frames = {name: FORMS[form](frame) for name, frame in SITES.items()}
    assert Simulation(frames, engine="inline").rank(label="y") == submit(write(SITES), Rank(label="y"))


def test_columns_may_be_numbered():
    values = np.random.default_rng(0).normal(size=(300, 3))
    frame = pd.DataFrame(np.column_stack([np.arange(300), values, values @ [1, 2, 3]]))
    model = Simulation([frame[[0, 1, 4]], frame[[0, 2, 3]]], id=0, engine="inline").train(
        label=4, features=frame.columns[1:4]
    )
    assert model.to_frame().coefficient.to_dict() == pytest.approx(
        {"(intercept)": 0, "site1.1": 1, "site2.2": 2, "site2.3": 3}, abs=1e-6
    )


def test_sites_keep_their_tables_until_a_file_changes(monkeypatch):
    opened, open_table = [], alignment.open_table
    monkeypatch.setattr(
        alignment, "open_table", lambda file, *rest, **more: opened.append(file.stem) or open_table(file, *rest, **more)
    )
    sites = Simulation(write(SITES), engine="inline")
    assert sites.rank(label="y", holdout=0).rows == sites.train(label="y", holdout=0, l2=1).rows == 600
    write({"b": SITES["b"][:500]})
    assert sites.rank(label="y", holdout=0).alignment.sites[1].known == 500
    assert opened == ["a", "b", "b"]


def test_a_run_can_be_saved_reviewed_pruned_and_used_without_the_command_line():
    sites = Simulation(SITES, engine="inline", policy={"min_count": 6})
    sites.save(result := sites.run(label="y", baseline=["n1"]), "first")
    folder = colonnade.load("first")
    assert folder.result == result
    Path("first/review.csv").write_text("feature,decision\na.n0,drop\n")
    assert "a.n0" in {*result.chosen} - {*sites.submit(folder.pruning(l2=0.1)).chosen}

    new = mixed_table(1).rename_axis("id")
    scored = sites.predict(result, {name: new[[*frame]] for name, frame in SITES.items()})
    assert scored.to_frame().score.to_numpy() == pytest.approx(
        pooled.scores(new, vars(result.model), TABLE[row_sets(TABLE) == "training"])
    )
    assert colonnade.compare(scored, new).metrics["accuracy"] == np.mean((scored.scores[0] > 0) == new.y)
    later = Simulation(SITES, engine="inline", models=folder.models)
    assert later.predict(folder.model("baseline")).rows == 600


def test_results_are_frames_and_show_in_a_notebook_with_names_as_text():
    table = TABLE.rename(columns={"n0": "<script>"}).assign(twin=TABLE.n0)
    sites = Simulation([table], engine="inline")
    run, chosen = sites.run(label="y"), sites.select(label="y", budget=colonnade.Budget(None, {"features": 2}))
    assert list(run.to_frame()) == ["feature", "relevance", "redundancy", "score"]
    assert run.to_frame("curve")["validation.auc"].tolist() == [point.validation["auc"] for point in run.curve]
    assert run.to_frame("groups").iloc[0].tolist()[:2] == ["site1.<script>", "site1.twin"]
    assert len(chosen.to_frame()) == 2
    for result in (run, run.model, chosen, sites.train(label="y", l2=1), colonnade.inspect(table)):
        assert "&lt;script&gt;" in result._repr_html_()
        assert "<script>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("sites", "settings", "words"),
    [
        (TABLE, {}, "a list or a dict"),
        ([np.zeros((3, 3))], {}, "not ndarray"),
        ({"../up": TABLE}, {}, "cannot name a site"),
        ([TABLE], {"id": {"bank": "id"}}, "the sites are site1"),
        ([TABLE.rename_axis(None)], {}, "no header with a column 'id'"),
        ([TABLE], {"policy": {"min_cuont": 3}}, "did you mean 'min_count'"),
    ],
)
def test_a_mistake_in_the_sites_is_explained(sites, settings, words):
    with pytest.raises(ColonnadeError, match=words):
        Simulation(sites, engine="inline", **settings).rank(label="y")


def test_importing_loads_nothing_heavy_and_using_changes_no_global_state():
    script = """
import json, logging, os, signal, sys, warnings
def state():
    return dict(os.environ), [*sys.path], logging.root.level, [*logging.root.handlers], signal.getsignal(2), os.getcwd()
before, filters, modules = state(), [*warnings.filters], {*sys.modules}
import colonnade
assert filters == warnings.filters
print(json.dumps(sorted({*sys.modules} - modules - {"typing", "_typing", "typing.io", "typing.re"})))
from colonnade import *
assert state() == before
"""
    loaded = json.loads(subprocess.check_output([sys.executable, "-P", "-c", script]))
    assert {name.partition(".")[0] for name in loaded} <= {"colonnade", *sys.stdlib_module_names}


def test_numbered_columns_can_be_split_and_inspected():
    frame = TABLE.reset_index().set_axis(range(14), axis=1)
    assert len(colonnade.split(frame, id=0, label=13, sites=2, out="sites")) == 2
    assert colonnade.inspect(frame, id=0, label=13).columns[13].role == "label"
