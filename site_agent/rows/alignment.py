"""A site's part in aligning rows: from its whole table to its rows of the job."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from optimizer.arrays import Indices
from protocol import messages_pb2 as pb
from protocol.aggregates import ids
from protocol.arrays import unpack
from protocol.crypto.keys import Key
from protocol.errors import ColonnadeError
from protocol.patterns import matching
from site_agent.governance.policy import Policy
from site_agent.governance.row_sets import RowSets
from site_agent.reading.table import Table, open_table
from site_agent.reading.words import tidy
from site_agent.rows.cohort import JobRows, secret_places
from site_agent.rows.id_forms import form_of
from site_agent.rows.labels import Labels, labelled
from site_agent.rows.offer import OfferedColumns
from site_agent.rows.splits import most_varied, split_by_column

_MOST_ROWS = 1 << 28  # Of a job, as a partner is told them.


def open_data(policy: Policy) -> Table:
    """Open the site's table. Errors go to the other parties, so they do not name the file."""
    remedy = "name the ID column with " + ("id in the policy" if policy.state else "--id")
    kept, edition = {} if policy.loaded is None else policy.loaded, policy.edition
    if edition not in kept:
        kept.clear()
        title = "the site's file" if isinstance(policy.data, Path) else "the site's table"
        kept[edition] = open_table(policy.data, policy.id, remedy, policy.parsing, title, scratch=policy.scratch)
    return kept[edition]


class HashedIds:
    """A table's IDs, of which the coordinator gets the hashes and sends back those that are shared."""

    def __init__(self, table: Table, policy: Policy, key: Key, labelled: NDArray[np.bool_] | bool = True) -> None:
        self._ids = table.ids(policy.id)
        identified = pc.not_equal(self._ids, "").to_numpy(zero_copy_only=False)
        usable = identified & labelled
        hashes, order = ids.encode(key, present := self._ids.filter(usable))
        self._hashed = np.flatnonzero(usable)[order]
        self.summary = pb.Opened(
            rows=table.rows,
            rows_without_id=int(table.rows - identified.sum()),
            rows_without_label=int(identified.sum() - usable.sum()),
            id_hashes=hashes,
            id_form=form_of(present, policy.rules.min_count),
        )

    def keep(self, shared: bytes) -> tuple[Indices, pa.Array, Indices]:
        """The marked rows, ordered by ID: their positions in the table, their IDs, and their ranks among the marks."""
        chosen = ids.chosen(shared, self._hashed)
        ranks = np.full(len(self._ids), -1)
        ranks[chosen] = np.arange(len(chosen))
        positions = np.flatnonzero(ranks >= 0)  # Most files are near ID order, which sorts fast.
        positions = positions[pc.sort_indices(self._ids.take(positions))]
        return positions, self._ids.take(positions), ranks[positions]


@dataclass(frozen=True)
class KeptRows:
    """The site's rows of a job, ordered by ID, before they have their places."""

    positions: Indices
    ranks: Indices
    """Each row's position in the messages that list a place for each row."""
    sets: RowSets
    unplaced: int = 0
    """The rows with no value in the column that decides the sets."""
    grouped_by: str = ""
    """The part of the key that decides the sets, if one does."""


