"""A site's side of the tables that stand in for the label where a site lacks it. See `protocol.aggregates.tables`.

Every bin, and every class of the label, has at least the policy's min_count rows.
"""

from collections.abc import Callable, Sequence

import numpy as np

from optimizer.arrays import Codes, Floats, Indices
from optimizer.evaluation.clustering import RANKS
from optimizer.information import leaks
from optimizer.information.binning import bin_edges, in_order, well_filled, without_rare_codes
from optimizer.linear import splines
from optimizer.linear.scaling import Scaling
from optimizer.winsorising import bounds_of
from protocol import messages_pb2 as pb
from protocol.aggregates import tables
from protocol.aggregates.tables import ABSENT, FIRST, MISSING
from protocol.crypto import shuffles
from protocol.crypto.keys import Key
from protocol.errors import ColonnadeError
from protocol.transport.chunks import check_demand
from site_agent.governance.policy import Rules
from site_agent.reading.cells import Column, Text, is_missing
from site_agent.reading.words import folded
from site_agent.rows.cohort import Cohort

_MOST_PARTS = 64  # Of each of the leak check's bins, so that a class of a thousandth of the rows can fill one.
_MOST_MEANS, _ROWS_PER_MEAN = 128, 20

Binned = tuple[Indices, pb.Tabulated.Column]
"""Each row's code, and what the codes stand for."""


def own_columns(request: pb.Tabulate, site: int) -> list[int]:
    return [table.column for table in request.tables if table.site == site]


def tabulate(cohort: Cohort, site: int, request: pb.Tabulate, key: Key) -> pb.Tabulated:
    """Encode the site's own columns in the request and, at the population's site, the label for every table."""
    keys = {(table.site, table.column): key.derive("table", table.site, table.column) for table in request.tables}
    if len(keys) < len(request.tables):
        raise ColonnadeError("a request names the same table twice")
    check_demand(len(keys), cohort.rows.job_counts[pb.TRAINING])
    reply, numbers = pb.Tabulated(), own_columns(request, site)
    for number, (codes, column) in zip(numbers, _columns(cohort, request.purpose, numbers, key), strict=True):
        column.codes = tables.encode(keys[site, number], codes)
        reply.columns.append(column)
    if cohort.is_population:
        own_order, means = _label(cohort, request.purpose)
        label = cohort.rows.in_job_order(own_order, 0)
        reply.labels.extend(tables.encode(each, label) for each in keys.values())
        reply.label_means.extend(means)
    return reply


def _columns(cohort: Cohort, purpose: int, numbers: Sequence[int], key: Key) -> list[Binned]:
    """Return the columns' codes on all the job's training rows."""
    rows, offer = cohort.rows, cohort.rows.offer
    if purpose == pb.Tabulate.GROUPS:
        return [_groups(cohort, key.derive("groups", number)) for number in numbers]

    def binned(column: Column) -> Binned:
        if purpose == pb.Tabulate.SPLINES:
            return _for_spline(column, offer.rules)
        if isinstance(column, Text):
            return _categories(column, offer.rules.min_count, cohort.seed.derive("categories"))
        return _fine_bins(column, offer.rules.min_count)

    return [
        binned(rows.in_job_order(np.zeros(len(codes)), 1.0))
        if number == offer.absence
        else (rows.in_job_order(codes, ABSENT), column)
        for number, (codes, column) in zip(numbers, offer.each(binned, numbers), strict=True)
    ]


def _label(cohort: Cohort, purpose: int) -> tuple[Codes, list[float]]:
    """Return the label's codes and, to test splines against a label of numbers, the mean of each."""
    assert cohort.labels
    training, min_count = cohort.rows.of(pb.TRAINING), cohort.rows.offer.rules.min_count
    if purpose == pb.Tabulate.SPLINES and not cohort.classes:
        codes, means, _ = _with_means(cohort.labels.values[training], [], min_count)
        return (codes - FIRST).astype(np.uint8), means
    bins = RANKS if purpose == pb.Tabulate.GROUPS else leaks.label_bins(len(training))
    return without_rare_codes(cohort.labels.codes(training, cohort.classes, bins), min_count), []


