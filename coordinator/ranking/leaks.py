"""Flags features that nearly determine the label."""

import math
from collections.abc import Iterator, Mapping, Sequence

from coordinator.ranking import tables
from coordinator.ranking.pairs import is_partial, measure_overlaps, rows_known, with_the_label
from coordinator.rows.features import Feature, columns_of
from coordinator.rows.federation import Federation
from optimizer.information.estimators import BIT
from optimizer.information.leaks import Shares
from protocol import messages_pb2 as pb

FLAG_AT = 78
"""The percentage of the label's entropy from which a feature is flagged.

On the Titanic data, the lifeboat number (a leak) explains 83%. Legitimate tumour measurements explain up to 73%.
"""

# A percentage of one class's entropy against the rest. It is high, since a legitimate symptom can explain most.
_FLAG_ONE_CLASS_AT = 95
# With many classes, a feature that singles out a class of 1% of the rows has more relevance than this.
_SUSPECT_BITS = BIT // 20
# A feature with this share is checked again, since the job's bins understate the share if a class is rare.
_SUSPECT_AT = 0.1
# On fewer rows every feature is checked, since the bias correction can leave a copy of the label no relevance.
_FEW_ROWS = 100


def find_leaks(
    federation: Federation, relevance: Mapping[Feature, int], label_entropy: int
) -> dict[Feature, tuple[float, str]]:
    """Return each flagged feature's share of the label's entropy and the reason for the flag, worst first."""
    suspects = _suspects(federation, relevance, label_entropy)
    found, whole = {}, "the label's entropy" if federation.classes else "the entropy of the label's quarters"
    for feature, (values, missing, marks) in _shares(federation, suspects):
        known = f"whether site {federation.sites.names[feature.site]} knows a row explains"
        if missing >= FLAG_AT:
            found[feature] = missing / 100, f"whether it is missing explains {missing}% of {whole}"
        elif values >= FLAG_AT:
            subject = known if feature.is_absence else "its values explain"
            found[feature] = values / 100, f"{subject} {values}% of {whole}"
        elif marks >= _FLAG_ONE_CLASS_AT:
            subject = known if feature.is_absence else "being missing or zero explains"
            found[feature] = marks / 100, f"{subject} {marks}% of one class's entropy"
    flagged = [feature for feature in suspects if feature in found]
    return {feature: found[feature] for feature in sorted(flagged, key=lambda feature: -found[feature][0])}


def _suspects(federation: Federation, relevance: Mapping[Feature, int], label_entropy: int) -> list[Feature]:
    """Return the features that deserve a closer look. Each is judged on the rows that its site knows."""
    features, training = federation.features.ordered, federation.alignment.training
    examples = {f.site: f for f in features if is_partial(federation, f.site) and not f.is_absence}
    overlaps = measure_overlaps(federation, with_the_label(federation, [*examples.values()]), corrected=False)
    entropy_at = {
        site: BIT * float(both[int(site < federation.population)])
        for site, both in zip(examples, overlaps.entropies, strict=True)
    }

    def is_suspect(feature: Feature) -> bool:
        rows = rows_known(federation, feature)
        entropy = label_entropy if rows == training else entropy_at[feature.site]
        threshold = min(_SUSPECT_AT * entropy, _SUSPECT_BITS if federation.classes and entropy > BIT else math.inf)
        return rows < _FEW_ROWS or relevance[feature] * training / rows > threshold

    return list(filter(is_suspect, features))


def _shares(federation: Federation, features: Sequence[Feature]) -> Iterator[tuple[Feature, Shares]]:
    """A site that holds the label measures its own features. The others' are measured here, from tables."""
    for groups in federation.portions([f for f in features if f.site in federation.labelled], "Checking for leaks"):
        requests = {
            site: pb.Request(leaks=pb.Leaks(columns=columns_of(groups[site]))) for site in sorted(federation.labelled)
        }
        for site, reply in federation.sites.ask(requests).items():
            found = reply.leaks
            for feature, *shares in zip(groups[site], found.values, found.missing, found.marks, strict=True):
                yield feature, Shares(*shares)
    yield from tables.leak_shares(federation, [f for f in features if f.site not in federation.labelled]).items()
