"""File formats other than plain text, keys of several columns, headers, and limits on size."""

import gzip
import resource
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from colonnade import ColonnadeError, Rank, inspect
from tests.support.cases import mixed_table, submit, write
from tests.support.federation import COMMAND
from tests.support.marks import slow_except
from tests.support.tables import opened, values

TABLE = mixed_table(0).assign(day=pd.date_range("2020-01-01", periods=600), zone=lambda t: t.colour.str[0] + "7")
FLAT = TABLE.rename_axis("id").reset_index()
JOB = Rank(label="y", top=99)


def saved(suffix):
    file = Path(f"bank{suffix}")
    if suffix == "":
        FLAT.to_parquet(file, partition_cols=["zone", "y"])
        (file / "_SUCCESS").touch()
    elif suffix == ".arrows":
        with pa.ipc.new_stream(file, pa.table(FLAT).schema) as stream:
            stream.write(pa.table(FLAT))
    elif suffix == ".csv.zst":
        with pa.output_stream(file) as stream:
            stream.write(FLAT.to_csv().encode())
    elif suffix == ".xlsx":
        FLAT.to_excel(file, startrow=2, startcol=1, index=False)
    elif suffix == ".feather":
        FLAT.to_feather(file)
    else:
        FLAT.to_csv(file, sep="\t" if "tsv" in suffix else ",", encoding="utf-16" if "tsv" in suffix else "utf-8")
    return file


@pytest.mark.parametrize(
    "suffix", ["", ".arrows", ".feather", ".xlsx", ".tsv.gz", *(f".csv.{e}" for e in ("gz", "bz2", "xz", "zst", "zip"))]
)
def test_every_format_gives_the_result_of_the_clean_file(suffix):
    assert submit([saved(suffix)], JOB) == submit(write({"bank": TABLE}), JOB)


def test_a_partitioned_folder_keeps_leading_zeros_and_reports_a_damaged_part():
    for folder, x in (("t/id=007", pa.array([1], pa.int8())), ("t/id=7", [2.5])):
        Path(folder).mkdir(parents=True)
        pq.write_table(pa.table({"x": x}), f"{folder}/part.parquet")
    assert [(each.name, each.distinct) for each in inspect("t").columns] == [("x", 2), ("id", 2)]
    Path("t/id=7/part.parquet").write_text("cut short")
    with pytest.raises(ColonnadeError, match="damaged"):
        inspect("t")


