"""Measures label leakage: the share of the label's entropy that a single column explains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Codes, Floats
from optimizer.information.binning import MAX_BINS, bin_at, bin_edges, bin_numbers, in_order
from optimizer.information.estimators import entropy, mutual_information

_ROWS_PER_BIN = 20
_QUARTILES = 4
_GOLDEN = (5**0.5 - 1) / 2
_MIN_CLASS_ROWS = 30  # Among many columns, some would single out a smaller class by chance.


class Shares(NamedTuple):
    """Percentages of the label's entropy that a column explains."""

    values: int
    missing: int
    """Explained only by whether the value is missing."""
    marks: int
    """With many classes: of one class against the rest, by the missing values or by the zeros."""


def of_numbers(values: Floats, label: Codes, classes: bool) -> Shares:
    """Only the order of the values matters, and which of them are zero or NaN."""
    missing = np.isnan(values)
    # A number that does not apply is often written as 0.
    return _shares(share_of_numbers(values, label), [missing, values == 0], label, classes)


def of_text(
    bins: Codes, categories: NDArray[np.int32] | None, missing: NDArray[np.bool_], label: Codes, classes: bool
) -> Shares:
    """`categories` is for a column that has more of them than `bins` can tell apart."""
    by_category = 0 if categories is None else share_of_categories(categories, label)
    return _shares(max(share(bins, label), by_category), [missing], label, classes)


def _shares(by_value: float, marks: Sequence[NDArray[np.bool_]], label: Codes, classes: bool) -> Shares:
    """The first of the `marks` is that of the missing values."""
    one_class = max(share_of_one_class(each, label) for each in marks) if classes and label.max() > 1 else 0
    return Shares(*(round(100 * each) for each in (by_value, share(marks[0].view(np.uint8), label), one_class)))


def bins_for(rows: int) -> int:
    return int(np.clip(rows // _ROWS_PER_BIN, 2, 16))


def label_bins(rows: int) -> int:
    """Return the number of bins for a numeric label. More would add entropy that only an exact copy could explain."""
    return min(bins_for(rows), _QUARTILES)


def share(codes: Codes, label: Codes) -> float:
    """Return the uncertainty coefficient I(X;Y) / H(Y).

    The bias correction is subtracted from both parts, so that a copy of the label scores 1 on any number of rows.
    """
    plain, corrected = (int(mutual_information(codes[None], label[None], each)[0]) for each in (False, True))
    return corrected / (entropy(label) - (plain - corrected)) if corrected else 0


def share_of_numbers(values: Floats, label: Codes) -> float:
    """Return the higher `share` of two binnings: equal-frequency bins, and quantiles within each class.

    The second is needed because one equal-frequency bin can hide a whole rare class.
    """
    bins, classes = bins_for(len(label)), [in_order(values[label == code]) for code in np.unique(label)]
    edges = [np.append(own[:1], bin_edges(own, max(bins // len(classes), 1))) for own in classes if len(own)]
    by_class = bin_at(values, np.unique(np.concatenate([values[:0], *edges]))[:MAX_BINS])
    return max(share(bin_numbers(values, bins), label), share(by_class, label))


def share_of_categories(categories: NDArray[np.int32], label: Codes) -> float:
    """Return the `share` of a column with any number of categories.

    Half of the rows map each category to a class, and that mapping is scored on the other half.
    """
    class_of = np.full(categories.max() + 1, MAX_BINS, np.uint8)
    # Adjacent rows are often related, so the halves do not simply alternate.
    fitted = np.arange(len(label)) * _GOLDEN % 1 < 0.5
    class_of[categories[fitted]] = label[fitted]
    return share(class_of[categories[~fitted]], label[~fitted])


def share_of_one_class(marked: NDArray[np.bool_], label: Codes) -> float:
    """Return the `share` of a yes/no marker for one class against the rest.

    It tries the commonest class among the marked rows and the commonest among the others, and takes the higher.
    """
    likeliest = (np.bincount(label[rows], minlength=1).argmax() for rows in (marked, ~marked))
    classes = ((label == code).view(np.uint8) for code in likeliest)
    return max((share(marked.view(np.uint8), each) for each in classes if each.sum() >= _MIN_CLASS_ROWS), default=0)
