"""How nearly one column determines the label."""

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Codes, Floats
from optimizer.information.binning import MAX_BINS, bin_at, bin_edges, bin_numbers, in_order
from optimizer.information.estimators import entropy, mutual_information

_ROWS_PER_BIN = 20
_QUARTERS = 4
_GOLDEN = (5**0.5 - 1) / 2
_CLASS = 30  # Rows. Among many columns, some will mark out a smaller class by chance.


def bins_for(rows: int) -> int:
    return int(np.clip(rows // _ROWS_PER_BIN, 2, 16))


def label_bins(rows: int) -> int:
    """For a numeric label. Finer bins add entropy that only an exact copy could explain."""
    return min(bins_for(rows), _QUARTERS)


def share(codes: Codes, label: Codes) -> float:
    """I(X;Y) / H(Y), with the chance level taken from both, so that a copy of the label has 1 on any number of rows."""
    plain, corrected = (int(mutual_information(codes[None], label[None], each)[0]) for each in (False, True))
    return corrected and corrected / (entropy(label) - (plain - corrected))


def share_of_numbers(values: Floats, label: Codes) -> float:
    """The better of equal-frequency bins, and of bins for each class: one of the former can swallow a rare class."""
    bins, classes = bins_for(len(label)), [in_order(values[label == code]) for code in np.unique(label)]
    edges = [np.append(own[:1], bin_edges(own, max(bins // len(classes), 1))) for own in classes if len(own)]
    by_class = bin_at(values, np.unique(np.concatenate([values[:0], *edges]))[:MAX_BINS])
    return max(share(bin_numbers(values, bins), label), share(by_class, label))


def share_of_categories(categories: NDArray[np.int32], label: Codes) -> float:
    """For any number of them: half the rows say which class goes with each, and the other half are the test."""
    taught = np.full(categories.max() + 1, MAX_BINS, np.uint8)
    first = np.arange(len(label)) * _GOLDEN % 1 < 0.5  # Rows often come in pairs, so not every other one.
    taught[categories[first]] = label[first]
    return share(taught[categories[~first]], label[~first])


def share_of_one_class(marked: NDArray[np.bool_], label: Codes) -> float:
    """Of the class, against the rest, that the marked or the unmarked rows come nearest to being."""
    likeliest = (np.bincount(label[rows], minlength=1).argmax() for rows in (marked, ~marked))
    classes = ((label == code).view(np.uint8) for code in likeliest)
    return max((share(marked.view(np.uint8), each) for each in classes if each.sum() >= _CLASS), default=0)
