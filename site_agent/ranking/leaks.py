"""A site's part in the leak checks. It bins afresh, so that a flag does not depend on the job's bins."""

import numpy as np

from optimizer.information import leaks
from optimizer.information.binning import MAX_BINS
from protocol import messages_pb2 as pb
from site_agent.reading.cells import Column, Text, is_missing
from site_agent.rows.alignment import Cohort
from site_agent.rows.categories import bins_of


def leak_shares(cohort: Cohort, request: pb.Leaks) -> pb.Shares:
    offer = cohort.rows.offer
    label = cohort.labels.codes(cohort.rows.of(pb.TRAINING), cohort.classes, leaks.label_bins(len(offer.training)))
    many_classes = cohort.classes and label.max() > 1

    def measure(column: Column) -> tuple[float, float, float]:
        if isinstance(column, Text):
            shown = leaks.share(bins_of(column, 0, offer.rules), label)
            if len(column.names) > MAX_BINS:
                shown = max(shown, leaks.share_of_categories(column.codes, label))
        else:
            shown = leaks.share_of_numbers(column, label)
        gaps = is_missing(column)
        # A number that does not apply is often written as 0.
        marks = [gaps] if isinstance(column, Text) else [gaps, column == 0]
        one_class = max(leaks.share_of_one_class(each, label) for each in marks) if many_classes else 0
        return shown, leaks.share(gaps.view(np.uint8), label), one_class

    values, gaps, marks = np.rint(100 * np.reshape(offer.each(measure, request.columns), (-1, 3))).astype(int).T
    return pb.Shares(values=values, gaps=gaps, marks=marks)
