"""Dates as people write them, turned into days since 1970."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protocol.errors import ColonnadeError
from site_agent.policy import Spelling
from site_agent.words import all_match

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})([ T]\d\d?:\d\d.*)?$"
)


def day_order(words: pa.Array) -> bool | None:
    """Whether the day comes first, where some date proves it."""
    found = pc.extract_regex(words, r"^(?P<a>\d\d?)\D(?P<b>\d\d?)\D")
    first, second = ((pc.max(pc.struct_field(found, part).cast(pa.int8())).as_py() or 0) > 12 for part in "ab")
    return first if first != second else None


def dates(name: str, words: pa.Array, spelling: Spelling) -> pa.Array | None:
    if not all_match(words, DATE):
        return None
    import pandas as pd

    words = _with_centuries(name, words)
    year_first = all_match(words, r"^\d{4}")
    orders = [False] if year_first else [False, True] if spelling.day_first is None else [spelling.day_first]
    readings = []
    for day_first in orders:
        # pandas would swap day and month in the rows that allow nothing else, so rule such an order out first.
        month = pc.extract_regex(words, r"^\d\d?\D(?P<m>\d\d?)\D" if day_first else r"^(?P<m>\d\d?)\D\d\d?\D")
        if (pc.max(pc.struct_field(month, "m").cast(pa.int8())).as_py() or 0) > 12:
            continue
        times = pd.to_datetime(words.to_pandas(), format="mixed", dayfirst=day_first, utc=True, errors="coerce")
        if times.isna().sum() == words.null_count:
            days = (times.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
            readings.append(pa.array(days, from_pandas=True))
    if len(readings) == 2 and not readings[0].equals(readings[1]):
        raise ColonnadeError(
            f"the dates in column {name!r} could be day first or month first; "
            "set day_first = true or day_first = false in the policy"
        )
    return readings[0] if readings else None


def _with_centuries(name: str, words: pa.Array) -> pa.Array:
    short = r"^(\d\d?[-/. ]\w+[-/. ])({})($|[ T])"
    if pc.any(pc.match_substring_regex(words, short.format(r"5\d|6[0-8]"))).as_py():
        raise ColonnadeError(f"the dates in column {name!r} could be in either century; write years in four digits")
    # A group's number is one digit, so \120 is the first group followed by 20.
    words = pc.replace_substring_regex(words, short.format(r"[0-4]\d"), r"\120\2\3")
    return pc.replace_substring_regex(words, short.format(r"\d\d"), r"\119\2\3")
