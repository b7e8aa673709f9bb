"""Decides what a column's cells mean: numbers, dates (as days since 1970) or text."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from optimizer.arrays import Floats
from protocol.errors import ColonnadeError
from site_agent.policy import Spelling

MISSING = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "\\n")
"""In any letter case. In a text feature they are categories like any other, the empty cell aside."""
_NO_NUMBER = (*MISSING, "none", "-", "--", ".", "#div/0!", "#value!", "#num!", "inf", "-inf", "infinity")

_UNITS = r"^([-+]?)\s*[$€£¥₹]\s*|[\s\x{a0}\x{202f}]*[%$€£¥₹]$"
_SPACERS = " '’\u00a0\u202f"
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: rf"^[-+]?(([1-9]\d{{0,2}}([{other}{_SPACERS}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, other in _OTHER_MARK.items()
}
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"(?i)^(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})([ T]\d\d?:\d\d.*)?$"
)
_GLANCE = 64  # Cells.
_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


@dataclass(frozen=True)
class Text:
    codes: NDArray[np.int32]
    """Each row's position in `names`. A missing value is the empty name."""
    names: pa.Array

    def __getitem__(self, rows: NDArray[np.intp]) -> "Text":
        return Text(self.codes[rows], self.names)


Column = Floats | Text
"""A missing or infinite number is NaN."""


def readable(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    opaque = pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind)
    return not opaque


def as_text(cells: pa.ChunkedArray) -> pa.Array:
    """Trimmed, with the empty string where a value is missing, and one spelling for what looks the same."""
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
    return pc.if_else(among(text, [*_NO_NUMBER, *spelling.missing]), None, text)


def decimal_mark(sample: Iterable[str]) -> str | None:
    """The mark that cells such as 1,5 or 0.25 prove a file to use. 1,234 proves nothing."""
    marked = [cell.strip(" %$€£¥₹") for cell in sample if "," in cell or "." in cell]
    fits = [{mark for mark in ".," if re.match(_NUMBER[mark], cell)} for cell in marked]
    proven = {mark for marks in fits if len(marks) == 1 for mark in marks}
    return proven.pop() if len(proven) == 1 else None


def parse(name: str, cells: pa.ChunkedArray, spelling: Spelling) -> Column:
    if name not in spelling.text and (values := _typed(cells, spelling)) is not None:
        return _finite(values)
    encoded = as_text(cells).dictionary_encode()
    text = Text(encoded.indices.to_numpy(), encoded.dictionary)
    if name in spelling.text:
        return text
    # Each distinct cell is interpreted once.
    words = words_of(text.names, spelling)
    if words.null_count == len(words) and len(words) > 1:
        return text
    for meaning in (numbers, _truth_values, _dates):
        if (values := meaning(name, words, spelling)) is not None:
            return _finite(values)[text.codes]
    _refuse_stray_words(name, words, np.bincount(text.codes, minlength=len(words)))
    return text


def numbers(name: str, words: pa.Array, spelling: Spelling) -> pa.Array | None:
    """The values of words that are all numbers, whatever their marks, grouping and units."""
    bare = _without_units(words)
    marks = [mark for mark in ".," if _all_match(bare, _NUMBER[mark])]
    if not marks:
        return None
    if len(marks) == 2 and not spelling.decimal and pc.any(pc.match_substring(bare, ",")).as_py():
        raise ColonnadeError(
            f"in column {name!r} a comma could mark decimals or thousands; "
            'set decimal = "," or decimal = "." in the policy'
        )
    mark = spelling.decimal if spelling.decimal in marks else marks[0]
    digits = pc.replace_substring_regex(bare, f"[{_OTHER_MARK[mark]}{_SPACERS}]", "")
    return pc.replace_substring(digits, ",", ".").cast(pa.float64())


