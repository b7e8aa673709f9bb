"""Finds the model columns at two sites that differ in only a few rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from coordinator.rows.federation import Federation
from optimizer.arrays import Indices
from protocol import messages_pb2 as pb
from protocol.aggregates import near_copies
from protocol.aggregates.products import Layout
from protocol.host.cores import slices

_CELLS_PER_REQUEST = 1 << 21
_NESTED = 0.9  # The share of one site's rows that another must know, for their columns to be compared.

Term = tuple[int, pb.Screened.Term]
"""A site, and one of its model columns."""


def find_near_copies(federation: Federation, screened: Sequence[pb.Screened], most: int) -> list[tuple[Term, Term]]:
    """The pairs that differ in 1 to `most` of the rows that both sites know.

    Where the sites know different rows, exact copies count too: their difference is the column on those other rows.
    """
    sites, rows = federation.sites, federation.alignment.training
    terms = [(site, term) for site, each in enumerate(screened) for term in each.terms]
    # An extra has a value in every row, as if it were the population's.
    domains = np.array([federation.population if term.extra else site for site, term in terms], np.intp)
    both, pairs = _known_by_both(federation.presence), []
    suspects = _suspects(federation, terms, domains, most)
    for part in slices(len(suspects), _CELLS_PER_REQUEST // rows):
        request = pb.Compare()
        for pair in suspects[part].tolist():
            first, second = (pb.Compare.Side(site=terms[k][0], term=terms[k][1]) for k in pair)
            request.pairs.add(left=first, right=second)
        sides = [iter(reply.compared.vectors) for reply in sites.ask_all(pb.Request(compare=request))]
        for left, right in suspects[part].tolist():
            counts = near_copies.differing_rows(next(sides[terms[left][0]]), next(sides[terms[right][0]]), rows)
            a, b = domains[left], domains[right]
            known_by_one = both[a, a] + both[b, b] - 2 * both[a, b]
            if any(0 < count <= known_by_one + most for count in counts):
                pairs.append((terms[left], terms[right]))
    return pairs


def _suspects(federation: Federation, terms: Sequence[Term], domains: Indices, most: int) -> Indices:
    """Rule pairs out on ever longer ranges of rows, until comparing the rest one by one is cheaper."""
    sites, rows = federation.sites, federation.alignment.training
    owners, free = np.array([site for site, _ in terms]), np.array([not term.fixed for _, term in terms], bool)
    # A difference can be isolated only where nearly all of one site's rows are among the other's.
    both = _known_by_both(federation.presence)
    nested = both >= _NESTED * np.minimum.outer(both.diagonal(), both.diagonal())
    pairs = np.argwhere((owners[:, None] < owners) & (free[:, None] | free) & nested[np.ix_(domains, domains)])
    shortfalls, start = np.zeros(len(pairs), np.int64), 0
    while start < rows and len(pairs):
        involved = np.flatnonzero(np.bincount(pairs.ravel()))
        if start and len(pairs) <= len(involved):
            break
        stop = start + max(min(3 * start, _CELLS_PER_REQUEST // len(involved)), near_copies.FIRST_ROWS)
        stop = rows if stop + near_copies.FIRST_ROWS > rows else stop
        known, present = _known_by_both(federation.presence[:, start:stop]), np.unique(domains[involved])
        if ((known > 0) & (known <= most))[np.ix_(present, present)].any():
            start = stop  # The signs' products would show which of these few rows' values are equal.
            continue
        layout = Layout(stop - start, tuple(np.bincount(owners[involved], minlength=len(sites)).tolist()))
        requests = [pb.CountAgreements(start=start, stop=stop, widths=layout.widths) for _ in sites.names]
        for site, term in (terms[k] for k in involved.tolist()):
            requests[site].terms.append(term)
        replies = sites.ask_each([pb.Request(count_agreements=each) for each in requests])
        agreeing = near_copies.decode_signs(layout, [reply.agreements for reply in replies])
        shortfalls += known[*domains[pairs].T] - agreeing[*np.searchsorted(involved, pairs).T]
        close = shortfalls <= 2 * most
        pairs, shortfalls, start = pairs[close], shortfalls[close], stop
    return pairs


def _known_by_both(presence: NDArray[np.bool_]) -> Indices:
    """For each pair of sites, the number of rows."""
    return np.array([np.count_nonzero(presence & known, axis=1) for known in presence])
