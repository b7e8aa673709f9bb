"""Files as other programs write them: encodings, quotes, row names, formulas, and tables that keep deleted rows."""

import csv
import io
import json
import random
import zipfile
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from colonnade import ColonnadeError, Rank, inspect
from tests.support.cases import mixed_table, submit, write
from tests.support.tables import at, opened, values

PART = pa.table({"id": [1, 2], "x": [3, 4]})


def saved(*files):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(PART, file) if file.suffix == ".parquet" else file.touch()


@pytest.mark.parametrize("path", ["lake", "lake/t", "lake/t/data/day=1", "lake/t/data/day=1/0.parquet", "link"])
@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        ("metadata/00001-5f2c.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-1", "Paimon"),
        ("_spark_metadata/0", "Spark"),
    ],
)
def test_no_part_of_a_table_with_a_log_is_read_as_plain_parquet(path, log, name):
    saved("lake/t/data/day=1/0.parquet", f"lake/t/{log}", "beside/0.parquet", "beside/metadata/notes.txt")
    Path("link").symlink_to("lake/t/data")
    with pytest.raises(ColonnadeError, match=f"{name}.*deleted"):
        at(path)
    assert at("beside").rows == 2


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("t/ducklake-01971e5c-7d2b-7c3a-9f10-3b1c2d4e5f60.parquet", "DuckLake"),
        ("t/delta_0000002_0000002_0000/0.parquet", "Hive"),
        ("t/base_0000005/0.parquet", "Hive"),
    ],
)
def test_other_table_formats_are_known_by_their_names(file, name):
    saved(file)
    for path in ("t", file):
        with pytest.raises(ColonnadeError, match=name):
            at(path)


def test_a_folder_from_databricks_is_read_once_its_removed_files_are_gone():
    saved("t/new.parquet", "t/old.parquet")
    Path("t/_committed_2").write_text(json.dumps({"added": ["new.parquet"], "removed": ["old.parquet"]}))
    with pytest.raises(ColonnadeError, match="Databricks"):
        at("t")
    Path("t/old.parquet").unlink()
    assert at("t").rows == 2


def in_encoding(used, name, *words, **parsing):
    rows = "".join(f"{row},{row / 7},{words[row % len(words)]}\n" for row in range(300))
    table = opened(f"id,x,{name}\n{rows}".encode(used), **parsing)
    return [table.names[2], *values(table, table.names[2])[: len(words)]]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", "城市 北京 上海"),
        ("gbk", "性别 男 女"),
        ("cp1252", "año España León"),
        ("cp1252", "°C µg don’t £a"),
        ("utf-16", "città 北京"),
    ],
)
def test_a_files_encoding_is_detected(encoding, words):
    assert in_encoding(encoding, *words.split()) == words.split()


def test_one_german_word_among_many_numbers_is_not_taken_for_chinese():
    rows = "".join(f"{row},{row / 7:.3f}\n" for row in range(400))
    assert opened(f"id,Größe\n{rows}".encode("cp1252")).names == ["id", "Größe"]


def test_western_files_stay_western():
    words = ["Größe", "año", "Málaga", "âge", "élevé", "São", "Århus", "Jyväskylä", "città", "°C", "m²", "café", "“ok”"]
    generator = random.Random(0)
    for _ in range(40):
        chosen = [*generator.sample(words, generator.randint(2, 4)), "plain"]
        assert in_encoding("cp1252", *chosen) == chosen


@pytest.mark.parametrize(
    ("encoding", "word"), [("cp1250", "Łódź"), ("cp1251", "город"), ("shift_jis", "東京"), ("utf-16-le", "plain")]
)
def test_the_encoding_can_be_named_and_utf8_stays_utf8(encoding, word):
    for used in (encoding, "utf-8"):
        assert in_encoding(used, word, word, encoding=encoding) == [word, word]


def test_bytes_that_do_not_fit_the_encoding_are_not_quoted():
    with pytest.raises(ColonnadeError, match="name its encoding") as error:
        opened(b"id,x\n1,secret\xff\n", encoding="gbk")
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    "content",
    [
        '"id"\t"x"\n"1"\t7\t0.5\n"2"\t8\tNA\n',
        '"id","x"\n"a",7,0.5\n"b",8,\n',
        "Export\nid\tx\n1\t7\t0.5\n2\t8\tNA\n",
        "id,x\n7,0.5,\n8,,\n",
        "id\n\nid,x\n7,0.5\n8,\n",
    ],
)
def test_row_names_under_a_short_header_are_passed_over(content):
    table = opened(content)
    assert (table.ids("id").to_pylist(), values(table, "x")) == (["7", "8"], [0.5, None])


def test_an_unquoted_comma_in_every_row_is_not_taken_for_a_row_name():
    with pytest.raises(ColonnadeError, match="one cell more than its header"):
        opened("id,x\n1,1,200\n2,3,400\n")


@pytest.mark.parametrize("seed", range(30))
def test_quotes_may_be_doubled_or_escaped(seed):
    generator = random.Random(seed)
    cells = ['24" screen', *("w" + "".join(generator.choices('a"\\,', k=4)) for _ in range(generator.randint(1, 9)))]
    for style in ({}, {"doublequote": False, "escapechar": "\\"}):
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, **style).writerows([("id", "x"), *enumerate(cells)])
        assert values(opened(text.getvalue()), "x") == cells


def test_a_backslash_that_ends_a_cell_escapes_nothing():
    assert values(opened('id,x\n1,"C:\\a\\"\n2,"D:\\"\n'), "x") == ["C:\\a\\", "D:\\"]


