"""How much less rows are worth as evidence when they come in groups."""

from dataclasses import dataclass

import numpy as np

from optimizer.arrays import Codes, Indices

_WHOLLY = 0.9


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
        sizes, between, within = np.bincount(groups), 0.0, 0.0
        for values in [label] if ordered else (label == code for code in np.unique(label)):
            deviations = values - values.mean()
            between += np.square(np.bincount(groups, deviations)).sum()
            within += deviations @ deviations
        effect, most = max(between / within, 1.0), sizes @ sizes / len(groups)
        return cls(float(f"{effect:.2g}"), bool(effect - 1 > _WHOLLY * (most - 1)))

    def evidence_of(self, rows: int) -> float:
        """What so many rows count for in a choice. Unless it is `wholly`, the effect would hide real features."""
        return rows / self.effect if self.wholly else rows
