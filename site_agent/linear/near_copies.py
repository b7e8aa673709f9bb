"""A site's part in the search for model columns that nearly equal another site's."""

from collections.abc import Sequence

import numpy as np

from protocol import messages_pb2 as pb
from protocol.aggregates import near_copies
from protocol.aggregates.products import Layout
from protocol.arrays import Floats, Indices
from protocol.crypto.keys import Key
from protocol.errors import ColonnadeError
from protocol.transport.chunks import check_demand
from site_agent.linear.screening import Screening


class ComparedVectors:
    """The screened model columns, and some `extras` that cannot be left out: the site's absence, and the targets."""

    def __init__(self, screening: Screening, places: Indices, rows: int, extras: Sequence[Floats], site: int) -> None:
        """`places` are those of the site's training rows, in rising order, among the job's `rows`."""
        self._screening, self._places, self._rows, self._extras, self._site = screening, places, rows, extras, site

    def summary(self) -> pb.Screened:
        reply = self._screening.summary()
        reply.terms.extend(pb.Screened.Term(number=k, fixed=True, extra=True) for k in range(len(self._extras)))
        return reply

    def agreements(self, request: pb.CountAgreements, key: Key) -> pb.Agreements:
        rows = request.stop - request.start
        if request.stop > self._rows or rows < min(self._rows, near_copies.FIRST_ROWS):
            raise ColonnadeError("the coordinator asked to compare columns on too few rows, or on rows beyond the last")
        check_demand(len(request.terms), rows)
        vectors = self._values(request.terms, request.start, request.stop)
        return near_copies.encode_signs(key, Layout(rows, tuple(request.widths)), self._site, vectors)

    def compare(self, request: pb.Compare, key: Key) -> pb.Vectors:
        """This site's side of each pair."""
        sides = ((position, side) for position, pair in enumerate(request.pairs) for side in (pair.left, pair.right))
        own = [(key.derive("pair", position), side.term) for position, side in sides if side.site == self._site]
        check_demand(len(own), self._rows)
        vectors = self._values([term for _, term in own], 0, self._rows)
        return pb.Vectors(vectors=map(near_copies.encode_rows, (each for each, _ in own), vectors))

    def _values(self, terms: Sequence[pb.Screened.Term], start: int, stop: int) -> Floats:
        """On a range of places."""
        own = slice(*np.searchsorted(self._places, [start, stop]).tolist())
        columns = iter(self._screening.values_of([term for term in terms if not term.extra], own))
        vectors, places = np.full((len(terms), stop - start), near_copies.ABSENT), self._places[own] - start
        for vector, term in zip(vectors, terms, strict=True):
            if term.extra:
                vector[:] = self._extras[term.number][start:stop]
            else:
                vector[places] = next(columns)
        return vectors
