"""What a ledger records, as it lies on disk."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from site_agent.governance.row_sets import RowSets

QUALIFIER = "\0"
"""In the name of a vector that is derived from a column, what follows this is not shown to the operator."""

_POPULATIONS_KEPT = 4  # The newest keep their cells' hashes, which take two bytes each.


@dataclass(frozen=True)
class Split:
    """Identifies a job's training, validation and test rows.

    The holdout share and the cutoff are part of it. Otherwise, learning whether a slightly different share is allowed
    would reveal whether some row lies between the two.
    """

    rows: str
    """A digest of the draws and of any sets that a column decided, which lie in a file of that name."""
    holdout: float
    cutoff: str = ""

    @classmethod
    def of(cls, sets: RowSets) -> "Split":
        given = b"" if sets.given is None else sets.given.tobytes()
        return cls(hashlib.sha256(sets.draws.tobytes() + given).hexdigest(), sets.holdout, sets.cutoff)

    @property
    def key(self) -> str:
        return f"{self.rows} {self.holdout!r} {self.cutoff}"


@dataclass(frozen=True)
class Release:
    """A stored model's scores for one recipient. Both are digests, so reusing a name does not reuse an approval."""

    model: str
    recipient: str


@dataclass(frozen=True)
class Values:
    """New versions of columns that the site has answered about."""

    population: str
    """A digest of the shared rows' IDs."""
    digests: dict[str, str]


@dataclass(frozen=True)
class Modelled:
    """How a column, or the label, went into cross products."""

    tag: str
    """Of its values at the time."""
    ranks: tuple[int, int]
    """Where it was winsorised."""
    terms: list[str]


Subject = Split | Release | Values | None


@dataclass(frozen=True)
class Pending:
    """A refused request that the operator can approve."""

    number: int
    time: str
    analyst: str
    job: str
    request: str
    """What approving it allows, for the operator's eyes."""
    subject: Subject
    """None asks for a reset of the count of model columns."""


@dataclass(frozen=True)
class StoredRows:
    """A file with a public hash of each ID in some row sets."""

    float64: str
    """Little-endian, in Base64."""
    given: str = ""
    """Each row's set, if a column decided it, in Base64."""


@dataclass
class Population:
    """What is known of the columns on one set of shared rows, whatever the holdout."""

    allowed: dict[str, list[str]] = field(default_factory=dict)
    """By column, the digests of the versions that may be answered about."""
    edition: str = ""
    current: dict[str, str] = field(default_factory=dict)
    """The digests in that edition of the site's file."""

    @property
    def digests(self) -> set[str]:
        return {*self.current.values()}.union(*self.allowed.values())

    def changed(self, digests: Mapping[str, str]) -> dict[str, str]:
        """Those columns that have been answered about, but not in these versions."""
        return {name: digest for name, digest in digests.items() if digest not in self.allowed.get(name, [digest])}

    def allow(self, digests: Mapping[str, str]) -> None:
        for name, digest in digests.items():
            if digest not in self.allowed.setdefault(name, []):
                self.allowed[name].append(digest)


@dataclass
class Entries:
    """The content of ledger.json."""

    allowed: list[Split] = field(default_factory=list)
    columns: dict[str, int] = field(default_factory=dict)
    """Model columns over all sites, by a feature's name and, after a space, the tag of its values."""
    pending: list[Pending] = field(default_factory=list)
    requests: int = 0
    released: list[Release] = field(default_factory=list)
    populations: dict[str, Population] = field(default_factory=dict)
    """By the digest of their IDs, the most recently used last."""
    modelled: dict[str, dict[str, Modelled]] = field(default_factory=dict)
    """By row sets, this site's own columns since the count was last reset."""

    @staticmethod
    def upgrade(plain: dict[str, Any]) -> None:
        """From format 1, which kept no values. The next version of each column counts as its first."""
        plain.update(populations={}, modelled={})

    @property
    def digests(self) -> set[str]:
        """The versions whose cells' hashes are worth keeping."""
        recent = [each.digests for each in self.populations.values()][-_POPULATIONS_KEPT:]
        waiting = [each.subject.digests.values() for each in self.pending if isinstance(each.subject, Values)]
        return set[str]().union(*recent, *waiting)

    @property
    def splits(self) -> list[Split]:
        return [*self.allowed, *(each.subject for each in self.pending if isinstance(each.subject, Split))]
