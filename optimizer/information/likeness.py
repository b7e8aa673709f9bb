"""Which columns are near-copies, from mutual information and entropies in bits."""

import numpy as np

from optimizer.arrays import Floats, Integers

NEAR = 0.9
_SAMPLE = 512


def likeness(information: Floats, entropy: Floats) -> Floats:
    """1 for a copy under any renaming, and about the correlation for Gaussian or for balanced yes/no columns.

    `entropy` is the higher of the two columns'.
    """
    return np.sqrt(np.minimum((1 - 4.0**-information) / (1 - 4.0**-entropy), 1))


def needed(entropy: Floats) -> Floats:
    """The information at which `likeness` is `NEAR`."""
    return -np.log2(1 - NEAR**2 * (1 - 4.0**-entropy)) / 2


def sample_size(entropy: Floats) -> Integers:
    """Rows on which a near-copy shows half of what is `needed`, by a margin of over five standard deviations.

    A column that is mostly one value needs more, since only its other rows count.
    """
    return _SAMPLE << np.ceil(np.log2(np.maximum(2 / entropy, 1))).astype(np.int64)
