"""Answers a site's ranking requests: bins its columns, measures relevance, and encodes its side of each pair."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from optimizer.information.binning import MAX_BINS, without_rare_codes
from optimizer.information.estimators import entropy, redundancy_terms
from protocol import messages_pb2 as pb
from protocol.aggregates import pairs
from protocol.arrays import unpack
from protocol.crypto.keys import Key, join
from protocol.errors import ColonnadeError
from protocol.transport.chunks import check_demand
from site_agent.governance.policy import Policy
from site_agent.ranking.shards import BinningPlan, EncodeTask, MeasureTask, Shard, WorkerPool
from site_agent.rows.cohort import Cohort
from site_agent.scratch import for_bins

_LABEL_SIDE = 2
_BINNING_VERSION = 1
"""Increase this whenever a column would be read or binned differently, so that stored bins are not reused."""


def own_columns(request: pb.Redundancy, site: int) -> Iterator[int]:
    for batch in request.batches:
        for columns in _own_sides(batch, site).values():
            yield from columns


def _own_sides(batch: pb.Pairs, site: int) -> dict[int, list[int]]:
    """Return the site's columns on the left (0) and on the right (1) of a batch."""
    sides = unpack(batch.columns, np.uint32, -1, 2).T.tolist()
    return {side: sides[side] for side, holder in enumerate((batch.left_site, batch.right_site)) if holder == site}


def _is_local(batch: pb.Pairs) -> bool:
    """Whether one site has all that it takes to measure the batch."""
    return batch.left_site == batch.right_site and not batch.with_label


