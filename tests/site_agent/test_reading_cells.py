"""Missing-value codes, decimal marks, units and IDs have one value, whichever program saved them."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from colonnade import ColonnadeError, Rank
from site_agent.reading import delimited
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table
from tests.support.cases import mixed_table, submit, write
from tests.support.tables import at, column, opened, values


def typed(cells, **parsing):
    table = pa.table({"id": range(len(cells)), "x": cells})
    return values(open_table(table, "id", "", ParseOptions(**parsing)), "x")


def ids(*cells, **parsing):
    return opened("id;x\n" + "".join(f"{cell};1\n" for cell in cells), **parsing).ids("id").to_pylist()


@pytest.mark.parametrize("code", ["-9999", "-9999.0", "-9.999e3"])
@pytest.mark.parametrize(
    "cells",
    [
        pa.array([7, -9999], pa.int16()),
        pa.array([7, -9999], pa.float32()),
        pa.array([7, -9999]).dictionary_encode(),
        [Decimal("7.00"), Decimal("-9999.00")],
        ["7", "-9999"],
        ["7.000", "-9999.000"],
        ["$7", "($9,999.00)"],
        pa.array(["7", "-9999.0"]).dictionary_encode(),
    ],
)
def test_a_missing_code_is_compared_by_value(cells, code):
    assert typed(cells, missing=[code]) == [7, None]


def test_missing_codes_that_are_fractions_or_dates(monkeypatch):
    assert typed(pa.array([1, -99.9], pa.float32()), missing=["-99.9", "1e300"]) == [1, None]
    assert column("1,5", "-99,90", missing=["-99.9"]) == [1.5, None]
    assert typed([date(1970, 1, 10), date(9999, 12, 31)], missing=["9999-12-31", "9"]) == [9, None]
    assert typed([datetime(1970, 1, 2), datetime(9999, 12, 31, 23, 59)], missing=["9999-12-31"]) == [1, None]
    assert column("13/01/1970", "01/01/1900", "-1.0", missing=["1900-01-01", "-1"]) == [12, None, None]
    assert typed([0, 1], missing=["1970-01-01"]) == [0, 1]
    monkeypatch.setattr(delimited, "_LARGE", 0)
    assert values(opened("id,x\n1,2.5\n2,-9999.00\n", missing=["-9999"]), "x") == [2.5, None]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_missing_code_gives_the_result_of_an_empty_cell(suffix):
    table = mixed_table(0)[["n0", "n1", "y"]].astype(float)
    table.loc[:20, "y"] = np.nan
    coded = submit(write({"a": table.fillna(-9999)}, suffix=suffix), Rank(label="y"), policy={"missing": ["-9999"]})
    assert coded == submit(write({"a": table}, suffix=suffix), Rank(label="y"))


@pytest.mark.parametrize("separator", [",", "\t", "|"])
def test_ticked_boxes_are_never_taken_for_decimals(separator):
    answers = ["1", "1,3", "2,12", "4"]
    content = pd.DataFrame({"id": range(4), "x": answers}).to_csv(sep=separator, index=False)
    for read in (lambda: values(opened(content), "x"), lambda: typed(answers)):
        with pytest.raises(ColonnadeError, match=r"ticked.*decimal.*text"):
            read()
    assert values(opened(content, text=["x"]), "x") == answers
    assert values(opened(content, decimal=","), "x") == [1, 1.3, 2.12, 4]


def test_clear_decimal_commas_are_read_in_a_file_separated_by_commas():
    assert values(opened('id,x\n1,"72,5"\n2,"1,3"\n'), "x") == [72.5, 1.3]
    assert column("1,3", "2") == [1.3, 2]


@pytest.mark.parametrize("cells", [["$5", "¥500", "€4"], ["5 USD", "5 CAD"], ["A$5", "US$5"], ["5%", "£5"]])
def test_amounts_in_several_units_are_not_one_number(cells):
    with pytest.raises(ColonnadeError, match="mixes currencies"):
        column(*cells)


@pytest.mark.parametrize("digits", [16, 18])
def test_long_ids_are_refused_just_when_a_spreadsheet_has_rounded_them(digits):
    for seed in range(20):
        whole = np.random.default_rng(seed).integers(10 ** (digits - 1), 9 * 10 ** (digits - 1), 40).tolist()
        assert ids(*whole) == [*map(str, whole)]
    cut = [each - each % 10 ** (digits - 15) for each in whole]
    pd.DataFrame({"id": cut}).to_excel("t.xlsx", index=False)
    pd.DataFrame({"id": cut}).to_parquet("t.parquet")
    for read in (lambda: ids(*cut), lambda: at("t.xlsx").ids("id"), lambda: at("t.parquet").ids("id")):
        with pytest.raises(ColonnadeError, match="lose their last digits"):
            read()
    assert ids(*cut, text=["ID"]) == [*map(str, cut)]
    assert len(ids(*(1_700_000_000_000_000 + 1000 * k for k in range(40)))) == 40


def test_ids_in_scientific_notation_are_numbers_unless_they_are_codes():
    assert ids("99", "100e3", "2E5", "1.2345678E7", "1e+15") == ["99", "100000", "200000", "12345678", "1" + "0" * 15]
    assert ids("100e3", "0a1f2", "ffe01") == ["100e3", "0a1f2", "ffe01"]
    assert ids("100e3", "7", text=["id"]) == ["100e3", "7"]


@pytest.mark.parametrize("zone", [UTC, timezone(timedelta(hours=5, minutes=30)), timezone(timedelta(hours=-8))])
def test_a_timestamp_key_is_the_same_in_every_format_and_zone(zone):
    expected = ["2024-03-01", "2024-03-01 23:30:00", "2024-03-02 01:02:03.25"]
    moments = [datetime.fromisoformat(each).replace(tzinfo=UTC).astimezone(zone) for each in expected]
    assert ids(*moments) == ids(*(each.isoformat(timespec="milliseconds") for each in moments)) == expected
    for unit in ("ms", "ns"):
        pq.write_table(pa.table({"id": pa.array(moments).cast(pa.timestamp(unit, "Asia/Tokyo"))}), "t.parquet")
        assert at("t.parquet").ids("id").to_pylist() == expected
    assert ids("2024-03-01T00:00Z", "2024-03-01 23:30:00+00", "2024-03-02 01:02:03.250 UTC") == expected


def test_text_names_a_column_in_any_letter_case_unless_one_is_named_exactly_so():
    assert values(opened("id,ZIP\n1,02134\n", text=[" zip"]), "ZIP") == ["02134"]
    both = opened("id,ZIP,zip\n1,02134,02134\n", text=["zip"])
    assert (values(both, "ZIP"), values(both, "zip")) == ([2134], ["02134"])
    files = write({"a": mixed_table(0)[["n0"]].assign(Code=["01", "1"] * 300)})
    assert submit(files, Rank(label="code"), policy={"text": ["CODE"]}).rows > 0
