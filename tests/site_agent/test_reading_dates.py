"""Dates, times and durations have one value, whichever program saved them."""

from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from colonnade import ColonnadeError, inspect
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table
from tests.support.tables import at, column, values

DAY = timedelta(1)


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


def test_far_dates_and_short_years():
    far = [date(9999, 12, 31), date(1650, 1, 1)]
    assert column(*far) == [(day - date(1970, 1, 1)).days for day in far]
    assert column("13-Jan-70", "1/13/00", "13 Jan 71") == [12, 10_969, 377]
    with pytest.raises(ColonnadeError, match="four digits"):
        column("15-Mar-55", "15-Mar-85")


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


def typed(cells, **parsing):
    table = pa.table({"id": range(len(cells)), "x": cells})
    return values(open_table(table, "id", "", ParseOptions(**parsing)), "x")


def days(*moments):
    return pytest.approx([(moment - datetime(1970, 1, 1)) / DAY for moment in moments], abs=1e-7, rel=0)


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
