import datetime
import uuid
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from colonnade import ColonnadeError, Rank, Train
from site_agent.reading import delimited, unpacking
from site_agent.reading.cells import Text
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table
from tests.cases import mixed_table, submit, write

CLEAN = 'id,price,town\n007,1234.5,Zürich\n8,,"Oslo, NO"\n9,-0.25,\n'


def opened(content, name="t.csv", **parsing):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_table(Path(name), "id", "add it", ParseOptions(**parsing))


def values(table, name):
    [column] = table.read([table.find(name)])
    if isinstance(column, Text):
        return column.names.take(column.codes).to_pylist()
    return [None if np.isnan(value) else value for value in column]


def column(*cells, **parsing):
    rows = "".join(f"{row};{cell}\n" for row, cell in enumerate(cells))
    return values(opened("id;x\n" + rows, **parsing), "x")


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "title": "Export, by id,\n,,\n" + CLEAN,
    "title that spans the table": "Export, by bank, 2024\n" + CLEAN,
    "blank rows": CLEAN.replace("\n8", "\n\n8") + ",,\n\n",
    "short rows": CLEAN.replace("-0.25,", "-0.25"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "header case": CLEAN.replace("id,price", " ID , Price"),
    "look-alikes": CLEAN.replace("ü", "u\u0308").replace(" NO", "\u00a0NO"),
    "comma and space": 'id, price, town\n007, 1234.5, Zürich\n8, ?, "Oslo, NO"\n9, -0.25, \n',
    "tabs": "id\tprice\ttown\n007\t1234.5\tZürich\n8.0\tNULL\tOslo, NO\n9\t-0.25\t\n",
    "decimal commas": "id;price;town\n007;1.234,5;Zürich\n8;NA;Oslo, NO\n9;-0,25;\n",
    "currency": CLEAN.replace("1234.5", '"$1,234.50"').replace("-0.25", "($0.25)"),
    "pandas index": ',id,price,town\n0,007,1234.5,Zürich\n1,8,inf,"Oslo, NO"\n2,9,-0.25,\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(form):
    table = opened(SAVED[form])
    assert len(table.names) == 3
    assert table.ids(table.find("id")).to_pylist() == ["007", "8", "9"]
    assert values(table, "price") == [1234.5, None, -0.25]
    assert values(table, "town") == ["Zürich", "Oslo, NO", ""]


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01-02", "1970-02-13"],
        ["1970-01-02T00:00:00Z", "1970-02-13 00:00"],
        ["02/01/1970", "13/02/1970"],
        ["1/2/1970", "2/13/1970"],
        ["02.01.1970", "13.02.1970"],
        ["2 Jan 1970", "13-Feb-1970"],
        ["January 2, 1970", "Feb 13, 1970"],
    ],
)
def test_dates_are_days_since_1970(cells):
    assert column(*cells, "") == [1, 43, None]


def test_a_month_as_a_spreadsheet_shows_it_is_its_first_day():
    assert column("Jan-70", "FEB-70", "jan-00") == [0, 31, 10_957]
    assert column("Decile-01", "Decile-02") == ["Decile-01", "Decile-02"]


@pytest.mark.parametrize(
    ("start", "every"), [("2021-03-01", "D"), ("2014-01-01", "W"), ("2015-01-01", "MS"), ("1998-01-01", "3D")]
)
def test_a_short_year_that_comes_first_is_never_read_as_the_day(start, every):
    days = pd.date_range(start, periods=120, freq=every)
    with pytest.raises(ColonnadeError, match=r"'x'.*four digits"):
        column(*days.strftime("%y-%m-%d"))
    expected = (days - pd.Timestamp(0)).days.tolist()
    assert column(*days.strftime("%d-%m-%y"), day_first=True if every == "MS" else None) == expected


def test_month_ends_show_where_a_short_year_is_and_a_day_is_not_taken_for_one():
    ends = pd.date_range("2010-01-31", periods=180, freq="ME")
    assert column(*ends.strftime("%d/%m/%y")) == (ends - pd.Timestamp(0)).days.tolist()
    with pytest.raises(ColonnadeError, match="start with a year"):
        column(*ends.strftime("%y-%m-%d"))
    with pytest.raises(ColonnadeError, match="days without a year"):
        column("Jan-30", "Jan-31", "Feb-01")


