"""A site's part in the leak checks. It bins each column again, so that a flag does not depend on the job's bins."""

import numpy as np

from optimizer.information import leaks
from optimizer.information.binning import MAX_BINS
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError
from site_agent.reading.cells import Column, Text, is_missing
from site_agent.rows.categories import bins_of
from site_agent.rows.cohort import Cohort


def leak_shares(cohort: Cohort, request: pb.Leaks) -> pb.Shares:
    offer = cohort.rows.offer
    if cohort.labels is None:
        raise ColonnadeError("it was asked for a leak check against a label that it does not hold; run the job again")
    label = cohort.labels.codes(cohort.rows.of(pb.TRAINING), cohort.classes, leaks.label_bins(len(offer.training)))

    def measure(column: Column) -> leaks.Shares:
        if not isinstance(column, Text):
            return leaks.of_numbers(column, label, cohort.classes)
        categories = column.codes if len(column.names) > MAX_BINS else None
        return leaks.of_text(bins_of(column, 0, offer.rules), categories, is_missing(column), label, cohort.classes)

    values, missing, marks = np.array(offer.each(measure, request.columns), int).reshape(-1, 3).T
    return pb.Shares(values=values, missing=missing, marks=marks)
