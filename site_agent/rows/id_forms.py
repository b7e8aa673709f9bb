"""What a site's IDs look like, which explains a poor overlap without showing an ID."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protocol import messages_pb2 as pb
from protocol.aggregates.id_forms import EMAILS, MIXED, NONSTANDARD, PHONES
from site_agent.reading.table import KEY_SEPARATOR

_SAMPLE = 10_000
_TRAITS = {
    "leading zeros": r"(^|\x1f)0\d",
    "upper case": r"\p{Lu}",
    "lower case": r"\p{Ll}",
    "spaces": " ",
    "punctuation": r"[^\pL\pN \x1f]",
}
_ADDRESS = r"[^@\s]\s*@\s*[^@\s]+\.\pL"
_ODD_ADDRESS = r"[\p{Lu}\s<:]"
_E164 = r"^\+[1-9]\d{7,14}$"
# Plain digits count only with a leading zero, since customer numbers look the same.
_PHONE = (
    r"^(tel:|')?\(?(\+(\d[ ()./-]*){8,15}"
    r"|00?[1-9]([ ()./-]*\d){8,13}"
    r"|(1[ (-]*)?\d{3}[ ).-]+\d{3}[ .-]\d{4})$"
)
_DIGITS = r"^[1-9]\d{8,12}$"
_PHONE_STYLES = (r"^\W*\+", r"^\W*00", r"^\W*0", r"\d\D+\d")


def form_of(ids: pa.Array, min_count: int) -> pb.IdForm:
    """Nothing in it rests on fewer than `min_count` IDs."""
    ids = ids[:: len(ids) // _SAMPLE + 1]
    if len(ids) < 2 * min_count:
        return pb.IdForm()
    lengths, parts = np.sort(pc.utf8_length(ids).to_numpy()), ids[0].as_py().count(KEY_SEPARATOR) + 1
    columns = pc.split_pattern(ids, KEY_SEPARATOR)
    columns = columns.filter(pc.equal(pc.list_value_length(columns), parts))
    hints = [hint for k in range(parts) for hint in _hints(pc.list_element(columns, k), min_count)]
    return pb.IdForm(
        shortest=lengths[min_count - 1] - parts + 1,
        longest=lengths[-min_count] - parts + 1,
        parts=parts,
        traits=[*(trait for trait, sign in _TRAITS.items() if _count(ids, sign) >= min_count), *dict.fromkeys(hints)],
    )


def _hints(cells: pa.Array, min_count: int) -> list[str]:
    """What one column of the key seems to hold, and whether it is written in a way that can lose matches."""
    most = max(min_count, len(cells) // 2)
    if _count(cells, _ADDRESS) >= most:
        odd = _count(cells, _ODD_ADDRESS) >= min_count
        found = {EMAILS: True, NONSTANDARD: odd, MIXED: odd and _count(cells, r"\p{Ll}") >= min_count}
    elif (phones := _count(cells, _PHONE)) >= max(min_count, len(cells) // 5) and phones + _count(
        cells, _DIGITS
    ) >= most:
        styled = [_count(cells, style) for style in _PHONE_STYLES]
        found = {
            PHONES: True,
            NONSTANDARD: len(cells) - _count(cells, _E164) >= min_count,
            MIXED: any(min_count <= count <= len(cells) - min_count for count in styled),
        }
    else:
        upper, lower = _count(cells, r"\p{Lu}"), _count(cells, r"\p{Ll}")
        both = _count(cells, r"\p{Lu}.*\p{Ll}|\p{Ll}.*\p{Lu}")
        # Where many IDs have both cases, as in base 64, the case is part of the ID.
        found = {MIXED: min(upper, lower) - both >= max(min_count, both)}
    return [hint for hint, applies in found.items() if applies]


def _count(ids: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(ids, pattern).true_count
