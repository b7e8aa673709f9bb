"""The features on offer, and how users name them."""

import difflib
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace

from protocol import columns
from protocol.errors import ColonnadeError
from protocol.patterns import is_pattern, matching


@dataclass(frozen=True)
class Feature:
    name: str
    """site.column"""
    site: int
    column: int

    def quantised(self, bits: int) -> "Feature":
        position, kept = columns.parts_of(self.column)
        name = columns.parts_of_name(self.name)[0] if kept else self.name
        return Feature(columns.name_of(name, bits), self.site, columns.number_of(position, bits))

    @property
    def spline(self) -> "Feature":
        """The spline terms of a whole column. They go by its name."""
        return replace(self, column=columns.spline_of(self.column))

    @property
    def is_absence(self) -> bool:
        """Whether it marks the rows that its site does not know."""
        return self.name.endswith(f".{columns.ABSENCE}")

    @property
    def is_spline(self) -> bool:
        return self.form == columns.SPLINE

    @property
    def form(self) -> int:
        return columns.parts_of(self.column)[1]


class Features:
    """Looks features up by name. `ordered` sorts them by column name (x2 before x10), and then by site.

    Ties are broken in that order, so that results do not depend on which site holds which column.
    """

    def __init__(self, sites: Sequence[str], offers: Sequence[Sequence[str]], partial: Container[int] = ()) -> None:
        """The `partial` sites lack some rows, so each has one more feature, its absence."""
        offers = [[*names, columns.ABSENCE] if site in partial else names for site, names in enumerate(offers)]
        bare = {
            Feature(f"{sites[site]}.{name}", site, column): name
            for site, names in enumerate(offers)
            for column, name in enumerate(names)
        }
        self._sites = sites
        self.offered = list(bare)
        self.ordered = sorted(bare, key=lambda feature: (_natural(bare[feature]), bare[feature], feature.site))
        # From the most exact way of naming a feature to the least.
        self._indexes: list[dict[str, list[Feature]]] = [defaultdict(list) for _ in range(4)]
        for feature, name in bare.items():
            for index, key in zip(self._indexes, _spellings(feature.name, name), strict=True):
                index[key].append(feature)
        if len(self._indexes[0]) < len(bare):
            raise ColonnadeError("two features have the same site.column name; take the dots out of the sites' names")

    def absence(self, site: int) -> Feature | None:
        """None if the site knows every training row."""
        return next(iter(self._indexes[0].get(f"{self._sites[site]}.{columns.ABSENCE}", ())), None)

    def find(self, name: str) -> Feature | None:
        """A name such as income@4bit means the quantised column, unless a column has exactly that name."""
        whole, bits = columns.parts_of_name(name.strip())
        if (feature := self._find(name)) or not bits:
            return feature
        return feature.quantised(bits) if (feature := self._find(whole)) else None

    def _find(self, name: str) -> Feature | None:
        for index, key in zip(self._indexes, _spellings(name.strip(), name.strip()), strict=True):
            if matches := index.get(key):
                if len(matches) > 1:
                    options = " or ".join(feature.name for feature in matches)
                    raise ColonnadeError(f"the feature name {name!r} is ambiguous; write {options}")
                return matches[0]
        return None

    def matching(self, patterns: Iterable[str]) -> list[Feature]:
        """Whole columns, by their names or by patterns for either site.column or the column alone."""
        found: list[Feature] = []
        for pattern in patterns:
            if not is_pattern(pattern) or self._find(pattern):
                found.append(self.get(pattern).quantised(0))
                continue
            matches = {f for index in self._indexes[:2] for key in matching([pattern], [*index]) for f in index[key]}
            if not matches:
                raise ColonnadeError(f"{pattern!r} matches no feature that the sites offer; check its spelling")
            found += [feature for feature in self.ordered if feature in matches]
        return list(dict.fromkeys(found))

    def nearest(self, name: str, likeness: float = 0.6) -> str | None:
        return next(iter(difflib.get_close_matches(name, [*self._indexes[0], *self._indexes[1]], 1, likeness)), None)

    def get(self, name: str) -> Feature:
        if feature := self.find(name):
            return feature
        close = self.nearest(name)
        hint = f"did you mean {close!r}?" if close else "write site.column, with quotes around a name that has a comma"
        site = next((site for site in self._sites if name.strip().casefold().startswith(f"{site.casefold()}.")), None)
        who = f"site {site} does not offer it" if site else f"no site ({', '.join(self._sites)}) offers it"
        raise ColonnadeError(f"unknown feature {name!r}: {who} (columns); {hint}")


def by_site(features: Iterable[Feature], sites: int) -> list[list[Feature]]:
    groups: list[list[Feature]] = [[] for _ in range(sites)]
    for feature in features:
        groups[feature.site].append(feature)
    return groups


def columns_of(features: Iterable[Feature]) -> list[int]:
    return [feature.column for feature in features]


def _spellings(full: str, bare: str) -> list[str]:
    return [full, bare, full.casefold(), bare.casefold()]


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())