@pytest.mark.parametrize("rows", ["Ann,WA,34\nBob,ID,unknown\nCy,OR,30\n", "Ann,WA,34,1\nBob,ID,x,x\nCy,ID,30,1\n"])
def test_a_row_of_words_below_another_row_of_data_is_no_header(rows):
    with pytest.raises(ColonnadeError, match="no header"):
        opened(rows)


def test_an_ods_sheet_is_as_large_as_its_filled_cells_reach():
    def row(*cells, repeats=1):
        return f'<table:table-row table:number-rows-repeated="{repeats}">{"".join(cells)}</table:table-row>'

    def saved(*rows):
        with zipfile.ZipFile("made.zip", "w") as book:
            book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            book.writestr("content.xml", f'<table:table table:name="S">{"".join(rows)}</table:table>')
        return opened(Path("made.zip").read_bytes(), "t.ods")

    word = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    gap = '<table:table-cell table:number-columns-repeated="1000"/>'
    rows = row(word("id"), word("x"), gap), row(word("a"), word("1.5"), gap), row(gap, repeats=1_000_000)
    assert values(saved(*rows), "x") == [1.5]
    with pytest.raises(ColonnadeError, match="30,000,000 cells"):
        saved(*rows, row(gap, word("stray")))


def test_what_is_ambiguous_names_the_setting_that_decides_it():
    with pytest.raises(ColonnadeError, match=r"'x'.*day_first"):
        column("02/01/1970", "03/01/1970")
    assert column("02/01/1970", "03/01/1970", day_first=True) == [1, 2]
    with pytest.raises(ColonnadeError, match=r"'x'.*decimal"):
        column("1,234", "5")
    assert column("1,234", "5", decimal=",") == [1.234, 5]
    with pytest.raises(ColonnadeError, match=r"'x' is over 95% numbers.*missing.*text") as error:
        column(*range(30), "refused")
    assert "refused" not in str(error.value)
    assert column(*range(30), "refused", missing=["Refused"]) == [*range(30), None]
    assert column(*range(30), "refused", text=["x"])[-2:] == ["29", "refused"]


def test_one_columns_decimal_commas_explain_anothers_points():
    assert values(opened("id;a;b\n1;0,5;1.200\n2;2,25;900\n"), "b") == [1200, 900]


def test_a_late_decimal_and_long_ids_survive():
    table = opened("id,x\n" + "".join(f"{10**18 + row},{row}\n" for row in range(100_000)) + "1,2.5\n")
    assert values(table, "x")[-2:] == [99_999, 2.5]
    assert table.ids("id")[1].as_py() == "1000000000000000001"


def test_parquet_types_are_read_by_their_meaning():
    columns = {
        "id": [17.0, 1e15, None],
        "flag": [True, False, None],
        "money": [Decimal("1.50"), Decimal(0), None],
        "day": [datetime.date(1970, 1, 3), datetime.date(1969, 12, 31), None],
        "time": [datetime.datetime(1970, 1, 1, 12), datetime.datetime(1970, 1, 2), None],
        "kind": pa.array(["a", "b", None]).dictionary_encode(),
        "nothing": [None] * 3,
        "tags": [[1], [], None],
    }
    pq.write_table(pa.table(columns), "t.parquet")
    table = open_table(Path("t.parquet"), "id", "", ParseOptions())
    assert table.ids("id").to_pylist() == ["17", "1000000000000000", ""]
    assert table.unreadable == ["tags"]
    assert [values(table, name)[:2] for name in table.names[1:]] == [
        [1, 0], [1.5, 0], [2, -1], [0.5, 1], ["a", "b"], [None, None]
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.csv", "", "no header"),
        ("t.csv", "1,secret\n2,secret\n", "no header"),
        ("t.csv", "id,x\n", "no rows"),
        ("t.csv", "id,x,x\n1,secret,3\n", "columns 2 and 3"),
        ("t.csv", "customer,state,pay,more\n1,TX,a,b\n2,ID,secret,secret\n3,OH,c,d\n", "no header"),
        ("t.csv", ",customer,state\n0,a,TX\n1,secret,ID\n2,c,OH\n", "no header"),
        ("t.csv", "secret,ID,52000\nb,TX,41000\nc,ID,3000\n", "no header"),
        ("t.csv", 'id,x\n1,"secret\n2,b\n3,12" pipe\n4,d\n', "stray"),
        ("t.csv", "id,x\n1,secret,extra\n2,b\n3,c\n", "values but no name"),
        ("t.csv", "id,x\n" + "1,a\n" * 99 + "2,secret,extra\n", "more cells than the header"),
        ("t.csv", 'id,x\n1,a\n2,"secret\n3,c\n', "unclosed quote"),
        ("t.csv", "id,x\n1,secret\0\n", "NUL"),
        ("t.parquet", "id,x\n1,secret\n", "damaged"),
        ("t.xlsx", "secret", "damaged"),
    ],
)
def test_a_broken_file_is_explained_without_quoting_a_cell(name, content, words):
    with pytest.raises(ColonnadeError, match=words) as error:
        opened(content, name)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    "spellings",
    [((0, 1), (0.0, 1.0)), ((0, 1), (False, True)), (("no", "yes"), (" No", "YES ")), ((0, 1), ("0,0", "1,0"))],
)
def test_labels_spelled_differently_at_two_sites_agree(spellings):
    table = mixed_table(0)
    first, second = (np.array(pair)[table.y] for pair in spellings)
    files = write({"a": table[["count"]].assign(y=first), "b": table[["flag"]].assign(Y=second)})
    assert submit(files, Rank(label="y", holdout=0)).rows == 600


