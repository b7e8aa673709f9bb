"""What a deployed site remembers between jobs: row sets, versions of columns, model columns, and approvals.

The server and the operator's commands share the file, so every change reads it afresh under a lock.
"""

import base64
import hashlib
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError
from protocol.host import storage
from site_agent.governance.policy import Rules
from site_agent.governance.row_sets import RowSets
from site_agent.governance.versions import Versions

QUALIFIER = "\0"
"""In the name of a vector that is derived from a column, what follows this is not shown to the operator."""

_MOST_PENDING = 20
_MOST_NAMED = 10  # Changed columns in a request.
_POPULATIONS_KEPT = 4  # The newest keep their cells' hashes, which take two bytes each.
_APPROVAL = "its operator can allow this with `colonnade site pending` and `colonnade site approve`"
_SIZES = "{:,} training, {:,} validation and {:,} test rows"


@dataclass(frozen=True)
class Split:
    """Names some row sets. Their rule is part of it, or whether a nearby one is allowed would betray a row."""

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
    """A stored model's scores, for one recipient. Both are digests, so another under the same name is not approved."""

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
    number: int
    time: str
    analyst: str
    job: str
    request: str
    """What approving it allows, for the operator's eyes."""
    subject: Subject
    """None asks for a reset of the count of model columns."""


@dataclass(frozen=True)
class _Draws:
    float64: str
    """Little-endian, in Base64."""
    given: str = ""
    """Each row's set, if a column decided it, in Base64."""


@dataclass
class _Population:
    """What is known of the columns on one set of shared rows, whatever the holdout."""

    allowed: dict[str, list[str]] = field(default_factory=dict)
    """By column, the digests of the versions that may be answered about."""
    edition: str = ""
    current: dict[str, str] = field(default_factory=dict)
    """The digests in that edition of the site's file."""

    @property
    def digests(self) -> set[str]:
        return {*self.current.values()}.union(*self.allowed.values())


@dataclass
class _Entries:
    allowed: list[Split] = field(default_factory=list)
    columns: dict[str, int] = field(default_factory=dict)
    """Model columns over all sites, by a feature's name and, after a space, the tag of its values."""
    pending: list[Pending] = field(default_factory=list)
    requests: int = 0
    released: list[Release] = field(default_factory=list)
    populations: dict[str, _Population] = field(default_factory=dict)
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


