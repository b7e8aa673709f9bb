"""Decides which features get model columns, where the policy's cap leaves no room for all that are wanted."""

from collections.abc import Sequence

from coordinator.family import Candidates
from coordinator.linear.design import Survey, label_cap_rule
from coordinator.rows.features import Feature
from coordinator.rows.federation import Federation
from protocol.errors import ColonnadeError

_MOST_SPLINE_TERMS = 128  # Time grows with the square of a model's width.


def admit_ranking(
    federation: Federation,
    survey: Survey,
    ranked: Sequence[Feature],
    keep: Sequence[Feature],
    baseline: Sequence[Feature],
) -> tuple[Candidates, list[Feature]]:
    """The baseline and the kept features come first. The rest follow by rank, each with its spline.

    Returns the admitted features, and the splines.
    """
    widths, rule = survey.widths, f"the policy allows {survey.cap} model columns (rows_per_column)"
    taken = {feature: widths[feature] for feature in (*keep, *baseline)}
    if sum(taken.values()) > survey.cap:
        raise ColonnadeError(f"{rule}, and --baseline and --keep need {sum(taken.values())}; name fewer, or add rows")
    top, splines, spline_room = list[Feature](), list[Feature](), min(_MOST_SPLINE_TERMS, survey.cap // 3)

    def take(feature: Feature, room: int = survey.cap) -> bool:
        fits = widths[feature] <= min(room, survey.cap - sum(taken.values()))
        if feature not in taken and fits and survey.fits_its_site(feature, filter(taken.get, taken), federation):
            taken[feature] = widths[feature]
        return feature in taken

    def take_spline(feature: Feature) -> None:
        room = spline_room - sum(widths[each] for each in splines)
        if feature.spline in survey.useful_splines and take(feature.spline, room):
            splines.append(feature.spline)

    too_wide = [feature for feature in ranked if widths[feature] > survey.cap]
    considered = list(ranked)
    for feature in (each for each in ranked if widths[each] and each not in too_wide):
        if feature not in taken and not survey.fits_its_site(feature, filter(taken.get, taken), federation):
            site, cap = federation.sites.names[feature.site], federation.label_caps[feature.site]
            federation.note(f"Pruning passes over some features of site {site}, {label_cap_rule(cap)}.")
            continue
        if not take(feature):
            federation.note(f"Pruning stops at {len(top)} features: {rule}.")
            considered = considered[: considered.index(feature)]
            break
        top.append(feature)
        take_spline(feature)
    for feature in (each for each in baseline if widths[each] and each not in top):
        take_spline(feature)
    if not top:
        raise ColonnadeError(f"{rule}, and no ranked feature fits; merge categories, shorten --baseline, or add rows")
    federation.note(*survey.notes(list(dict.fromkeys([*considered, *baseline]))))
    if lost := [feature.name for feature in keep if not widths[feature]]:
        federation.note(f"Marked keep, but no model can hold them: {', '.join(lost)}.")
    if too_wide:
        federation.note(f"Passed over, as {rule}: {', '.join(feature.name for feature in too_wide)}.")
    forced = sum(feature in keep for feature in top)
    return Candidates(top, forced, [feature for feature in baseline if widths[feature]]), splines


def admit_sets(
    federation: Federation, survey: Survey, sets: Sequence[frozenset[Feature]], room: int
) -> dict[frozenset[Feature], list[Feature]]:
    """Each set in turn that fits whole beside those before it, with its features that have model columns."""
    admitted, modelled = {}, list[Feature]()
    for each in sets:
        usable = [feature for feature in survey.usable if feature in each]
        together = list(dict.fromkeys([*modelled, *usable]))
        if len(each) <= room and usable and survey.within_cap(federation, together, room) == together:
            modelled, admitted[each] = together, usable
    if any(each not in admitted and (len(each) > room or each.intersection(survey.usable)) for each in sets):
        federation.note(f"Sets beyond {min(room, survey.cap):,} model columns in all were not validated.")
    return admitted
