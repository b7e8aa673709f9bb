"""Fits a model to the selected set and to its rivals, and scores them on rows that had no say in the choice."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from coordinator.api.answers import Outcome, Pick, Selection
from coordinator.api.jobs import Fitting
from coordinator.linear import design
from coordinator.linear.fitting import Fitter, wants_logistic
from coordinator.linear.publishing import publish
from coordinator.rows.alignment import Federation
from coordinator.rows.features import Feature
from optimizer.evaluation.pruning import smallest_adequate


def confirm(
    federation: Federation, job: Fitting, selection: Selection, features: Mapping[tuple[str, str], Feature]
) -> Selection:
    """`features` says what each catalog row, by feature and variant, is at a site."""

    def key(picks: Sequence[Pick]) -> frozenset[Feature]:
        return frozenset(features[name] for pick in picks if (name := (pick.feature, pick.variant)) in features)

    search, chosen = selection.search, key(selection.selected)
    rivals = [*([search.start] if search else []), *selection.least.values()]
    rivals += [point.best for curve in selection.curves.values() for point in curve if point.best]
    held_out = federation.alignment.validation
    sets = dict.fromkeys([chosen, *(key(rival.selected) for rival in rivals if held_out)])
    room = design.most_columns(federation)
    wanted = [each for each in sets if len(each) <= room]
    order = {feature: position for position, feature in enumerate(features.values())}
    survey = design.survey(federation, sorted(frozenset().union(*wanted), key=order.__getitem__))

    modelled: list[Feature] = []
    fitted = {}
    for each in wanted:
        usable = [feature for feature in survey.usable if feature in each]
        together = list(dict.fromkeys([*modelled, *usable]))
        if usable and survey.within_cap(federation, together, room) == together:
            modelled, fitted[each] = together, usable
    if any(each not in fitted and (len(each) > room or each.intersection(survey.usable)) for each in sets):
        federation.note(f"Sets beyond {min(room, survey.cap):,} model columns in all were not validated.")
    if not fitted:
        return selection

    columns = design.build(federation, survey, modelled, wants_logistic(federation, job))
    fitter = Fitter(federation, columns, job)
    penalty = fitter.penalty_for(next(iter(fitted.values())))
    models = dict(zip(fitted, fitter.fit([(each, penalty) for each in fitted.values()]), strict=True))
    scores = dict(zip(models, fitter.validate(list(models.values())) or [], strict=False))

    def validated(outcome: Outcome) -> Outcome:
        return replace(outcome, validation=scores.get(key(outcome.selected)))

    start = search and scores.get(key(search.start.selected))
    if start and chosen in scores and smallest_adequate([scores[chosen], start]):
        federation.note("The set that the search started from validates clearly better than the one it found.")
    return replace(
        selection,
        model=publish(federation, columns, models[chosen]) if chosen in models else None,
        validation=scores.get(chosen),
        search=search and replace(search, start=validated(search.start)),
        least={name: validated(outcome) for name, outcome in selection.least.items()},
        curves={
            name: [replace(point, best=point.best and validated(point.best)) for point in curve]
            for name, curve in selection.curves.items()
        },
    )
