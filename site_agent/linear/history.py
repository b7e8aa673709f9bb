"""Which of a site's columns have gone into cross products on a job's row sets, and in what form."""

from collections.abc import Mapping

from optimizer.winsorising import Ranks
from protocol import columns as forms
from site_agent.governance.entries import Modelled
from site_agent.governance.ledger import Ledger
from site_agent.rows.cohort import Cohort


class History:
    """It covers one job in a simulation, and at a deployed site all jobs that the ledger remembers."""

    def __init__(self, cohort: Cohort, ledger: Ledger | None) -> None:
        self._rows, self._ledger = cohort.rows, ledger
        self._label = f"label {cohort.label.casefold()}"
        self._entries = ledger.modelled(cohort.rows.sets) if ledger else {}
        """By a column's form and name, with a space between them."""

    @property
    def columns(self) -> dict[int, Modelled]:
        """Those that the site still offers, by number. A new export may spell a name in another letter case."""
        names, found = self._rows.offer.names, {}
        positions = {name.casefold(): k for k, name in enumerate(names)} | {name: k for k, name in enumerate(names)}
        for key, entry in self._entries.items():
            form, _, name = key.partition(" ")
            if form.isdigit() and (position := positions.get(name, positions.get(name.casefold()))) is not None:
                found[forms.number_of(position, int(form))] = entry
        return found

    def label_ranks(self, tag: str) -> Ranks | None:
        """Where the label was winsorised, if these values of it have been modelled as a number."""
        entry = self._entries.get(self._label)
        return entry.ranks if entry and entry.tag == tag else None

    def record(self, columns: Mapping[int, Modelled], label: Modelled | None) -> None:
        for number, entry in columns.items():
            self._entries[f"{forms.parts_of(number)[1]} {self._rows.offer.name(number)}"] = entry
        if label:
            self._entries[self._label] = label
        if self._ledger:
            self._ledger.record_modelled(self._rows.sets, self._entries)
