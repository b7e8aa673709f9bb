"""Ranks the sites' columns: measures relevance, flags leaks, applies keep and drop, and then picks greedily."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coordinator.api.jobs import Measuring, Rank, Run
from coordinator.api.results import Flag, Ranked, RankResult
from coordinator.ranking.checkpoint import Checkpoint
from coordinator.ranking.copies import near_copies
from coordinator.ranking.leaks import find_leaks
from coordinator.ranking.pairs import all_hold_the_label, measure_pairs, places_of, with_the_label
from coordinator.rows.features import Feature, columns_of
from coordinator.rows.federation import Federation
from optimizer.information.criteria import CRITERIA
from optimizer.information.ranking import Ranking
from protocol import messages_pb2 as pb
from protocol.arrays import unpack
from protocol.errors import ColonnadeError
from protocol.patterns import is_pattern


@dataclass(frozen=True)
class Relevance:
    """Each feature's mutual information with the label, and the label's entropy. `BIT` stands for one bit."""

    values: Mapping[Feature, int]
    label_entropy: int
    classes: Sequence[int]
    """The number of rows in each class, if the job measures pairs by class."""


def measure_relevance(federation: Federation, job: Measuring, features: Sequence[Feature]) -> Relevance:
    """Have the sites bin these features and measure each one's mutual information with the label.

    At a site without the label, that takes a pair with the population's site.
    """
    values, label = dict[Feature, int](), pb.Relevant()
    how = {"bins": job.bins, "corrected": job.corrected, "by_class": job.by_class}
    how["sort_by_class"] = job.by_class and all_hold_the_label(federation)
    for groups in federation.portions(features, "Measuring relevance"):
        requests = [pb.Request(relevance={**how, "columns": columns_of(group)}) for group in groups]
        replies, paired = [reply.relevance for reply in federation.sites.ask_each(requests)], []
        for site, (group, reply) in enumerate(zip(groups, replies, strict=True)):
            federation.note_mostly_numbers(group, reply.mostly_numbers)
            if site in federation.labelled:
                values.update(zip(group, unpack(reply.values, np.int64).tolist(), strict=True))
            else:
                paired += group
        measured = measure_pairs(federation, with_the_label(federation, paired), job.corrected)
        values.update(zip(paired, measured.tolist(), strict=True))
        label = replies[federation.population]
    if label.merged:
        federation.note("The ranking merges the label's rare classes, whose tables would show their rows (min_count).")
    return Relevance(values, label.label_entropy, list(label.classes))


def rank(federation: Federation, job: Rank, relevance: Relevance) -> RankResult:
    offer = federation.features
    keep = federation.named(job.keep)
    kept_by_name = {*federation.named(name for name in job.keep if not is_pattern(name))}
    for name in (name for name in job.drop if not is_pattern(name)):
        if both := kept_by_name.intersection(federation.named([name])):
            raise ColonnadeError(f"{name!r} is dropped, and {both.pop().name} is kept; choose one")
    drop = [feature for feature in federation.named(job.drop) if feature not in keep]
    leaks = find_leaks(federation, relevance.values, relevance.label_entropy)
    # A model that uses a partner has its absence, so leaving that out takes the partner's columns with it.
    drop += [feature for feature in _beside_absences(offer.ordered, drop, keep) if feature not in drop]
    for feature in _beside_absences(offer.ordered, leaks if isinstance(job, Run) else (), keep):
        leaks.setdefault(feature, (0.0, "its site's absence is flagged, and a model with it would have that too"))
    excluded = {*drop, *(leaks if isinstance(job, Run) else ())} - {*keep}
    features = [feature for feature in offer.ordered if feature not in excluded]
    if not features:
        flags = (f"{feature.name} is flagged: {reason}" for feature, (_, reason) in leaks.items())
        cause = next(flags, "all are dropped")
        raise ColonnadeError(f"no feature is left to rank, as {cause.rstrip('.')}; put one back with --keep")

    ranking = _pick(federation, job, relevance, features, keep)
    picks = [features[pick] for pick in ranking.picks]
    return RankResult(
        criterion=job.criterion,
        ranking=[Ranked(feature.name, *scores) for feature, scores in zip(picks, ranking.scores(), strict=True)],
        flagged=[Flag(feature.name, reason, share, feature in excluded) for feature, (share, reason) in leaks.items()],
        keep=[feature.name for feature in keep],
        drop=[feature.name for feature in drop],
        groups=near_copies(federation, picks) if job.copies else None,
        **vars(federation.summary),
    )


def _beside_absences(
    features: Sequence[Feature], left_out: Iterable[Feature], keep: Sequence[Feature]
) -> list[Feature]:
    """The features, but for those that are kept, of each site whose absence is left out."""
    sites = {feature.site for feature in left_out if feature.is_absence and feature not in keep}
    return [feature for feature in features if feature.site in sites and feature not in keep]


def _pick(
    federation: Federation, job: Rank, relevance: Relevance, features: list[Feature], keep: Sequence[Feature]
) -> Ranking:
    values, places = np.array([relevance.values[feature] for feature in features]), places_of(features)
    ranking = Ranking(values, job.top, CRITERIA[job.criterion], [*map(features.index, keep)])
    checkpoint = Checkpoint(federation.sites.context.checkpoint, federation.editions, ranking)
    while len(wanted := ranking.advance()):
        checkpoint.save()
        federation.sites.progress("Ranking", len(ranking.picks), ranking.top)
        ranking.record(wanted, measure_pairs(federation, places[wanted], job.corrected, relevance.classes))
    checkpoint.save()
    return ranking