def _typed(cells: pa.ChunkedArray, spelling: Spelling) -> pa.ChunkedArray | None:
    """The values of a column whose type, or plain spelling, already says that it holds numbers or dates."""
    kind = cells.type
    if kind == pa.float32():
        return cells
    if pa.types.is_date(kind):
        return cells.cast(pa.date32()).cast(pa.int32()).cast(pa.float64())
    if pa.types.is_temporal(kind):
        ticks = cells.cast(f"int{kind.bit_width}")
        return pc.divide(ticks.cast(pa.float64(), safe=False), _PER_DAY[kind.unit])
    if "string" in str(kind):
        return None if spelling.decimal == "," else _plain_numbers(cells, spelling)
    return _cast(cells)


def _plain_numbers(cells: pa.ChunkedArray, spelling: Spelling) -> pa.ChunkedArray | None:
    """The usual cases, which need no regular expression: numbers alone, or with words for missing."""
    values = None if spelling.missing else _cast(cells)
    if values is None and _cast(words_of(as_text(cells[:_GLANCE]), spelling)) is not None:
        values = _cast(words_of(as_text(cells), spelling))
        # With no number in it, the column may be text whose categories are such words.
        return values if values is not None and values.null_count < len(values) else None
    return values


def _cast(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        cells[:_GLANCE].cast(pa.float64(), safe=False)  # A cast that fails is slow, so most fail here.
        return cells.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        return None


def _finite(cells: pa.Array | pa.ChunkedArray) -> Floats:
    values: Floats = cells.to_numpy(zero_copy_only=False)
    infinite = np.isinf(values)
    return np.where(infinite, values.dtype.type(np.nan), values) if infinite.any() else values


def _without_units(words: pa.Array) -> pa.Array:
    bare = pc.replace_substring_regex(pc.replace_substring(words, "−", "-"), r"^\((.*\d.*)\)$", r"-\1")
    return pc.replace_substring_regex(bare, _UNITS, r"\1")


def _all_match(words: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(words, pattern), min_count=0).as_py())


def _truth_values(name: str, words: pa.Array, spelling: Spelling) -> pa.Array | None:
    if not _all_match(words, "(?i)^(true|false)$"):
        return None
    return pc.equal(pc.utf8_lower(words), "true").cast(pa.float64())


def _dates(name: str, words: pa.Array, spelling: Spelling) -> pa.Array | None:
    if not _all_match(words, _DATE):
        return None
    import pandas as pd

    year_first = _all_match(words, r"^\d{4}")
    orders = [False] if year_first else [False, True] if spelling.day_first is None else [spelling.day_first]
    readings = []
    for day_first in orders:
        # pandas would swap day and month in the rows that allow nothing else, so rule such an order out first.
        month = pc.extract_regex(words, r"^\d\d?\D(?P<m>\d\d?)\D" if day_first else r"^(?P<m>\d\d?)\D\d\d?\D")
        if (pc.max(pc.struct_field(month, "m").cast(pa.int8())).as_py() or 0) > 12:
            continue
        times = pd.to_datetime(words.to_pandas(), format="mixed", dayfirst=day_first, utc=True, errors="coerce")
        if times.isna().sum() == words.null_count:
            readings.append(pa.array((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)))
    if len(readings) == 2 and readings[0] != readings[1]:
        raise ColonnadeError(
            f"the dates in column {name!r} could be day first or month first; "
            "set day_first = true or day_first = false in the policy"
        )
    return readings[0] if readings else None


def _refuse_stray_words(name: str, words: pa.Array, counts: NDArray[np.intp]) -> None:
    """Read as text, a column of numbers with a few slips would silently lose its worth."""
    present = counts[words.is_valid().to_numpy(zero_copy_only=False)].sum()
    for kind, pattern in (("numbers", "|".join(_NUMBER.values())), ("dates", _DATE)):
        fits = pc.match_substring_regex(_without_units(words), pattern).fill_null(False)
        if counts[fits.to_numpy(zero_copy_only=False)].sum() > 0.95 * present:
            raise ColonnadeError(
                f"column {name!r} is over 95% {kind}, but some cells are words or are written another way; "
                "mend them, list them under missing = [...] in the policy, or list the column under text = [...]"
            )
