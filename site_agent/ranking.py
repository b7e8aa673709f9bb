"""A site's part in ranking: bins, relevance, and its half of each pair."""

from collections.abc import Iterator

import numpy as np

from optimizer.binning import MAX_BINS
from optimizer.information import mutual_information
from protocol import messages_pb2 as pb
from protocol import pairs
from protocol.arrays import Codes, unpack
from protocol.chunks import check_demand
from protocol.cores import on_every_core, slices
from protocol.errors import ColonnadeError
from protocol.keys import Key
from site_agent.alignment import Cohort
from site_agent.cells import mostly_numbers
from site_agent.encoding import bins_of
from site_agent.policy import Rules


def own_columns(request: pb.Redundancy, site: int) -> Iterator[int]:
    for batch in request.batches:
        for columns in _own_sides(batch, site):
            yield from columns


def _own_sides(batch: pb.Pairs, site: int) -> list[list[int]]:
    sides = unpack(batch.columns, np.uint32, -1, 2).T.tolist()
    return [side for holder, side in zip((batch.left_site, batch.right_site), sides, strict=True) if holder == site]


class Bins:
    """The training rows' bin codes, for the columns whose relevance has been asked."""

    def __init__(self, cohort: Cohort, rules: Rules, site: int, bins: int, corrected: bool) -> None:
        if not 2 <= bins <= MAX_BINS:
            raise ColonnadeError(f"--bins must be from 2 to {MAX_BINS}")
        self._rows, self._rules, self._site = cohort.rows, rules, site
        self._bins, self._corrected = bins, corrected
        training = cohort.rows.of(pb.TRAINING)
        self._positions = cohort.rows.training
        self._label = cohort.labels.codes(training, cohort.classes, bins)[None]
        self._codes: dict[int, Codes] = {}

    def relevance(self, request: pb.Relevance) -> pb.Information:
        if (request.bins, request.corrected) != (self._bins, self._corrected):
            raise ColonnadeError("a job cannot change its bins or its estimator")
        numbers = list(request.columns)
        columns = self._rows.read(numbers, self._rules)

        def measure(part: slice) -> bytes:
            codes = np.stack([bins_of(column[self._positions], self._bins, self._rules) for column in columns[part]])
            self._codes.update(zip(numbers[part], codes, strict=True))
            return mutual_information(codes, self._label, self._corrected).tobytes()

        parts = slices(len(columns), pairs.CELLS_PER_BATCH // len(self._positions))
        values = b"".join(on_every_core(measure, parts))
        return pb.Information(values=values, mostly_numbers=mostly_numbers(numbers, columns))

    def redundancy(self, request: pb.Redundancy, key: Key, reply: pb.Pairings) -> None:
        """Fill in `reply`, since these are the bulkiest messages and building one apart would copy it."""
        if len({batch.SerializeToString() for batch in request.batches}) < len(request.batches):
            raise ColonnadeError("a request names the same batch of pairs twice")
        sizes = [(len(batch.columns) // 8, batch.left_site != batch.right_site) for batch in request.batches]
        sent = sum(size for size, across in sizes if across)
        check_demand(max([sent, *(size for size, _ in sizes)]), len(self._positions))
        answers = on_every_core(lambda batch: self._answer(batch, key), request.batches)
        for batch, answer in zip(request.batches, answers, strict=True):
            if batch.left_site == batch.right_site:
                reply.batches.add().information.values = answer
            else:
                reply.batches.add().codes = answer

    def _answer(self, batch: pb.Pairs, key: Key) -> bytes:
        own = [np.stack([self._codes[column] for column in columns]) for columns in _own_sides(batch, self._site)]
        if len(own) == 2:
            return mutual_information(own[0], own[1], self._corrected).tobytes()
        return pairs.encode(key.derive("pairs", batch.left_site, batch.right_site, batch.columns), self._site, own[0])
