"""What a deployed site remembers between jobs: its row sets, the model columns so far, and what awaits approval.

The server and the operator's commands share the file, so every change reads it afresh under a lock.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from filelock import FileLock

from protocol import storage
from protocol.errors import ColonnadeError
from site_agent.policy import Rules
from site_agent.row_sets import RowSets

_MOST_PENDING = 100
_COLUMNS = "columns"
_APPROVAL = "its operator can allow this with `colonnade site pending` and `colonnade site approve`"


@dataclass(frozen=True)
class Pending:
    number: int
    time: str
    analyst: str
    job: str
    request: str
    """What approving it allows, for the operator's eyes."""
    subject: str
    """The digest of some row sets, or "columns"."""


@dataclass
class _Book:
    row_sets: dict[str, float] = field(default_factory=dict)
    """The holdouts of those that were answered about, by digest. Their draws are in files of their own."""
    approved: list[str] = field(default_factory=list)
    columns: dict[str, int] = field(default_factory=dict)
    """Model columns by feature, over all sites."""
    pending: list[Pending] = field(default_factory=list)
    requests: int = 0

    def allows(self, sets: RowSets) -> bool:
        return not self.row_sets or sets.digest in self.row_sets or sets.digest in self.approved


@dataclass(frozen=True)
class Ledger:
    """`analyst` and `job` say on whose behalf it is consulted."""

    folder: Path
    analyst: str = ""
    job: str = ""

    def allows(self, sets: RowSets) -> bool:
        return self._read().allows(sets)

    def admit_rows(self, sets: RowSets, rules: Rules, label: str) -> None:
        """The first row sets are free. Others need approval, since two exact answers can differ by one person."""
        with self._editing() as book:
            if not book.allows(sets):
                self._queue(book, sets.digest, self._compare(book, sets, label))
                raise ColonnadeError(
                    f"the row sets for the label {label!r} with --holdout {sets.holdout:g} differ from those that "
                    f"it has answered about (recorded row sets); {_APPROVAL}"
                )
            rules.check_row_sets(sets.counts, sets.holdout)
            if sets.digest not in book.row_sets:
                storage.write(self._draws_file(sets.digest), sets.draws.astype("<f8").tobytes())
                book.row_sets[sets.digest] = sets.holdout

    def admit_columns(self, widths: Mapping[str, int], rules: Rules, training_rows: int) -> None:
        with self._editing() as book:
            counted = book.columns | {name: max(width, book.columns.get(name, 0)) for name, width in widths.items()}
            if excess := rules.excess([*counted.items()], training_rows):
                request = (
                    f"Reset the count of model columns, now {sum(book.columns.values())}. The job would make it "
                    f"{excess}. After a reset, a site with many columns could in time solve for one of yours."
                )
                self._queue(book, _COLUMNS, request)
                raise ColonnadeError(f"with earlier jobs, this one needs {excess}; {_APPROVAL}")
            book.columns = counted

    def pending(self) -> list[Pending]:
        return self._read().pending

    def approve(self, numbers: Collection[int]) -> list[Pending]:
        waiting = [request.number for request in self.pending()]
        if unknown := [number for number in numbers if number not in waiting]:
            raise ColonnadeError(f"no request {unknown[0]} is pending; list them with `colonnade site pending`")
        if os.geteuid() == 0 != self.folder.stat().st_uid:
            raise ColonnadeError(f"run this as the owner of {self.folder}, or the site could not read the result")
        with self._editing() as book:
            granted = [request for request in book.pending if request.number in numbers]
            book.pending = [request for request in book.pending if request not in granted]
            for request in granted:
                if request.subject == _COLUMNS:
                    book.columns = {}
                else:
                    book.approved.append(request.subject)
        return granted

    def _queue(self, book: _Book, subject: str, request: str) -> None:
        if all(earlier.subject != subject for earlier in book.pending):
            book.requests += 1
            book.pending.append(Pending(book.requests, storage.now(), self.analyst, self.job, request, subject))
            del book.pending[:-_MOST_PENDING]

    def _compare(self, book: _Book, sets: RowSets, label: str) -> str:
        earlier = [RowSets(np.fromfile(self._draws_file(key), "<f8"), share) for key, share in book.row_sets.items()]
        changes, holdout = min(((sets.differences(other), other.holdout) for other in earlier), key=lambda x: sum(x[0]))
        sizes = "{:,} training, {:,} validation and {:,} test rows"
        return (
            f"Answer about other row sets: {sizes.format(*sets.counts)} (label {label!r}, holdout {sets.holdout:g}). "
            f"The nearest so far (holdout {holdout:g}) differ by {sizes.format(*changes)}. "
            "Where that is only a few, the two answers together can show those people."
        )

    def _draws_file(self, digest: str) -> Path:
        return self.folder / f"rows-{digest[:16]}.bin"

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