class Bins:
    """The binned training rows of one job. They are in one shard in this process, or spread over the site's workers."""

    def __init__(
        self, cohort: Cohort, policy: Policy, edition: str, site: int, first: pb.Relevance, pool: WorkerPool | None
    ) -> None:
        if not 2 <= first.bins <= MAX_BINS:
            raise ColonnadeError(f"--bins must be from 2 to {MAX_BINS}")
        self._offer, self._site, self._pool = cohort.rows.offer, site, pool
        self._settings, self._supplies_label = _settings_of(first), cohort.is_population
        self._bins: dict[int, int] = {}
        self._about_label, self._sorted = pb.Relevant(), first.sort_by_class
        in_job_order = np.argsort(cohort.rows.training_places)
        positions, label = self._offer.training[in_job_order], None
        known = None if self._offer.absence is None else cohort.rows.in_job_order(np.ones(len(positions), bool), False)
        if cohort.labels:
            label = cohort.labels.codes(cohort.rows.of(pb.TRAINING), cohort.classes, first.bins)[in_job_order]
            if first.by_class:
                # A class of one row would reveal that row's bins in every three-way table.
                merged = without_rare_codes(label, policy.rules.min_count)
                counts = np.bincount(merged)
                self._about_label = pb.Relevant(classes=counts[counts > 0], merged=bool((merged != label).any()))
                order = np.argsort(merged, kind="stable") if self._sorted else slice(None)
                positions, label = positions[order], merged[order]
            self._about_label.label_entropy = entropy(label)
            self._bins[pairs.LABEL] = int(label.max()) + 1
        elif self._sorted:
            raise ColonnadeError("it was asked to sort its rows by a label that it does not hold; run the job again")
        rows = positions.tobytes(), b"" if known is None else known.tobytes()
        cache_key = join(_BINNING_VERSION, edition, first.bins, *rows, *self._offer.names)
        name = hashlib.sha256(cache_key).hexdigest()[:32]
        self._plan = BinningPlan(
            name,
            replace(policy, loaded=None),
            edition,
            self._offer.names,
            positions,
            known,
            self._offer.absence,
            label,
            first.bins,
            first.corrected,
        )
        self._shard = None if pool else Shard(self._plan, self._offer, for_bins(name, policy.scratch, policy.loaded))
        self._shards = pool.size if pool else 1

    def relevance(self, request: pb.Relevance) -> pb.Relevant:
        if _settings_of(request) != self._settings:
            raise ColonnadeError("a job cannot change its bins, its estimator or its criterion")
        self._offer.check(numbers := list(request.columns))
        parts = [[number for number in numbers if number % self._shards == shard] for shard in range(self._shards)]
        found = dict(zip(chain(*parts), chain(*self._call(Shard.relevance, parts)), strict=True))
        self._bins.update((number, bins) for number, (_, bins, _) in found.items())
        values = np.array([found[number][0] for number in numbers if self._plan.label is not None], np.int64)
        reply = pb.Relevant(values=values.tobytes(), mostly_numbers=[each for each in numbers if found[each][2]])
        reply.MergeFrom(self._about_label)
        return reply

    def redundancy(self, request: pb.Redundancy, key: Key, reply: pb.Pairings) -> None:
        """Measure or encode each batch of pairs. `reply` is filled in place, to avoid copying these large messages."""
        if len({batch.SerializeToString() for batch in request.batches}) < len(request.batches):
            raise ColonnadeError("a request names the same batch of pairs twice")
        classes = list(self._about_label.classes) if request.by_class and self._sorted else []
        runs = classes or [min(request.sample or self._plan.rows, self._plan.rows)]
        sizes = [len(batch.columns) // 8 for batch in request.batches]
        sent = (size for size, batch in zip(sizes, request.batches, strict=True) if not _is_local(batch))
        check_demand(max([sum(sent), *sizes]), sum(runs))

        batches: list[list[list[tuple[int, EncodeTask | MeasureTask]]]] = []
        for batch in request.batches:
            own = self._sides(batch)
            if _is_local(batch) and self._shard and not request.sample:
                batches.append([[(0, MeasureTask(own[0], own[1], request.corrected, request.by_class, classes))]])
                continue
            if _is_local(batch) and request.by_class and not classes:
                own[_LABEL_SIDE] = [pairs.LABEL] * len(own[0])
            secret = key.derive("pairs", batch.left_site, batch.right_site, batch.columns, batch.with_label)
            batches.append([self._encode_tasks(secret, side, numbers, runs) for side, numbers in own.items()])
        tasks = [each for batch_tasks in batches for side in batch_tasks for each in side]
        work = [[task for owner, task in tasks if owner == shard] for shard in range(self._shards)]
        answers = [*map(iter, self._call(Shard.pair, work))]
        for batch, batch_tasks, size in zip(request.batches, batches, sizes, strict=True):
            data = [_merged([(task, next(answers[shard])) for shard, task in side]) for side in batch_tasks]
            if not _is_local(batch):
                for codes in data:
                    reply.batches.add().codes = codes
            elif len(data) == 1:
                reply.batches.add().information = data[0]
            else:
                vectors, partial = [pairs.decode(each, size, sum(runs)) for each in data], self._plan.partial
                values = redundancy_terms(vectors, request.corrected, classes, (partial, partial))
                reply.batches.add().information = values.tobytes()

    def _sides(self, batch: pb.Pairs) -> dict[int, list[int]]:
        """Return the columns of each vector that this site has in a batch."""
        sides = _own_sides(batch, self._site)
        if batch.with_label and self._supplies_label:
            sides[_LABEL_SIDE] = [pairs.LABEL] * (len(batch.columns) // 8)
        if not all(self._bins.keys() >= set(numbers) for numbers in sides.values()):
            raise ColonnadeError("a pair names a column that has not been binned; run the job again")
        return sides

    def _encode_tasks(
        self, key: Key, side: int, numbers: list[int], runs: list[int]
    ) -> list[tuple[int, EncodeTask | MeasureTask]]:
        """Split one side of a batch into a task for each shard that holds some of its columns."""
        columns, tasks = np.array(numbers), list[tuple[int, EncodeTask | MeasureTask]]()
        bins = max(map(self._bins.__getitem__, numbers))
        # Every shard has the label, so they take turns.
        owners = np.where(columns == pairs.LABEL, np.arange(len(columns)), columns) % self._shards
        for shard in range(self._shards):
            if len(places := np.flatnonzero(owners == shard)):
                tasks.append((shard, EncodeTask(key, side, columns[places].tolist(), places, bins, runs)))
        return tasks

    def _call(self, method: Callable[[Shard, Any], list[Any]], work: Sequence[Any]) -> list[list[Any]]:
        if self._pool:
            return self._pool.call(self._plan, method, work)
        assert self._shard
        return [method(self._shard, work[0])]


def _settings_of(request: pb.Relevance) -> tuple[int, bool, bool, bool]:
    return request.bins, request.corrected, request.by_class, request.sort_by_class


def _merged(parts: Sequence[tuple[Any, Any]]) -> bytes:
    """Merge the shards' codes for one side of a batch, in the batch's order."""
    if len(parts) == 1:
        return parts[0][1].tobytes()
    places = np.concatenate([task.places for task, _ in parts])
    return np.concatenate([codes for _, codes in parts])[np.argsort(places)].tobytes()
