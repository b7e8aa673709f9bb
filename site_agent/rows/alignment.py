"""A site's part in aligning rows: from its whole table to the rows that every site holds."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from optimizer.arrays import Indices
from optimizer.evaluation.clustering import Clustering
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
from site_agent.rows.id_forms import form_of
from site_agent.rows.labels import Labels, labelled
from site_agent.rows.offer import OfferedColumns
from site_agent.rows.splits import split_by_column

_RANKS = 16  # A numeric label is replaced by this many quantile bins, so that no outlier counts for much.


@dataclass(frozen=True)
class SharedRows:
    """The rows that all sites hold, ordered by ID, and the columns that this site offers on them."""

    offer: OfferedColumns
    positions: Indices
    """Where these rows lie in the table."""
    ids: pa.Array
    sets: RowSets

    def of(self, row_set: int) -> Indices:
        return np.flatnonzero(self.sets.codes == row_set)

    def seed(self, labels: Labels) -> Key:
        """From the IDs and labels of the training rows alone, so that no held-out row has a say in a model."""
        training = self.of(pb.TRAINING)
        content = self.sets.draws[training].tobytes() + labels.values[training].tobytes()
        return Key(hashlib.sha256(content).digest()).derive("seed")


@dataclass(frozen=True)
class Cohort:
    """A job's shared rows with their labels, which ranking and training start from."""

    rows: SharedRows
    label: str
    labels: Labels
    classes: bool
    seed: Key
    """A secret of the sites that is the same in every job on these training rows. See `SharedRows.seed`."""

    @property
    def kind(self) -> pb.LabelKind:
        if (groups := self.rows.sets.groups) is None:
            return pb.LabelKind(classes=self.classes)
        training = self.rows.of(pb.TRAINING)
        found = Clustering.of(groups[training], self.labels.codes(training, self.classes, _RANKS), not self.classes)
        return pb.LabelKind(classes=self.classes, design_effect=found.effect, follows_groups=found.follows_groups)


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

    def keep(self, shared: bytes) -> tuple[Indices, pa.Array]:
        """The shared rows' positions in the table, and their IDs, both ordered by ID."""
        positions = np.sort(ids.chosen(shared, self._hashed))  # Most files are near ID order, which sorts fast.
        positions = positions[pc.sort_indices(self._ids.take(positions))]
        return positions, self._ids.take(positions)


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
                shares_label=policy.rules.share_labels,
                holds_split=self.split is not None,
            )
        )

    def keep(self, request: pb.Keep, given: bytes | None) -> tuple[SharedRows, int]:
        """`given` has the row sets that another site decided. The count is of rows that lack this site's split."""
        positions, kept = self._hashed_ids.keep(request.shared)
        sets, unplaced = RowSets.by_id(kept, request.holdout, self._asked_split, request.cutoff), 0
        if given is not None:
            sets = replace(sets, given=unpack(given, np.uint8, len(kept)))
        elif self.split:
            sets, unplaced = split_by_column(sets, self._table, self.split, positions)
        offer = OfferedColumns(self._table, self._offered, positions[sets.codes == pb.TRAINING], self._rules)
        return SharedRows(offer, positions, kept, sets), unplaced

    def labels(self, rows: SharedRows) -> Labels | None:
        if self._label_cells is None:
            return None
        return Labels.parse(self.label, self._label_cells.take(rows.positions), self._table.parsing)


def _split_column(site: str, asked: str, table: Table, policy: Policy) -> str | None:
    """A column that the policy does not permit gives None too, so the answer does not tell whether it exists."""
    names = [asked[len(site) + 1 :], asked] if asked.casefold().startswith(f"{site.casefold()}.") else [asked]
    permitted = replace(table, names=matching(policy.splits, table.names) if asked else [])
    return next(filter(None, map(permitted.find, names)), None)
