"""Settles what the label is, and how it differs between the rows that each partner knows and those that it does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coordinator.api.jobs import Job
from coordinator.rows.matching import Order
from coordinator.sites import Sites
from optimizer.arrays import Floats
from protocol import messages_pb2 as pb
from protocol.aggregates import near_copies, presence
from protocol.errors import ColonnadeError


@dataclass(frozen=True)
class LabelFacts:
    kinds: Mapping[int, pb.LabelKind]
    """Each site's reply."""
    statistic: str | None
    """What the rates are, such as "mean" or "share of class yes"."""
    rates: Mapping[int, tuple[float, float]]
    """For each partner that lacks some training rows: on those that it knows, and on the others."""
    rarer_rows: Mapping[int, int]
    """By site, the rows of the rarest class among the training rows that it knows."""


def check_digests(names: Sequence[str], label: str, population: int, digests: Mapping[int, bytes]) -> None:
    """For the holders of the label that know every row."""
    for site, digest in digests.items():
        if digest != digests[population]:
            raise _disagreement(label, names[population], names[site])


def settle_label(sites: Sites, job: Job, opened: Sequence[pb.Opened], population: int, order: Order) -> LabelFacts:
    """The sites with the whole label go first, since they decide whether it has classes."""
    labelled = [site for site, table in enumerate(opened) if table.holds_label and order.presence[site].all()]
    replies = sites.ask(
        dict.fromkeys([population, *labelled], pb.Request(settle_label=pb.SettleLabel(classes=job.classes)))
    )
    kind = replies[population].label_kind
    if others := [site for site in range(len(sites)) if site not in replies]:
        replies |= sites.ask(dict.fromkeys(others, pb.Request(settle_label=pb.SettleLabel(classes=kind.classes))))
    kinds = {site: reply.label_kind for site, reply in replies.items()}
    means = np.array([each.mean for each in kind.statistics])
    known_means = dict.fromkeys(range(len(sites)), means)

    if partial := [site for site, known in enumerate(order.presence) if not known.all()]:
        holders = [site for site in partial if opened[site].holds_label]
        request = pb.Request(describe_label=pb.DescribeLabel(statistics=len(means), holders=holders))
        summed = {
            site: each.label_sums for site, each in sites.ask(dict.fromkeys([population, *partial], request)).items()
        }
        for site, own in zip(holders, summed[population].comparisons, strict=True):
            absent = np.count_nonzero(~order.presence[site])
            if near_copies.differing_rows(own, summed[site].comparisons[0], len(order.places))[0] > absent:
                raise _disagreement(job.label, sites.names[population], sites.names[site])
        for site in partial if len(means) else ():
            sums = presence.decode(summed[population].sums, summed[site].sums, order.training[site])
            known_means[site] = means + sums / order.training[site].mean() * [each.scale for each in kind.statistics]

    shown, rates, min_count = _shown(kind.statistics), {}, max(table.min_count for table in opened)
    for site, rows in enumerate(order.training):
        if shown is None or rows.all():
            continue
        sides = known_means[site], (means - rows.mean() * known_means[site]) / (1 - rows.mean())
        varying = (
            _varying_rows(kind.statistics, side, size)
            for side, size in zip(sides, (rows.sum(), (~rows).sum()), strict=True)
        )
        if not any(0 < count < min_count for count in varying):  # The mean would be those few rows' values.
            rates[site] = (
                _rounded(sides[0][shown], kind.statistics[shown]),
                _rounded(sides[1][shown], kind.statistics[shown]),
            )
    rarer = {
        site: _rarer_rows(kind.statistics, known_means[site].tolist(), int(order.training[site].sum()))
        for site in kinds
    }
    statistic = None if shown is None else f"share of class {kind.statistics[shown].name}" if kind.classes else "mean"
    return LabelFacts(kinds, statistic, rates, rarer)


def _shown(statistics: Sequence[pb.LabelStatistic]) -> int | None:
    """The statistic for the result: the mean, the positive class of two, or the commonest of many."""
    if not statistics:
        return None
    if statistics[0].kind == pb.LabelStatistic.NUMBER:
        return 0
    return 1 if len(statistics) == 2 else int(np.argmax([each.mean for each in statistics]))


def _rounded(value: float, statistic: pb.LabelStatistic) -> float:
    """Without the noise of fixed-point arithmetic."""
    return float(f"{value:.6g}") if abs(value) > 1e-7 * statistic.scale else 0.0


def _varying_rows(statistics: Sequence[pb.LabelStatistic], means: Floats, rows: int) -> int:
    """The rows in which a number is away from its commonest value. There are none for classes."""
    return sum(round(mean * rows) for each, mean in zip(statistics, means, strict=True) if each.kind == each.VARYING)


def _rarer_rows(statistics: Sequence[pb.LabelStatistic], means: Sequence[float], rows: int) -> int:
    """For a number, the rows away from its commonest value. Of many classes, one with no rows here does not count."""
    counts = [round(mean * rows) for each, mean in zip(statistics, means, strict=True) if each.kind != each.NUMBER]
    return min((count for count in counts if count or len(counts) <= 2), default=0)


def _disagreement(label: str, first: str, second: str) -> ColonnadeError:
    return ColonnadeError(
        f"the label {label!r} differs between sites {first} and {second} on their shared rows; "
        "make the copies agree, or keep only one"
    )
