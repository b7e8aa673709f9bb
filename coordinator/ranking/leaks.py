"""Flags features that nearly determine the label."""

import math
from collections.abc import Mapping

from coordinator.rows.features import Feature, columns_of
from coordinator.rows.federation import Federation
from optimizer.information.estimators import BIT
from protocol import messages_pb2 as pb

FLAG_AT = 78
"""The percentage of the label's entropy from which a feature is flagged.

On the Titanic data, the lifeboat number (a leak) explains 83%. Legitimate tumour measurements explain up to 73%.
"""

# A percentage of one class's entropy against the rest. It is high, since a legitimate symptom can explain most.
_FLAG_ONE_CLASS_AT = 95
# With many classes, a feature that singles out a class of 1% of the rows has more relevance than this.
_SUSPECT_BITS = BIT // 20
# A feature with this share is checked at its site, since the job's bins understate the share if a class is rare.
_SUSPECT_AT = 0.1
# On fewer rows every feature is checked, since the bias correction can leave a copy of the label no relevance.
_FEW_ROWS = 100


def find_leaks(
    federation: Federation, relevance: Mapping[Feature, int], label_entropy: int
) -> dict[Feature, tuple[float, str]]:
    """Return each flagged feature's share of the label's entropy and the reason for the flag, worst first."""
    few = federation.alignment.training < _FEW_ROWS
    threshold = min(
        _SUSPECT_AT * label_entropy, _SUSPECT_BITS if federation.classes and label_entropy > BIT else math.inf
    )
    suspects = [feature for feature in federation.features.ordered if few or relevance[feature] > threshold]
    found, whole = {}, "the label's entropy" if federation.classes else "the entropy of the label's quarters"
    for groups in federation.portions(suspects, "Checking for leaks"):
        replies = federation.sites.ask_each([pb.Request(leaks=pb.Leaks(columns=columns_of(each))) for each in groups])
        for group, reply in zip(groups, replies, strict=True):
            shares = reply.leaks
            for feature, values, missing, marks in zip(group, shares.values, shares.missing, shares.marks, strict=True):
                if missing >= FLAG_AT:
                    found[feature] = missing / 100, f"whether it is missing explains {missing}% of {whole}"
                elif values >= FLAG_AT:
                    found[feature] = values / 100, f"its values explain {values}% of {whole}"
                elif marks >= _FLAG_ONE_CLASS_AT:
                    found[feature] = marks / 100, f"being missing or zero explains {marks}% of one class's entropy"
    flagged = [feature for feature in suspects if feature in found]
    return {feature: found[feature] for feature in sorted(flagged, key=lambda feature: -found[feature][0])}
