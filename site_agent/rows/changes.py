"""Holds a job's answers back until the ledger has admitted the values that they are about."""

import hashlib
from collections.abc import Iterable

import numpy as np

from protocol.host.cores import on_every_core
from site_agent.governance.ledger import Ledger
from site_agent.rows.alignment import Cohort


class ChangeCheck:
    """A column is read for this only once after each change to the site's file."""

    def __init__(self, ledger: Ledger, cohort: Cohort, edition: str) -> None:
        self._ledger, self._rows = ledger, cohort.rows
        self._edition = hashlib.sha256(edition.encode()).hexdigest()
        self._positions = {name: position for position, name in enumerate(cohort.rows.offer.names)}
        self._digests = ledger.digests(cohort.rows.sets, self._edition)
        self._admitted: set[str] = set()
        # The label may come from another site, so this site's file says nothing about it.
        label = cohort.rows.offer.table.find(cohort.label) or cohort.label.casefold()
        self._digests[label] = ledger.versions.add(cohort.labels.column, np.arange(len(cohort.rows.ids)))
        self.admit([label])

    def admit(self, names: Iterable[str]) -> None:
        if not (new := set(names) - self._admitted):
            return
        ledger, sets = self._ledger, self._rows.sets
        self._read(new)
        if ledger.changed(sets, {name: self._digests[name] for name in new}):
            # So that the operator gets one request for the whole change.
            self._read(ledger.answered_about(sets) & self._positions.keys())
        ledger.admit_values(sets, self._edition, self._digests, new, self._rows.offer.rules)
        self._admitted |= new

    def _read(self, names: set[str]) -> None:
        offer, versions = self._rows.offer, self._ledger.versions
        for portion in offer.portions(sorted(self._positions[name] for name in names - self._digests.keys())):
            digests = on_every_core(lambda item: versions.add(item[1], self._rows.positions), portion)
            self._digests.update(zip((offer.names[number] for number, _ in portion), digests, strict=True))
