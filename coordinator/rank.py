"""Ranks the sites' columns by mRMR."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from coordinator.align import Federation
from coordinator.checkpoint import Checkpoint
from coordinator.features import Feature, by_site
from coordinator.jobs import Measuring, Rank
from coordinator.results import Ranked
from optimizer.arrays import Indices, Integers
from optimizer.information import BIT, mutual_information
from optimizer.ranking import Ranking
from protocol import messages_pb2 as pb
from protocol import pairs
from protocol.arrays import unpack
from protocol.chunks import CHUNK_BYTES
from protocol.cores import on_every_core, slices

_CELLS_PER_READ = 1 << 23


def reads(federation: Federation, groups: Sequence[Sequence[Feature]]) -> Iterator[list[Sequence[Feature]]]:
    """Each site's features, in portions that it can read at once."""
    most_rows = max(site.rows for site in federation.alignment.sites)
    for part in slices(max(map(len, groups)), _CELLS_PER_READ // most_rows):
        yield [group[part] for group in groups]


def measure_relevance(federation: Federation, job: Measuring, features: Sequence[Feature]) -> dict[Feature, int]:
    """Have the sites bin these features, and return what each tells about the label, in units of 1 / BIT."""
    sites, relevance = federation.sites, dict[Feature, int]()
    for groups in reads(federation, by_site(features, len(sites))):
        sites.progress("Measuring relevance", len(relevance), len(features))
        requests = [
            pb.Relevance(bins=job.bins, corrected=job.estimator == "corrected", columns=[f.column for f in group])
            for group in groups
        ]
        for group, reply in zip(groups, sites.ask_each([pb.Request(relevance=r) for r in requests]), strict=True):
            relevance.update(zip(group, unpack(reply.relevance.values, np.int64).tolist(), strict=True))
            federation.note_mostly_numbers(group, reply.relevance.mostly_numbers)
    return relevance


def rank(federation: Federation, job: Rank, relevance: Mapping[Feature, int]) -> list[Ranked]:
    features = federation.features.ordered
    ranking = Ranking(np.array([relevance[feature] for feature in features]), job.top)
    places = np.array([(feature.site, feature.column) for feature in features])
    checkpoint = Checkpoint(federation.sites.errand.checkpoint, federation.editions, ranking)
    while len(wanted := ranking.advance()):
        checkpoint.save()
        federation.sites.progress("Ranking", len(ranking.picks), ranking.top)
        ranking.record(wanted, measure_pairs(federation, places[wanted], job.estimator == "corrected"))
    checkpoint.save()
    ranked = []
    for before, pick in enumerate(ranking.picks):
        worth, overlap = int(ranking.relevance[pick]) / BIT, int(ranking.redundancy[pick]) / BIT / max(before, 1)
        ranked.append(Ranked(features[pick].name, worth, overlap, worth - overlap))
    return ranked


@dataclass(frozen=True)
class _Batch:
    message: pb.Pairs
    members: Indices
    """Positions among the pairs that are being measured."""

    @property
    def sites(self) -> set[int]:
        return {self.message.left_site, self.message.right_site}


def measure_pairs(federation: Federation, places: Indices, corrected: bool) -> Integers:
    """The mutual information of pairs of columns. `places` is indexed by pair, side, then site or column."""
    rows = federation.alignment.training
    information = np.empty(len(places), np.int64)

    def decode(work: tuple[_Batch, list[pb.Pairing]]) -> None:
        batch, answers = work
        if len(answers) == 1:
            information[batch.members] = unpack(answers[0].information.values, np.int64)
        else:
            left, right = (pairs.decode(answer.codes, len(batch.members), rows) for answer in answers)
            information[batch.members] = mutual_information(left, right, corrected)

    for batches in _operations(_batches(places, rows), rows):
        requests: dict[int, pb.Request] = defaultdict(pb.Request)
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
    for left, right in set(map(tuple, sites.tolist())):
        members = np.flatnonzero((sites == (left, right)).all(axis=1))
        for part in slices(len(members), pairs.CELLS_PER_BATCH // rows):
            message = pb.Pairs(left_site=left, right_site=right, columns=columns[members[part]].tobytes())
            yield _Batch(message, members[part])


def _operations(batches: Iterator[_Batch], rows: int) -> Iterator[list[_Batch]]:
    """Group batches so that no site's reply is much above one chunk, at two codes to a byte."""
    group: list[_Batch] = []
    load: dict[int, int] = defaultdict(int)
    for batch in batches:
        size = len(batch.members) * rows // 2 * (len(batch.sites) - 1)
        if group and any(load[site] + size > 0.99 * CHUNK_BYTES for site in batch.sites):
            yield group
            group, load = [], defaultdict(int)
        group.append(batch)
        for site in batch.sites:
            load[site] += size
    yield group
