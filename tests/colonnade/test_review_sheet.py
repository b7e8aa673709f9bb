"""The spreadsheet in which a user keeps or drops features."""

import csv
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.support.cases import write
from tests.support.marks import slow_except


@pytest.fixture
def ranked(cli):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(1500, 8))).add_prefix("x")
    table["y"] = 2 * table.x0 + table.x1 + random.logistic(size=1500) > 0
    others = pd.DataFrame({"stand_in": table.x0 + random.normal(0, 0.3, 1500), "leak": table.y})
    assert cli("rank", "--label=y", "--top=4", "--out=run", sites=write({"a": table, "b": others})).status == 0
    return pd.read_csv("run/review.csv", keep_default_na=False, dtype=str)


def marked(sheet, **marks):
    marks = {name.replace("_", ".", 1): mark for name, mark in marks.items()}
    added = pd.DataFrame({"feature": [name for name in marks if name not in set(sheet.feature)]})
    sheet = pd.concat([sheet, added]).fillna("")
    return sheet.assign(decision=sheet.feature.map(marks).fillna(""))


def test_a_dropped_features_stand_in_moves_up_and_a_kept_one_stays(cli, ranked):
    plain = cli("prune", "run", "--json").json
    assert plain["chosen"] == ["a.x0", "a.x1"]
    assert "b.stand_in" not in [entry["feature"] for entry in plain["ranking"]]
    marked(ranked, a_x0="drop", a_x5="keep").to_csv("run/review.csv", index=False)
    result = cli("prune", "run", "--out=second", "--json").json
    assert result["chosen"] == ["a.x5", "b.stand_in", "a.x1"]
    assert cli("prune", "second", "--json").json == result


def test_the_sheet_puts_a_flagged_feature_back(cli, ranked):
    assert ranked.feature[0] == "b.leak"
    assert ranked.remark[0].startswith("flagged")
    marked(ranked, b_leak="keep").to_csv("run/review.csv", index=False)
    assert cli("prune", "run", "--json").json["chosen"] == ["b.leak"]


@pytest.mark.parametrize(
    "way", slow_except(["semicolons", "workbook"], ["semicolons", "tabs", "title", "sorted", "workbook", "elsewhere"])
)
def test_a_sheet_means_the_same_however_it_is_saved(cli, ranked, way):
    sheet, more = marked(ranked, a_x1=" Drop "), []
    if way == "semicolons":
        sheet.replace(r"^0\.", "0,", regex=True).to_csv("run/review.csv", sep=";", index=False, encoding="cp1252")
    elif way == "tabs":
        sheet.rename(columns=str.upper).to_csv("run/review.txt", sep="\t", index=False, encoding="utf-16")
    elif way == "title":
        Path("run/review.csv").write_text("Checked by legal,,\r\n\r\n" + sheet.to_csv(index=False) + ",,,\r\n")
    elif way == "sorted":
        sheet.iloc[::-1, ::-1].to_csv("run/review.csv")
    elif way == "workbook":
        book = openpyxl.load_workbook("run/review.xlsx")
        book.active.cell(2 + list(ranked.feature).index("a.x1"), 2, "DROP")
        book.save("run/review.xlsx")
    else:
        sheet[["feature", "decision"]].to_excel("mine.xlsx", index=False)
        more = ["--sheet=mine.xlsx"]
    assert cli("prune", "run", *more, "--json").json["drop"] == ["a.x1"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("a.x2,maybe", ["row 4", "'maybe'"]),
        (",drop", ["row 4", "no feature"]),
        ("a.x0,drop", ["row 4", "both keep and drop"]),
        ("a.nothing,drop", ["row 4", "unknown feature 'a.nothing'"]),
        ("a.x2,,drop", ["row 4", "under 'rank'"]),
        ("a.x2,drop,1,2", ["row 4", "no name"]),
        ('"a.x2,drop,', ["row 4", "quote"]),
    ],
)
def test_a_damaged_sheet_gets_an_error_with_its_row(cli, ranked, line, words):
    Path("run/review.csv").write_text(f"feature,decision,rank\na.x0,keep,1\n\n{line}\na.x1,,2\n")
    cli("prune", "run").fails_with("review.csv", *words)
    assert not Path("run/pruned").exists()


def test_a_sheet_without_its_header_or_at_odds_with_the_other_is_refused(cli, ranked):
    ranked.drop(columns="decision").to_csv("run/review.csv", index=False)
    cli("prune", "run").fails_with("review.csv", "lacks 'decision'")
    marked(ranked, a_x0="drop").to_csv("run/review.csv", index=False)
    marked(ranked, a_x1="drop").to_excel("run/review.xlsx", index=False)
    cli("prune", "run").fails_with("marked differently", "--sheet")


def test_names_that_look_like_formulas_stay_text_and_come_back_whole(cli):
    random = np.random.default_rng(0)
    names = ["=1+1", "x;=2+2", "10", "<script>"]
    table = pd.DataFrame(random.normal(size=(600, 4)), columns=names).assign(y=lambda t: t.sum(axis=1))
    files = write({"=site": table.iloc[:, [0, 1, 3, 4]], "1": table[["10"]].assign(**{"@copy": table["=1+1"]})})
    cli("rank", "--label=y", "--out=run", sites=files)
    text = Path("run/review.csv").read_text(encoding="utf-8-sig")
    for separator in ",;":
        cells = [cell for row in csv.reader(text.splitlines(), delimiter=separator) for cell in row]
        assert not any(cell.startswith(("=", "+", "@", "1.1")) for cell in cells)
    cells = [cell for row in openpyxl.load_workbook("run/review.xlsx").active for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    sheet = pd.read_csv("run/review.csv", dtype=str)
    sheet.assign(decision="keep").to_csv("run/review.csv", index=False)
    everything = [entry["feature"] for entry in json.loads(Path("run/result.json").read_text())["ranking"]]
    assert cli("prune", "run", "--json").json["keep"] == everything


def test_a_renamed_sheet_is_read_and_a_lost_one_is_missed(cli, ranked):
    for end in ("csv", "xlsx"):
        Path(f"run/review.{end}").unlink()
    cli("prune", "run").fails_with("lost its review sheet")
    marked(ranked, a_x0="drop").to_excel("run/review (1).xlsx")
    assert "0 keep and 1 drop" in cli("prune", "run").err
    marked(ranked, a_x0="keep", x0="drop").to_excel("run/review (1).xlsx")
    cli("prune", "run").fails_with("row", "'x0' is dropped, and a.x0 is kept")


def test_marks_on_a_copied_tab_are_not_passed_over(cli, ranked):
    book = openpyxl.load_workbook("run/review.xlsx")
    book.copy_worksheet(book.active).cell(3, 2, "drop")
    book.save("run/review.xlsx")
    cli("prune", "run").fails_with("review.xlsx", "several tabs")
