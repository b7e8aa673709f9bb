"""Parses numbers with decimal commas, thousands separators, currencies and percent signs."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from protocol.errors import ColonnadeError
from site_agent.reading.options import ParseOptions
from site_agent.reading.words import NO_NUMBER, all_match

_SIGNS = {
    "$": "USD CAD AUD BRL",
    "US$": "USD",
    "A$": "AUD",
    "C$": "CAD",
    "R$": "BRL",
    "€": "EUR",
    "£": "GBP",
    "¥": "JPY CNY",
    "₹": "INR",
    "kr": "SEK NOK DKK",
    "zł": "PLN",
}
"""The currencies that each sign can stand for."""
_MONEY = r"(?:(?:US|[ACR])?\$|[€£¥₹]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|kr\.?|zł)"
_UNITS = rf"^([-+(]?)\s*{_MONEY}\s*|[\s\x{{a0}}\x{{202f}}]*(?:%|{_MONEY})(\)?)$"
_SPACERS = " '’\u00a0\u202f"
_OTHER_MARK = {".": ",", ",": "."}
NUMBER = {
    mark: rf"^[-+]?(([1-9]\d{{0,2}}([{other}{_SPACERS}]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    for mark, other in _OTHER_MARK.items()
}
ANY_NUMBER = "|".join(NUMBER.values())
_OPTION = r"([1-9]|1\d|20)"


def decimal_marks(sample: Iterable[Sequence[str]], semicolons: bool) -> set[str]:
    """Return the decimal marks that the sample's columns prove. 0,5 and 0.25 each prove one, but 1,234 does not.

    A column that may hold lists of survey answers proves nothing either, unless the file is separated by semicolons,
    which usually go with decimal commas.
    """
    proven = set()
    for column in sample:
        cells = [cell.strip(" %$€£¥₹") for cell in column if cell.strip().lower() not in NO_NUMBER]
        marks = [mark for mark in ".," if all(re.match(NUMBER[mark], cell) for cell in cells)]
        if marks == ["."] or (marks == [","] and (semicolons or not _may_be_lists(pa.array(cells)))):
            proven.add(marks[0])
    return proven


def check_lists(name: str, words: pa.Array, parsing: ParseOptions) -> None:
    if parsing.decimal != "," and _may_be_lists(words):
        raise ColonnadeError(
            f"in column {name!r} a comma could mark decimals, or separate the answers that were ticked; "
            'set decimal = "," in the policy, or list the column under text = [...]'
        )


def _may_be_lists(words: pa.Array) -> bool:
    """Whether the cells could be a survey's answers, such as 1,3 for two ticked boxes.

    The numbers in such a list are small, and none is repeated.
    """
    if not all_match(words, f"^{_OPTION}(,{_OPTION})?$"):
        return False
    pairs = [word.split(",") for word in words.drop_null().unique().to_pylist() if "," in word]
    return bool(pairs) and all(first != second for first, second in pairs)


def numbers(name: str, words: pa.Array, parsing: ParseOptions) -> pa.Array | None:
    """Return the words as numbers, without thousands separators or units. None unless they are all numbers."""
    bare = without_units(words)
    marks = [mark for mark in ".," if all_match(bare, NUMBER[mark])]
    if not marks:
        return None
    if len(marks) == 2 and not parsing.decimal and pc.any(pc.match_substring_regex(bare, "[.,]")).as_py():
        raise ColonnadeError(
            f"in column {name!r} a point or comma could mark decimals or thousands; "
            'set decimal = "," or decimal = "." in the policy'
        )
    units = pc.struct_field(pc.extract_regex(words.filter(pc.not_equal(words, bare)), f"(?P<u>%|{_MONEY})"), "u")
    meanings = [set(_SIGNS.get(unit.rstrip("."), unit).split()) for unit in units.drop_null().unique().to_pylist()]
    if meanings and not set.intersection(*meanings):
        raise ColonnadeError(
            f"column {name!r} mixes currencies, or money and percentages; convert its amounts to one unit, "
            "or list the column under text = [...] in the policy"
        )
    percent = pc.ends_with(words, "%")
    if (
        pc.any(percent).as_py()
        and pc.any(pc.and_not(pc.match_substring_regex(bare, r"^-?0?[.,]\d*[1-9]"), percent)).as_py()
    ):
        raise ColonnadeError(f"column {name!r} has both percentages and fractions; write them all one way")
    mark = parsing.decimal if parsing.decimal in marks else marks[0]
    digits = pc.replace_substring_regex(bare, f"[{_OTHER_MARK[mark]}{_SPACERS}]", "")
    return pc.replace_substring(digits, ",", ".").cast(pa.float64())


def without_units(words: pa.Array) -> pa.Array:
    """Strip currencies and percent signs, and convert accounting notation.

    Brackets or a trailing minus make a number negative, and a dash with a currency is zero.
    """
    bare = pc.replace_substring_regex(pc.replace_substring(words, "−", "-"), _UNITS, r"\1\2")
    bare = pc.replace_substring_regex(bare, r"^\((.*\d.*)\)$|^(\d.*[.,]\d+)-$", r"-\1\2")
    return pc.if_else(pc.and_(pc.equal(bare, "-"), pc.not_equal(words, "-")), "0", bare)