def _fine_bins(values: Floats, min_count: int) -> Binned:
    """Subdivide the bins of the leak check. Zero gets a bin of its own if it is common enough."""
    ordered, bins = in_order(values), leaks.bins_for(len(values))
    has_zeros = np.count_nonzero(ordered == 0) >= min_count
    parts = int(np.clip(len(ordered) // (bins * min_count), 1, _MOST_PARTS))
    around_zero = [0.0, *ordered[ordered > 0][:1]] if has_zeros else []
    wanted = [*around_zero, *bin_edges(ordered, bins), *bin_edges(ordered, bins * parts)]
    edges = well_filled(ordered, wanted, min_count)
    zero = FIRST + int(np.searchsorted(edges, 0, "right")) if has_zeros else None
    return _coded(values, edges, min_count), pb.Tabulated.Column(zero=zero)


def _categories(text: Text, min_count: int, seed: Key) -> Binned:
    """Number the categories from the commonest, with ties in a secret order. The rare ones share a code."""
    category = folded(text.names).dictionary_encode().indices.to_numpy()[text.codes]
    missing = is_missing(text)
    counts = np.bincount(category[~missing], minlength=category.max() + 1)
    order = np.lexsort((shuffles.permutations(seed, 1, len(counts))[0], -counts))
    ranks = np.minimum(np.argsort(order), np.count_nonzero(counts >= min_count))
    codes = np.where(missing, MISSING, FIRST + ranks[category])
    return _without_small_bins(codes, min_count), pb.Tabulated.Column(text=True)


def _for_spline(column: Column, rules: Rules) -> Binned:
    """Bin a column between its knots. A column that can have no spline gets a single bin."""
    if isinstance(column, Text) or not (knots := splines.knots(in_order(column), rules.may_be_piece)):
        return np.full(len(is_missing(column)), FIRST), pb.Tabulated.Column()
    codes, means, standardised = _with_means(column, knots, rules.min_count)
    return codes, pb.Tabulated.Column(means=means, knots=standardised(np.array(knots)).tolist())


def _with_means(
    values: Floats, knots: Sequence[float], min_count: int
) -> tuple[Indices, list[float], Callable[[Floats], Floats]]:
    """Return the codes of bins that the knots do not cut, each bin's standardised mean, and that standardisation.

    The extremes are winsorised first, so that the last bin's mean does not give an outlier away.
    """
    ordered = in_order(values).astype(np.float64)
    bins = int(np.clip(len(ordered) // _ROWS_PER_MEAN, 2, _MOST_MEANS))
    edges = well_filled(ordered, [*np.nextafter(knots, np.inf), *bin_edges(ordered, bins)], min_count)
    rank = min(min_count, (len(ordered) + 1) // 2)
    pulled = np.clip(ordered, *bounds_of(ordered, (rank, rank)))
    if pulled[0] == pulled[-1]:
        return np.full(len(values), FIRST), [0.0], np.zeros_like
    scaling = Scaling.fit(pulled)
    means = [round(float(part.mean()), 4) for part in np.split(scaling.apply(pulled), np.searchsorted(ordered, edges))]
    return _coded(values, edges, min_count), means, scaling.apply


def _groups(cohort: Cohort, key: Key) -> Binned:
    """Give the groups that decide the holdout secret numbers."""
    if (groups := cohort.rows.sets.groups) is None:
        raise ColonnadeError("it was asked for a column of groups that it does not hold; run the job again")
    names, members = np.unique(groups[cohort.rows.of(pb.TRAINING)], return_inverse=True)
    codes = FIRST + shuffles.permutations(key, 1, len(names))[0][members].astype(np.intp)
    return cohort.rows.in_job_order(codes, ABSENT), pb.Tabulated.Column()


def _coded(values: Floats, edges: Floats, min_count: int) -> Indices:
    codes = np.where(np.isnan(values), MISSING, FIRST + np.searchsorted(edges, values, "right"))
    return _without_small_bins(codes, min_count)


def _without_small_bins(codes: Indices, min_count: int) -> Indices:
    """Move the rows of any bin that is still too small to the commonest."""
    counts = np.bincount(codes)
    return np.where(counts[codes] < min_count, counts.argmax(), codes)
