"""Fits a model to the selected set and to its rivals, and scores them on rows that had no say in the choice."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from coordinator.api.answers import Outcome, Pick, Selection
from coordinator.family import AnyFit, ModelFamily
from coordinator.rows.features import Feature
from optimizer.evaluation.pruning import smallest_adequate


def confirm(
    family: ModelFamily[AnyFit], selection: Selection, features: Mapping[tuple[str, str], Feature]
) -> Selection:
    """`features` maps each catalog row, by its feature and variant, to the column at a site."""

    def set_of(picks: Sequence[Pick]) -> frozenset[Feature]:
        return frozenset(features[name] for pick in picks if (name := (pick.feature, pick.variant)) in features)

    search, chosen = selection.search, set_of(selection.selected)
    rivals = [*([search.start] if search else []), *selection.least.values()]
    rivals += [point.best for curve in selection.curves.values() for point in curve if point.best]
    sets = [chosen, *(set_of(rival.selected) for rival in rivals if family.federation.alignment.validation)]
    order = {feature: position for position, feature in enumerate(features.values())}
    if not (prepared := family.prepare_sets(list(dict.fromkeys(sets)), sorted(order, key=order.__getitem__))):
        return selection
    fits = dict(zip(prepared, family.fit(list(prepared.values())), strict=True))
    scores = dict(zip(fits, family.validate(list(fits.values())), strict=True))

    def validated(outcome: Outcome) -> Outcome:
        return replace(outcome, validation=scores.get(set_of(outcome.selected)))

    found, start = scores.get(chosen), scores.get(set_of(search.start.selected)) if search else None
    if found and start and smallest_adequate([found, start]):
        family.federation.note("The set that the search started from validates clearly better than the one it found.")
    return replace(
        selection,
        model=family.publish(fits[chosen]) if chosen in fits else None,
        validation=found,
        search=search and replace(search, start=validated(search.start)),
        least={name: validated(outcome) for name, outcome in selection.least.items()},
        curves={
            name: [replace(point, best=point.best and validated(point.best)) for point in curve]
            for name, curve in selection.curves.items()
        },
    )
