"""Has the sites check that no row dominates their model columns, and looks for near-copies between sites."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from coordinator.rows.features import Feature
from coordinator.rows.federation import Federation
from optimizer.losses import Loss
from protocol import messages_pb2 as pb
from protocol.aggregates import fingerprints
from protocol.host.cores import slices

_CELLS_PER_REQUEST = 1 << 20
_REASON = "Otherwise the cross products would show a row's values (min_count)."

_Term = tuple[int, pb.Screened.Term]
"""A site, and one of its model columns."""


def screen(
    federation: Federation, features: Sequence[Feature], asked: Sequence[pb.Feature], loss: Loss, min_count: int
) -> dict[Feature, int]:
    """The model columns that each feature keeps. Of two that are nearly equal, the preferred one stays.

    `asked` describes the features, and `min_count` is the highest in the sites' policies.
    """
    sites, most_differing = federation.sites, min_count - 1
    compares = most_differing and len(sites) > 1
    groups = fingerprints.group_count(federation.alignment.training, most_differing) if compares else 0
    needed, ranks = [1, 1], None
    while needed != ranks:
        ranks = needed
        request = pb.Screen(features=asked, loss=loss.name, label_ranks=ranks, groups=groups, min_count=min_count)
        screened = [reply.screened for reply in sites.ask_all(pb.Request(screen=request))]
        needed = np.max([each.label_ranks for each in screened], axis=0).tolist()

    by_number = {(feature.site, feature.column): feature for feature in features}
    if groups and (pairs := _near_copies(federation, screened, groups, most_differing)):
        omitted = _to_omit(pairs, {(each.site, each.column): each.preference for each in asked})
        requests = [pb.Omit(terms=[term for at, term in omitted if at == site]) for site in range(len(sites))]
        screened = [reply.omitted for reply in sites.ask_each([pb.Request(omit=each) for each in requests])]
    kept = Counter(
        (site, term.column) for site, each in enumerate(screened) for term in each.terms if not term.original
    )
    widths = {feature: kept[number] for number, feature in by_number.items()}

    shrunk = [feature for feature, before in zip(features, asked, strict=True) if widths[feature] < before.width]
    gone = dict.fromkeys(feature.name for feature in shrunk if not widths[feature] and not feature.is_spline)
    partly = [feature.name for feature in shrunk if feature.name not in gone]
    winsorised = [f.name for f in features if widths[f] and f.column in screened[f.site].winsorised]
    notes = {
        "The few most extreme values of {} are pulled in (winsorised), in prediction too.": winsorised,
        "Left out of the model, as equal to other modelled columns in all but a few rows: {}.": gone,
        "Some model columns of {} are left out, as equal to others in all but a few rows.": partly,
        "The few most extreme training values of {} are pulled in (winsorised).": []
        if ranks == [1, 1]
        else ["the label"],
    }
    federation.note(
        *(f"{text.format(', '.join(dict.fromkeys(names)))} {_REASON}" for text, names in notes.items() if names)
    )
    return widths


def _near_copies(
    federation: Federation, screened: Sequence[pb.Screened], groups: int, most_differing: int
) -> list[tuple[_Term, _Term]]:
    """The fingerprints give suspects, and a count of the rows that differ settles each."""
    sites, rows = federation.sites, federation.alignment.training
    terms = [(site, term) for site, each in enumerate(screened) for term in each.terms]
    found = fingerprints.suspects([each.fingerprints for each in screened], groups, most_differing).tolist()
    suspects = [(terms[a], terms[b]) for a, b in found if not (terms[a][1].fixed and terms[b][1].fixed)]
    pairs = []
    for part in slices(len(suspects), _CELLS_PER_REQUEST // rows):
        request = pb.Compare()
        for pair in suspects[part]:
            first, second = (pb.Compare.Side(site=site, term=term) for site, term in pair)
            request.pairs.add(left=first, right=second)
        sides = [iter(reply.compared.vectors) for reply in sites.ask_all(pb.Request(compare=request))]
        for left, right in suspects[part]:
            counts = fingerprints.differing_rows(next(sides[left[0]]), next(sides[right[0]]), rows)
            if any(0 < count <= most_differing for count in counts):
                pairs.append((left, right))
    return pairs


def _to_omit(pairs: Sequence[tuple[_Term, _Term]], places: dict[tuple[int, int], int]) -> set[tuple[int, int]]:
    """One of each pair, by site and number: the less preferred, unless its rival is omitted already."""

    def place(item: _Term) -> tuple[int, int]:
        site, term = item
        return -1 if term.fixed else places[site, term.column], term.number

    omitted = set[tuple[int, int]]()
    for first, second in sorted((sorted(pair, key=place) for pair in pairs), key=lambda pair: place(pair[0])):
        if (first[0], first[1].number) not in omitted:
            omitted.add((second[0], second[1].number))
    return omitted
