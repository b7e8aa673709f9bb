"""The commands' output, run folders and error messages."""

import json
import shlex
import time
from pathlib import Path

import pandas as pd
import pytest

from colonnade import Simulation
from colonnade.cli import progress
from tests.support.cases import deal, mixed_table, write

TABLE = mixed_table(0)
A, B = TABLE[["y", "n0", "n1"]], TABLE[["y", "n0", "n2"]]
SHARED = "--population=shared"


def test_the_demo_runs_everything_and_its_files_run_again(cli):
    shown = cli("demo", "--engine=inline").out
    for heading in ("Synthetic", "Ranking", "Pruning curve", "Chosen", "untouched test rows", "Best set found"):
        assert heading in shown
    stored = json.loads(Path("colonnade-demo/run/result.json").read_text())
    assert stored["test"]["auc"] > 0.8
    assert {feature.partition(".")[0] for feature in stored["chosen"]} == {"bank", "telecom", "retail"}
    assert cli(*shlex.split(shown.splitlines()[-1])[1:], "--engine=inline", "--json").json == stored


@pytest.mark.slow
def test_a_second_demo_leaves_the_users_edits_alone(cli):
    Path("colonnade-demo").mkdir()
    Path("colonnade-demo/bank.csv").write_text("edited")
    assert cli("demo", "--engine=inline").status == 0
    assert Path("colonnade-demo/bank.csv").read_text() == "edited"
    assert Path("colonnade-demo-2/run/result.json").exists()


def test_json_has_the_documented_keys(cli):
    files = write({"a": A, "b": B})
    ranked = cli("rank", "--label=y", "--top=2", "--criterion=mrmr", "--json", sites=files).json
    assert [list(entry) for entry in ranked["ranking"]] == [["feature", "relevance", "redundancy", "score"]] * 2
    assert ranked["rows"] == pytest.approx(420, abs=40)
    trained = cli("train", "--label=y", "--features=a.n0, n2", "--json", sites=files).json
    assert {"rows", "intercept", "coefficients", "rounds"} <= set(trained)
    assert list(trained["coefficients"]) == ["a.n0", "b.n2"]


def test_run_writes_a_versioned_folder_and_never_replaces_one(cli):
    files = write({"a": A, "b": B})
    result = cli("run", "--label=y", "--out=first", "--json", sites=files).json
    record = json.loads(Path("first/run.json").read_text())
    assert (record["format"], record["sites"]["sites"]) == (2, [str(file.absolute()) for file in files])
    cli("run", "--label=y", "--top=1", "--out=first", sites=files).fails_with("first already exists")
    assert json.loads(Path("first/result.json").read_text()) == result
    for _ in range(2):
        cli("run", "--label=y", sites=files)
    assert len(list(Path("runs").glob("*/summary.txt"))) == len(list(Path("runs").iterdir())) == 2


def test_a_failed_job_leaves_no_folder(cli):
    cli("run", "--label=absent", "--out=result", sites=write({"a": A})).fails_with("absent")
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_prune_takes_the_new_places_of_files_that_have_moved(cli):
    files = deal(mixed_table(0), 2)
    Path("policy.toml").write_text("min_count = 6")
    assert cli("rank", "--label=y", "--out=run", "--policy=policy.toml", sites=files).status == 0
    expected = cli("prune", "run", "--json").json
    moved = files[0].rename("renamed.parquet")
    Path("policy.toml").rename("rules.toml")
    cli("prune", "run").fails_with("policy.toml", "--policy")
    cli("prune", "run", "--policy=rules.toml").fails_with("site s0", "--site")
    cli("prune", "run", "--policy=rules.toml", f"--site={moved}").fails_with("--site NAME=FILE")
    again = cli("prune", "run", "--policy=rules.toml", f"--site=s0={moved}", "--out=again", "--json").json
    assert (again["chosen"], again["test"]) == (expected["chosen"], expected["test"])
    assert cli("predict", "again", "--json").json["rows"] == 600


def test_prune_takes_files_for_sites_that_were_tables_in_memory(cli):
    files = deal(mixed_table(0), 2)
    with Simulation({file.stem: pd.read_parquet(file) for file in files}, engine="inline") as sites:
        sites.save(sites.rank(label="y"), "run")
    cli("prune", "run", sites=files[:1]).fails_with("--site s1=FILE")
    assert cli("prune", "run", "--json", sites=files).json["chosen"]


