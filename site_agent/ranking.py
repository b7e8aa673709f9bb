"""A site's part in ranking: bins, relevance, leaks, and its half of each pair."""

from collections.abc import Iterator

import numpy as np

from optimizer import leaks
from optimizer.binning import MAX_BINS
from optimizer.information import entropy, information_among, mutual_information
from protocol import messages_pb2 as pb
from protocol import pairs
from protocol.arrays import Codes, unpack
from protocol.chunks import check_demand
from protocol.cores import on_every_core, slices
from protocol.errors import ColonnadeError
from protocol.keys import Key
from site_agent.alignment import Cohort
from site_agent.cells import Column, Text, gaps_of, mostly_numbers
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

    def __init__(self, cohort: Cohort, rules: Rules, site: int, first: pb.Relevance) -> None:
        if not 2 <= first.bins <= MAX_BINS:
            raise ColonnadeError(f"--bins must be from 2 to {MAX_BINS}")
        self._cohort, self._rules, self._site = cohort, rules, site
        self._settings = first.bins, first.corrected, first.by_class
        self._positions = cohort.rows.training
        self._label = cohort.labels.codes(cohort.rows.of(pb.TRAINING), cohort.classes, first.bins)
        self._about_label = pb.Relevant()
        if first.by_class:
            label = _without_rare_classes(self._label, rules.min_count)
            order, counts = np.argsort(label, kind="stable"), np.bincount(label)
            self._about_label = pb.Relevant(classes=counts[counts > 0], merged=bool((label != self._label).any()))
            self._positions, self._label = self._positions[order], label[order]
        self._about_label.label_entropy = entropy(self._label)
        self._codes = np.empty((0, len(self._positions)), np.uint8)
        self._bins = np.empty(0, np.intp)
        self._slots: dict[int, int] = {}

    def relevance(self, request: pb.Relevance) -> pb.Relevant:
        if (request.bins, request.corrected, request.by_class) != self._settings:
            raise ColonnadeError("a job cannot change its bins, its estimator or its criterion")
        numbers = list(request.columns)
        columns = self._cohort.rows.read(numbers, self._rules)
        slots = [self._slots.setdefault(number, len(self._slots)) for number in numbers]
        self._codes.resize((len(self._slots), len(self._positions)), refcheck=False)  # In place, without a copy.
        self._bins.resize(len(self._slots), refcheck=False)

        def measure(part: slice) -> bytes:
            codes = np.stack([bins_of(column[self._positions], request.bins, self._rules) for column in columns[part]])
            self._codes[slots[part]], self._bins[slots[part]] = codes, codes.max(axis=1).astype(np.intp) + 1
            return mutual_information(codes, self._label[None], request.corrected).tobytes()

        parts = slices(len(columns), pairs.CELLS_PER_BATCH // len(self._positions))
        values = b"".join(on_every_core(measure, parts))
        reply = pb.Relevant(values=values, mostly_numbers=mostly_numbers(numbers, columns))
        reply.MergeFrom(self._about_label)
        return reply

    def redundancy(self, request: pb.Redundancy, key: Key, reply: pb.Pairings) -> None:
        """Fill in `reply`, since these are the bulkiest messages and building one apart would copy it."""
        if len({batch.SerializeToString() for batch in request.batches}) < len(request.batches):
            raise ColonnadeError("a request names the same batch of pairs twice")
        classes = list(self._about_label.classes) if request.by_class else []
        rows = min(request.sample or len(self._positions), len(self._positions))
        sizes = [(len(batch.columns) // 8, batch.left_site != batch.right_site) for batch in request.batches]
        sent = sum(size for size, across in sizes if across)
        check_demand(max([sent, *(size for size, _ in sizes)]), len(self._positions) if classes else rows)

        def answer(batch: pb.Pairs) -> bytes:
            own = [np.array([self._slots[column] for column in side]) for side in _own_sides(batch, self._site)]
            if len(own) == 2 and not request.sample:
                return information_among(self._codes, own[0], own[1], request.corrected, classes).tobytes()
            secret = key.derive("pairs", batch.left_site, batch.right_site, batch.columns)
            halves = [
                pairs.encode(secret, self._site, self._codes, slots, self._bins[slots].max(), classes or [rows])
                for slots in own
            ]
            return halves[0] if len(own) == 1 else _measured(halves, len(own[0]), rows, request.corrected)

        for batch, data in zip(request.batches, on_every_core(answer, request.batches), strict=True):
            setattr(reply.batches.add(), "information" if batch.left_site == batch.right_site else "codes", data)


def leak_shares(cohort: Cohort, rules: Rules, request: pb.Leaks) -> pb.Shares:
    """With bins of its own, so that a flag does not depend on the job's."""
    positions = cohort.rows.training
    label = cohort.labels.codes(cohort.rows.of(pb.TRAINING), cohort.classes, leaks.bins_for(len(positions)))

    def measure(whole: Column) -> tuple[float, float]:
        column = whole[positions]
        if isinstance(column, Text):
            shown = leaks.share(bins_of(column, 0, rules), label)
        else:
            shown = leaks.share_of_numbers(column, label)
        return shown, leaks.share(gaps_of(column).view(np.uint8), label)

    shares = np.rint(100 * np.reshape(on_every_core(measure, cohort.rows.read(request.columns, rules)), (-1, 2)))
    return pb.Shares(values=shares[:, 0].astype(int), gaps=shares[:, 1].astype(int))


def _measured(halves: list[bytes], count: int, rows: int, corrected: bool) -> bytes:
    left, right = (pairs.decode(half, count, rows) for half in halves)
    return mutual_information(left, right, corrected).tobytes()


def _without_rare_classes(label: Codes, min_count: int) -> Codes:
    """A class of one row would show that row's bins in every table. Rare classes join up, or join the commonest."""
    counts = np.bincount(label)
    rare = counts[label] < min_count
    return np.where(rare, label[rare].min() if rare.sum() >= min_count else counts.argmax(), label).astype(np.uint8)