class OpenSite:
    """A table whose hashed IDs have been sent, waiting to hear which rows to keep."""

    def __init__(self, site: str, policy: Policy, request: pb.Open, key: Key) -> None:
        self.label = label = tidy(request.label)
        self._rules, self.edition = policy.rules, policy.edition
        if request.HasField("id"):
            policy.check_id(request.id)
        policy.check_label(label)
        self._table = table = open_data(policy)
        id_columns, label_column = table.key(policy.id) or [], table.find(label)
        if label_column in id_columns:
            raise ColonnadeError(f"column {label!r} cannot be both the ID and the label; change --id or --label")
        self._asked_split, self.split = request.split, _split_column(site, request.split, table, policy)
        if self.split and self.split == label_column:
            raise ColonnadeError(f"column {label!r} cannot be the label and decide the holdout too; choose another")
        self._id_columns = id_columns
        apart = *id_columns, label_column, self.split
        self._offered = [name for name in policy.offered(table.names) if name not in apart]

        self._label_cells = None
        if label_column is None:
            self._hashed_ids = HashedIds(table, policy, key)
        else:
            policy.check_label(label_column, table.names)
            self._label_cells = table.text(label_column)
            self._hashed_ids = HashedIds(table, policy, key, labelled(label, self._label_cells, table.parsing))
            if not self._hashed_ids.summary.id_hashes:
                raise ColonnadeError(f"no row has both an ID and the label {label!r}; check both columns")
        self.summary = self._hashed_ids.summary
        self.summary.MergeFrom(
            pb.Opened(
                columns=self._offered,
                unreadable=policy.offered(table.unreadable),
                holds_label=label_column is not None,
                min_rows=policy.rules.min_rows,
                min_count=policy.rules.min_count,
                rows_per_column=policy.rules.rows_per_column,
                holds_split=self.split is not None,
            )
        )

    def keep(self, request: pb.Keep, given: bytes | None) -> KeptRows:
        """`given` has the row sets that another site decided for the population."""
        positions, kept, ranks = self._hashed_ids.keep(request.shared)
        sets = RowSets.by_id(kept, request.holdout, self._asked_split, request.cutoff)
        if given is not None:
            return KeptRows(positions, ranks, replace(sets, given=unpack(given, np.uint8, len(kept))))
        if self.split:
            return KeptRows(positions, ranks, *split_by_column(sets, self._table, self.split, positions))
        if request.role == pb.Keep.POPULATION and len(self._id_columns) > 1 and request.holdout:
            # A key such as (customer, month) has several rows for each person, which must stay in one set.
            column = most_varied(self._table, self._id_columns, positions)
            return KeptRows(positions, ranks, *split_by_column(sets, self._table, column, positions), grouped_by=column)
        if request.places:
            codes = np.searchsorted(
                np.cumsum(request.rows), places_of(request.places, ranks, sum(request.rows)), "right"
            ).astype(np.uint8)
            if self._asked_split or not np.array_equal(codes, sets.codes):
                sets = replace(sets, given=codes)
        return KeptRows(positions, ranks, sets)

    def labels(self, kept: KeptRows) -> Labels | None:
        if self._label_cells is None:
            return None
        return Labels.parse(self.label, self._label_cells.take(kept.positions), self._table.parsing)

    def as_population(self, kept: KeptRows, labels: Labels) -> JobRows:
        return self._placed(kept, secret_places(kept.sets, labels), kept.sets.counts)

    def as_partner(self, kept: KeptRows, request: pb.Keep) -> JobRows:
        return self._placed(kept, places_of(request.places, kept.ranks, sum(request.rows)), list(request.rows))

    def _placed(self, kept: KeptRows, places: Indices, job_counts: list[int]) -> JobRows:
        training = kept.positions[kept.sets.codes == pb.TRAINING]
        offer = OfferedColumns(
            self._table, self._offered, training, self._rules, len(training) < job_counts[pb.TRAINING]
        )
        return JobRows(offer, kept.positions, kept.sets, places, job_counts)


def places_of(sent: bytes, ranks: Indices, rows: int) -> Indices:
    """The places that the coordinator has sent among so many `rows`, in the order of `HashedIds.keep`."""
    places = unpack(sent, np.uint32, len(ranks)).astype(np.intp)
    if rows > _MOST_ROWS or (places >= rows).any() or (np.bincount(places) > 1).any():
        raise ColonnadeError("the places of the site's rows do not fit the job's rows; run the job again")
    return places[ranks]


def _split_column(site: str, asked: str, table: Table, policy: Policy) -> str | None:
    """A column that the policy does not permit gives None too, so the answer does not tell whether it exists."""
    names = [asked[len(site) + 1 :], asked] if asked.casefold().startswith(f"{site.casefold()}.") else [asked]
    permitted = replace(table, names=matching(policy.splits, table.names) if asked else [])
    return next(filter(None, map(permitted.find, names)), None)
