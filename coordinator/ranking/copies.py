"""Finds each picked feature's near-copies among all the sites' columns."""

from collections.abc import Sequence

import numpy as np

from coordinator.api.results import Group
from coordinator.ranking.pairs import measure_pairs, places_of
from coordinator.rows.features import Feature
from coordinator.rows.federation import Federation
from optimizer.arrays import Floats, Indices
from optimizer.information import likeness
from optimizer.information.estimators import BIT
from protocol.host.cores import slices

_PAIRS_AT_ONCE = 1 << 20


def near_copies(federation: Federation, picks: Sequence[Feature]) -> list[Group]:
    features = federation.features.ordered
    places, position = places_of(features), {feature: k for k, feature in enumerate(features)}
    entropies = measure_pairs(federation, np.stack([places, places], axis=1), corrected=False) / BIT
    copies: dict[Feature, dict[str, float]] = {pick: {} for pick in picks}
    for part in slices(len(picks), _PAIRS_AT_ONCE // len(features)):
        federation.sites.progress("Looking for near-copies", part.start, len(picks))
        # The pairs are ordered by column and then by pick, so that a column is still in cache for its next pair.
        grid = np.meshgrid([position[pick] for pick in picks[part]], np.arange(len(features)))
        pairs = _plausible(federation, places, entropies, np.stack(grid, axis=-1).reshape(-1, 2))
        information = measure_pairs(federation, places[pairs], corrected=True) / BIT
        alike = likeness.likeness(information, entropies[pairs].max(axis=1))
        for k in sorted(np.flatnonzero(alike >= likeness.NEAR), key=lambda k: -alike[k]):
            copies[features[pairs[k, 0]]][features[pairs[k, 1]].name] = round(float(alike[k]), 3)
    return [Group(pick.name, found) for pick, found in copies.items() if found]


def _plausible(federation: Federation, places: Indices, entropies: Floats, pairs: Indices) -> Indices:
    """Return the pairs that could be near-copies.

    Entropies bound the mutual information, which rules some pairs out. The rest are screened on a sample of rows.
    """
    left, right = entropies[pairs[:, 0]], entropies[pairs[:, 1]]
    lower, higher = np.minimum(left, right), np.maximum(left, right)
    possible = (pairs[:, 0] != pairs[:, 1]) & (lower > 0) & (lower >= likeness.needed(higher))
    pairs, higher = pairs[possible], higher[possible]
    sizes, passed = likeness.sample_size(higher), np.ones(len(pairs), bool)
    for size in np.unique(sizes[2 * sizes < federation.alignment.training]).tolist():
        these = sizes == size
        shown = measure_pairs(federation, places[pairs[these]], corrected=False, sample=size) / BIT
        passed[these] = shown >= likeness.needed(higher[these]) / 2
    return pairs[passed]
