"""Measures the mutual information of pairs of binned columns, by sending batches of pairs to the sites."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from coordinator.rows.features import Feature
from coordinator.rows.federation import Federation
from optimizer.arrays import Indices, Integers
from optimizer.information.estimators import pair_information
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

    @property
    def sites(self) -> set[int]:
        return {self.message.left_site, self.message.right_site}


def places_of(features: Sequence[Feature]) -> Indices:
    """Return the (site, column) of each feature."""
    return np.array([(feature.site, feature.column) for feature in features])


def measure_pairs(
    federation: Federation, places: Indices, corrected: bool, classes: Sequence[int] = (), sample: int = 0
) -> Integers:
    """Return each pair's `pair_information`, on all training rows or on a `sample` of that many.

    `places` is shaped (pairs, 2, 2), and holds the (site, column) of both sides of each pair.
    """
    rows, how = sample or federation.alignment.training, {"corrected": corrected, "by_class": bool(classes)}
    information = np.empty(len(places), np.int64)

    def decode(work: tuple[_Batch, list[pb.Pairing]]) -> None:
        batch, answers = work
        if len(answers) == 1:
            information[batch.members] = unpack(answers[0].information, np.int64)
        else:
            left, right = (pairs.decode(answer.codes, batch.members.shape[1], rows) for answer in answers)
            information[batch.members] = pair_information(left, right, corrected, classes)

    for batches in _operations(_batches(places, rows), rows):
        requests: dict[int, pb.Request] = defaultdict(lambda: pb.Request(redundancy={**how, "sample": sample}))
        for batch in batches:
            for site in batch.sites:
                requests[site].redundancy.batches.append(batch.message)
        answers = {site: iter(reply.pairings.batches) for site, reply in federation.sites.ask(requests).items()}
        on_every_core(decode, [(batch, [next(answers[site]) for site in batch.sites]) for batch in batches])
    return information


def _batches(places: Indices, rows: int) -> Iterator[_Batch]:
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
        for asked, occurrences in distinct.items():
            yield _Batch(pb.Pairs(left_site=left, right_site=right, columns=asked), np.stack(occurrences))


def _operations(batches: Iterator[_Batch], rows: int) -> Iterator[list[_Batch]]:
    """Group batches so that no site's reply is much above one chunk, at two codes to a byte."""
    group: list[_Batch] = []
    load: dict[int, int] = defaultdict(int)
    for batch in batches:
        size = batch.members.shape[1] * rows // 2 * (len(batch.sites) - 1)
        if group and any(load[site] + size > 0.99 * CHUNK_BYTES for site in batch.sites):
            yield group
            group, load = [], defaultdict(int)
        group.append(batch)
        for site in batch.sites:
            load[site] += size
    if group:
        yield group
