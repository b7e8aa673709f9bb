"""Flags features that nearly determine the label."""

import math
from collections.abc import Mapping

from coordinator.rows.alignment import Federation
from coordinator.rows.features import Feature, columns_of
from optimizer.information.estimators import BIT
from protocol import messages_pb2 as pb

FLAG_AT = 78
"""Percent of the label's entropy. Titanic's lifeboat has 83, and honest tumour measurements up to 73."""

_FLAG_ONE_CLASS_AT = 95  # Of its entropy against the rest. An honest symptom can go most of the way.
_SUSPECT_BITS = BIT // 20  # Among many classes, what marks out one with 1% of the rows has more.
_SUSPECT_AT = 0.1  # The job's bins understate the share where a class is rare, so the sites take a closer look.
_FEW_ROWS = 100  # Below this, the correction for chance can leave a copy of the label no relevance at all.


def find_leaks(
    federation: Federation, relevance: Mapping[Feature, int], label_entropy: int
) -> dict[Feature, tuple[float, str]]:
    """Each flagged feature's share of the label's entropy, and the reason, worst first."""
    few = federation.alignment.training < _FEW_ROWS
    bar = min(_SUSPECT_AT * label_entropy, _SUSPECT_BITS if federation.classes and label_entropy > BIT else math.inf)
    suspects = [feature for feature in federation.features.ordered if few or relevance[feature] > bar]
    found, whole = {}, "the label's entropy" if federation.classes else "the entropy of the label's quarters"
    for groups in federation.portions(suspects, "Checking for leaks"):
        replies = federation.sites.ask_each([pb.Request(leaks=pb.Leaks(columns=columns_of(each))) for each in groups])
        for group, reply in zip(groups, replies, strict=True):
            shares = reply.leaks
            for feature, values, gaps, marks in zip(group, shares.values, shares.gaps, shares.marks, strict=True):
                if gaps >= FLAG_AT:
                    found[feature] = gaps / 100, f"whether it is missing explains {gaps}% of {whole}"
                elif values >= FLAG_AT:
                    found[feature] = values / 100, f"its values explain {values}% of {whole}"
                elif marks >= _FLAG_ONE_CLASS_AT:
                    found[feature] = marks / 100, f"being missing or zero explains {marks}% of one class's entropy"
    return {feature: found[feature] for feature in sorted(filter(found.get, suspects), key=lambda f: -found[f][0])}
