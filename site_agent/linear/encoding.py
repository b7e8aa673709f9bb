"""How a feature becomes bins and model columns. Everything is fitted on the training rows alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optimizer.arrays import Codes, Floats, Indices
from optimizer.information.binning import MAX_BINS, bin_numbers, in_order
from optimizer.linear import splines
from optimizer.linear.scaling import Scaling
from site_agent.governance.policy import Rules
from site_agent.reading.cells import Column, Text

OTHER = "other"
MISSING = "(missing)"

_Shape = tuple[str | None, splines.Piece | None]
"""A term's level and piece."""

Ranks = tuple[int, int]
"""Winsorising pulls values in to the k-th lowest and the k-th highest. A rank of 1 leaves that end alone."""


def bounds_of(values: Floats, ranks: Ranks) -> tuple[float | None, float | None]:
    present = values[~np.isnan(values)]
    low, high = min(ranks[0], len(present)) - 1, max(len(present) - ranks[1], 0)
    ordered = np.partition(present, [low, high])
    return float(ordered[low]) if ranks[0] > 1 else None, float(ordered[high]) if ranks[1] > 1 else None


@dataclass(frozen=True)
class Categories:
    """The commonest categories, each as it is usually spelled, then one level for the rest, and one for missing."""

    named: tuple[str, ...]
    has_other: bool
    """Whether a frequent category is itself called "other". It shares the level of the rare ones."""

    @classmethod
    def fit(cls, text: Text, rules: Rules) -> "Categories":
        counts = np.bincount(text.codes, minlength=len(text.names))
        category = folded(text.names).dictionary_encode().indices.to_numpy()
        totals = np.bincount(category, counts)
        frequent = np.flatnonzero(totals[category] >= rules.min_count)
        spellings = zip(-counts[frequent], text.names.take(frequent).to_pylist(), category[frequent], strict=True)
        usual = {number: name for _, name, number in sorted(spellings, reverse=True)}
        ranked = sorted((-totals[number], name) for number, name in usual.items())
        named = [name for _, name in ranked if name not in ("", OTHER, MISSING)][:MAX_BINS]
        return cls(tuple(sorted(named)), OTHER in usual.values())

    @property
    def levels(self) -> tuple[str, ...]:
        return (*self.named, OTHER, MISSING)

    def codes(self, text: Text) -> Codes:
        found = pc.index_in(folded(text.names), folded(pc.cast([*self.levels, ""], text.names.type)))
        levels = np.minimum(found.fill_null(len(self.named)), len(self.named) + 1).astype(np.uint8)
        codes: Codes = levels[text.codes]
        return codes

    def unseen(self, text: Text) -> int:
        """The cells whose category training did not see, or saw too seldom to name."""
        unseen = self.codes(text) == len(self.named)
        if self.has_other:
            unseen &= pc.not_equal(folded(text.names), OTHER).to_numpy(zero_copy_only=False)[text.codes]
        return int(unseen.sum())


def folded(names: pa.Array) -> pa.Array:
    """Letter case is ignored, except in codes of one letter, where a and A are apt to differ."""
    return pc.if_else(pc.greater(pc.utf8_length(names), 1), pc.utf8_lower(names), names)


def bins_of(training: Column, bins: int, rules: Rules) -> Codes:
    if isinstance(training, Text):
        codes = Categories.fit(training, rules).codes(training)
        if training.most_levels:
            return np.where(np.isin(codes, _kept_levels(codes, training, rules)), codes, MAX_BINS + 2).astype(np.uint8)
        return codes
    return bin_numbers(training, bins)


@dataclass(frozen=True)
class Term:
    """A model column: the indicator of a level, a bend on a piece, or with neither the number itself."""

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
    """What a gap is taken to be, before it is bent."""
    withheld: int = 0
    """How many more columns there would be without the policy."""
    bounds: tuple[float | None, float | None] = (None, None)
    """Numbers are winsorised at these, in training and in prediction alike."""

    @classmethod
    def fit(cls, training: Column, rules: Rules) -> "Encoding":
        kept: list[str | None]
        if isinstance(training, Text):
            categories = Categories.fit(training, rules)
            codes = categories.codes(training)
            kept = [categories.levels[code] for code in _kept_levels(codes, training, rules)]
            possible = min(np.count_nonzero(np.bincount(codes)), (training.most_levels or np.inf) - 1)
        else:
            categories, missing = None, np.isnan(training)
            # The gaps are set aside, since their indicator could be subtracted from the filled column.
            tests = {None: training[~missing] if missing.any() else training, MISSING: missing}
            kept = [level for level, values in tests.items() if rules.varies_enough(values)]
            possible = 1 + (0 < missing.sum() < len(missing))
        blank = cls(categories=categories, withheld=int(possible - len(kept)))
        return blank._fitted(training, [(level, None) for level in kept])

    @classmethod
    def of_bends(cls, training: Column, rules: Rules) -> "Encoding":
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
        shapes = [shape for shape in shapes if not shape[1] or rules.varies_enough(splines.bend(present, shape[1]))]
        return replace(blank, fill=Scaling.fit(pulled).mean)._fitted(training, shapes)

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
                yield splines.bend(np.where(np.isnan(column), np.float64(self.fill), column), piece)


def _kept_levels(codes: Codes, training: Text, rules: Rules) -> Indices:
    """A quantised column's are among the whole column's, so the two together show no more."""
    counts = np.bincount(codes)
    safe = _safe_levels(counts, rules.min_count)
    if not training.most_levels:
        return safe
    return np.sort(safe[np.argsort(-counts[safe], kind="stable")[: training.most_levels - 1]])


def _safe_levels(counts: Indices, min_count: int) -> Indices:
    """The levels whose indicators single out no small group, neither alone nor by their sum."""
    kept = np.flatnonzero((counts >= min_count) & (counts.sum() - counts >= min_count))
    if len(kept) and 0 < counts.sum() - counts[kept].sum() < min_count:
        # The commonest level becomes the reference, and the few rows hide in it.
        return np.delete(kept, counts[kept].argmax())
    return kept
