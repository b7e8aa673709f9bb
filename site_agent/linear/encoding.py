"""How a feature becomes model columns. Everything is fitted on the training rows alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from optimizer.arrays import Floats
from optimizer.information.binning import in_order
from optimizer.linear import splines
from optimizer.linear.scaling import Scaling
from optimizer.winsorising import Ranks, bounds_of
from site_agent.governance.policy import Rules
from site_agent.reading.cells import Column, Text
from site_agent.rows.categories import MISSING, Categories, kept_levels

_Shape = tuple[str | None, splines.Piece | None]
"""A term's level and piece."""


@dataclass(frozen=True)
class Term:
    """A model column: the indicator of a level, a spline term on a piece or, with neither, the number itself."""

    scaling: Scaling
    level: str | None = None
    piece: splines.Piece | None = None

    @property
    def key(self) -> str:
        """Tells it from the feature's other terms."""
        return f"={self.level}" if self.level is not None else str(self.piece or Encoding.LINE)


@dataclass(frozen=True)
class Encoding:
    """One feature's model columns."""

    LINE: ClassVar[str] = ""
    """The key of the term that is the number itself."""

    terms: tuple[Term, ...] = ()
    categories: Categories | None = None
    fill: float = 0.0
    """The value that a missing one takes in the spline terms."""
    withheld: int = 0
    """How many more model columns there would be without the policy's min_count."""
    bounds: tuple[float | None, float | None] = (None, None)
    """Numbers are winsorised at these, in training and in prediction alike."""

    @classmethod
    def fit(cls, training: Column, rules: Rules) -> "Encoding":
        kept: list[str | None]
        if isinstance(training, Text):
            categories = Categories.fit(training, rules)
            codes = categories.codes(training)
            kept = [categories.levels[code] for code in kept_levels(codes, training, rules)]
            possible = min(np.count_nonzero(np.bincount(codes)), (training.most_levels or np.inf) - 1)
        else:
            categories, missing = None, np.isnan(training)
            # Missing values are set aside, since their indicator could be subtracted from the filled column.
            tests = {None: training[~missing] if missing.any() else training, MISSING: missing}
            kept = [level for level, values in tests.items() if rules.varies_enough(values)]
            possible = 1 + (0 < missing.sum() < len(missing))
        blank = cls(categories=categories, withheld=int(possible - len(kept)))
        return blank._fitted(training, [(level, None) for level in kept])

    @classmethod
    def of_spline(cls, training: Column, rules: Rules) -> "Encoding":
        if isinstance(training, Text) or not (knots := splines.knots(in_order(training), rules.may_be_piece)):
            return cls()
        return cls(fill=Scaling.fit(training).mean)._fitted(
            training, [(None, piece) for piece in zip([None, *knots], knots, strict=False)]
        )

    def winsorised(self, training: Floats, ranks: Ranks, rules: Rules) -> "Encoding":
        """Fitted again with the extremes pulled in. It loses any term that is then nearly constant."""
        blank = replace(self, bounds=bounds_of(training, ranks))
        pulled = blank.within_bounds(training)
        present = pulled[~np.isnan(pulled)]
        shapes = [(term.level, term.piece) for term in self.terms]
        if not rules.varies_enough(present):
            return blank._fitted(training, [shape for shape in shapes if shape[0] == MISSING])
        shapes = [shape for shape in shapes if not shape[1] or rules.varies_enough(splines.term(present, shape[1]))]
        return replace(blank, fill=Scaling.fit(pulled).mean)._fitted(training, shapes)

    def rescaled(self, factor: float) -> "Encoding":
        """With each term's scale multiplied by `factor`."""
        terms = (
            replace(term, scaling=replace(term.scaling, spread=term.scaling.spread * factor)) for term in self.terms
        )
        return replace(self, terms=tuple(terms))

    def within_bounds(self, values: Floats) -> Floats:
        return values if self.bounds == (None, None) else np.clip(values.astype(np.float64), *self.bounds)

    def unscaled(self, column: Column) -> Iterator[Floats]:
        """The model columns in their own units."""
        return self._unscaled(column, [(term.level, term.piece) for term in self.terms])

    def apply(self, column: Column) -> Iterator[Floats]:
        """The standardised model columns."""
        return (term.scaling.apply(values) for term, values in zip(self.terms, self.unscaled(column), strict=True))

    def matrix(self, column: Column) -> Floats:
        return np.stack([*self.apply(column)])

    def _fitted(self, training: Column, shapes: Sequence[_Shape]) -> "Encoding":
        scalings = map(Scaling.fit, self._unscaled(training, shapes))
        return replace(self, terms=tuple(Term(each, *shape) for each, shape in zip(scalings, shapes, strict=True)))

    def _unscaled(self, column: Column, shapes: Sequence[_Shape]) -> Iterator[Floats]:
        if not shapes:
            return
        if isinstance(column, Text):
            assert self.categories
            codes, levels = self.categories.codes(column), self.categories.levels
            yield from ((codes == levels.index(level)).astype(np.float32) for level, _ in shapes)
            return
        column = self.within_bounds(column)
        for level, piece in shapes:
            if piece is None:
                yield column if level is None else np.isnan(column).astype(np.float32)
            else:
                yield splines.term(np.where(np.isnan(column), np.float64(self.fill), column), piece)
