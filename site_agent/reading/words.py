"""Cells as text, and the words that mean a missing value."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from site_agent.reading.options import ParseOptions

MAX_CELL = 131_072
"""Characters. It is the limit of Python's own CSV reader."""

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
"""In any letter case. In a text feature they are categories like any other, the empty cell aside."""
NO_NUMBER = (*MISSING, "none", "nat", "-", "--", ".", "#div/0!", "#value!", "#num!", "inf", "-inf", "infinity")
FOOTER = re.compile(r"(grand )?totals?:?|sum|\(\d+ rows?\b.*\)", re.IGNORECASE)
"""What a last row of totals has in place of an ID."""


def as_text(cells: pa.ChunkedArray) -> pa.Array:
    """Trimmed, with the empty string where a value is missing, and one spelling for what looks the same."""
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


def words_of(text: pa.Array, parsing: ParseOptions) -> pa.Array:
    """`text` with null for each cell that would mean a missing number."""
    return pc.if_else(among(text, [*NO_NUMBER, *missing_words(parsing)]), None, text)


def missing_words(parsing: ParseOptions) -> list[str]:
    """The policy's, with -9999.0 for -9999, as a column of floating-point numbers would be saved."""
    whole = [word for word in map(tidy, parsing.missing) if word.removeprefix("-").isdigit()]
    return [*parsing.missing, *(f"{word}.0" for word in whole)]


def named(wanted: Iterable[str], names: Sequence[str]) -> list[str]:
    """The columns that a setting names. Letter case is ignored, unless an entry is exactly a column's name."""
    entries = {*map(tidy, wanted)}
    loose = {entry.casefold() for entry in entries.difference(names)}
    return [name for name in names if name in entries or name.casefold() in loose]


def all_match(words: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(words, pattern), min_count=0).as_py())


def folded(names: pa.Array) -> pa.Array:
    """Letter case is ignored, except in codes of one letter, where a and A are apt to differ."""
    return pc.if_else(pc.greater(pc.utf8_length(names), 1), pc.utf8_lower(names), names)