@dataclass(frozen=True)
class Ledger:
    """`analyst` and `job` say on whose behalf it is consulted."""

    folder: Path
    analyst: str = ""
    job: str = ""

    def is_blank(self) -> bool:
        return not self._read().allowed

    @property
    def versions(self) -> Versions:
        return Versions(self.folder / "values")

    def allows(self, sets: RowSets, rules: Rules) -> bool:
        """A forecast. It may be asked about any holdout, so it does not count the rows that a refresh would move."""
        allowed = self._read().allowed
        if not allowed or Split.of(sets) in allowed:
            return True
        earlier = map(self._row_sets, allowed)
        return rules.approve_refreshes and all(e and sets.expected_distance(e) >= rules.min_rows for e in earlier)

    def admit_rows(self, sets: RowSets, rules: Rules, label: str) -> None:
        """The first row sets are free. Others need approval, since two exact answers can differ by one person."""
        split = Split.of(sets)
        with self._editing() as entries:
            if split in entries.allowed:
                return
            free = not entries.allowed or (
                rules.approve_refreshes
                and all(
                    earlier and rules.is_refresh(sets.distance(earlier), sets.differences(earlier)[pb.TRAINING])
                    for earlier in map(self._row_sets, entries.allowed)
                )
            )
            if free:
                rules.check_row_sets(sets.counts, sets.holdout, sets.rule)
            if not self._file(split).exists():
                vectors = [sets.draws.astype("<f8"), *([] if sets.given is None else [sets.given])]
                storage.save(self._file(split), _Draws(*(base64.b64encode(each.data).decode() for each in vectors)))
            if free:
                entries.allowed.append(split)
                entries.pending = [each for each in entries.pending if each.subject != split]
                return
            about = f"{_SIZES.format(*sets.counts)} (label {label!r}, {sets.rule})"
            self._queue(entries, split, f"Answer about other row sets: {about}.")
            raise ColonnadeError(
                f"the row sets for the label {label!r} with {sets.rule} differ from those that "
                f"it has answered about (recorded row sets); {_APPROVAL}"
            )

    def digests(self, sets: RowSets, edition: str) -> dict[str, str]:
        """Those that have been taken from this edition of the site's file, by column."""
        population = self._population(sets)
        return population.current if population.edition == edition else {}

    def answered_about(self, sets: RowSets) -> dict[str, list[str]]:
        """By column, the versions that are allowed."""
        return self._population(sets).allowed

    def inherit(self, sets: RowSets, versions: Mapping[str, Sequence[str]]) -> None:
        """Count versions that were answered about under other names as earlier versions of these new columns."""
        with self._editing() as entries:
            population = entries.populations[_population_of(sets)]
            for name, digests in versions.items():
                population.allowed.setdefault(name, list(digests))

    def changed(self, sets: RowSets, digests: Mapping[str, str]) -> dict[str, str]:
        return _changed(self._population(sets), digests)

    def admit_values(
        self, sets: RowSets, edition: str, digests: Mapping[str, str], needed: Collection[str], rules: Rules
    ) -> None:
        """A column's first version is free. A refusal for those `needed` asks for every change among `digests`."""
        name = _population_of(sets)
        with self._editing() as entries:
            population = entries.populations[name] = entries.populations.pop(name, _Population())
            population.edition, population.current = edition, dict(digests)

            def is_refresh(column: str, digest: str) -> bool:
                changes = (self.versions.differing(digest, earlier) for earlier in population.allowed[column])
                training = sets.codes == pb.TRAINING
                return all(rows is not None and rules.is_refresh(rows.sum(), rows[training].sum()) for rows in changes)

            waiting = {c: digest for c, digest in _changed(population, digests).items() if not is_refresh(c, digest)}
            if waiting.keys() & needed:
                self._queue(
                    entries,
                    Values(name, waiting),
                    f"Answer about changed values, on the same {len(sets.draws):,} rows.",
                )
                raise ColonnadeError(
                    f"some of its values differ from those that it has answered about (changed values); {_APPROVAL}"
                )
            _allow(population, {column: digests[column] for column in sorted(needed)})

    def modelled(self, sets: RowSets) -> dict[str, Modelled]:
        return self._read().modelled.get(Split.of(sets).key, {})

    def record_modelled(self, sets: RowSets, columns: Mapping[str, Modelled]) -> None:
        with self._editing() as entries:
            entries.modelled[Split.of(sets).key] = dict(columns)

    def admit_columns(self, features: Mapping[tuple[str, bytes], int], rules: Rules, training_rows: int) -> None:
        """`features` has widths by name and tag. Under an old name, new values are a new column."""
        with self._editing() as entries:
            asked = {f"{name} {tag.hex()}": width for (name, tag), width in features.items()}
            counted = entries.columns | {key: max(width, entries.columns.get(key, 0)) for key, width in asked.items()}
            if excess := rules.excess([(key.rpartition(" ")[0], n) for key, n in counted.items()], training_rows):
                request = (
                    f"Reset the count of model columns, now {sum(entries.columns.values())}. The job would make it "
                    f"{excess}. After a reset, a site with many columns could in time solve for one of yours."
                )
                self._queue(entries, None, request)
                raise ColonnadeError(
                    f"with earlier jobs, this one needs {excess}; use fewer (--features, --top), or {_APPROVAL}"
                )
            entries.columns = counted

    def admit_release(self, release: Release, model: str, about: str) -> None:
        """`about` tells the operator what the scores would give away."""
        with self._editing() as entries:
            if release not in entries.released:
                self._queue(entries, release, f"Give analyst {self.analyst} per-row scores from model {model}. {about}")
                raise ColonnadeError(f"the scores of model {model} are not approved for {self.analyst}; {_APPROVAL}")

    def pending(self) -> list[Pending]:
        """Each is compared with the other requests too, since two that are approved together can be close."""
        entries = self._read()
        splits = entries.splits if any(isinstance(each.subject, Split) for each in entries.pending) else []
        known = {split: sets for split in splits if (sets := self._row_sets(split))}

        def compared(subject: Subject) -> str:
            if isinstance(subject, Values):
                return f" {_nearest_versions(entries, subject, self.versions)}"
            return f" {_nearest(entries, subject, known)}" if isinstance(subject, Split) else ""

        return [replace(each, request=each.request + compared(each.subject)) for each in entries.pending]

    def approve(self, numbers: Collection[int]) -> list[Pending]:
        granted = [request for request in self.pending() if request.number in numbers]
        if unknown := set(numbers) - {request.number for request in granted}:
            raise ColonnadeError(f"no request {min(unknown)} is pending; list them with `colonnade site pending`")
        if os.geteuid() == 0 != self.folder.stat().st_uid:
            raise ColonnadeError(f"run this as the owner of {self.folder}, or the site could not read the result")
        with self._editing() as entries:
            entries.pending = [request for request in entries.pending if request.number not in numbers]
            entries.allowed += [each.subject for each in granted if isinstance(each.subject, Split)]
            entries.released += [each.subject for each in granted if isinstance(each.subject, Release)]
            if any(request.subject is None for request in granted):
                entries.columns, entries.modelled = {}, {}
            for values in (each.subject for each in granted if isinstance(each.subject, Values)):
                _allow(entries.populations[values.population], values.digests)
        return granted

    def _queue(self, entries: _Entries, subject: Subject, request: str) -> None:
        if all(earlier.subject != subject for earlier in entries.pending):
            entries.requests += 1
            entries.pending.append(Pending(entries.requests, storage.now(), self.analyst, self.job, request, subject))
            del entries.pending[:-_MOST_PENDING]

    def _population(self, sets: RowSets) -> _Population:
        return self._read().populations.get(_population_of(sets), _Population())

    def _row_sets(self, split: Split) -> RowSets | None:
        """None if their file is lost or damaged."""
        with suppress(FileNotFoundError, storage.StateError):
            draws, given = map(base64.b64decode, astuple(storage.load(self._file(split), _Draws)))
            return RowSets(
                np.frombuffer(draws, "<f8"), split.holdout, given=np.frombuffer(given, np.uint8) if given else None
            )
        return None

    def _file(self, split: Split) -> Path:
        return self.folder / f"rows-{split.rows[:16]}.json"

    def _read(self) -> _Entries:
        try:
            return storage.load(self.folder / "ledger.json", _Entries)
        except FileNotFoundError:
            return _Entries()

    @contextmanager
    def _editing(self) -> Iterator[_Entries]:
        """A refusal keeps its changes too, since it may have queued a request."""
        with FileLock(self.folder / "ledger.lock", timeout=60):
            entries = deepcopy(before := self._read())
            try:
                yield entries
            finally:
                if entries != before:
                    storage.save(self.folder / "ledger.json", entries)
                    for unused in {*map(self._file, before.splits)} - {*map(self._file, entries.splits)}:
                        unused.unlink(missing_ok=True)
                    self.versions.forget(before.digests - entries.digests)


