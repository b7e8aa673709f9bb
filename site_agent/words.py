"""Cells as text, and the words that mean a missing value."""

import unicodedata
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from site_agent.spelling import Spelling

MAX_CELL = 131_072
"""Characters. It is the limit of Python's own CSV reader."""

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
"""In any letter case. In a text feature they are categories like any other, the empty cell aside."""
NO_NUMBER = (*MISSING, "none", "nat", "-", "--", ".", "#div/0!", "#value!", "#num!", "inf", "-inf", "infinity")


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
    return pc.is_in(pc.utf8_lower(text), pa.array([word.strip().lower() for word in words], text.type))


def words_of(text: pa.Array, spelling: Spelling) -> pa.Array:
    """`text` with null for each cell that would mean a missing number."""
    return pc.if_else(among(text, [*NO_NUMBER, *spelling.missing]), None, text)


def all_match(words: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(words, pattern), min_count=0).as_py())
