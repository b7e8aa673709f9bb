"""Measures the mutual information of pairs of binned columns, by sending batches of pairs to the sites."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from coordinator.rows.features import Feature
from coordinator.rows.federation import Federation
from optimizer.arrays import Codes, Floats, Indices, Integers
from optimizer.information.estimators import BIT, Partial, overlap, redundancy_terms
from protocol import messages_pb2 as pb
from protocol.aggregates import pairs
from protocol.arrays import unpack
from protocol.host.cores import on_every_core, slices
from protocol.transport.chunks import CHUNK_BYTES
from protocol.transport.roster import MAX_SITES


@dataclass(frozen=True)
class _Batch:
    message: pb.Pairs
    members: Indices
    """The positions of the batch's pairs among all those to measure, with a row for each time that it occurs."""
    senders: list[int]
    """The site of each vector: left, right, and any label. A site that measures the batch by itself is listed once."""


def places_of(features: Sequence[Feature]) -> Indices:
    """Return the (site, column) of each feature."""
    return np.array([(feature.site, feature.column) for feature in features])


def with_the_label(federation: Federation, features: Sequence[Feature]) -> Indices:
    """Return the places of a pair of each feature with the label."""
    pairings = [[(feature.site, feature.column), (federation.population, pairs.LABEL)] for feature in features]
    return np.array(pairings, np.intp).reshape(-1, 2, 2)


def all_hold_the_label(federation: Federation) -> bool:
    return len(federation.labelled) == len(federation.sites)


def is_partial(federation: Federation, site: int) -> bool:
    return federation.known[site] < federation.alignment.training


def rows_known(federation: Federation, feature: Feature) -> int:
    """Return the number of training rows on which the feature is known."""
    return federation.alignment.training if feature.is_absence else federation.known[feature.site]


def measure_pairs(
    federation: Federation, places: Indices, corrected: bool, classes: Sequence[int] = (), sample: int = 0
) -> Integers:
    """Return each pair's redundancy term, on all training rows or on a `sample` of that many.

    `places` is shaped (pairs, 2, 2), and holds the (site, column) of both sides of each pair. Given the sizes of the
    `classes`, the term is the pair's interaction with the label, and otherwise its mutual information.
    """
    request, values = (
        pb.Redundancy(corrected=corrected, by_class=bool(classes), sample=sample),
        np.empty(len(places), np.int64),
    )
    _measure(
        federation,
        places,
        request,
        values,
        lambda vectors, partial: redundancy_terms(vectors, corrected, classes, partial),
    )
    return values


@dataclass(frozen=True)
class Overlap:
    """What some pairs are like on the rows that both sides know. The values are in bits, and are not weighted."""

    rows: Integers
    information: Floats
    entropies: Floats
    """Shaped (pairs, 2), with the earlier site's side first."""


def measure_overlaps(federation: Federation, places: Indices, corrected: bool, sample: int = 0) -> Overlap:
    """Like `measure_pairs`, for pairs whose sides are at different sites."""
    request, values = pb.Redundancy(sample=sample), np.empty((len(places), 4), np.int64)
    _measure(federation, places, request, values, lambda both, partial: overlap(both[0], both[1], corrected, partial))
    bits = values[:, 1:] / BIT * (sample or federation.alignment.training) / np.maximum(values[:, :1], 1)
    return Overlap(values[:, 0], bits[:, 0], bits[:, 1:])


def _measure(
    federation: Federation,
    places: Indices,
    how: pb.Redundancy,
    values: Integers,
    estimate: Callable[[list[Codes], Partial], Integers],
) -> None:
    """Fill in `values`, with a site's own answer or else with the `estimate` from a batch's shuffled vectors."""
    rows = how.sample or federation.alignment.training

    def decode(work: tuple[_Batch, list[pb.Pairing]]) -> None:
        batch, answers = work
        if len(answers) == 1:
            values[batch.members] = unpack(answers[0].information, np.int64)
        else:
            vectors = [pairs.decode(answer.codes, batch.members.shape[1], rows) for answer in answers]
            left, right = (is_partial(federation, site) for site in batch.senders[:2])
            values[batch.members] = estimate(vectors, (left, right))

    for batches in _operations(federation, _batches(federation, places, rows, how.by_class), rows):
        requests: dict[int, pb.Request] = defaultdict(lambda: pb.Request(redundancy=how))
        for batch in batches:
            for site in set(batch.senders):
                requests[site].redundancy.batches.append(batch.message)
        answers = {site: iter(reply.pairings.batches) for site, reply in federation.sites.ask(requests).items()}
        on_every_core(decode, [(batch, [next(answers[site]) for site in batch.senders]) for batch in batches])


def _senders(federation: Federation, left: int, right: int, by_class: bool) -> list[int]:
    if left == right and (left in federation.labelled or not by_class):
        return [left]
    return [left, right, federation.population] if by_class and not all_hold_the_label(federation) else [left, right]


def _batches(federation: Federation, places: Indices, rows: int, by_class: bool) -> Iterator[_Batch]:
    # Information is symmetric, so the earlier site always goes left, which makes for fewer and fuller batches.
    places = np.where((places[:, 0, 0] > places[:, 1, 0])[:, None, None], places[:, ::-1], places)
    sites, columns = places[..., 0], places[..., 1].astype(np.uint32)
    routes = sites[:, 0] * MAX_SITES + sites[:, 1]
    for route in np.flatnonzero(np.bincount(routes)).tolist():
        (left, right), members = divmod(route, MAX_SITES), np.flatnonzero(routes == route)
        # A site refuses a repeated batch, which would reuse its masks. Repeats do occur, because on many rows a batch
        # is a single pair.
        distinct: dict[bytes, list[Indices]] = defaultdict(list)
        for part in slices(len(members), pairs.CELLS_PER_BATCH // rows):
            distinct[columns[members[part]].tobytes()].append(members[part])
        senders = _senders(federation, left, right, by_class)
        for asked, occurrences in distinct.items():
            message = pb.Pairs(left_site=left, right_site=right, columns=asked, with_label=len(senders) == 3)
            yield _Batch(message, np.stack(occurrences), senders)


def _operations(federation: Federation, batches: Iterator[_Batch], rows: int) -> Iterator[list[_Batch]]:
    """Group batches so that no site's reply is much above one chunk, at four bits to a code, or five with absence."""
    group: list[_Batch] = []
    load = Counter[int]()
    for batch in batches:
        sizes = Counter[int]()
        for site in batch.senders if len(batch.senders) > 1 else ():
            sizes[site] += batch.members.shape[1] * rows * (4 + is_partial(federation, site)) // 8
        if group and any(load[site] + size > 0.99 * CHUNK_BYTES for site, size in sizes.items()):
            yield group
            group, load = [], Counter()
        group.append(batch)
        load.update(sizes)
    if group:
        yield group
