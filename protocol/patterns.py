"""Wildcard patterns for names in policies and jobs: * matches any text, and ? matches one character."""

import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase


def matching(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the names that match any of the patterns.

    A pattern that equals one of the names matches only that name. Other patterns ignore letter case. A lone * always
    matches every name, even if a column is called "*".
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
