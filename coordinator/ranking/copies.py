"""Finds each picked feature's near-copies among all the sites' columns, on the rows that both know."""

from collections.abc import Sequence

import numpy as np

from coordinator.api.results import Group
from coordinator.ranking.pairs import is_partial, measure_overlaps, measure_pairs, places_of, rows_known
from coordinator.rows.features import Feature
from coordinator.rows.federation import Federation
from optimizer.arrays import Floats, Indices
from optimizer.information import likeness
from optimizer.information.estimators import BIT
from protocol.host.cores import slices

_PAIRS_AT_ONCE = 1 << 20
_FEWEST_ROWS = 30  # On a smaller overlap, two columns can agree by chance.


def near_copies(federation: Federation, picks: Sequence[Feature]) -> list[Group]:
    features = federation.features.ordered
    places, position = places_of(features), {feature: k for k, feature in enumerate(features)}
    coverage = np.array([rows_known(federation, feature) for feature in features]) / federation.alignment.training
    partial = np.array([is_partial(federation, feature.site) for feature in features])
    entropies = measure_pairs(federation, np.stack([places, places], axis=1), corrected=False) / BIT / coverage
    copies: dict[Feature, dict[str, float]] = {pick: {} for pick in picks}
    for part in slices(len(picks), _PAIRS_AT_ONCE // len(features)):
        federation.sites.progress("Looking for near-copies", part.start, len(picks))
        # The pairs are ordered by column and then by pick, so that a column is still in cache for its next pair.
        grid = np.meshgrid([position[pick] for pick in picks[part]], np.arange(len(features)))
        pairs = np.stack(grid, axis=-1).reshape(-1, 2)
        pairs = pairs[(pairs[:, 0] != pairs[:, 1]) & (entropies[pairs] > 0).all(axis=1)]
        uneven = partial[pairs].any(axis=1) & (places[pairs[:, 0], 0] != places[pairs[:, 1], 0])
        alike, shares = np.empty(len(pairs)), coverage[pairs].min(axis=1)
        alike[~uneven] = _on_the_same_rows(
            federation, places[pairs[~uneven]], entropies[pairs[~uneven]], shares[~uneven]
        )
        alike[uneven] = _on_the_overlap(federation, places[pairs[uneven]], shares[uneven])
        for k in sorted(np.flatnonzero(alike >= likeness.NEAR), key=lambda k: -alike[k]):
            copies[features[pairs[k, 0]]][features[pairs[k, 1]].name] = round(float(alike[k]), 3)
    return [Group(pick.name, found) for pick, found in copies.items() if found]


def _on_the_same_rows(federation: Federation, places: Indices, entropies: Floats, coverage: Floats) -> Floats:
    """Return the likeness of pairs whose sides know the same rows, or 0 for those that cannot be near-copies.

    Entropies bound the mutual information, which rules some pairs out. The rest are screened on a sample of rows.
    """
    higher = entropies.max(axis=1)
    sizes, passed = likeness.sample_size(higher, coverage), entropies.min(axis=1) >= likeness.needed(higher)
    for size in np.unique(sizes[passed & (2 * sizes < federation.alignment.training)]).tolist():
        these = passed & (sizes == size)
        shown = measure_pairs(federation, places[these], corrected=False, sample=size) / BIT / coverage[these]
        passed[these] = shown >= likeness.needed(higher[these]) / 2
    information = np.zeros(len(places))
    information[passed] = measure_pairs(federation, places[passed], corrected=True) / BIT
    return likeness.likeness(information / coverage, higher)


def _on_the_overlap(federation: Federation, places: Indices, coverage: Floats) -> Floats:
    """Likewise for pairs at two sites that know different rows. `coverage` is that of the site that knows fewer.

    Only a pair's own table gives its entropies on the overlap. So its sample grows until it is large enough for them.
    """
    sizes, passed = likeness.sample_size(np.full(len(places), np.inf), coverage), np.ones(len(places), bool)
    undecided = passed.copy()
    while undecided.any() and 2 * (size := int(sizes[undecided].min())) < federation.alignment.training:
        these = np.flatnonzero(undecided & (sizes == size))
        shown = measure_overlaps(federation, places[these], corrected=False, sample=size)
        higher = np.maximum(shown.entropies.max(axis=1), 1 / size)
        undecided[these] = shown.rows < likeness.sample_size(higher)
        passed[these] = undecided[these] | (shown.information >= likeness.needed(higher) / 2)
        sizes[these] *= 2
    found, alike = measure_overlaps(federation, places[passed], corrected=True), np.zeros(len(places))
    judged = (found.rows >= _FEWEST_ROWS) & (found.entropies.min(axis=1) > 0)
    alike[np.flatnonzero(passed)[judged]] = likeness.likeness(
        found.information[judged], found.entropies[judged].max(axis=1)
    )
    return alike