def _population_of(sets: RowSets) -> str:
    return hashlib.sha256(sets.draws.data).hexdigest()


def _changed(population: _Population, digests: Mapping[str, str]) -> dict[str, str]:
    return {name: digest for name, digest in digests.items() if digest not in population.allowed.get(name, [digest])}


def _allow(population: _Population, digests: Mapping[str, str]) -> None:
    for name, digest in digests.items():
        if digest not in population.allowed.setdefault(name, []):
            population.allowed[name].append(digest)


def _nearest_versions(entries: _Entries, values: Values, versions: Versions) -> str:
    requests = [each.subject for each in entries.pending if isinstance(each.subject, Values)]
    counts = {}
    for name, digest in values.digests.items():
        waiting = (each.digests.get(name, digest) for each in requests if each.population == values.population)
        others = {*entries.populations[values.population].allowed[name], *waiting} - {digest}
        changes = [versions.differing(digest, other) for other in others]
        counts[name] = min(-1 if rows is None else int(rows.sum()) for rows in changes)
    vague = {-1: "in an unknown number of rows", 0: "only beyond the seventh digit", 1: "in 1 row"}
    listed = [
        f"{name.partition(QUALIFIER)[0]!r} differs {vague.get(rows, f'in {rows:,} rows')}"
        for name, rows in sorted(counts.items(), key=lambda item: (item[1], item[0]))
    ]
    rest = f", and {len(listed) - _MOST_NAMED:,} more columns in at least as many" if listed[_MOST_NAMED:] else ""
    return (
        f"Against the nearest other version (allowed or pending), {', '.join(listed[:_MOST_NAMED])}{rest}. "
        "Where that is only a few, the two answers together can show those people."
    )


def _nearest(entries: _Entries, split: Split, known: Mapping[Split, RowSets]) -> str:
    if known.keys() != {*entries.splits}:
        return "They cannot be compared with the others, since a rows file in the state folder is lost or damaged."
    gaps = {other: known[split].differences(sets) for other, sets in known.items() if other != split}
    # One set that differs by a person is enough to show them.
    other = min(gaps, key=lambda each: min(filter(None, gaps[each]), default=np.inf))
    kind = "allowed" if other in entries.allowed else "pending"
    rule = f"cutoff {other.cutoff}" if other.cutoff else f"holdout {other.holdout:g}"
    return (
        f"The nearest others ({kind}, {rule}) differ by {_SIZES.format(*gaps[other])}. "
        "Where that is only a few, the two answers together can show those people."
    )
