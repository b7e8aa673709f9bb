"""Has the sites check that no row dominates their model columns, and looks for near-copies between sites."""

from collections import Counter
from collections.abc import Sequence

from coordinator.linear.near_copies import Term, find_near_copies
from coordinator.rows.features import Feature
from coordinator.rows.federation import Federation
from optimizer.losses import Loss
from protocol import messages_pb2 as pb

_REASON = "Otherwise the cross products would show a row's values (min_count)."


def screen(
    federation: Federation, features: Sequence[Feature], asked: Sequence[pb.Feature], loss: Loss, min_count: int
) -> tuple[dict[Feature, int], int]:
    """The model columns that each feature keeps, and the number of targets.

    `asked` describes the features, and `min_count` is the highest in the sites' policies.
    """
    sites = federation.sites
    request = pb.Request(screen=pb.Screen(features=asked, loss=loss.name, min_count=min_count))
    screened = [reply.screened for reply in sites.ask_all(request)]
    about_label = screened[federation.population]
    if min_count > 1 and len(sites) > 1 and (pairs := find_near_copies(federation, screened, min_count - 1)):
        omitted = _to_omit(pairs, {(each.site, each.column): each.preference for each in asked}, federation.known)
        requests = [pb.Omit(terms=[term for at, term in omitted if at == site]) for site in range(len(sites))]
        screened = [reply.omitted for reply in sites.ask_each([pb.Request(omit=each) for each in requests])]
    terms = ((site, term) for site, each in enumerate(screened) for term in each.terms)
    kept = Counter((site, term.column) for site, term in terms if not (term.original or term.extra))
    widths = {feature: 1 if feature.is_absence else kept[feature.site, feature.column] for feature in features}

    shrunk = [feature for feature, before in zip(features, asked, strict=True) if widths[feature] < before.width]
    gone = dict.fromkeys(feature.name for feature in shrunk if not widths[feature] and not feature.is_spline)
    partly = [feature.name for feature in shrunk if feature.name not in gone]
    winsorised = [f.name for f in features if widths[f] and f.column in screened[f.site].winsorised]
    notes = {
        "The few most extreme values of {} are pulled in (winsorised), in prediction too.": winsorised,
        "Left out of the model, as equal to other modelled columns in all but a few rows: {}.": gone,
        "Some model columns of {} are left out, as equal to others in all but a few rows.": partly,
        "The few most extreme training values of {} are pulled in (winsorised).": ["the label"]
        if about_label.winsorised_label
        else [],
    }
    federation.note(
        *(f"{text.format(', '.join(dict.fromkeys(names)))} {_REASON}" for text, names in notes.items() if names)
    )
    return widths, about_label.targets


def _to_omit(
    pairs: Sequence[tuple[Term, Term]], places: dict[tuple[int, int], int], known: Sequence[int]
) -> set[tuple[int, int]]:
    """One of each pair, by site and number, unless its rival is omitted already.

    It is the one whose site knows fewer rows, or else the less preferred.
    """

    def place(item: Term) -> tuple[int, ...]:
        site, term = item
        return (0, term.number) if term.fixed else (1, -known[site], places[site, term.column], term.number)

    omitted = set[tuple[int, int]]()
    for first, second in sorted((sorted(pair, key=place) for pair in pairs), key=lambda pair: place(pair[0])):
        if first[1].fixed or (first[0], first[1].number) not in omitted:
            omitted.add((second[0], second[1].number))
    return omitted
