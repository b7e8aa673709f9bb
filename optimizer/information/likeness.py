"""Decides which columns are near-copies of each other, from their mutual information and entropies in bits."""

import numpy as np

from optimizer.arrays import Floats, Integers

NEAR = 0.9
"""The `likeness` from which two columns count as near-copies."""
_SAMPLE = 512


def likeness(information: Floats, entropy: Floats) -> Floats:
    """Return Linfoot's informational correlation, √(1 − 4^−I), as a share of the highest that is possible.

    It is 1 for a copy under any renaming of the values, and close to the correlation for Gaussian or balanced yes/no
    columns. `entropy` is the higher of the two columns' entropies.
    """
    return np.sqrt(np.minimum((1 - 4.0**-information) / (1 - 4.0**-entropy), 1))


def needed(entropy: Floats) -> Floats:
    """Return the mutual information at which `likeness` reaches `NEAR`."""
    return -np.log2(1 - NEAR**2 * (1 - 4.0**-entropy)) / 2


def sample_size(entropy: Floats, coverage: Floats | float = 1.0) -> Integers:
    """Return the number of rows to sample when screening for near-copies.

    On that many rows, a near-copy shows at least half of the `needed` information, by a margin of over five standard
    deviations. A column that is mostly one value needs more rows, since only its other rows are informative.
    So does one that is known on only a share of the rows, its `coverage`.
    """
    return _SAMPLE << np.ceil(np.log2(np.maximum(2 / entropy, 1) / coverage)).astype(np.int64)
