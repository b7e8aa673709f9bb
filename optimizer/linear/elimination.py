"""Backward elimination from cross products, without fitting again."""

from collections.abc import Sequence

import numpy as np

from optimizer.arrays import Floats, Indices


def weakest_first(gram: Floats, coefficients: Floats, groups: Sequence[Indices], fixed: int) -> list[int]:
    """The order in which the groups of columns are eliminated. The first `fixed` groups always stay.

    The loss is taken as quadratic. With C the inverse of `gram`, dropping the columns g and fitting again then raises
    it by β_gᵀ(C_gg)⁻¹β_g. `coefficients` has a column for each target.
    """
    inverse, left, order = np.linalg.inv(gram), list(range(fixed, len(groups))), []
    while left:
        moves = [np.linalg.solve(inverse[np.ix_(groups[k], groups[k])], coefficients[groups[k]]) for k in left]
        rises = [float((coefficients[groups[k]] * move).sum()) for k, move in zip(left, moves, strict=True)]
        weakest = len(left) - 1 - int(np.argmin(rises[::-1]))  # Of equals, the lowest-ranked goes first.
        gone = groups[left[weakest]]
        coefficients = coefficients - inverse[:, gone] @ moves[weakest]
        inverse = inverse - inverse[:, gone] @ np.linalg.solve(inverse[np.ix_(gone, gone)], inverse[gone])
        order.append(left.pop(weakest))
    return order
