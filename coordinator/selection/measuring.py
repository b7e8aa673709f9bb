"""Selection with the sites' help: they report storage, measure what features are worth, and confirm the answer."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from coordinator.api.answers import Selection
from coordinator.api.budget import Budget, Variant, at_row, needed_in, with_cost
from coordinator.api.jobs import Run, Select
from coordinator.api.validation import LARGEST
from coordinator.family import ModelFamily, loss_of
from coordinator.linear import design
from coordinator.ranking.pairs import measure_pairs, places_of
from coordinator.ranking.rank import measure_relevance
from coordinator.rows.features import Feature, Features, columns_of
from coordinator.rows.federation import Federation
from coordinator.selection.confirming import confirm
from coordinator.selection.planning import plan
from coordinator.selection.problem import Problem
from coordinator.selection.resources import BYTES, FEATURES, unlisted
from optimizer.arrays import Floats, Indices
from optimizer.information.estimators import BIT
from optimizer.knapsack.amounts import Amounts
from optimizer.knapsack.joint_gain import UNMEASURED, JointGain
from optimizer.knapsack.shortlist import shortlist
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError

_SHORTLIST = 256  # Model columns, at least.
_PER_PICK = 4
_MOST_VARIED = 64
_CURVES, _POINTS = 2, 9


class Selector:
    """Making one checks the budget against the sites' features, so that a mistake shows before the long steps."""

    def __init__(self, federation: Federation, job: Select | Run, budget: Budget) -> None:
        self._federation, self._job = federation, job
        catalog = budget.catalog or [
            Variant(feature.name, {}) for feature in federation.features.offered if not feature.is_absence
        ]
        catalog, self._at_sites = _look_up(catalog, federation.features)
        if budget.catalog is None or unlisted(BYTES, budget):
            catalog = with_cost(catalog, BYTES, self._storage(catalog))
        if budget.catalog is None or unlisted(FEATURES, budget):
            catalog = with_cost(catalog, FEATURES, dict.fromkeys(self._at_sites, 1.0))
        self._pose(replace(budget, catalog=catalog))
        if isinstance(job, Run) and not budget.curve:  # For the report.
            limits = [
                (name, most) for name, most in self._problem.scenario.capacities.items() if 0 < most < LARGEST / 2
            ]
            curves = [f"{name}=0:{2 * most!r}" for name, most in limits[:_CURVES] if "=" not in name]
            self._pose(replace(self._problem.budget, curve=curves, points=min(budget.points, _POINTS)))
        federation.note(*self._doubts())

    def _pose(self, budget: Budget) -> None:
        self._problem = problem = Problem(budget)
        self._blank = {
            row: feature
            for row, feature in self._at_sites.items()
            if problem.catalog[row].gain is None and problem.allowed[row]
        }

    def leave_out(self, names: Collection[str]) -> None:
        """Features that are flagged or dropped, unless the budget requires them."""
        problem = self._problem
        barred = {problem.catalog[row].feature for row, f in self._at_sites.items() if f.quantised(0).name in names}
        if required := sorted(name for name in barred if problem.numbers[name] in problem.required):
            self._federation.note(f"The selection requires {', '.join(required)}, though flagged or dropped.")
        if barred := barred.difference(required):
            self._pose(replace(problem.budget, exclude=[*problem.budget.exclude, *sorted(barred)]))

    def _doubts(self) -> Iterator[str]:
        """What is allowed in a catalog, but is often a slip."""
        catalog, features = self._problem.catalog, self._federation.features
        measured_as = Counter(self._blank.values())
        if alike := dict.fromkeys(catalog[row].feature for row, each in self._blank.items() if measured_as[each] > 1):
            names = ", ".join(list(alike)[:5])
            yield f"Variants without a gain or bits under quantise are measured as the whole column, as for {names}."
        for name in dict.fromkeys(row.feature for k, row in enumerate(catalog) if k not in self._at_sites):
            if close := features.nearest(name, likeness=0.85):
                yield f"No site offers {name!r}, so it counts as a fee. If you meant {close!r}, mend the catalog."

    def select(self, family: ModelFamily[Any], known: Mapping[Feature, int]) -> Selection:
        """`family` confirms the chosen set. `known` is the relevance that the job has measured already."""
        problem, sites = self._problem, self._federation.sites
        given = np.array([row.gain or 0.0 for row in problem.catalog])
        unknown = [feature for feature in dict.fromkeys(self._blank.values()) if feature not in known]
        measured = {**known, **measure_relevance(self._federation, self._job, unknown).values}
        relevance = np.zeros(len(given))
        relevance[list(self._blank)] = [measured[feature] / BIT for feature in self._blank.values()]
        joint = self._blank and problem.budget.gains == "joint"
        gains = self._worth(given, relevance) if joint else given + relevance
        sites.progress("Selecting", 0, 0)
        selection = sites.context.call_apart(plan, problem, gains)
        rows = ((problem.catalog[row], feature) for row, feature in self._at_sites.items())
        return confirm(family, selection, {(row.feature, row.variant): f for row, f in rows})

    def _storage(self, catalog: Sequence[Variant]) -> dict[int, float]:
        """Bytes for each row of the table."""
        federation, sizes = self._federation, dict[Feature, float]()
        whole = {feature: None for row, feature in self._at_sites.items() if not catalog[row].quantise}
        for groups in federation.portions(whole, "Measuring storage"):
            requests = [pb.Request(storage=pb.Storage(columns=columns_of(group))) for group in groups]
            for group, reply in zip(groups, federation.sites.ask_each(requests), strict=True):
                sizes.update(zip(group, reply.sizes.bytes, strict=True))
        return {row: (catalog[row].quantise or 0) / 8 or sizes[feature] for row, feature in self._at_sites.items()}

    def _worth(self, given: Floats, relevance: Floats) -> JointGain:
        """Cross products of every candidate if they are few, and otherwise of a shortlist."""
        federation, candidates = self._federation, list(dict.fromkeys(self._blank.values()))
        problem, gains = self._problem, Amounts.of(given + relevance)
        ratios = problem.knapsack(gains, problem.scenario).ratios()
        rough = problem.knapsack(gains, problem.loosest).greedy(ratios)
        picks = len(candidates if rough is None else rough)
        room = min(max(_SHORTLIST, _PER_PICK * picks), design.most_columns(federation))
        survey = design.survey(federation, candidates) if len(candidates) <= room else None
        listed = candidates
        if survey is None or len(survey.within_cap(federation, candidates, room)) < len(survey.usable):
            listed = self._order([relevance, ratios], min(2 * picks, _MOST_VARIED))[:room]
            survey = survey or design.survey(federation, listed)
        federation.note(*survey.notes(listed))
        features = survey.within_cap(federation, listed, room)
        if len(features) < len(candidates) - (len(survey.widths) - len(survey.usable)):
            limit = (
                "the policy's cap (rows_per_column)" if survey.cap < room + sum(federation.modelled.values()) else ""
            )
            federation.note(
                f"The search saw a shortlist of {len(features):,} of the {len(candidates):,} measured candidates"
                f"{limit and f', within {limit}'}. --gains summed weighs them all, but counts near-copies twice."
            )
        if not features:
            raise ColonnadeError("no candidate fits in a model under the sites' policies; try --gains summed")
        columns = design.build(federation, survey, features, loss_of(federation, self._job), for_passes=False)
        features = columns.modelled(features)
        group = {feature: number for number, feature in enumerate(features)}
        group_of = np.full(len(given), UNMEASURED)
        group_of[list(self._blank)] = [group.get(feature, UNMEASURED) for feature in self._blank.values()]
        groups = [columns.columns_of([feature]) for feature in features]
        columns_seen = len({self._problem.features[row] for row in self._blank})
        return JointGain(columns.gram, columns.with_targets, columns.layout.rows, groups, group_of, given, columns_seen)

    def _order(self, priorities: Sequence[Floats], varied: int) -> list[Feature]:
        """Features that are required or asked about come first."""
        federation, problem, rows = self._federation, self._problem, list(self._blank)
        places = places_of([*self._blank.values()])

        def overlaps(pairs: Indices) -> Floats:
            """The squared correlation at which two Gaussian columns would share as much information."""
            federation.sites.progress("Looking for near-copies", 0, 0)
            return 1 - 4.0 ** -(measure_pairs(federation, places[pairs], self._job.corrected) / BIT)

        named = problem.required | {*problem.why}
        first = [row for row in rows if problem.features[row] in named]
        rest = [rows[k] for k in shortlist([each[rows] for each in priorities], overlaps, varied)]
        return list(dict.fromkeys(self._blank[row] for row in (*first, *rest)))


def _look_up(catalog: Sequence[Variant], features: Features) -> tuple[list[Variant], dict[int, Feature]]:
    """The catalog with full names, and what each row is at a site. A name that no site offers must be a fee."""
    needed = needed_in(catalog)
    full = {name: found.name if (found := features.find(name)) else name for name in needed}
    renamed, at_sites = [], {}
    for position, row in enumerate(catalog):
        feature = features.find(row.feature) if row.feature in needed else features.get(row.feature)
        if feature:
            at_sites[position] = feature.quantised(int(row.quantise)) if row.quantise else feature
        elif row.quantise:
            raise ColonnadeError(f"{at_row(position, row)} is no site's column, so it cannot be quantised")
        name = feature.name if feature else row.feature
        renamed.append(replace(row, feature=name, requires=[full[each] for each in row.requires]))
    return renamed, at_sites