def workbook(*rows, other=()):
    with xlsxwriter.Workbook("t.xlsx") as book:
        book.add_worksheet().write_row(0, 0, other)
        sheet = book.add_worksheet()
        for k, row in enumerate(rows):
            for place, cell in enumerate(row):
                sheet.write_formula(k, place, cell[0], None, cell[1]) if type(cell) is tuple else sheet.write(
                    k, place, cell
                )
    return "t.xlsx"


@pytest.mark.parametrize("formula", ["=A2*2", "{=SUM(A2*2)}"])
def test_the_zero_that_stands_in_for_a_formulas_value_is_refused(formula):
    with pytest.raises(ColonnadeError, match=r"formulas without values \(row 2\)"):
        at(workbook(["id", "x"], [1, formula], [2, formula]))


def test_formulas_with_values_or_outside_the_data_do_no_harm():
    assert values(at(workbook(["id", "x"], [1, ("=A2-1", 0)], [2, ("=A3-1", 1)])), "x") == [0, 1]
    table = at(workbook(["=TODAY()"], ["id", "x", "z"], [1, 5, 6], ["Total", "=SUM(B3)"], other=["=1+1"]))
    assert table.ids("id").to_pylist() == ["1", ""]


def test_skip_rows_passes_over_anything():
    titles = [["id", 'Sales, "net', "2024"]] * 60
    content = "".join(",".join(row) + "\n" for row in titles) + "\nid;x\n7;1,5\n"
    assert values(opened(content, skip_rows=60), "x") == [1.5]
    assert values(at(workbook(*titles, ["two\nlines"], ["id", "x"], [7, 2]), skip_rows=61), "x") == [2]
    assert values(opened("a,b\n7\n8,2\n", skip_rows=1, header=["id", "x"]), "x") == [None, 2]
    with pytest.raises(ColonnadeError, match="skip_rows"):
        opened("a,b\n" * 60 + "id,x\n7,1\n")
    with pytest.raises(ColonnadeError, match="empty below skip_rows"):
        opened("id,x\n7,1\n", skip_rows=2)
    with pytest.raises(ColonnadeError, match=r"\(row 4\)"):
        opened('title\nid,x\n1,a\n2,"b\n3,c\n', skip_rows=1)


def test_split_and_inspect_take_the_reading_keys_as_options(cli):
    Path("t.csv").write_bytes("id,y,z\nid,y,płeć\n1,0,21-03-04\n2,1,21-03-05\n".encode("cp1250"))
    options = ["t.csv", "--encoding=cp1250", "--skip-rows=1", "--date-format=%y-%m-%d", "--json"]
    [site] = cli("split", *options, "--label=y", "--sites=1", "--out=sites").json["sites"]
    for arguments in (options, [site, "--json"]):
        last = cli("site", "inspect", *arguments).json["columns"][-1]
        assert (last["name"], last["detail"][:24]) == ("płeć", "2021-03-04 to 2021-03-05")
    for wrong in ("--encoding=klingon", "--encoding=hex", "--skip-rows=-1", "--date-format=YYYY", "--date-format=%Y%Y"):
        cli("site", "inspect", "t.csv", wrong).fails_with("must be")


def test_a_column_named_star_hides_no_other():
    table = mixed_table(0)[["n0", "n1", "y"]].rename(columns={"n1": "*"})
    assert {each.feature for each in submit(write({"a": table}), Rank(label="y")).ranking} == {"a.n0", "a.*"}


@pytest.mark.parametrize("index", [pd.RangeIndex(10, 14, 2, name="id"), pd.Index([10, 12], name="id")])
@pytest.mark.parametrize("name", ["t.feather", "t.arrows"])
def test_an_arrow_file_keeps_a_named_index(index, name):
    table = pa.Table.from_pandas(pd.DataFrame({"x": [1, 2]}, index))
    with (pa.ipc.new_file if "feather" in name else pa.ipc.new_stream)(name, table.schema) as file:
        file.write(table)
    assert (at(name).ids("id").to_pylist(), values(at(name), "x")) == (["10", "12"], [1, 2])


@pytest.mark.parametrize("path", ["t/0.parquet", "t", "t.arrow"])
def test_a_type_that_arrow_lacks_is_not_called_damage(path):
    frame = pl.DataFrame({"id": [1], "x": pl.Series([2**100], dtype=pl.Int128)})
    frame.write_parquet("t/0.parquet", mkdir=True)
    frame.write_ipc("t.arrow")
    with pytest.raises(ColonnadeError, match="128-bit integers"):
        inspect(path)


@pytest.mark.parametrize("path", ["t/0.parquet", "t"])
@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_encrypted_parquet_is_not_called_damaged(path, plaintext_footer):
    from pyarrow.parquet.encryption import create_encryption_properties

    Path("t").mkdir()
    secret = create_encryption_properties(b"k" * 16, plaintext_footer=plaintext_footer)
    pq.write_table(PART, "t/0.parquet", encryption_properties=secret)
    with pytest.raises(ColonnadeError, match="is encrypted"):
        at(path).ids("id")


def test_other_encrypted_files_are_not_called_damaged():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("t.csv", "id,x\n")
        archive.filelist[0].flag_bits |= 1
    Path("t.xlsx").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504))
    Path("t.csv.gpg").write_bytes(b"\x85\x02")
    for name in ("t.zip", "t.xlsx", "t.csv.gpg"):
        with pytest.raises(ColonnadeError, match="is encrypted"):
            at(name)
