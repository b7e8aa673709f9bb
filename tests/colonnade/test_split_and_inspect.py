"""The commands that prepare a table: `split` and `site inspect`."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

from colonnade import split
from site_agent.reading import delimited
from tests.support.cases import mixed_table, write
from tests.support.tables import at, values

TABLE = mixed_table(0)
FLAT = TABLE.assign(day=pd.date_range("2020-01-01", periods=600), zone=lambda t: t.colour.str[0] + "7")
FLAT = FLAT.rename_axis("id").reset_index()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_split_deals_each_column_once_and_numbers_the_rows(cli, suffix):
    table = TABLE.assign(note=lambda t: t.colour + ', "so"')
    getattr(table, f"to_{suffix}")(f"all.{suffix}", index=False)
    files = cli("split", f"all.{suffix}", "--label=y", "--sites=3", "--out=sites", "--json").json["sites"]
    parts = [getattr(pd, f"read_{suffix}")(file).set_index(["id", "y"]) for file in files]
    assert sorted(len(part.columns) for part in parts) == [4, 4, 5]
    whole = pd.concat(parts, axis=1).reset_index()
    assert whole.id.tolist() == list(range(1, 601))
    pd.testing.assert_frame_equal(whole[table.columns], table)


def test_split_keeps_a_named_id_and_what_decimal_commas_meant(cli):
    Path("all.csv").write_text("key;y;a;b\n007;0;0,5;1.200\n8;1;2;900\n")
    shown = cli("split", "all.csv", "--label=y", "--sites=2", "--id=key", "--out=my sites").out
    assert Path("my sites/site2.csv").read_text() == "key,y,b\n007,0,1200\n8,1,900\n"
    assert shlex.split(shown.splitlines()[-1])[3::2] == ["my sites/site1.csv", "my sites/site2.csv", "y", "key"]


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--sites=3", "2 features"),
        ("--sites=0", "--sites"),
        ("--label=z", "'z'"),
        ("--id=k", "'k'"),
        ("--id=y", "both"),
    ],
)
def test_split_explains_bad_input(cli, option, words):
    TABLE[["y", "n0", "n1"]].to_csv("all.csv", index=False)
    cli("split", "all.csv", "--label=y", "--sites=2", "--out=sites", option).fails_with(words)
    assert not Path("sites").exists()


def test_inspect_shows_how_each_column_is_read_and_what_is_offered(cli):
    FLAT.assign(secret=1, slip=[*range(599), "oops"]).to_csv("bank.csv", sep=";", decimal=",", index=False)
    Path("policy.toml").write_text('data = "bank.csv"\nid = "id"\nlabels = ["y"]\ncolumns = ["n1", "day", "answer"]')
    found = cli("site", "inspect", "--policy=policy.toml", "--json").json
    columns = {each["name"]: [each[key] for key in ("kind", "missing", "role")] for each in found["columns"]}
    assert found["layout"] == "text separated by semicolons, with decimal commas"
    assert [columns[name] for name in ("id", "y", "n1", "day", "answer", "secret", "slip")] == [
        ["id", 0, "id"],
        ["number", 0, "label"],
        ["number", TABLE.n1.isna().sum(), "offered"],
        ["date", 0, "offered"],
        ["text", TABLE.answer.isna().sum(), "offered"],
        ["number", 0, "withheld"],
        ["unclear", 0, "withheld"],
    ]
    outcome = cli("site", "inspect", "bank.csv")
    assert "2020-01-01 to 2021-08-22" in outcome.out
    assert (outcome.status, "'slip' is over 95% numbers" in outcome.err) == (1, True)


def test_split_keeps_the_cells_of_a_large_file_as_they_are(monkeypatch):
    monkeypatch.setattr(delimited, "_LARGE", 0)
    Path("t.csv").write_text("id,y,x\n" + "".join(f"{row},1,1.50\n" for row in range(1, 99)) + "0099,0,2\n")
    [file] = split("t.csv", label="y", sites=1, out="sites")
    assert file.read_text() == Path("t.csv").read_text()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_split_writes_dates_that_need_no_format(suffix):
    [file] = write({"t": pd.DataFrame({"y": [0, 1], "x": ["700102", "700203"]})}, suffix=suffix)
    [site] = split(file, label="y", sites=1, out="sites", date_format="%y%m%d")
    assert values(at(site), "x") == [1, 33]
