"""What a set of features is worth together, from cross products alone.

With R² the share of the targets' variance that least squares on the set explains, n rows and k independent columns,
the worth is −½·log₂ of (1 − R²)·(n − 1)/(n − 1 − k). For Gaussian data that is the set's information about the target
in bits, less what chance would give. A copy of a feature adds nothing to it.

The luckiest of m useless candidates gets about 2·ln(m) times the usual chance level. So each feature also pays a toll,
set for a few useless ones to pass, however many there are.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from optimizer.arrays import Floats, Indices

UNMEASURED = -1
"""In place of a group: a row that is worth its given gain alone."""

_LUCKY = 10
_RIDGE = 1e-6  # Keeps copies of a column from making a matrix singular.
_LEAST_UNEXPLAINED = 1e-4  # Below it the ridge would show.


class Worth:
    """`groups` lists the columns of each measured feature. A catalog row has a group, and a given gain on top."""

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
        # Each group gets orthonormal columns, as many as its rank, so what they add can simply be summed.
        bases = [_orthonormal(gram[np.ix_(columns, columns)]) for columns in groups]
        order, basis = np.concatenate([*groups, []]).astype(np.intp), linalg.block_diag(np.zeros((0, 0)), *bases)
        self.gram = basis.T @ gram[np.ix_(order, order)] @ basis + _RIDGE * np.eye(basis.shape[1])
        self.with_targets = basis.T @ with_targets[order] / with_targets.shape[1] ** 0.5
        self.ranks = np.array([*(each.shape[1] for each in bases), 0])
        self.owners = np.repeat(np.arange(len(self.ranks)), self.ranks)
        luck = max(2 * np.log(candidates / _LUCKY) - 1, 0) * np.sqrt(self.ranks / with_targets.shape[1])
        self.tolls = luck / (2 * rows * np.log(2))
        self.rows, self.group_of, self.given = rows, group_of, given

    def bits(self, unexplained: Floats | float, columns: Indices | int) -> Floats:
        adjusted = (
            np.maximum(unexplained, _LEAST_UNEXPLAINED) * (self.rows - 1) / np.maximum(self.rows - 1 - columns, 1)
        )
        return -np.log2(adjusted) / 2 + 0.0


class Residual:
    """What a set of catalog rows leaves unexplained of the targets, and of every other column."""

    def __init__(self, worth: Worth, rows: Indices) -> None:
        self._worth = worth
        self._factors = np.empty((0, len(worth.gram)))
        self._variances, self._covariances = worth.gram.diagonal().copy(), worth.with_targets.copy()
        self.unexplained, self._given = 1.0, 0.0
        self.add(rows)

    @property
    def gain(self) -> float:
        return float(self._worth.bits(self.unexplained, len(self._factors))) + self._given

    def add(self, rows: Indices) -> None:
        worth = self._worth
        self._given += float(worth.given[rows].sum())
        wanted = np.zeros(len(worth.ranks), bool)
        wanted[worth.group_of[rows]] = True
        self._given -= float(worth.tolls[wanted].sum())
        if len(columns := np.flatnonzero(wanted[worth.owners])):
            left = worth.gram[columns] - self._factors[:, columns].T @ self._factors
            inverse = np.linalg.inv(np.linalg.cholesky(left[:, columns]))
            factors, explained = inverse @ left, inverse @ self._covariances[columns]
            self._factors = np.vstack([self._factors, factors])
            self._variances -= np.square(factors).sum(axis=0)
            self._covariances -= factors.T @ explained
            self.unexplained -= float(np.square(explained).sum())

    def additions(self) -> Floats:
        """What each catalog row would add. It is exact for a single column, and near for a group."""
        worth = self._worth
        falls = np.square(self._covariances).sum(axis=1) / np.maximum(self._variances, _RIDGE)
        unexplained = self.unexplained - np.bincount(worth.owners, falls, len(worth.ranks))
        gains = worth.bits(unexplained, len(self._factors) + worth.ranks)
        return (gains - gains[UNMEASURED] - worth.tolls)[worth.group_of] + worth.given


def _orthonormal(gram: Floats) -> Floats:
    values, vectors = np.linalg.eigh(gram)
    kept = values > _RIDGE * 100
    return vectors[:, kept] / np.sqrt(values[kept])
