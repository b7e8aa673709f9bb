"""Array types, and arrays read from message fields."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from protocol.errors import ColonnadeError

Codes = NDArray[np.uint8]
Floats = NDArray[np.floating]
Indices = NDArray[np.intp]
Integers = NDArray[np.int64]
Ring = NDArray[np.uint64]
"""Integers modulo 2⁶⁴, in which masked values are held."""

Scalar = TypeVar("Scalar", bound=np.generic)


def unpack(data: bytes, dtype: type[Scalar], *shape: int) -> NDArray[Scalar]:
    """View a field as a read-only array, which by default is a vector of any length."""
    try:
        return np.frombuffer(data, dtype).reshape(shape or -1)
    except ValueError:
        raise ColonnadeError("a message holds an array of the wrong size") from None
