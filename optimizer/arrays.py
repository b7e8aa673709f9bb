"""Array types."""

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint8]
Floats = NDArray[np.floating]
Indices = NDArray[np.intp]
Integers = NDArray[np.int64]
