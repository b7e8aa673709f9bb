"""Parses dates in their common formats into days since 1970."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optimizer.arrays import Floats
from protocol.errors import ColonnadeError
from site_agent.reading.options import ParseOptions
from site_agent.reading.words import all_match

_SHORT_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MONTH = f"({_SHORT_MONTH}|january|february|march|april|june|july|august|sept|september|october|november|december)"
_WEEKDAY = r"(?i)^(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\.?,? "
_DAYS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/]\d\d?[-/]\d\d(\d\d)?",
    r"\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d",
    rf"\d\d?[-/ ]{_MONTH}[-/ ]\d\d(\d\d)?|\d\d?{_MONTH}\d\d(\d\d)?",
    rf"{_MONTH}\.?  ?\d\d?,? \d{{4}}",
    rf"(19|20)\d\d-(0[1-9]|1[0-2])|(0?[1-9]|1[0-2])/(19|20)\d\d|{_MONTH}[- ]?\d{{4}}",  # Months.
    rf"{_SHORT_MONTH}-\d\d",
)
_MONTH_ENDS = {28, 29, 30, 31}
DATE = rf"(?i)^({_WEEKDAY[5:]})?({'|'.join(_DAYS)})(,?(  ?|[T:])\d\d?:\d\d.*|[ -]\d\d?\.\d\d\.\d\d.*)?$"
_ISO = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[-+][\d:]+)?)?$"
_NORMALISATIONS = (
    (_WEEKDAY, ""),
    (rf"(?i)^(\d\d?){_SHORT_MONTH}(\d)", r"\1-\2-\3"),  # SAS: 15JUN2023.
    (rf"(?i)^{_SHORT_MONTH}(\d{{4}})$", r"\1 \2"),
    (
        r"^(\d\d?[-/]\w+[-/]\d+|\d{4}[-/]\d\d?[-/]\d\d?):(\d)",
        r"\1 \2",
    ),  # SAS and web servers put a colon before the time.
    (r"^(.{6,}?)[ -](\d\d?)\.(\d\d)\.(\d\d)", r"\1 \2:\3:\4"),  # Oracle and Db2: 10.11.12.
    (r"( \d\d?:\d\d:\d\d)[:,](\d)", r"\1.\2"),  # SQL Server puts a colon before the milliseconds.
    (r"(:\d\d\.\d{6})\d+", r"\1"),  # With nanosecond precision, pandas cannot represent the year 9999.
    # A time zone's abbreviation can mean several offsets, so a named zone is ignored.
    (r"(:\d\d(?:\.\d+)?(?: [AP]M)?) (?:[A-Z]{3,4}|[A-Za-z]+/[\w/]+)$", r"\1"),
)


def day_order(words: pa.Array) -> bool | None:
    """Return whether the day comes before the month, or None if no date proves it."""
    found = pc.extract_regex(words, r"^(?P<a>\d\d?)\D(?P<b>\d\d?)\D")
    first, second = ((pc.max(pc.struct_field(found, part).cast(pa.int8())).as_py() or 0) > 12 for part in "ab")
    return first if first != second else None


def dates(name: str, words: pa.Array, parsing: ParseOptions) -> pa.Array | None:
    """Return the words as days since 1970, or None unless they are all dates. Ambiguous dates are an error."""
    if not all_match(words, DATE):
        return None
    import pandas as pd

    if not all_match(words, _ISO):
        for pattern, plain in _NORMALISATIONS:
            words = pc.replace_substring_regex(words, pattern, plain)
    if parsing.day_first is None and _year_may_come_first(words):
        raise _unclear(name, "seem to start with a year of two digits", ', set date_format (as in "%y-%m-%d")')
    if _year_may_be_a_day(words):
        raise _unclear(name, "could be months, or days without a year", ', set date_format (as in "%b-%y")')
    words = _with_centuries(name, words)
    year_first = pc.match_substring_regex(words, r"^\d{4}").fill_null(True).to_numpy(zero_copy_only=False)
    orders = [False] if year_first.all() else [False, True] if parsing.day_first is None else [parsing.day_first]
    readings = []
    for day_first in orders:
        # pandas silently swaps day and month where a date requires it, so rule out an impossible order first.
        month = pc.extract_regex(words, r"^\d\d?\D(?P<m>\d\d?)\D" if day_first else r"^(?P<m>\d\d?)\D\d\d?\D")
        if (pc.max(pc.struct_field(month, "m").cast(pa.int8())).as_py() or 0) > 12:
            continue
        days = np.empty(len(words))
        # Dates that start with the year are parsed separately, or pandas would read 2021-03-04 as 3 April.
        for rows, order in ((year_first, False), (~year_first, day_first)):
            times = pd.to_datetime(
                words.filter(rows).to_pandas(), format="mixed", dayfirst=order, utc=True, errors="coerce"
            )
            days[rows] = _days(times)
        if np.isnan(days).sum() == words.null_count:
            readings.append(pa.array(days, from_pandas=True))
    if len(readings) == 2 and not readings[0].equals(readings[1]):
        raise ColonnadeError(
            f"the dates in column {name!r} could be day first or month first; "
            "set day_first = true or day_first = false in the policy"
        )
    return readings[0] if readings else None


def formatted(name: str, words: pa.Array, form: str) -> pa.Array | None:
    """Return the words as days since 1970, using the date format `form`. None if most of them do not fit it."""
    import pandas as pd

    times = pd.to_datetime(words.to_pandas(), format=form, utc=True, errors="coerce")
    if all_match(words, r"^\d+$"):  # strptime would take the number 202311 for 1 January 2023.
        times = times.where(times.dt.strftime(form) == words.to_pandas())
    fitting, present = times.count(), len(words) - words.null_count
    if 2 * fitting <= present:
        return None
    if fitting < present:
        raise ColonnadeError(
            f"some cells of column {name!r} do not fit date_format; "
            "mend them, list them under missing = [...] in the policy, or list the column under text = [...]"
        )
    if "%y" in form and (times.dt.year >= 2050).any():
        raise _unclear(name, "could be in either century")
    return pa.array(_days(times), from_pandas=True)


def _days(times: Any) -> Floats:
    return (times.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _year_may_come_first(words: pa.Array) -> bool:
    """Whether dates such as 21-03-04, which are valid in either order, seem to start with the year.

    The part that is the day usually has more distinct values than the year, or is always the first or the last day of a
    month.
    """
    found = pc.extract_regex(words.drop_null(), r"^(?P<a>\d\d)\D(?P<b>\d\d?)\D(?P<c>\d\d)(?:$|\D)")
    if found.null_count or not len(found):
        return False
    first, months, last = (set(pc.struct_field(found, part).cast(pa.int8()).unique().to_pylist()) for part in "abc")
    possible = months <= set(range(1, 13)) and last <= set(range(1, 32))
    last_is_like_a_day = len(last) > len(first) or last == {1} or last <= _MONTH_ENDS
    return possible and (max(first) > 31 or (last_is_like_a_day and not first <= _MONTH_ENDS))


def _year_may_be_a_day(words: pa.Array) -> bool:
    """Whether the number in dates such as Jan-30 could be a day rather than a year: the largest is 28 to 31."""
    found = pc.struct_field(pc.extract_regex(words, r"^[A-Za-z]+-(?P<n>\d\d)$"), "n").cast(pa.int8())
    return pc.max(found).as_py() in _MONTH_ENDS and pc.min(found).as_py() > 0


def _unclear(name: str, doubt: str, setting: str = "") -> ColonnadeError:
    return ColonnadeError(
        f"the dates in column {name!r} {doubt}; write years in four digits{setting}, "
        "or list the column under text = [...] in the policy"
    )


def _with_centuries(name: str, words: pa.Array) -> pa.Array:
    """Expand two-digit years: 00 to 49 become 20xx, and 69 to 99 become 19xx. The others are ambiguous."""
    short = r"^(\d\d?[-/. ]\w+[-/. ]|[A-Za-z]+-)({})($|[ T])"
    if pc.any(pc.match_substring_regex(words, short.format(r"5\d|6[0-8]"))).as_py():
        raise _unclear(name, "could be in either century")
    # A group's number is one digit, so \120 is the first group followed by 20.
    words = pc.replace_substring_regex(words, short.format(r"[0-4]\d"), r"\120\2\3")
    return pc.replace_substring_regex(words, short.format(r"\d\d"), r"\119\2\3")
