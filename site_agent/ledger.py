"""What a deployed site remembers between jobs: row sets, model columns so far, and what is approved or waits.

The server and the operator's commands share the file, so every change reads it afresh under a lock.
"""

import base64
import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from protocol import storage
from protocol.errors import ColonnadeError
from site_agent.policy import Rules
from site_agent.row_sets import RowSets

_MOST_PENDING = 20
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


@dataclass(frozen=True)
class Release:
    """A stored model's scores, for one recipient. Both are digests, so another under the same name is not approved."""

    model: str
    recipient: str


@dataclass(frozen=True)
class Pending:
    number: int
    time: str
    analyst: str
    job: str
    request: str
    """What approving it allows, for the operator's eyes."""
    subject: Split | Release | None
    """None asks for a reset of the count of model columns."""


@dataclass(frozen=True)
class _Draws:
    float64: str
    """Little-endian, in Base64."""
    given: str = ""
    """Each row's set, if a column decided it, in Base64."""


@dataclass
class _Book:
    allowed: list[Split] = field(default_factory=list)
    columns: dict[str, int] = field(default_factory=dict)
    """Model columns over all sites, by a feature's name and, after a space, the tag of its values."""
    pending: list[Pending] = field(default_factory=list)
    requests: int = 0
    released: list[Release] = field(default_factory=list)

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

    def allows(self, sets: RowSets) -> bool:
        allowed = self._read().allowed
        return not allowed or Split.of(sets) in allowed

    def admit_rows(self, sets: RowSets, rules: Rules, label: str) -> None:
        """The first row sets are free. Others need approval, since two exact answers can differ by one person."""
        split = Split.of(sets)
        with self._editing() as book:
            if split in book.allowed:
                return
            if not book.allowed:
                rules.check_row_sets(sets.counts, sets.holdout, sets.rule)
            if not self._file(split).exists():
                vectors = [sets.draws.astype("<f8"), *([] if sets.given is None else [sets.given])]
                storage.save(self._file(split), _Draws(*(base64.b64encode(each.data).decode() for each in vectors)))
            if not book.allowed:
                book.allowed.append(split)
                return
            about = f"{_SIZES.format(*sets.counts)} (label {label!r}, {sets.rule})"
            self._queue(book, split, f"Answer about other row sets: {about}.")
            raise ColonnadeError(
                f"the row sets for the label {label!r} with {sets.rule} differ from those that "
                f"it has answered about (recorded row sets); {_APPROVAL}"
            )

    def admit_columns(self, features: Mapping[tuple[str, bytes], int], rules: Rules, training_rows: int) -> None:
        """`features` has widths by name and tag. Under an old name, new values are a new column."""
        with self._editing() as book:
            asked = {f"{name} {tag.hex()}": width for (name, tag), width in features.items()}
            counted = book.columns | {key: max(width, book.columns.get(key, 0)) for key, width in asked.items()}
            if excess := rules.excess([(key.rpartition(" ")[0], n) for key, n in counted.items()], training_rows):
                request = (
                    f"Reset the count of model columns, now {sum(book.columns.values())}. The job would make it "
                    f"{excess}. After a reset, a site with many columns could in time solve for one of yours."
                )
                self._queue(book, None, request)
                raise ColonnadeError(
                    f"with earlier jobs, this one needs {excess}; use fewer (--features, --top), or {_APPROVAL}"
                )
            book.columns = counted

    def admit_release(self, release: Release, model: str, about: str) -> None:
        """`about` tells the operator what the scores would give away."""
        with self._editing() as book:
            if release not in book.released:
                self._queue(book, release, f"Give analyst {self.analyst} per-row scores from model {model}. {about}")
                raise ColonnadeError(f"the scores of model {model} are not approved for {self.analyst}; {_APPROVAL}")

    def pending(self) -> list[Pending]:
        """Row sets are compared with all the others, since two that are approved together can be close too."""
        book = self._read()
        known = {}
        for split in book.splits if book.pending else ():
            with suppress(FileNotFoundError, storage.StateError):
                draws, given = map(base64.b64decode, astuple(storage.load(self._file(split), _Draws)))
                codes = np.frombuffer(given, np.uint8) if given else None
                known[split] = RowSets(np.frombuffer(draws, "<f8"), split.holdout, given=codes)
        return [
            replace(each, request=f"{each.request} {_nearest(book, each.subject, known)}")
            if isinstance(each.subject, Split)
            else each
            for each in book.pending
        ]

    def approve(self, numbers: Collection[int]) -> list[Pending]:
        granted = [request for request in self.pending() if request.number in numbers]
        if unknown := set(numbers) - {request.number for request in granted}:
            raise ColonnadeError(f"no request {min(unknown)} is pending; list them with `colonnade site pending`")
        if os.geteuid() == 0 != self.folder.stat().st_uid:
            raise ColonnadeError(f"run this as the owner of {self.folder}, or the site could not read the result")
        with self._editing() as book:
            book.pending = [request for request in book.pending if request.number not in numbers]
            book.allowed += [each.subject for each in granted if isinstance(each.subject, Split)]
            book.released += [each.subject for each in granted if isinstance(each.subject, Release)]
            if any(request.subject is None for request in granted):
                book.columns = {}
        return granted

    def _queue(self, book: _Book, subject: Split | Release | None, request: str) -> None:
        if all(earlier.subject != subject for earlier in book.pending):
            book.requests += 1
            book.pending.append(Pending(book.requests, storage.now(), self.analyst, self.job, request, subject))
            del book.pending[:-_MOST_PENDING]

    def _file(self, split: Split) -> Path:
        return self.folder / f"rows-{split.rows[:16]}.json"

    def _read(self) -> _Book:
        try:
            return storage.load(self.folder / "ledger.json", _Book)
        except FileNotFoundError:
            return _Book()

    @contextmanager
    def _editing(self) -> Iterator[_Book]:
        """A refusal keeps its changes too, since it may have queued a request."""
        with FileLock(self.folder / "ledger.lock", timeout=60):
            book = deepcopy(before := self._read())
            try:
                yield book
            finally:
                if book != before:
                    storage.save(self.folder / "ledger.json", book)
                    for unused in {*map(self._file, before.splits)} - {*map(self._file, book.splits)}:
                        unused.unlink(missing_ok=True)


def _nearest(book: _Book, split: Split, known: Mapping[Split, RowSets]) -> str:
    if known.keys() != {*book.splits}:
        return "They cannot be compared with the others, since a rows file in the state folder is lost or damaged."
    gaps = {other: known[split].differences(sets) for other, sets in known.items() if other != split}
    # One set that differs by a person is enough to show them.
    other = min(gaps, key=lambda each: min(filter(None, gaps[each]), default=np.inf))
    kind = "allowed" if other in book.allowed else "pending"
    rule = f"cutoff {other.cutoff}" if other.cutoff else f"holdout {other.holdout:g}"
    return (
        f"The nearest others ({kind}, {rule}) differ by {_SIZES.format(*gaps[other])}. "
        "Where that is only a few, the two answers together can show those people."
    )
