"""The joint gain of a set of features, computed from cross products alone.

Let R² be the share of the targets' variance that least squares on the set explains, with n rows and k independent
columns. The joint gain is −½·log₂((1 − R²)·(n − 1)/(n − 1 − k)), where the argument is 1 less the adjusted R². For
Gaussian data, this is the mutual information of the set and the target in bits, less what chance would give. A copy of
a feature adds nothing to it.

The luckiest of m useless candidates gains about 2·ln(m) times the usual chance level. So each feature also pays a
multiple-comparison penalty, which lets only a few useless features pass, however many candidates there are.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from optimizer.arrays import Floats, Indices

UNMEASURED = -1
"""The group of a catalog row that has no measured columns, so that only its given gain counts."""

_FALSE_DISCOVERIES = 10
_RIDGE = 1e-6  # Keeps copies of a column from making a matrix singular.
_LEAST_UNEXPLAINED = 1e-4  # Below this share of the variance, the ridge would distort the gain.


class JointGain:
    """The fixed data from which the joint gain of any set of catalog rows is computed.

    `gram` is XᵀX / rows and `with_targets` is XᵀY / rows. `groups` lists the columns of X that belong to each measured
    feature. For each catalog row, `group_of` has its group, and `given` has a gain that is added on top. `candidates`
    is the number of features that were considered, which sets the penalty.
    """

    def __init__(
        self,
        gram: Floats,
        with_targets: Floats,
        rows: int,
        groups: Sequence[Indices],
        group_of: Indices,
        given: Floats,
        candidates: int,
    ) -> None:
        # Each group is given an orthonormal basis, so the contributions of its columns can be summed.
        bases = [_orthonormal(gram[np.ix_(columns, columns)]) for columns in groups]
        order, basis = np.concatenate([*groups, []]).astype(np.intp), linalg.block_diag(np.zeros((0, 0)), *bases)
        self.gram = basis.T @ gram[np.ix_(order, order)] @ basis + _RIDGE * np.eye(basis.shape[1])
        self.with_targets = basis.T @ with_targets[order] / with_targets.shape[1] ** 0.5
        self.ranks = np.array([*(each.shape[1] for each in bases), 0])
        self.column_groups = np.repeat(np.arange(len(self.ranks)), self.ranks)
        luck = max(2 * np.log(candidates / _FALSE_DISCOVERIES) - 1, 0) * np.sqrt(self.ranks / with_targets.shape[1])
        self.penalties = luck / (2 * rows * np.log(2))
        self.rows, self.group_of, self.given = rows, group_of, given

    def bits(self, unexplained: Floats | float, columns: Indices | int) -> Floats:
        """Return the gain in bits of a fit on this many columns that leaves this share of the variance unexplained."""
        adjusted = (
            np.maximum(unexplained, _LEAST_UNEXPLAINED) * (self.rows - 1) / np.maximum(self.rows - 1 - columns, 1)
        )
        return -np.log2(adjusted) / 2 + 0.0


class Residual:
    """What a set of catalog rows leaves unexplained of the targets and of every other column.

    Adding rows extends a Cholesky factorisation, so nothing is refitted.
    """

    def __init__(self, joint_gain: JointGain, rows: Indices) -> None:
        self._joint_gain = joint_gain
        self._factors = np.empty((0, len(joint_gain.gram)))
        self._variances, self._covariances = joint_gain.gram.diagonal().copy(), joint_gain.with_targets.copy()
        self.unexplained, self._given = 1.0, 0.0
        self.add(rows)

    @property
    def gain(self) -> float:
        return float(self._joint_gain.bits(self.unexplained, len(self._factors))) + self._given

    def add(self, rows: Indices) -> None:
        joint_gain = self._joint_gain
        self._given += float(joint_gain.given[rows].sum())
        wanted = np.zeros(len(joint_gain.ranks), bool)
        wanted[joint_gain.group_of[rows]] = True
        self._given -= float(joint_gain.penalties[wanted].sum())
        if len(columns := np.flatnonzero(wanted[joint_gain.column_groups])):
            left = joint_gain.gram[columns] - self._factors[:, columns].T @ self._factors
            inverse = np.linalg.inv(np.linalg.cholesky(left[:, columns]))
            factors, explained = inverse @ left, inverse @ self._covariances[columns]
            self._factors = np.vstack([self._factors, factors])
            self._variances -= np.square(factors).sum(axis=0)
            self._covariances -= factors.T @ explained
            self.unexplained -= float(np.square(explained).sum())

    def marginal_gains(self) -> Floats:
        """Return the gain that each catalog row would add: exact for one column, and approximate for several."""
        joint_gain = self._joint_gain
        decreases = np.square(self._covariances).sum(axis=1) / np.maximum(self._variances, _RIDGE)
        unexplained = self.unexplained - np.bincount(joint_gain.column_groups, decreases, len(joint_gain.ranks))
        gains = joint_gain.bits(unexplained, len(self._factors) + joint_gain.ranks)
        return (gains - gains[UNMEASURED] - joint_gain.penalties)[joint_gain.group_of] + joint_gain.given


def _orthonormal(gram: Floats) -> Floats:
    values, vectors = np.linalg.eigh(gram)
    kept = values > _RIDGE * 100
    return vectors[:, kept] / np.sqrt(values[kept])
