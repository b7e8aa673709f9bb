"""Flags features that nearly determine the label."""

from collections.abc import Mapping

from coordinator.align import Federation
from coordinator.features import Feature, columns_of
from protocol import messages_pb2 as pb

FLAG_AT = 78
"""Percent of the label's entropy. Titanic's lifeboat has 83, and honest tumour measurements up to 73."""

_SUSPECT_AT = 0.1  # The job's bins understate the share where a class is rare, so the sites take a closer look.
_FEW_ROWS = 100  # Below this, the correction for chance can leave a copy of the label no relevance at all.


def find_leaks(
    federation: Federation, relevance: Mapping[Feature, int], label_entropy: int
) -> dict[Feature, tuple[float, str]]:
    """Each flagged feature's share of the label's entropy, and the reason, worst first."""
    few = federation.alignment.training < _FEW_ROWS
    suspects = [f for f in federation.features.ordered if few or relevance[f] > _SUSPECT_AT * label_entropy]
    found = {}
    for groups in federation.portions(suspects, "Checking for leaks"):
        replies = federation.sites.ask_each([pb.Request(leaks=pb.Leaks(columns=columns_of(each))) for each in groups])
        for group, reply in zip(groups, replies, strict=True):
            for feature, values, gaps in zip(group, reply.leaks.values, reply.leaks.gaps, strict=True):
                if gaps >= FLAG_AT:
                    found[feature] = gaps / 100, f"whether it is missing explains {gaps}% of the label's entropy"
                elif values >= FLAG_AT:
                    found[feature] = values / 100, f"its values explain {values}% of the label's entropy"
    return {feature: found[feature] for feature in sorted(filter(found.get, suspects), key=lambda f: -found[f][0])}