def test_the_two_exports_of_the_titanic_table_give_one_result(data, cli):
    results = []
    for name in ("titanic3", "titanic_openml"):
        files = cli("split", data / f"messy/{name}.csv", "--label=survived", "--sites=3", "--out", name, "--json")
        results.append(cli("rank", "--label=survived", "--json", sites=files.json["sites"]).json)
    assert results[0]["ranking"] == results[1]["ranking"]
    assert results[0]["alignment"]["shared"] == 1309


@pytest.mark.parametrize(("name", "label"), [("AmesHousing.txt", "SalePrice"), ("bank.csv", "y"), ("hmeq.csv", "BAD")])
def test_messy_real_files_go_through_split_and_run(data, cli, name, label):
    files = cli("split", data / "messy" / name, "--label", label, "--sites=3", "--out=sites", "--json").json["sites"]
    result = cli("run", "--label", label, "--top=15", "--json", sites=files).json
    table = pd.read_csv(data / "messy" / name, sep=None, engine="python")
    assert result["alignment"]["shared"] == len(table)
    assert result["test"]["auc"] > 0.75 if label != "SalePrice" else result["test"]["rmse"] < table[label].std() / 2


def test_a_point_that_may_mark_thousands_is_not_guessed():
    with pytest.raises(ColonnadeError, match="decimal"):
        column("850", "1.234")
    assert column("850", "1.234", decimal=",") == [850, 1234]
    assert column("0.850", "1.234") == [0.85, 1.234]
    assert values(opened('id,tags,x\n1,"1,2","1,234"\n2,none of them,5\n'), "x") == [1234, 5]


def test_far_dates_and_short_years():
    far = [datetime.date(9999, 12, 31), datetime.date(1650, 1, 1)]
    assert column(*far) == [(day - datetime.date(1970, 1, 1)).days for day in far]
    assert column("13-Jan-70", "1/13/00", "13 Jan 71") == [12, 10_969, 377]
    with pytest.raises(ColonnadeError, match="four digits"):
        column("15-Mar-55", "15-Mar-85")


def test_null_is_no_id_and_a_uuid_is_one():
    assert opened("id,x\nNULL,1\nNULL,2\n\\N,3\nNat,4\n").ids("id").to_pylist() == ["", "", "", "Nat"]
    name = uuid.UUID(int=17)
    pq.write_table(pa.table({"id": pa.array([name.bytes, None], pa.uuid())}), "t.parquet")
    assert open_table(Path("t.parquet"), "id", "", ParseOptions()).ids("id").to_pylist() == [str(name), ""]


def test_cells_may_span_lines_and_a_label_named_y_may_hold_y():
    assert values(opened('id,x\n1,"a\nb"\n2,c\n'), "x") == ["a\nb", "c"]
    Path("t.csv").write_text("y,x\nY,1\nN,2\n")
    assert open_table(Path("t.csv"), "y", "", ParseOptions()).rows == 2


def test_numbers_with_many_words_among_them_are_pointed_out():
    table = mixed_table(0)[["n0", "colour", "y"]]
    table["n0"] = table.n0.astype(str).mask(table.index < 60, "unknown")
    [note] = submit(write({"a": table}), Rank(label="y")).notes
    assert note.startswith("a.n0 is read as text")


