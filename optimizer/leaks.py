"""How nearly one column determines the label."""

import numpy as np

from optimizer.arrays import Codes, Floats
from optimizer.binning import MAX_BINS, bin_at, bin_edges, bin_numbers, in_order
from optimizer.information import entropy, mutual_information

_ROWS_PER_BIN = 20
_QUARTERS = 4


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
