"""The policy's `id_format`: IDs that people write in several ways are compared in one standard form."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from protocol.errors import ColonnadeError
from site_agent.reading.options import IdFormat, ParseOptions
from site_agent.reading.words import named

NOUNS: Mapping[IdFormat, str] = {"email": "e-mail addresses", "phone": "phone numbers", "caseless": "caseless IDs"}
ADDRESS = r"^[^\s@<>,;:]+@[^\s@<>,;:.]+(\.[^\s@<>,;:.]+)+$"

# Each pattern and its replacement, in order.
_AROUND_AN_ADDRESS = (
    (r"\p{Cf}", ""),  # Invisible marks, which come with text that is copied from a page.
    (r"^[^<>]*<([^<>]*)>[\s.,;]*$", r"\1"),
    (r"""^[\s'"]+|[\s'".,;]+$""", ""),
    (r"^mailto:\s*([^?]*).*$", r"\1"),
    (r"\s*@\s*", "@"),
)


def formats_of(key: Sequence[str], names: Sequence[str], parsing: ParseOptions) -> dict[str, IdFormat]:
    """Return the format of each column that has one. `key` has the ID's columns, and `names` all the table's."""
    given = parsing.id_format
    if given is None or not key:
        return {}
    if isinstance(given, str):
        if len(key) > 1:
            raise ColonnadeError(
                f"the ID has {len(key)} columns, so id_format in the policy must say which one it is about, "
                f'as in id_format = {{ "{key[0]}" = "{given}" }}'
            )
        return {key[0]: given}
    formats = {name: id_format for entry, id_format in given.items() for name in named([entry], names)}
    if given and formats.keys().isdisjoint(key):
        raise ColonnadeError(f"id_format in the policy names no column of the ID ({', '.join(key)}); correct the name")
    return formats


def standardised(cells: pa.Array, id_format: IdFormat, region: str | None) -> pa.Array:
    """Return the cells in the format's standard form, with the empty string for one that is not in the format."""
    if id_format == "phone":
        if region is None:
            raise ColonnadeError(
                "IDs that are phone numbers need the country of those without a country code; "
                'add it to the policy, as in phone_region = "GB"'
            )
        from site_agent.reading.phones import in_e164

        return in_e164(cells, region)
    cells = pc.utf8_lower(cells)
    if id_format == "caseless":
        return cells
    unusual = pc.invert(pc.match_substring_regex(cells, r"^[\w.+-]+@[\w-]+(\.[\w-]+)+$"))
    rest = cells.filter(unusual)
    for pattern, replacement in _AROUND_AN_ADDRESS:
        rest = pc.replace_substring_regex(rest, pattern, replacement)
    return pc.replace_with_mask(cells, unusual, pc.if_else(pc.match_substring_regex(rest, ADDRESS), rest, ""))


def count_invalid(cells: pa.Array, ids: pa.Array) -> int:
    """Count the cells that are not empty, and gave no ID."""
    return pc.and_(pc.not_equal(cells, ""), pc.equal(ids, "")).true_count


def check_mostly_valid(name: str, cells: pa.Array, ids: pa.Array, id_format: IdFormat) -> None:
    """Refuse a column in which most cells are invalid, since the policy is then wrong about it."""
    if 2 * count_invalid(cells, ids) > pc.not_equal(cells, "").true_count:
        keys = "id_format and phone_region" if id_format == "phone" else "id_format"
        raise ColonnadeError(
            f"most IDs in column {name!r} are not {NOUNS[id_format]}; check the ID column, and {keys} in the policy"
        )