@pytest.mark.parametrize(("content", "words"), [("{", "damaged"), ('{"format": 99}', "newer"), ("[]", "damaged")])
def test_prune_explains_a_folder_that_it_cannot_open(cli, content, words):
    cli("rank", "--label=y", "--out=ranked", sites=write({"a": A}))
    Path("ranked/run.json").write_text(content)
    cli("prune", "ranked").fails_with("ranked", words)


@pytest.mark.parametrize(
    ("second", "arguments", "words"),
    [
        (B, ["run", "--label=z"], ["a, b", "'z'", "--label"]),
        (B, ["run", "--label=y", "--id=key"], ["site a", "'key'", "--id"]),
        (B.set_axis(B.index + 1000), ["run", "--label=y", SHARED], ["a, b", "no ID is shared", "--id"]),
        (pd.concat([B, B[:2]]), ["run", "--label=y"], ["site b", "'id'", "repeated", "one row for each"]),
        (B.assign(y=B.y.where(B.index > 0, 1 - B.y)), ["run", "--label=y"], ["'y'", "sites a and b", "agree"]),
        (B.assign(z=1), ["run", "--label=z"], ["site b", "'z'", "one value", "--label"]),
        (B[:100], ["run", "--label=y", SHARED], ["site a", "too few rows", "--holdout"]),
        (B, ["train", "--label=y", "--features=n22"], ["unknown feature 'n22'", "'n2'"]),
        (B, ["train", "--label=y", "--features=n0"], ["ambiguous", "a.n0 or b.n0"]),
        (B, ["train", "--label=y", "--features="], ["--features"]),
        (B, ["train", "--label=n2", "--loss=logistic"], ["'n2'", "--loss squared"]),
        (B.assign(z=TABLE.colour), ["rank", "--label=z", "--task=regression"], ["site b", "'z' is text"]),
        (B.assign(k=1), ["train", "--label=y", "--features=k"], ["b.k", "constant"]),
        (B.assign(t=TABLE.colour, **{"t=red": B.n2}), ["train", "--label=y", "--l2=1"], ["b.t=red", "rename"]),
        (B.assign(y=B.y.where(B.index < 100)), ["run", "--label=y", SHARED], ["too few rows", "500 rows had no label"]),
        (B, ["rank", "--label=id"], ["both the ID and the label"]),
        (B, ["run", "--label=y", "--holdout=0"], ["--holdout"]),
        (B, ["rank", "--label=y", "--holdout=nan"], ["--holdout"]),
        (B, ["rank", "--label=y", "--top=0"], ["--top"]),
        (B, ["rank", "--label=y", "--bins=300"], ["--bins"]),
        (B, ["train", "--label=y", "--l2=-1"], ["--l2"]),
        (B, ["rank"], ["--label"]),
        (B, ["rank", "--label=y", "--site=absent.csv"], ["site absent", "no file", "--site"]),
        (B, ["rank", "--label=y", "--site=a.csv"], ["two sites", "rename"]),
        (B, ["run", "--label=y", "--capacity=x=1"], ["--catalog"]),
    ],
)
def test_bad_input_gets_one_line_with_the_cause_and_the_remedy(cli, second, arguments, words):
    cli(*arguments, sites=write({"a": A, "b": second})).fails_with(*words)


def test_an_unknown_feature_in_a_catalog_is_named(cli):
    Path("c.csv").write_text("feature,cost\nn1,1\nsalary,1\n")
    outcome = cli("run", "--label=y", "--catalog=c.csv", "--capacity=cost=1", sites=write({"a": A}))
    outcome.fails_with("unknown feature 'salary'")


def test_a_long_step_shows_in_a_log(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0.01)
    with progress.progress_display() as show:
        for state, line in [(("Ranking", 3, 1000), "Ranking: 3 of 1,000"), (("Selecting", 0, 0), "Selecting")]:
            show(*state)
            assert any(time.sleep(0.02) or line in capsys.readouterr().err.splitlines() for _ in range(500))


def test_names_reach_the_terminal_as_text(cli):
    table = A.rename(columns={"n0": "[red]\x1b[2J{x}"})
    shown = cli("train", "--label=y", sites=deal(table, 1)).out
    assert r"[red]\x1b[2J{x}" in shown
    assert "\x1b" not in shown
