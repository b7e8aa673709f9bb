"""The vectors whose means describe the label: on all training rows, and on those that a partner knows."""

import numpy as np

from optimizer.arrays import Floats
from optimizer.linear import leverage
from optimizer.linear.scaling import Scaling
from optimizer.winsorising import bounds_of
from protocol import messages_pb2 as pb
from site_agent.rows.labels import Labels


def label_vectors(
    labels: Labels, training: Floats, classes: bool, min_count: int
) -> tuple[list[pb.LabelStatistic], Floats]:
    """Their descriptions, and the standardised vectors. `training` has the label on the training rows.

    For classes there is an indicator of each that is frequent enough to name. For a number there is the number itself,
    and an indicator of the rows away from its commonest value.
    """
    distinct, counts = np.unique(training, return_counts=True)
    if classes:
        named = distinct[(counts >= min_count) & (len(training) - counts >= min_count)]
        vectors = [(pb.LabelStatistic.CLASS, labels.class_name(each), training == each) for each in named]
    else:
        if np.square(Scaling.fit(training).apply(training)).max() > leverage.HIGHEST * len(training):
            rank = min(min_count, len(training) // 2)  # The mean would be the outlier's value.
            training = np.clip(training, *bounds_of(training, (rank, rank)))
        varying = training != distinct[counts.argmax()]
        vectors = [(pb.LabelStatistic.NUMBER, "", training), (pb.LabelStatistic.VARYING, "", varying)]
        if np.count_nonzero(varying) < min_count:
            vectors = []
    described, standardised = [], np.zeros((len(vectors), len(training)))
    for row, (kind, name, values) in zip(standardised, vectors, strict=True):
        if values.min() == values.max():
            described.append(pb.LabelStatistic(kind=kind, name=name, mean=float(values[0])))
            continue
        scaling = Scaling.fit(values := values.astype(np.float64))
        scaling.apply(values, row)
        described.append(pb.LabelStatistic(kind=kind, name=name, mean=scaling.mean, scale=scaling.scale))
    return described, standardised
