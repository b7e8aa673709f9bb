"""A site's disclosure rules: the columns that it offers, and the thresholds that no request can loosen."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError
from protocol.patterns import matching
from site_agent.governance.config import SiteConfig


@dataclass(frozen=True)
class Rules:
    min_rows: int = 30
    """The fewest rows that each of the training, validation and test sets may have."""
    min_count: int = 5
    """The fewest rows that a named category may have, or in which a model column may differ from its commonest value.
    """
    rows_per_column: int = 3
    """The training rows needed for each model column, counted over all sites.

    With fewer rows, a site could solve for another site's columns.
    """
    approve_refreshes: bool = False
    """Whether a deployed site accepts new rows or values without approval, if at least `min_rows` rows differ."""

    def check_row_sets(self, counts: Sequence[int], holdout: float, rule: str) -> None:
        """Refuse a split that leaves a row set with fewer than `min_rows` rows. `rule` describes the split.

        The error omits the size of that set. Its sizes under many holdout shares would reveal the hashes of the IDs.
        """
        for row_set, count in enumerate(counts if holdout else counts[:1]):
            if count < self.min_rows:
                raise ColonnadeError(
                    f"too few rows: the policy wants {self.min_rows} {pb.RowSet.Name(row_set).lower()} rows "
                    f"(min_rows), and {rule} leaves fewer of the {sum(counts)} rows; " + _how_to_get_rows(holdout, rule)
                )

    def column_cap(self, training_rows: int) -> int:
        """Return the most model columns that all sites together may have."""
        return training_rows // self.rows_per_column

    def excess(self, widths: Sequence[tuple[str, int]], training_rows: int) -> str | None:
        """If the features have too many model columns in total, return the start of a sentence that says so.

        `widths` has each feature's name and its number of model columns.
        """
        cap, totals = self.column_cap(training_rows), list(accumulate(width for _, width in widths))
        if not totals or totals[-1] <= cap:
            return None
        return (
            f"{totals[-1]} model columns, and the policy allows {cap} for {training_rows} training rows "
            f"(rows_per_column), so there is no room for {widths[bisect(totals, cap)][0]!r}"
        )

    def is_refresh(self, rows: int, training_rows: int) -> bool:
        """Whether data needs no approval, given how many rows and training rows differ from an earlier version."""
        return self.approve_refreshes and rows >= self.min_rows and not 0 < training_rows < self.min_count

    def varies_enough(self, values: NDArray[Any]) -> bool:
        """Whether at least `min_count` rows differ from the commonest value.

        If fewer do, the column's cross products would reveal those rows.
        """
        # If all but a few rows share one value, that value is among the first few, so only those are tried.
        if len(np.unique(values[: 2 * self.min_count])) == 2 * self.min_count:
            return True
        differing = (np.count_nonzero(values != value) for value in np.unique(values[: self.min_count]))
        return bool(min(differing, default=0) >= self.min_count)

    def may_be_piece(self, ordered: NDArray[Any]) -> bool:
        """Whether these sorted values may form one piece of a spline, between two knots.

        A linear combination of the spline terms has a slope on this piece alone, so the piece must not single out a few
        rows.
        """
        return len(ordered) >= self.min_count and (ordered[0] == ordered[-1] or self.varies_enough(ordered))


@dataclass(frozen=True)
class Policy(SiteConfig):
    """The columns that a site lets jobs use. `labels`, `columns` and `splits` hold names, or patterns such as `*`."""

    id: str
    """The ID column, or several with commas between them."""
    labels: Sequence[str]
    """The columns that a job may use as its label."""
    columns: Sequence[str] = ("*",)
    """The columns that the site offers as features."""
    rules: Rules = Rules()
    splits: Sequence[str] = ()
    """The group or date columns that may decide the row sets. The other sites then learn each row's set."""

    def check_id(self, column: str) -> None:
        if column.strip().casefold() != self.id.strip().casefold():
            raise ColonnadeError(f"the policy does not permit {column!r} as the ID column (id); leave out --id")

    def check_label(self, label: str, columns: Sequence[str] = ()) -> None:
        """Refuse a label that the policy does not permit.

        The refusal is the same whether or not the site has such a column, so that it does not reveal which columns
        exist.
        """
        if label not in matching(self.labels, [label, *columns]):
            raise ColonnadeError(
                f"the policy does not permit {label!r} as a label (labels); check --label, or ask the site's operator"
            )

    def offered(self, columns: Sequence[str]) -> list[str]:
        return matching(self.columns, columns)


def _how_to_get_rows(holdout: float, rule: str) -> str:
    if "--cutoff" in rule:
        return "move --cutoff, or add rows"
    if not holdout:
        return "add rows"
    if rule == f"--holdout {holdout:g}":
        return "change --holdout, or add rows (--holdout 0 uses every row)"
    return "change --holdout, or add rows"
