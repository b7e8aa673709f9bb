"""Orders the candidates for a shortlist that holds both diverse signals and their near-copies."""

from collections.abc import Callable, Sequence
from itertools import chain, zip_longest

import numpy as np

from optimizer.arrays import Floats, Indices

_CONTENDERS = 16  # The number of candidates whose overlaps are measured in one round trip.


def shortlist(priorities: Sequence[Floats], overlaps: Callable[[Indices], Floats], diverse: int) -> list[int]:
    """Return all candidates in order: first `diverse` picks that overlap little, then the rest by priority.

    With several `priorities`, they take turns. A pick's near-copies have about the same priority as the pick, so they
    come early among the rest. `overlaps` gives a value in [0, 1] for each pair of candidates.
    """
    orders = [np.argsort(-each, kind="stable").tolist() for each in priorities]
    distinct = [each for k, each in enumerate(priorities) if orders[k] not in orders[:k]]
    picks = [_most_diverse(each, overlaps, diverse) for each in distinct]
    turns = chain.from_iterable(chain(zip_longest(*picks), zip(*orders, strict=True)))
    return [candidate for candidate in dict.fromkeys(turns) if candidate is not None]


def _most_diverse(priorities: Floats, overlaps: Callable[[Indices], Floats], count: int) -> list[int]:
    """Pick greedily by priority × (1 − the highest overlap with an earlier pick), measuring pairs lazily."""
    picks: list[int] = []
    bounds, compared = priorities.astype(float), np.zeros(len(priorities), np.intp)
    while len(picks) < count and bounds.max(initial=0) > 0:
        if compared[leader := int(bounds.argmax())] == len(picks):
            picks.append(leader)
            bounds[leader] = 0
            continue
        contenders = [each for each in np.argsort(-bounds, kind="stable")[:_CONTENDERS].tolist() if bounds[each] > 0]
        pairs = np.array([(each, pick) for each in contenders for pick in picks[compared[each] :]])
        np.minimum.at(bounds, pairs[:, 0], priorities[pairs[:, 0]] * (1 - overlaps(pairs)))
        compared[contenders] = len(picks)
    return picks
