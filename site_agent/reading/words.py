"""Normalises cells as text, and recognises the words that mean a missing value."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from site_agent.reading.options import ParseOptions

MAX_CELL = 131_072
"""The most characters in a cell, which is the limit of Python's own CSV reader."""

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
"""Words for a missing value, in any letter case. In a text feature, all but "" are ordinary categories."""
NO_NUMBER = (*MISSING, "none", "nat", "-", "--", ".", "#div/0!", "#value!", "#num!", "inf", "-inf", "infinity")
"""Words that count as a missing value in a column of numbers or dates."""
FOOTER = re.compile(r"(grand )?totals?:?|sum|\(\d+ rows?\b.*\)", re.IGNORECASE)
"""Matches what a last row of totals has in place of an ID."""


def as_text(cells: pa.ChunkedArray) -> pa.Array:
    """Return the cells as trimmed, Unicode-normalised text, with the empty string for a missing value."""
    if cells.type == pa.uuid():
        cells = pa.chunked_array([[cell and str(cell) for cell in cells.to_pylist()]], pa.string())
    text = cells.cast(pa.large_string()).fill_null("").combine_chunks()
    if not pc.all(pc.string_is_ascii(text)).as_py():
        distinct = text.dictionary_encode()
        text = pa.array(map(tidy, distinct.dictionary.to_pylist()), text.type).take(distinct.indices)
    return pc.ascii_trim_whitespace(text)


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()


def among(text: pa.Array, words: Iterable[str]) -> pa.Array:
    return pc.is_in(pc.utf8_lower(text), pa.array([tidy(word).lower() for word in words], text.type))


def nullify_missing(text: pa.Array, parsing: ParseOptions) -> pa.Array:
    """Return `text` with null in place of each word that means a missing number."""
    return pc.if_else(among(text, [*NO_NUMBER, *missing_words(parsing)]), None, text)


def missing_words(parsing: ParseOptions) -> list[str]:
    """Return the policy's words for a missing value, plus -9999.0 for -9999, as a float column would export it."""
    whole = [word for word in map(tidy, parsing.missing) if word.removeprefix("-").isdigit()]
    return [*parsing.missing, *(f"{word}.0" for word in whole)]


def named(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the columns that a setting names. Letter case is ignored, unless an entry is exactly a column's name."""
    entries = {*map(tidy, wanted)}
    loose = {entry.casefold() for entry in entries.difference(names)}
    return [name for name in names if name in entries or name.casefold() in loose]


def all_match(words: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(words, pattern), min_count=0).as_py())


def folded(names: pa.Array) -> pa.Array:
    """Return the names in lower case, except for one-letter codes, where a and A often mean different things."""
    return pc.if_else(pc.greater(pc.utf8_length(names), 1), pc.utf8_lower(names), names)