def test_a_class_that_looks_like_a_missing_number_stays_a_class():
    table = mixed_table(0)[["n0"]].assign(y=["0", "1", "-"] * 150 + ["pending"] * 150)
    model = submit(write({"a": table, "b": table[["n0"]][:450]}), Train(label="y", holdout=0, l2=0.1))
    assert list(model.intercept) == ["-", "0", "1"]


@pytest.mark.parametrize("late", ["2.5", "NA", "n/a", " 3", '"1,200"', "1e999", "word"])
def test_a_large_file_whose_numbers_are_parsed_at_once_reads_like_a_small_one(late, monkeypatch):
    content = "id,x,zip\n" + "".join(f"{row:03},{row},0{row}\n" for row in range(80)) + f",,\n080,{late},7\n"

    def outcome():
        try:
            table = opened(content)
            return table.ids("id"), values(table, "x"), table.keys("zip")
        except ColonnadeError as error:
            return str(error)

    small = outcome()
    monkeypatch.setattr(delimited, "_LARGE", 0)
    assert outcome() == small


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1970-03-04", "25/03/1970"], [62, 83]),
        (["02Jan1970", "13/Feb/1970", "Friday, January 2, 1970", "Feb. 13, 1970"], [1, 43, 1, 43]),
        (["1970-02", "March 1970", "04/1970"], [31, 59, 90]),
        (["01/13/1970, 12:00:00 PM", "1970-01-02 06:00:00 CET"], [12.5, 1.25]),
        (["$(118.89)", "($5.00)", "$ -", "3.50-", "USD 5", "-$4"], [-118.89, -5, 0, -3.5, 5, -4]),
        (["7 kr", "kr. 3", "2 DKK"], [7, 3, 2]),
        (["R$ 2", "3 BRL"], [2, 3]),
    ],
)
def test_more_spellings_of_dates_and_money(cells, expected):
    assert column(*cells) == pytest.approx(expected)


def test_percentages_beside_fractions_and_rows_between_stray_quotes_are_refused():
    with pytest.raises(ColonnadeError, match="percentages and fractions"):
        column("12%", "0.12")
    with pytest.raises(ColonnadeError, match="stray quote in row 3"):
        opened('id,x,y\n1,a,0\n2,"big,1\n3,c,0\n4,5",1\n5,e,0\n')


def test_ids_have_one_spelling_and_a_row_of_totals_has_none():
    ids = opened("id;x\n17,0;1\n1e+05;1\n2020-01-02 00:00:00.000;1\nTotal;3\n").ids("id")
    assert ids.to_pylist() == ["17", "100000", "2020-01-02", ""]
    assert opened("id,x\nNA,1\nEU,2\n", text=["id"]).ids("id").to_pylist() == ["NA", "EU"]


def test_no_row_of_a_file_without_a_header_is_taken_for_a_title():
    assert opened("1,a,\n2,b,\n3,c,5\n4,d,6\n5,e,7\n", header=["id", "x", "z"]).rows == 5


@pytest.mark.parametrize("form", SAVED)
def test_a_file_too_large_to_hold_reads_the_same(form, monkeypatch):
    monkeypatch.setattr(unpacking, "HELD_BYTES", 0)
    monkeypatch.setattr(unpacking, "_UNSEEN_BYTES", 0)
    test_a_file_reads_the_same_however_it_was_saved(form)


def test_a_repeated_name_stays_home_since_the_policy_may_not_offer_that_column():
    with pytest.raises(ColonnadeError, match="columns 2 and 3") as error:
        opened("id,secret,secret\n1,2,3\n")
    assert "secret" not in str(error.value)


def test_long_keys_late_in_a_large_file_keep_their_digits(monkeypatch):
    monkeypatch.setattr(delimited, "_LARGE", 0)
    groups = [*map(str, range(60)), "100000000000000001", "100000000000000002"]
    table = opened("id,g\n" + "".join(f"r{row},{group}\n" for row, group in enumerate(groups)))
    assert table.keys("g").to_pylist() == groups


def test_a_comma_and_a_quote_inside_a_cell_do_not_keep_a_file_from_being_streamed(monkeypatch):
    monkeypatch.setattr(unpacking, "HELD_BYTES", 0)
    monkeypatch.delattr(pd, "read_csv")
    assert values(opened('id,x\n1,"he said, ""no"""\n2,b\n'), "x") == ['he said, "no"', "b"]