def test_a_key_of_several_columns_may_be_named_differently_at_each_site(cli):
    keyed = TABLE.assign(person=TABLE.index // 12, month=TABLE.index % 12)
    keyed[["person", "month", "y", "n0"]].to_csv("a.csv", index=False)
    other = keyed[["month", "n1", "person"]].astype(float).set_axis(["Period", "n1", "client"], axis=1)
    other[::-1].to_parquet("b.parquet")
    options = ["--label=y", "--holdout=0", "--id=person,month", "--id=b=client,period", "--out=run", "--json"]
    found = cli("train", *options, sites=["a.csv", "b.parquet"]).json
    expected = cli("train", *options[:2], "--json", sites=write({"c": TABLE[["y", "n0"]], "d": TABLE[["n1"]]})).json
    assert found["rows"] == 600
    assert [*found["coefficients"].values()] == pytest.approx([*expected["coefficients"].values()], abs=0.01)
    scores = pd.read_csv(cli("predict", "run", "--json", "--plot=fit.png").json["file"])
    assert sorted(scores.person * 12 + scores.month) == list(range(600))
    cli("rank", "--label=y", "--id=person", sites=["a.csv"]).fails_with("repeated IDs", "--id customer,month")


@pytest.mark.parametrize(
    ("spell", "words"),
    [
        ("{:06}", "a: length 1 to 3, no leading zeros; b: length 6, leading zeros"),
        ("C-{}", "b: length 3 to 5, upper case, punctuation"),
        ("{:03}", "leading zeros"),
    ],
)
def test_a_poor_overlap_says_how_the_ids_differ_without_showing_one(cli, spell, words):
    outcome = cli("rank", "--label=y", sites=write({"a": TABLE, "b": TABLE[["n0"]].rename(index=spell.format)}))
    assert words in outcome.out + outcome.err
    assert spell.format(17) not in outcome.err


def test_ids_that_a_spreadsheet_or_a_float_has_rounded_are_refused():
    with pytest.raises(ColonnadeError, match="lose their last digits"):
        opened("id,x\n1.23457E+18,1\n").ids("id")
    assert "lose their last digits" in inspect(pd.DataFrame({"id": [1234567890123456789.0]})).problems[0]


def test_a_header_can_be_supplied_or_replaced():
    for content in ("7,1,2\n8,3,4\n", "Export\n\n7,1,2\n8,3,4\n", "ID,a,a\n7,1,2\n8,3,4\n"):
        assert values(opened(content, header=["id", "a", "b"]), "b") == [2, 4]
        with pytest.raises(ColonnadeError, match=r"header = \[...\]"):
            opened(content)
    with pytest.raises(ColonnadeError, match="has 3 columns, and the header that was given names 2"):
        opened("7,1,2\n", header=["id", "a"])


def test_each_simulated_site_may_have_parse_options_of_its_own():
    [file] = write({"a": TABLE[["y", "n0"]]})
    TABLE[["day"]].assign(day=TABLE.day.dt.strftime("%d/%m/%Y")).to_csv("b.csv", header=False)
    Path("policy.toml").write_text('[sites.b]\nheader = ["id", "day"]\nday_first = true')
    assert submit([file, "b.csv"], JOB, policy="policy.toml") == submit(
        [file, *write({"b": TABLE[["day"]]}, suffix="parquet")], JOB
    )


@pytest.mark.slow
def test_the_census_file_goes_through_with_its_column_names(data, cli):
    names = "age,work,weight,school,years,marital,job,family,race,sex,gain,loss,hours,country,income"
    cli("split", data / "messy/adult.data", "--label=income", "--sites=2", "--out=s").fails_with(
        "no header", "--header"
    )
    files = cli(
        "split", data / "messy/adult.data", "--label=income", "--sites=2", "--out=s", f"--header={names}", "--json"
    )
    result = cli("run", "--label=income", "--json", sites=files.json["sites"]).json
    assert (result["alignment"]["shared"], result["model"]["positive_class"]) == (32_561, ">50K")
    assert result["test"]["auc"] > 0.89


@pytest.mark.parametrize(
    "excess", slow_except(["gzip"], ["columns", "cell", "late cell", "gzip", "line", "zip", "sheet"])
)
def test_input_beyond_a_limit_is_refused_under_a_memory_cap(excess):
    file = Path({"gzip": "t.csv.gz", "line": "t.csv.gz", "zip": "t.zip", "sheet": "t.xlsx"}.get(excess, "t.csv"))
    if excess == "sheet":
        book = openpyxl.Workbook()
        book.active["A1"], book.active["XFD1048576"] = "id", 1
        book.save(file)
    elif excess == "zip":
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("t.csv", "id,x\n")
            archive.filelist[0].file_size = 5 << 30
    elif file.suffix == ".gz":
        file.write_bytes(gzip.compress((b"1,1\n" if excess == "gzip" else b"1111") * (1 << 22)) * 300)
    else:
        rows = "".join(f"{row},a\n" for row in range(100 * (excess == "late cell")))
        file.write_text("id" + ",x" * 200_000 if excess == "columns" else f"id,x\n{rows}a,{'x' * 200_000}\n")
    done = subprocess.run(
        [*COMMAND, "site", "inspect", file],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30)),
    )
    assert done.returncode == 1
    assert "the limit of" in done.stderr.splitlines()[-1]


def test_an_index_that_pandas_saved_as_a_note_is_a_column_and_its_unnamed_one_is_not():
    TABLE.rename_axis("id").assign(**{"Unnamed: 0": TABLE.y}).to_parquet("bank.parquet")
    assert submit(["bank.parquet"], JOB) == submit(write({"bank": TABLE}), JOB)


def test_a_cover_sheet_is_passed_over_and_formulas_need_their_values():
    with pd.ExcelWriter("bank.xlsx") as book:
        pd.DataFrame({"Quarterly export": ["by risk"]}).to_excel(book, sheet_name="cover", index=False)
        FLAT.to_excel(book, sheet_name="data", index=False)
    assert inspect("bank.xlsx").rows == 600
    book = openpyxl.load_workbook("bank.xlsx")
    book["data"]["B2"] = "=A2*2"
    book.save("bank.xlsx")
    with pytest.raises(ColonnadeError, match="formulas without values"):
        inspect("bank.xlsx")
