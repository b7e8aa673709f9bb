"""Holds a job's answers back until the ledger has admitted the values that they are about."""

import hashlib
from collections.abc import Iterable, Mapping

import numpy as np

from protocol.arrays import Floats
from protocol.columns import ABSENCE
from protocol.host.cores import on_every_core
from site_agent.governance.entries import QUALIFIER, Split
from site_agent.governance.ledger import Ledger
from site_agent.reading.cells import Column
from site_agent.rows.cohort import Cohort


class ChangeCheck:
    """Compares each column with its earlier versions. It reads a column only once after each change to the file."""

    def __init__(self, ledger: Ledger, cohort: Cohort, edition: str) -> None:
        self._ledger, self._rows = ledger, cohort.rows
        self._edition = hashlib.sha256(edition.encode()).hexdigest()
        self._positions = {name: position for position, name in enumerate(cohort.rows.offer.names)}
        self._digests = ledger.digests(cohort.rows.sets, self._edition)
        self._virtual = {ABSENCE} if cohort.rows.offer.partial else set()
        self._admitted: set[str] = set()
        self._label = cohort.rows.offer.table.find(cohort.label) or cohort.label.casefold()
        if cohort.labels:
            self._admit_vector(self._label, cohort.labels.column)

    def admit(self, names: Iterable[str]) -> None:
        """Raises, and asks the operator, if any of these columns has values that are not allowed."""
        if not (new := set(names) - self._admitted - self._virtual):
            return
        ledger, sets = self._ledger, self._rows.sets
        self._read(new)
        if inherited := self._predecessors(new, ledger.answered_about(sets)):
            ledger.inherit(sets, inherited)
        if ledger.changed(sets, {name: self._digests[name] for name in new}):
            # Read the rest too, so that the operator gets one request for the whole change.
            self._read(ledger.answered_about(sets).keys() & self._positions.keys())
        ledger.admit_values(sets, self._edition, self._digests, new, self._rows.offer.rules)
        self._admitted |= new

    def admit_modelled_label(self, values: Floats) -> None:
        """One loss may merge a rare class, or winsorise a value, that another leaves as it is."""
        context = f"{self._digests[self._label]} {Split.of(self._rows.sets).key}"
        self._admit_vector(f"{self._label}, as this loss models it{QUALIFIER}{context}", values)

    def _admit_vector(self, name: str, values: Column) -> None:
        self._digests[name] = self._ledger.versions.add(values, np.arange(len(self._rows.positions)))
        self._admitted.discard(name)
        self.admit([name])

    def _predecessors(self, names: set[str], answered: Mapping[str, list[str]]) -> dict[str, list[str]]:
        """For the names that are new to the ledger, the versions under other names that they may be edits of.

        A feature may be a column that has left the table, renamed. A label may be a near-copy of any column.
        """
        names = {name for name in names - answered.keys() if QUALIFIER not in name}
        present = {self._label, *self._rows.offer.table.names}
        gone = {name: each for name, each in answered.items() if name not in present and QUALIFIER not in name}
        rivals = answered if self._label in names else gone
        digests = {digest for name, each in rivals.items() if QUALIFIER not in name for digest in each}
        near = self._ledger.versions.near(
            [self._digests[name] for name in names], digests, self._rows.offer.rules.min_count
        )
        recased = {name.casefold(): each for name, each in gone.items()}
        found = {name: recased.get(name.casefold()) or near.get(self._digests[name]) for name in names}
        return {name: versions for name, versions in found.items() if versions}

    def _read(self, names: set[str]) -> None:
        offer, versions = self._rows.offer, self._ledger.versions
        for portion in offer.portions(sorted(self._positions[name] for name in names - self._digests.keys())):
            digests = on_every_core(lambda item: versions.add(item[1], self._rows.positions), portion)
            self._digests.update(zip((offer.names[number] for number, _ in portion), digests, strict=True))
