"""The levels of a text column, and any column's bins. Both are fitted on the training rows alone."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from optimizer.arrays import Codes, Indices
from optimizer.information.binning import MAX_BINS, bin_numbers
from site_agent.governance.policy import Rules
from site_agent.reading.cells import Column, Text
from site_agent.reading.words import folded

OTHER = "other"
MISSING = "(missing)"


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


def bins_of(training: Column, bins: int, rules: Rules) -> Codes:
    if isinstance(training, Text):
        codes = Categories.fit(training, rules).codes(training)
        if training.most_levels:
            return np.where(np.isin(codes, kept_levels(codes, training, rules)), codes, MAX_BINS + 2).astype(np.uint8)
        return codes
    return bin_numbers(training, bins)


def kept_levels(codes: Codes, training: Text, rules: Rules) -> Indices:
    """The levels that get a model column. A quantised column keeps a subset, so that it shows nothing new."""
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
