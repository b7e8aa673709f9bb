"""Answers a site's ranking requests: bins its columns, measures relevance, and encodes its side of each pair."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from optimizer.information.binning import MAX_BINS
from optimizer.information.estimators import entropy, pair_information
from protocol import messages_pb2 as pb
from protocol.aggregates import pairs
from protocol.arrays import Codes, unpack
from protocol.crypto.keys import Key, join
from protocol.errors import ColonnadeError
from protocol.transport.chunks import check_demand
from site_agent.governance.policy import Policy
from site_agent.ranking.shards import BinningPlan, EncodeTask, MeasureTask, Shard, WorkerPool
from site_agent.rows.cohort import Cohort
from site_agent.scratch import for_bins

_BINNING_VERSION = 1
"""Increase this whenever a column would be read or binned differently, so that stored bins are not reused."""


def own_columns(request: pb.Redundancy, site: int) -> Iterator[int]:
    for batch in request.batches:
        for columns in _own_sides(batch, site):
            yield from columns


def _own_sides(batch: pb.Pairs, site: int) -> list[list[int]]:
    sides = unpack(batch.columns, np.uint32, -1, 2).T.tolist()
    return [side for holder, side in zip((batch.left_site, batch.right_site), sides, strict=True) if holder == site]


class Bins:
    """The binned training rows of one job. They are in one shard in this process, or spread over the site's workers."""

    def __init__(
        self, cohort: Cohort, policy: Policy, edition: str, site: int, first: pb.Relevance, pool: WorkerPool | None
    ) -> None:
        if not 2 <= first.bins <= MAX_BINS:
            raise ColonnadeError(f"--bins must be from 2 to {MAX_BINS}")
        self._offer, self._site, self._pool = cohort.rows.offer, site, pool
        self._settings = first.bins, first.corrected, first.by_class
        positions = self._offer.training
        assert cohort.labels
        label = cohort.labels.codes(cohort.rows.of(pb.TRAINING), cohort.classes, first.bins)
        self._about_label = pb.Relevant()
        if first.by_class:
            merged = _without_rare_classes(label, policy.rules.min_count)
            order, counts = np.argsort(merged, kind="stable"), np.bincount(merged)
            self._about_label = pb.Relevant(classes=counts[counts > 0], merged=bool((merged != label).any()))
            positions, label = positions[order], merged[order]
        self._about_label.label_entropy = entropy(label)
        cache_key = join(_BINNING_VERSION, edition, first.bins, positions.tobytes(), *self._offer.names)
        name = hashlib.sha256(cache_key).hexdigest()[:32]
        self._plan = BinningPlan(
            name,
            replace(policy, loaded=None),
            edition,
            self._offer.names,
            positions,
            label,
            first.bins,
            first.corrected,
        )
        self._shard = None if pool else Shard(self._plan, self._offer, for_bins(name, policy.scratch, policy.loaded))
        self._shards = pool.size if pool else 1
        self._bins: dict[int, int] = {}

    def relevance(self, request: pb.Relevance) -> pb.Relevant:
        if (request.bins, request.corrected, request.by_class) != self._settings:
            raise ColonnadeError("a job cannot change its bins, its estimator or its criterion")
        self._offer.check(numbers := list(request.columns))
        parts = [[number for number in numbers if number % self._shards == shard] for shard in range(self._shards)]
        found = dict(zip(chain(*parts), chain(*self._call(Shard.relevance, parts)), strict=True))
        self._bins.update((number, bins) for number, (_, bins, _) in found.items())
        values = np.array([found[number][0] for number in numbers], np.int64)
        reply = pb.Relevant(values=values.tobytes(), mostly_numbers=[each for each in numbers if found[each][2]])
        reply.MergeFrom(self._about_label)
        return reply

    def redundancy(self, request: pb.Redundancy, key: Key, reply: pb.Pairings) -> None:
        """Measure or encode each batch of pairs. `reply` is filled in place, to avoid copying these large messages."""
        if len({batch.SerializeToString() for batch in request.batches}) < len(request.batches):
            raise ColonnadeError("a request names the same batch of pairs twice")
        classes, whole = list(self._about_label.classes) if request.by_class else [], len(self._plan.positions)
        runs = classes or [min(request.sample or whole, whole)]
        sizes = [(len(batch.columns) // 8, batch.left_site != batch.right_site) for batch in request.batches]
        check_demand(max([sum(size for size, across in sizes if across), *(size for size, _ in sizes)]), sum(runs))

        batches: list[list[list[tuple[int, EncodeTask | MeasureTask]]]] = []
        for batch in request.batches:
            sides = _own_sides(batch, self._site)
            bins = [max(map(self._bins.__getitem__, side)) for side in sides]
            if len(sides) == 2 and self._shard and not request.sample:
                batches.append([[(0, MeasureTask(sides[0], sides[1], request.corrected, classes))]])
            else:
                secret = key.derive("pairs", batch.left_site, batch.right_site, batch.columns)
                batches.append([self._encode_tasks(secret, *side, runs) for side in zip(sides, bins, strict=True)])
        tasks = [each for sides in batches for side in sides for each in side]
        work = [[task for owner, task in tasks if owner == shard] for shard in range(self._shards)]
        answers = [*map(iter, self._call(Shard.pair, work))]
        for batch_tasks, (size, across) in zip(batches, sizes, strict=True):
            data = [_merged([(task, next(answers[shard])) for shard, task in side]) for side in batch_tasks]
            if len(data) == 2:
                left, right = (pairs.decode(half, size, sum(runs)) for half in data)
                data = [pair_information(left, right, request.corrected, classes).tobytes()]
            if across:
                reply.batches.add().codes = data[0]
            else:
                reply.batches.add().information = data[0]

    def _encode_tasks(
        self, key: Key, numbers: list[int], bins: int, runs: list[int]
    ) -> list[tuple[int, EncodeTask | MeasureTask]]:
        """Split one side of a batch into a task for each shard that holds some of its columns."""
        columns, tasks = np.array(numbers), list[tuple[int, EncodeTask | MeasureTask]]()
        for shard in range(self._shards):
            if len(places := np.flatnonzero(columns % self._shards == shard)):
                tasks.append((shard, EncodeTask(key, self._site, columns[places].tolist(), places, bins, runs)))
        return tasks

    def _call(self, method: Callable[[Shard, Any], list[Any]], work: Sequence[Any]) -> list[list[Any]]:
        if self._pool:
            return self._pool.call(self._plan, method, work)
        assert self._shard
        return [method(self._shard, work[0])]


def _merged(parts: Sequence[tuple[Any, Any]]) -> bytes:
    """Merge the shards' codes for one side of a batch, in the batch's order."""
    if len(parts) == 1:
        return parts[0][1].tobytes()
    places = np.concatenate([task.places for task, _ in parts])
    return np.concatenate([codes for _, codes in parts])[np.argsort(places)].tobytes()


def _without_rare_classes(label: Codes, min_count: int) -> Codes:
    """Merge the classes that have fewer than `min_count` rows. If still too few, they join the commonest class.

    A class of one row would otherwise reveal that row's bins in every contingency table.
    """
    counts = np.bincount(label)
    rare = counts[label] < min_count
    return np.where(rare, label[rare].min() if rare.sum() >= min_count else counts.argmax(), label).astype(np.uint8)
