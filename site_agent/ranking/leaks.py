"""A site's part in the leak checks. It bins each column again, so that a flag does not depend on the job's bins."""

import numpy as np

from optimizer.information import leaks
from optimizer.information.binning import MAX_BINS
from protocol import messages_pb2 as pb
from site_agent.reading.cells import Column, Text, is_missing
from site_agent.rows.categories import bins_of
from site_agent.rows.cohort import Cohort


def leak_shares(cohort: Cohort, request: pb.Leaks) -> pb.Shares:
    assert cohort.labels
    offer = cohort.rows.offer
    label = cohort.labels.codes(cohort.rows.of(pb.TRAINING), cohort.classes, leaks.label_bins(len(offer.training)))
    many_classes = cohort.classes and label.max() > 1

    def measure(column: Column) -> tuple[float, float, float]:
        if isinstance(column, Text):
            by_value = leaks.share(bins_of(column, 0, offer.rules), label)
            if len(column.names) > MAX_BINS:
                by_value = max(by_value, leaks.share_of_categories(column.codes, label))
        else:
            by_value = leaks.share_of_numbers(column, label)
        missing = is_missing(column)
        # A number that does not apply is often written as 0.
        marks = [missing] if isinstance(column, Text) else [missing, column == 0]
        one_class = max(leaks.share_of_one_class(each, label) for each in marks) if many_classes else 0
        return by_value, leaks.share(missing.view(np.uint8), label), one_class

    values, missing, marks = np.rint(100 * np.reshape(offer.each(measure, request.columns), (-1, 3))).astype(int).T
    return pb.Shares(values=values, missing=missing, marks=marks)
