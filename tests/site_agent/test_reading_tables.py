"""Reading a table: delimiters, headers, numbers, IDs, and files that are broken or large."""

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
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table
from tests.support.cases import mixed_table, submit, write
from tests.support.tables import column, opened, values

CLEAN = 'id,price,town\n007,1234.5,Zürich\n8,,"Oslo, NO"\n9,-0.25,\n'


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


def test_a_point_that_may_mark_thousands_is_not_guessed():
    with pytest.raises(ColonnadeError, match="decimal"):
        column("850", "1.234")
    assert column("850", "1.234", decimal=",") == [850, 1234]
    assert column("0.850", "1.234") == [0.85, 1.234]
    assert values(opened('id,tags,x\n1,"1,2","1,234"\n2,none of them,5\n'), "x") == [1234, 5]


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
    model = submit(
        write({"a": table, "b": table[["n0"]][:450]}), Train(label="y", population="shared", holdout=0, l2=0.1)
    )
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
