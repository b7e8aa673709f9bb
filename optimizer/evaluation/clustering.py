"""The design effect: how much less evidence rows give when they come in groups."""

from dataclasses import dataclass

import numpy as np

from optimizer.arrays import Codes, Indices

RANKS = 16
"""A numeric label is replaced by this many quantile bins, so that no outlier counts for much."""
_WITHIN_GROUPS = 0.1  # With less of its variance within groups, the label follows them.


@dataclass(frozen=True)
class Clustering:
    effect: float = 1.0
    """The design effect: the variance of the label's mean, over what independent rows would give.

    For a feature's association with the label it lies between 1, if the feature varies freely within groups, and this.
    """
    follows_groups: bool = False
    """The label hardly varies within a group, so only what follows the groups can predict it."""

    @classmethod
    def of(cls, groups: Indices, label: Codes, ordered: bool) -> "Clustering":
        """Σ (a group's summed deviations)² / Σ deviations², of the codes or, unless `ordered`, of each class."""
        members = np.unique(groups, return_inverse=True)[1]
        sizes, summed, between, total = np.bincount(members), 0.0, 0.0, 0.0
        for values in [label] if ordered else (label == code for code in np.unique(label)):
            deviations = values - values.mean()
            squares = np.square(np.bincount(members, deviations))
            summed += float(squares.sum())
            between += float(np.sum(squares / sizes))
            total += float(deviations @ deviations)
        follows_groups = total - between < _WITHIN_GROUPS * total * (1 - len(sizes) / len(members))
        return cls(float(f"{max(summed / total, 1):.2g}"), bool(follows_groups and len(sizes) < len(members)))

    @property
    def significance_level(self) -> float:
        """Counting only the groups is already a cautious test, so it gets the more lenient level."""
        return 0.05 if self.follows_groups else 0.001

    def effective_rows(self, rows: int) -> float:
        """The sample size for tests. Unless the label follows the groups, dividing would hide real features."""
        return rows / self.effect if self.follows_groups else rows
