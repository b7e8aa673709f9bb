"""Parses durations and times of day in their common formats into days."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optimizer.arrays import Floats
from protocol.errors import ColonnadeError
from site_agent.reading.options import ParseOptions
from site_agent.reading.words import all_match

# Once a time passes 24 hours, a spreadsheet gives it a day in January 1900.
_DAYS = r"(?:1900-01-)?(?P<days>[-+]?\d+)(?: days?,? | |\.)"
CLOCK = (
    rf"(?i)^(?:{_DAYS})?(?P<sign>[-+]?)(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d))?"
    r"(?P<fraction>[.,]\d+)? ?(?P<half>[ap]m)?$"
)
_WHOLE_DAYS = r"^1900-01-(\d\d)$|^(-?\d+) days?$"
_ISO = (
    r"^(?P<sign>-?)P(?:(?P<days>\d+)D)?"
    r"(?:T(?:(?P<hours>\d+)H)?(?:(?P<minutes>\d+)M)?(?:(?P<seconds>\d+(?:\.\d+)?)S)?)?$"
)
DURATION = f"{_WHOLE_DAYS}|{_ISO}|{CLOCK}"


def are_durations(words: pa.Array) -> bool:
    """Words such as "3 days" or P1D are categories, unless some cell has a time in it."""
    clocks = all_match(words, f"{_WHOLE_DAYS}|{CLOCK}") and pc.any(pc.match_substring(words, ":")).as_py()
    return bool(clocks or (all_match(words, _ISO) and pc.any(pc.match_substring_regex(words, r"T\d")).as_py()))


def durations(name: str, words: pa.Array, parsing: ParseOptions) -> pa.Array | None:
    if not are_durations(words):
        return None
    iso = all_match(words, _ISO)
    parts = pc.extract_regex(pc.replace_substring_regex(words, _WHOLE_DAYS, r"\1\2 0:00:00"), _ISO if iso else CLOCK)

    def has(part: str, pattern: str = ".") -> Floats:
        found = pc.match_substring_regex(pc.struct_field(parts, part), pattern)
        return found.fill_null(False).to_numpy(zero_copy_only=False)

    def number(part: str) -> Floats:
        digits = pc.replace_substring(pc.struct_field(parts, part), ",", ".")
        return pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()).to_numpy(zero_copy_only=False)

    seconds = 3600 * number("hours") + 60 * number("minutes") + number("seconds")
    if not iso:
        two_parts = np.logical_and(has("hours"), np.logical_not(has("seconds")))
        # Beside 1:02:03, the cell 59:30 may be minutes and seconds. A clock time that omits zero seconds, such as
        # 09:30, is recognised by its zero-padded hour.
        padded = all_match(words, r"(?i)^([01]\d|2[0-3]):|m$")
        stopwatch = np.logical_and(two_parts, has("fraction"))
        if (two_parts & ~stopwatch).any() and (has("seconds").any() or stopwatch.any()) and not padded:
            raise ColonnadeError(
                f"in column {name!r} a time with one colon could be in hours or in minutes; write hours, minutes "
                "and seconds in every cell, or list the column under text = [...] in the policy"
            )
        seconds = np.where(stopwatch, seconds / 60, seconds) + number("fraction")
        seconds = np.where(has("half"), seconds % 43_200 + 43_200 * has("half", "[pP]"), seconds)
    days, sign = number("days"), np.where(has("sign", "-"), -1, 1)
    if iso:
        return pa.array(sign * (days + seconds / 86_400), from_pandas=True)
    # Python's "-1 day, 23:00:00" means minus one hour. In SQL's "-1 23:00:00", the minus applies to the time too.
    covered = pc.match_substring_regex(words, r"^-\d+[ .]\d").fill_null(False).to_numpy(zero_copy_only=False)
    return pa.array(days + np.where(covered, -1, sign) * seconds / 86_400, from_pandas=True)
