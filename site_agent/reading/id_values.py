"""Normalises IDs, so that the same ID matches whichever program exported it."""

import pyarrow as pa
import pyarrow.compute as pc

from protocol.errors import ColonnadeError

_SCIENTIFIC = r"^[1-9]\d*(\.\d+)?[eE]\+?\d\d?$"
_TIMESTAMP = (
    r"^(?P<day>\d{4}-\d\d-\d\d)[ T](?P<minute>\d\d:\d\d)(?P<second>:\d\d)?(?:(?P<fraction>\.\d*[1-9])0*|\.0+)?"
    r" ?(?:Z|UTC|(?P<hours>[-+]\d\d):?(?P<minutes>\d\d)?)?$"
)
_SAMPLE = 10_000


def normalised(name: str, ids: pa.Array, as_text: bool) -> pa.Array:
    """Write whole numbers in plain digits, and times in UTC. With `as_text`, a code such as 12e3 is not a number."""
    if not pc.any(pc.match_substring_regex(ids, r"[.,:+]|^\d+[eE]\d+$")).as_py():
        return ids
    if pc.any(pc.match_substring_regex(ids, r"^(\d[.,]\d+[eE](\+1[1-5]|\+?(1[6-9]|[2-9]\d))|\d{17,}\.0)$")).as_py():
        raise rounded(name)
    ids = pc.replace_substring_regex(ids, r"^(-?\d+)(\.0+|,0{1,2})$", r"\1")
    return _in_utc(_in_digits(ids, as_text))


def check_digits(name: str, ids: pa.Array) -> None:
    """Refuse long IDs that a spreadsheet has truncated: it keeps 15 digits, and writes zeros for the rest.

    By chance, one intact ID in ten looks like that, so they are refused only if many do.
    """
    sample = ids[:: len(ids) // _SAMPLE + 1]
    long = sample.filter(pc.match_substring_regex(sample, r"^[1-9]\d{15,}$")).unique()
    cut = long.filter(pc.match_substring_regex(long, r"^\d{15}0+$"))
    # IDs whose zeros start even earlier, such as times in microseconds, were not truncated.
    exactly = pc.any(pc.match_substring_regex(cut, r"^\d{14}[1-9]")).as_py()
    if exactly and len(cut) >= max(3, min(len(long), 10 + len(long) // 2)):
        raise ColonnadeError(
            f"the IDs in column {name!r} have only zeros after 15 digits, as when a spreadsheet makes them lose their "
            "last digits; export them again as text or, if they are right, list the column under text = [...] "
            "in the policy"
        )


def rounded(name: str) -> ColonnadeError:
    return ColonnadeError(
        f"the IDs in column {name!r} were saved as floating-point numbers, which lose their last digits; "
        "export them again as text or as whole numbers"
    )


def _in_digits(ids: pa.Array, as_text: bool) -> pa.Array:
    """Expand scientific notation, since R writes 100000 as 1e+05.

    Without the plus sign, as in 100e3, an ID could be a code, so it is expanded only if the other IDs are numbers.
    """
    scientific = pc.match_substring_regex(ids, _SCIENTIFIC)
    if not pc.any(scientific).as_py():
        return ids
    others = ids.filter(pc.invert(pc.or_(scientific, pc.match_substring_regex(ids, r"^-?\d*$"))))
    if as_text or len(others) > 1:  # One may be a row of totals.
        scientific = pc.and_(scientific, pc.match_substring(ids, "+"))
    values = pc.if_else(scientific, ids, None).cast(pa.float64())
    whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(values, 2.0**53))
    return pc.coalesce(pc.if_else(whole, values, None).cast(pa.int64()).cast(ids.type), ids)


def _in_utc(ids: pa.Array) -> pa.Array:
    """Convert timestamps to UTC. A time without a zone is taken to be in UTC, and midnight becomes a plain date."""
    parts = pc.extract_regex(ids, _TIMESTAMP)
    if parts.null_count == len(parts):
        return ids

    def part(name: str, default: str = "") -> pa.Array:
        found = pc.struct_field(parts, name)
        return pc.if_else(pc.equal(found, ""), default, found)

    def joined(*texts: pa.Array) -> pa.Array:
        return pc.binary_join_element_wise(*texts, pa.scalar("", ids.type))

    clock = part("day"), pa.scalar(" ", ids.type), part("minute"), part("second", ":00")
    times = joined(*clock)
    if pc.any(pc.not_equal(part("hours"), "")).as_py():
        zoned = joined(times, part("hours", "+00"), part("minutes", "00"))
        instants = pc.strptime(zoned, "%Y-%m-%d %H:%M:%S%z", "s", error_is_null=True)
        times = instants.cast(pa.timestamp("s")).cast(ids.type)
    return pc.coalesce(pc.replace_substring_regex(joined(times, part("fraction")), " 00:00:00$", ""), ids)
