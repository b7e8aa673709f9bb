"""How much less rows are worth as evidence when they come in groups."""

from dataclasses import dataclass

import numpy as np

from optimizer.arrays import Codes, Indices

_HARDLY = 0.1  # Of the label's variance.


@dataclass(frozen=True)
class Clustering:
    effect: float = 1.0
    """The design effect: the variance of the label's mean, over what independent rows would give.

    That of a feature's link with the label lies between 1 and this, as the feature follows the rows or the groups.
    """
    wholly: bool = False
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
        wholly = total - between < _HARDLY * total * (1 - len(sizes) / len(members))
        return cls(float(f"{max(summed / total, 1):.2g}"), bool(wholly and len(sizes) < len(members)))

    @property
    def level(self) -> float:
        """How often chance may pass a test. Counting groups alone is already cautious about a noisy feature."""
        return 0.05 if self.wholly else 0.001

    def evidence_of(self, rows: int) -> float:
        """What so many rows count for in a choice. Unless it is `wholly`, the effect would hide real features."""
        return rows / self.effect if self.wholly else rows
