"""Which features pruning may model, within the policy's cap on model columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from coordinator.linear import design
from coordinator.rows.alignment import Federation
from coordinator.rows.features import Feature
from protocol.errors import ColonnadeError

_MOST_SPLINE_TERMS = 128  # Model columns. Time grows with the square of a model's width.


@dataclass(frozen=True)
class Candidates:
    survey: design.Survey
    ranked: list[Feature]
    """The top of the ranking."""
    forced: int
    """How many of those, from the first, the review has kept."""
    baseline: list[Feature]
    bends: list[Feature]

    @property
    def features(self) -> list[Feature]:
        return list(dict.fromkeys([*self.ranked, *self.baseline, *self.bends]))

    def within(self, columns: design.Design) -> "Candidates":
        """Without the features that the sites have left out."""
        ranked, kept = columns.modelled(self.ranked), columns.modelled(self.ranked[: self.forced])
        baseline = columns.modelled(self.baseline)
        return Candidates(self.survey, ranked or baseline, len(kept), baseline, columns.modelled(self.bends))

    def bent(self, features: Sequence[Feature]) -> list[Feature]:
        """With the bends that are worth trying."""
        return [*features, *(feature.bends for feature in features if feature.bends in self.bends)]


def choose_candidates(
    federation: Federation, ranked: Sequence[Feature], keep: Sequence[Feature], baseline: Sequence[Feature], bends: bool
) -> Candidates:
    """The baseline and the kept features have the first claim. The rest follow in order, each with its spline."""
    whole = list(dict.fromkeys([*ranked, *baseline]))
    survey = design.survey(federation, [*whole, *(feature.bends for feature in whole if bends)])
    survey.check_usable()
    widths, rule = survey.widths, f"the policy allows {survey.cap} model columns (rows_per_column)"
    taken = {feature: widths[feature] for feature in (*keep, *baseline)}
    if sum(taken.values()) > survey.cap:
        raise ColonnadeError(f"{rule}, and --baseline and --keep need {sum(taken.values())}; name fewer, or add rows")
    for_bends = min(_MOST_SPLINE_TERMS, survey.cap // 3)

    def take(feature: Feature, room: int = survey.cap) -> bool:
        if feature not in taken and widths[feature] <= min(room, survey.cap - sum(taken.values())):
            taken[feature] = widths[feature]
        return feature in taken

    top, curved = list[Feature](), list[Feature]()

    def take_bends(feature: Feature) -> None:
        if feature.bends in survey.curved and take(feature.bends, for_bends - sum(widths[each] for each in curved)):
            curved.append(feature.bends)

    too_wide = [feature for feature in ranked if widths[feature] > survey.cap]
    considered = list(ranked)
    for feature in (each for each in ranked if widths[each] and each not in too_wide):
        if not take(feature):
            federation.note(f"Pruning stops at {len(top)} features: {rule}.")
            considered = considered[: considered.index(feature)]
            break
        top.append(feature)
        take_bends(feature)
    for feature in (each for each in baseline if widths[each] and each not in top):
        take_bends(feature)
    if not top:
        raise ColonnadeError(f"{rule}, and no ranked feature fits; merge categories, shorten --baseline, or add rows")
    federation.note(*survey.notes(list(dict.fromkeys([*considered, *baseline]))))
    if lost := [feature.name for feature in keep if not widths[feature]]:
        federation.note(f"Marked keep, but no model can hold them: {', '.join(lost)}.")
    if too_wide:
        federation.note(f"Passed over, as {rule}: {', '.join(feature.name for feature in too_wide)}.")
    forced = sum(feature in keep for feature in top)
    return Candidates(survey, top, forced, [feature for feature in baseline if widths[feature]], curved)
