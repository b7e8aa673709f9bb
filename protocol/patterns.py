"""Names with * for any text and ? for one character, as policies and jobs write them."""

import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase


def matching(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """A pattern that is exactly one of the names means that one alone. The others ignore letter case.

    A lone * always means every name, even beside a column named so.
    """
    exact = set(patterns) & set(names) - {"*"}
    loose = {unicodedata.normalize("NFC", pattern).strip().casefold() for pattern in patterns if pattern not in exact}
    wild = [pattern.replace("[", "[[]") for pattern in loose if is_pattern(pattern)]
    return [
        name
        for name in names
        if name in exact or name.casefold() in loose or any(fnmatchcase(name.casefold(), each) for each in wild)
    ]


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name
