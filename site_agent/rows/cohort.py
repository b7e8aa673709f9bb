"""A site's view of a job's rows: its own among them, where they lie in the job's order, and their labels."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Indices
from optimizer.evaluation.clustering import RANKS, Clustering
from protocol import messages_pb2 as pb
from protocol.arrays import Scalar
from protocol.crypto import shuffles
from protocol.crypto.keys import Key
from site_agent.governance.row_sets import RowSets
from site_agent.rows.labels import Labels
from site_agent.rows.offer import OfferedColumns


@dataclass(frozen=True)
class JobRows:
    """The job's rows that this site knows, ordered by ID, and the columns that it offers on them."""

    offer: OfferedColumns
    positions: Indices
    """Where these rows lie in the table."""
    sets: RowSets
    places: Indices
    """Where they lie in the job's secret order, in which training, validation and test rows follow each other."""
    job_counts: list[int]
    """All the job's rows, by row set."""

    def of(self, row_set: int) -> Indices:
        return np.flatnonzero(self.sets.codes == row_set)

    @property
    def complete(self) -> bool:
        """Whether the site knows every row of the job."""
        return len(self.places) == sum(self.job_counts)

    @cached_property
    def training_places(self) -> Indices:
        return self.places[self.of(pb.TRAINING)]

    def in_job_order(self, values: NDArray[Scalar], fill: float) -> NDArray[Scalar]:
        """Spread values for the site's own training rows over all the job's, with `fill` where it is absent."""
        spread = np.full(self.job_counts[pb.TRAINING], fill, values.dtype)
        spread[self.training_places] = values
        return spread


def secret_of(sets: RowSets, labels: Labels) -> Key:
    """It follows from the training rows' IDs and labels, so it repeats, and no held-out row has a say in a model."""
    rows = sets.codes == pb.TRAINING
    return Key(hashlib.sha256(sets.draws[rows].tobytes() + labels.values[rows].tobytes()).digest())


def secret_places(sets: RowSets, labels: Labels) -> Indices:
    """The population's order. In plain ID order, a partner could tell which IDs lie between its own.

    The order of a small row set must not follow from its own labels, or a partner could try labels until it fits.
    """
    places, start, secret = np.empty(len(sets.codes), np.intp), 0, secret_of(sets, labels)
    for row_set, count in enumerate(sets.counts):
        if count:
            rows = sets.codes == row_set
            held_out = () if row_set == pb.TRAINING else (sets.draws[rows].tobytes(),)
            [order] = shuffles.permutations(secret.derive("order", *held_out), 1, count)
            places[rows] = order + np.intp(start)
        start += count
    return places


@dataclass(frozen=True)
class Cohort:
    """What ranking and training start from."""

    rows: JobRows
    label: str
    labels: Labels | None
    """None unless the site holds the label for every row of the job."""
    classes: bool
    seed: Key
    """A secret of the sites that is the same in every job on these training rows."""
    is_population: bool
    """Whether this is the site that supplies the label to what the sites compute together."""

    @property
    def kind(self) -> pb.LabelKind:
        if (groups := self.rows.sets.groups) is None or self.labels is None:
            return pb.LabelKind(classes=self.classes)
        training = self.rows.of(pb.TRAINING)
        found = Clustering.of(groups[training], self.labels.codes(training, self.classes, RANKS), not self.classes)
        return pb.LabelKind(classes=self.classes, design_effect=found.effect, follows_groups=found.follows_groups)
