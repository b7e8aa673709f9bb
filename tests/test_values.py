"""Dates, durations, missing codes and IDs have one value, whichever program saved them."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from colonnade import ColonnadeError, Rank, inspect, split
from site_agent.reading import delimited
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table
from tests.cases import mixed_table, submit, write
from tests.test_reading import column, opened, values

DAY = timedelta(1)


def at(path, **parsing):
    return open_table(Path(path), "id", "", ParseOptions(**parsing))


def typed(cells, **parsing):
    table = pa.table({"id": range(len(cells)), "x": cells})
    return values(open_table(table, "id", "", ParseOptions(**parsing)), "x")


def days(*moments):
    return pytest.approx([(moment - datetime(1970, 1, 1)) / DAY for moment in moments], abs=1e-7, rel=0)


def ids(*cells, **parsing):
    return opened("id;x\n" + "".join(f"{cell};1\n" for cell in cells), **parsing).ids("id").to_pylist()


@pytest.mark.parametrize("path", ["t/part.parquet", "t"])
@pytest.mark.parametrize("with_schema", [False, True])
def test_sparks_timestamps_do_not_wrap_round(path, with_schema):
    moments = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 2, 29, 6)]
    Path("t").mkdir()
    table = pa.table({"id": [1, 2, 3], "x": moments})
    pq.write_table(table, "t/part.parquet", use_deprecated_int96_timestamps=True, store_schema=with_schema)
    assert values(at(path), "x") == days(*moments)


@pytest.mark.parametrize(
    "form",
    [
        "%d%b%Y:%H:%M:%S",
        "%d%b%y:%H:%M:%S.000",
        "%d-%b-%y %I.%M.%S.%f %p",
        "%d-%b-%Y %I.%M.%S.000000000 %p +00:00",
        "%d-%b-%y %I.%M.%S.%f %p Europe/London",
        "%d.%m.%Y %H:%M:%S,000000000",
        "%Y-%m-%d-%H.%M.%S.%f",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%b %e %Y %l:%M:%S:000%p",
        "%A, %B %d, %Y %H:%M:%S",
    ],
)
def test_timestamps_from_warehouses_are_dates(form):
    seconds = np.random.default_rng(0).integers(10**9, size=60).tolist()
    moments = [datetime(1995, 1, 1) + timedelta(seconds=each) for each in seconds]
    assert column(*(moment.strftime(form).upper() for moment in moments)) == days(*moments)


def test_a_far_date_may_stand_beside_nanoseconds():
    found = column("9999-12-31 00:00:00.000000000", "2020-01-01 12:00:00.000000001")
    assert found == days(datetime(9999, 12, 31), datetime(2020, 1, 1, 12))


@pytest.mark.parametrize(
    "cells",
    [
        ["Marketing-2020", "Mayfair-2021"],
        ["Decile 2020", "Junior 2021"],
        ["1 Marine 20", "2 Octane 95"],
        ["Monitor 2020-01-02", "Sunset 2020-01-03"],
        ["P1D", "P2D"],
    ],
)
def test_words_that_start_like_a_month_or_a_day_are_categories(cells):
    assert column(*cells) == cells


def test_date_format_settles_short_years_and_digits():
    assert column("21-03-04", "", "22-11-30", date_format="%y-%m-%d") == [18_690, None, 19_326]
    assert column("Jan-30", "Feb-31", date_format="%b-%y") == days(datetime(2030, 1, 1), datetime(2031, 2, 1))
    assert typed([19700102, None, 0], date_format="%Y%m%d", missing=["0"]) == [1, None, None]
    assert typed([202311, 199912], date_format="%Y%m%d") == [202311, 199912]
    assert column("1970-01-02", date_format="%d/%m/%Y") == [1]
    with pytest.raises(ColonnadeError, match="do not fit date_format"):
        column("21-03-04", "21-03-05", "21-02-30", date_format="%y-%m-%d")
    with pytest.raises(ColonnadeError, match="either century"):
        column("55-03-04", date_format="%y-%m-%d")


def _hours_and_minutes(span):
    return f"{'-' * (span < timedelta())}{abs(span) // timedelta(hours=1)}:{abs(span).seconds // 60 % 60:02}"


@pytest.mark.parametrize(
    "spell", [str, _hours_and_minutes, lambda s: str(pd.Timedelta(s)), lambda s: pd.Timedelta(abs(s)).isoformat()]
)
def test_a_duration_is_its_length_in_days(spell):
    spans = [timedelta(minutes=each) for each in np.random.default_rng(1).integers(-3000, 9000, 200).tolist()]
    expected = [(abs(span) if spell(span)[0] == "P" else span) / DAY for span in spans]
    assert column(*map(spell, spans), "NA") == pytest.approx([*expected, None])


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["12:00 AM", "12:30 pm", "6:15:00PM"], [0, 12.5, 18.25]),
        (["09:30", "17:00:36"], [9.5, 17.01]),
        (["2 days", "1 day 01:00:00", "00:30:00"], [48, 25, 0.5]),
        (["+01 02:00:00.000000", "-01 02:00:00.000000", "1.06:00:00"], [26, -26, 30]),
        (["30:00.0", "0:01.8"], [0.5, 0.0005]),
    ],
)
def test_more_spellings_of_times(cells, hours):
    assert column(*cells) == pytest.approx([each / 24 for each in hours])


def test_minutes_beside_hours_are_not_guessed():
    with pytest.raises(ColonnadeError, match="hours or in minutes"):
        column("59:30", "1:02:03")


@pytest.mark.parametrize("form", ["[h]:mm", "hh:mm", "h:mm:ss AM/PM"])
def test_a_spreadsheets_times_are_the_numbers_that_it_stores(form):
    stored = [0, 0.25, 0.75, 1, 1.5, 12.125]
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["id", *range(6)])
        sheet.write_column(0, 1, ["x", *stored], book.add_format({"num_format": form}))
    assert values(at("t.xlsx"), "x") == pytest.approx(stored)
    assert (inspect("t.xlsx").columns[1].kind, inspect("t.xlsx").columns[1].detail[:14]) == (
        "duration",
        "0 to 291 hours",
    )


def test_typed_times_and_intervals_are_in_days():
    assert typed([time(6), None]) == [0.25, None]
    assert typed(pa.array([DAY, None]).dictionary_encode()) == [1, None]
    spans = [pa.MonthDayNano([0, 2, 43_200 * 10**9]), None, pa.MonthDayNano([12, 0, 0]), pa.MonthDayNano([0, 0, 0])]
    assert typed(pa.array(spans)) == pytest.approx([2.5, None, 365.2425, 0])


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


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_split_writes_dates_that_need_no_format(suffix):
    [file] = write({"t": pd.DataFrame({"y": [0, 1], "x": ["700102", "700203"]})}, suffix=suffix)
    [site] = split(file, label="y", sites=1, out="sites", date_format="%y%m%d")
    assert values(at(site), "x") == [1, 33]


def test_a_model_scores_text_as_it_scores_the_typed_values_that_it_was_trained_on(cli):
    table = mixed_table(0)
    spans = pd.to_timedelta((table.n0.fillna(0) * 3600).round(), "s")
    table = table[["y"]].assign(span=spans, day=pd.date_range("2020-01-01", periods=600))
    Path("policy.toml").write_text('date_format = "%y%m%d"')
    cli("train", "--label=y", "--out=run", "--policy=policy.toml", sites=write({"a": table}, suffix="parquet"))
    expected = pd.read_csv(cli("predict", "run", "--json").json["file"])
    [file] = write({"a": table.assign(day=table.day.dt.strftime("%y%m%d"))})
    found = pd.read_csv(cli("predict", "run", f"--site={file}", "--out=again.csv", "--json").json["file"])
    pd.testing.assert_frame_equal(found, expected)
