"""The rule that presence is no fingerprint: no few rows may be the only ones with their pattern of known and absent."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

Presence = NDArray[np.bool_]
"""Whether each partner (a row of the array) knows each person (a column)."""


def without_rare_patterns(known: Presence, fewest: int) -> Presence:
    """Mark rows absent until each pattern, of one partner or of a pair, has no rows or at least `fewest`.

    Otherwise a sum of absence indicators would be those few rows. Where there is a choice, the first rows are marked.
    """
    known = known.copy()
    changed = True
    while changed:
        partial = [partner for partner in known if partner.any() and not partner.all()]
        changes = [_hide_few(partner, partner, fewest) for partner in partial]
        changes += [_hide_few(first, second, fewest) for first, second in combinations(partial, 2)]
        changed = any(changes)
    return known


def _hide_few(first: Presence, second: Presence, fewest: int) -> bool:
    """Remove or enlarge one rare pattern of two partners, in place. False if there is none."""
    neither = ~(first | second)
    for partner, rows in ((second, first & second), (first, first & ~second), (second, second & ~first)):
        if 0 < np.count_nonzero(rows) < fewest:
            partner[rows] = False
            return True
    if 0 < (absent := np.count_nonzero(neither)) < fewest and absent < len(neither):
        # Rows that only one of them knows lose the least.
        marked = np.concatenate([np.flatnonzero(first ^ second), np.flatnonzero(first & second)])[: fewest - absent]
        first[marked] = second[marked] = False
        return True
    return False
