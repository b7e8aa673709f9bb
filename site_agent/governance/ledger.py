"""What a deployed site remembers between jobs: row sets, versions of columns, model columns, and approvals.

The server and the operator's commands share the file, so every change reads it afresh under a lock.
"""

import base64
import hashlib
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError
from protocol.host import storage
from site_agent.governance.comparisons import SET_SIZES, compare_row_sets, compare_values
from site_agent.governance.entries import (
    Entries,
    Modelled,
    Pending,
    Population,
    Release,
    Split,
    StoredRows,
    Subject,
    Values,
)
from site_agent.governance.policy import Rules
from site_agent.governance.row_sets import RowSets
from site_agent.governance.versions import Versions

_MOST_PENDING = 20
_APPROVAL = "its operator can allow this with `colonnade site pending` and `colonnade site approve`"


@dataclass(frozen=True)
class Ledger:
    """Each `admit` method records what a job asks for, or refuses it and queues a request for the operator.

    `analyst` and `job` say on whose behalf.
    """

    folder: Path
    analyst: str = ""
    job: str = ""

    def is_blank(self) -> bool:
        return not self._read().allowed

    @property
    def versions(self) -> Versions:
        return Versions(self.folder / "values")

    def allows(self, sets: RowSets, rules: Rules) -> bool:
        """Whether `admit_rows` is likely to pass. Exact answers about many holdouts would give IDs away."""
        allowed = self._read().allowed
        if not allowed or Split.of(sets) in allowed:
            return True
        earlier = map(self._row_sets, allowed)
        return rules.approve_refreshes and all(e and sets.expected_distance(e) >= rules.min_rows for e in earlier)

    def admit_rows(self, sets: RowSets, counts: Sequence[int], rules: Rules, label: str) -> None:
        """All but the first row sets need approval, since two exact answers can differ by one person."""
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
                rules.check_row_sets(counts, sets.holdout, sets.rule)
            if not self._file(split).exists():
                vectors = [sets.draws.astype("<f8"), *([] if sets.given is None else [sets.given])]
                storage.save(self._file(split), StoredRows(*(base64.b64encode(each.data).decode() for each in vectors)))
            if free:
                entries.allowed.append(split)
                entries.pending = [each for each in entries.pending if each.subject != split]
                return
            about = f"{SET_SIZES.format(*sets.counts)} (label {label!r}, {sets.rule})"
            self._queue(entries, split, f"Answer about other row sets: {about}.")
            raise ColonnadeError(
                f"the row sets for the label {label!r} with {sets.rule} differ from those that "
                f"it has answered about (recorded row sets); {_APPROVAL}"
            )

    def digests(self, sets: RowSets, edition: str) -> dict[str, str]:
        """The digests that are already known for this edition of the site's file, by column."""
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
        return self._population(sets).changed(digests)

    def admit_values(
        self, sets: RowSets, edition: str, digests: Mapping[str, str], needed: Collection[str], rules: Rules
    ) -> None:
        """Admit the `needed` columns. If one has changed, the request covers every change among `digests`."""
        name = _population_of(sets)
        with self._editing() as entries:
            population = entries.populations[name] = entries.populations.pop(name, Population())
            population.edition, population.current = edition, dict(digests)

            def is_refresh(column: str, digest: str) -> bool:
                changes = (self.versions.differing(digest, earlier) for earlier in population.allowed[column])
                training = sets.codes == pb.TRAINING
                return all(rows is not None and rules.is_refresh(rows.sum(), rows[training].sum()) for rows in changes)

            waiting = {c: digest for c, digest in population.changed(digests).items() if not is_refresh(c, digest)}
            if waiting.keys() & needed:
                self._queue(
                    entries,
                    Values(name, waiting),
                    f"Answer about changed values, on the same {len(sets.draws):,} rows.",
                )
                raise ColonnadeError(
                    f"some of its values differ from those that it has answered about (changed values); {_APPROVAL}"
                )
            population.allow({column: digests[column] for column in sorted(needed)})

    def modelled(self, sets: RowSets) -> dict[str, Modelled]:
        return self._read().modelled.get(Split.of(sets).key, {})

    def record_modelled(self, sets: RowSets, columns: Mapping[str, Modelled]) -> None:
        with self._editing() as entries:
            entries.modelled[Split.of(sets).key] = dict(columns)

    def admit_columns(
        self, features: Mapping[tuple[str, bytes], int], rules: Rules, training_rows: int, label_caps: Mapping[str, int]
    ) -> None:
        """`features` has widths by name and tag. Under an old name, new values are a new column.

        `label_caps` has the most columns of each site that lacks this site's label.
        """
        with self._editing() as entries:
            asked = {f"{name} {tag.hex()}": width for (name, tag), width in features.items()}
            counted = entries.columns | {key: max(width, entries.columns.get(key, 0)) for key, width in asked.items()}
            excess = rules.excess([(key.rpartition(" ")[0], n) for key, n in counted.items()], training_rows)
            for site, cap in label_caps.items():
                total, before = (
                    sum(n for key, n in each.items() if key.startswith(f"{site}."))
                    for each in (counted, entries.columns)
                )
                if total > max(cap, before):
                    excess = excess or f"{total} model columns at {site}, which lacks the label and may have {cap}"
            if excess:
                request = (
                    f"Reset the count of model columns, now {sum(entries.columns.values())}. The job would make it "
                    f"{excess}. After a reset, a site with many columns could in time solve for one of yours, "
                    "or for your label."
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
                return f" {compare_values(entries, subject, self.versions)}"
            return f" {compare_row_sets(entries, subject, known)}" if isinstance(subject, Split) else ""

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
                entries.populations[values.population].allow(values.digests)
        return granted

    def _queue(self, entries: Entries, subject: Subject, request: str) -> None:
        if all(earlier.subject != subject for earlier in entries.pending):
            entries.requests += 1
            entries.pending.append(Pending(entries.requests, storage.now(), self.analyst, self.job, request, subject))
            del entries.pending[:-_MOST_PENDING]

    def _population(self, sets: RowSets) -> Population:
        return self._read().populations.get(_population_of(sets), Population())

    def _row_sets(self, split: Split) -> RowSets | None:
        """None if their file is lost or damaged."""
        with suppress(FileNotFoundError, storage.StateError):
            draws, given = map(base64.b64decode, astuple(storage.load(self._file(split), StoredRows)))
            return RowSets(
                np.frombuffer(draws, "<f8"), split.holdout, given=np.frombuffer(given, np.uint8) if given else None
            )
        return None

    def _file(self, split: Split) -> Path:
        return self.folder / f"rows-{split.rows[:16]}.json"

    def _read(self) -> Entries:
        try:
            return storage.load(self.folder / "ledger.json", Entries)
        except FileNotFoundError:
            return Entries()

    @contextmanager
    def _editing(self) -> Iterator[Entries]:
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
