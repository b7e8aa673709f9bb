"""Does for a site without the label what a site with it does alone, from tables of its columns against the label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from coordinator.rows.features import Feature
from coordinator.rows.federation import Federation
from optimizer.arrays import Codes, Floats, Indices
from optimizer.evaluation.clustering import Clustering
from optimizer.information import leaks
from optimizer.information.binning import MAX_BINS
from optimizer.linear import splines
from protocol import messages_pb2 as pb
from protocol.aggregates import tables
from protocol.aggregates.tables import FIRST, MISSING
from protocol.host.cores import on_every_core, slices

_CELLS_PER_OPERATION = 1 << 22

Finding = TypeVar("Finding")


@dataclass(frozen=True)
class _Table:
    """A contingency table, written out with an entry for each row that the column's site knows."""

    codes: Indices
    label: Codes
    column: pb.Tabulated.Column
    label_means: Sequence[float]


def leak_shares(federation: Federation, features: Sequence[Feature]) -> dict[Feature, leaks.Shares]:
    """Run the leak check on features at sites without the label, with each value's bin in place of the value."""

    def measure(table: _Table) -> leaks.Shares:
        missing = table.codes == MISSING
        if not table.column.text:
            zero = table.column.zero if table.column.HasField("zero") else -1
            return leaks.of_numbers(np.where(missing, np.nan, table.codes - zero), table.label, federation.classes)
        # The check of many categories learns from some of the rows, so these must not be in the label's order.
        order = np.random.default_rng(0).permutation(len(missing))
        codes, label = table.codes[order], table.label[order]
        bins = np.minimum(codes, FIRST + MAX_BINS).astype(np.uint8)
        categories = codes.astype(np.int32) if codes.max() >= FIRST + MAX_BINS else None
        return leaks.of_text(bins, categories, missing[order], label, federation.classes)

    return dict(zip(features, _tabulate(federation, pb.Tabulate.LEAKS, features, measure), strict=True))


def useful_splines(federation: Federation, features: Sequence[Feature]) -> set[Feature]:
    """Return those of the features at sites without the label whose spline fits it better than a line does."""
    asked = [feature for feature in dict.fromkeys(features) if feature.site not in federation.labelled]
    found = _tabulate(federation, pb.Tabulate.SPLINES, asked, _spline_matters)
    return {feature for feature, matters in zip(asked, found, strict=True) if matters}


def clustering(federation: Federation, owner: int) -> Clustering:
    """Return the design effect of the column of groups that decides the holdout, which site `owner` holds."""

    def measure(table: _Table) -> Clustering:
        return Clustering.of(table.codes, table.label, not federation.classes) if np.ptp(table.label) else Clustering()

    return _tabulate(federation, pb.Tabulate.GROUPS, [Feature("", owner, 0)], measure)[0]


def _spline_matters(table: _Table) -> bool:
    """Test the spline with each value replaced by its bin's mean. A missing value is the column's mean."""
    if not table.column.knots:
        return False
    line = np.array([0.0] * FIRST + [*table.column.means])[table.codes]
    terms = _standardised([splines.term(line, (low, high)) for low, high in pairwise([-np.inf, *table.column.knots])])
    if table.label_means:
        targets = _standardised([np.array(table.label_means)[table.label]])
    else:
        classes = np.unique(table.label)
        targets = _standardised([1.0 * (table.label == code) for code in classes[len(classes) == 2 :]])
    return bool(terms and targets) and splines.spline_matters(_standardised([line])[0], terms, np.stack(targets))


def _standardised(vectors: Sequence[Floats]) -> list[Floats]:
    """Constant vectors are left out."""
    return [(vector - vector.mean()) / vector.std() for vector in vectors if np.ptp(vector)]


def _tabulate(
    federation: Federation,
    purpose: "pb.Tabulate.Purpose",
    features: Sequence[Feature],
    measure: Callable[[_Table], Finding],
) -> list[Finding]:
    """Return the `measure` of each feature's table. The features must be at other sites than the population's."""
    rows, findings = federation.alignment.training, []

    def decode(work: tuple[pb.Tabulated.Column, bytes, Sequence[float]]) -> Finding:
        column, label, means = work
        return measure(_Table(*tables.decode(column.codes, label, rows), column, means))

    for part in slices(len(features), _CELLS_PER_OPERATION // rows):
        requests: dict[int, pb.Request] = {}
        for feature in features[part]:
            for site in (feature.site, federation.population):
                request = requests.setdefault(site, pb.Request(tabulate=pb.Tabulate(purpose=purpose)))
                request.tabulate.tables.add(site=feature.site, column=feature.column)
        replies = {site: reply.tabulated for site, reply in federation.sites.ask(requests).items()}
        columns, home = {site: iter(reply.columns) for site, reply in replies.items()}, replies[federation.population]
        sides = zip(features[part], home.labels, strict=True)
        findings += on_every_core(decode, [(next(columns[f.site]), label, home.label_means) for f, label in sides])
    return findings
