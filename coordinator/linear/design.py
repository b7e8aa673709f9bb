"""Sets up the model columns at the sites, and gathers their cross products."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coordinator.linear.screening import screen
from coordinator.ranking.tables import useful_splines
from coordinator.rows.features import Feature, by_site, columns_of
from coordinator.rows.federation import Federation
from optimizer.arrays import Floats, Indices
from optimizer.losses import Loss
from protocol import messages_pb2 as pb
from protocol.aggregates import products
from protocol.arrays import Ring
from protocol.errors import ColonnadeError

MAX_MODEL_COLUMNS = 10_000
_UNASKED_COLUMNS, _UNASKED_CELLS = 1024, 1 << 28


@dataclass(frozen=True)
class Survey:
    widths: dict[Feature, int]
    """The model columns that each feature would become."""
    withheld: dict[Feature, int]
    tags: dict[Feature, bytes]
    cap: int
    site_caps: Mapping[int, int]
    """Of the sites without the label. Like `cap`, each leaves room for the partners' absence."""
    min_count: int
    """The highest in the sites' policies."""
    useful_splines: set[Feature]
    """The splines that fit the label better than their column alone does."""

    @property
    def usable(self) -> list[Feature]:
        return [feature for feature, width in self.widths.items() if width]

    def check_usable(self) -> None:
        if not self.usable:
            names = ", ".join(feature.name for feature in list(self.widths)[:5])
            raise ColonnadeError(f"every feature ({names}) is constant or nearly so (min_count); add one that varies")

    def within_cap(self, federation: Federation, features: Sequence[Feature], room: int) -> list[Feature]:
        """Take each feature in turn that has model columns, and fits both in `room` and within the job's cap."""
        kept, left = list[Feature](), self.cap - sum(federation.modelled.values())
        for feature in features:
            width = self.widths[feature]
            new = 0 if feature in federation.modelled else width
            if (
                0 < width <= room
                and new <= left
                and self.fits_its_site(feature, {*federation.modelled, *kept}, federation)
            ):
                kept.append(feature)
                room, left = room - width, left - new
        return kept

    def fits_its_site(self, feature: Feature, beside: Iterable[Feature], federation: Federation) -> bool:
        """Whether a site without the label may model it as well."""
        if feature.site not in self.site_caps:
            return True
        own = (each for each in {*beside, feature} if each.site == feature.site and not each.is_absence)
        return sum(self.widths.get(each) or federation.modelled[each] for each in own) <= self.site_caps[feature.site]

    def notes(self, features: Sequence[Feature]) -> list[str]:
        whole = [f.name for f in features if not self.widths[f]]
        partial = [f.name for f in features if self.widths[f] and self.withheld[f]]
        notes = {
            "Left out of the model, as nearly constant or with only rare categories (min_count): {}.": whole,
            "Some levels or gaps are too rare for a model column of their own (min_count) in: {}.": partial,
        }
        return [note.format(", ".join(names)) for note, names in notes.items() if names]


@dataclass(frozen=True)
class Design:
    """The standardised model columns X and targets Y, known here by their cross products alone."""

    layout: products.Layout
    features: Sequence[Feature]
    """The feature behind each column."""
    columns: Sequence[pb.Encoded.Column]
    targets: Sequence[pb.Encoded.Column]
    loss: Loss
    gram: Floats
    """XᵀX / n"""
    with_targets: Floats
    """XᵀY / n"""
    squares: Floats
    """The diagonal of YᵀY / n"""
    uploads: Sequence[Sequence[Ring]]
    """The masked columns, by chunk and site. They are kept only for passes over the rows."""
    separations: Mapping[tuple[int, int], bool]
    """By target and column, where one class lies wholly at or above the other: whether it is the target's own."""
    classes: Sequence[str]
    """One for each target, after the negative class if there are two. There are none for a number."""

    def columns_of(self, features: Sequence[Feature]) -> Indices:
        wanted = set(features)
        return np.flatnonzero([feature in wanted for feature in self.features])

    def model_columns(self, features: Sequence[Feature]) -> Indices:
        """Those of a model with these features, which has the absence of every partner that it uses."""
        sites = {feature.site for feature in self.modelled(features)}
        return self.columns_of([*features, *(each for each in self.absences if each.site in sites)])

    @cached_property
    def absences(self) -> list[Feature]:
        return [feature for feature in self.features if feature.is_absence]

    def modelled(self, features: Sequence[Feature]) -> list[Feature]:
        """Those that have a model column."""
        present = set(self.features)
        return [feature for feature in features if feature in present]

    def blocks(self, columns: Indices) -> list[slice]:
        """The part of `columns` that each site holds."""
        sites = (self.layout.columns(site) for site in range(len(self.layout.widths)))
        return [slice(*np.searchsorted(columns, [site.start, site.stop])) for site in sites]


def most_columns(federation: Federation) -> int:
    """The widest model to fit unless the analyst names its features, so that time and memory stay modest."""
    return int(np.clip(_UNASKED_CELLS // federation.alignment.shared, 64, _UNASKED_COLUMNS))


def survey(federation: Federation, features: Sequence[Feature]) -> Survey:
    federation.sites.progress("Encoding columns", 0, 0)
    groups = by_site(_with_absences(federation, features), len(federation.sites))
    requests = [pb.Request(survey=pb.Survey(columns=columns_of(group))) for group in groups]
    replies = [reply.widths for reply in federation.sites.ask_each(requests)]
    for group, reply in zip(groups, replies, strict=True):
        federation.note_mostly_numbers(group, reply.mostly_numbers)
    asked = [feature for group in groups for feature in group]
    widths = dict(zip(asked, (width for reply in replies for width in reply.widths), strict=True))
    withheld = dict(zip(asked, (count for reply in replies for count in reply.withheld), strict=True))
    tags = dict(zip(asked, (tag for reply in replies for tag in reply.tags), strict=True))
    splines = {
        f for group, reply in zip(groups, replies, strict=True) for f in group if f.column in reply.useful_splines
    }
    splines |= useful_splines(federation, [f for f in asked if f.is_spline and widths[f]])
    cap, min_count = min(MAX_MODEL_COLUMNS, *(each.cap for each in replies)), max(each.min_count for each in replies)
    partial = {feature.site for feature in federation.features.offered if feature.is_absence}
    site_caps = {site: most - (site in partial) for site, most in federation.label_caps.items()}
    wanted = set(features)
    widths = {feature: width for feature, width in widths.items() if feature in wanted}
    return Survey(widths, withheld, tags, cap - len(partial), site_caps, min_count, splines)


def _with_absences(federation: Federation, features: Sequence[Feature]) -> list[Feature]:
    """Each partner's absence comes with its columns, and after them."""
    absences = map(federation.features.absence, sorted({feature.site for feature in features}))
    return [*(feature for feature in features if not feature.is_absence), *filter(None, absences)]


def build(
    federation: Federation,
    survey: Survey,
    features: Sequence[Feature],
    loss: Loss,
    for_passes: bool = True,
    preferred: Sequence[Feature] = (),
) -> Design:
    """Each column is uploaded once, and the products serve every model on a subset of them.

    The sites may have to leave out one of two nearly equal features. They keep the `preferred`, and then the earlier.
    """
    sites, features = federation.sites, _with_absences(federation, features)
    widths = {feature: 1 if feature.is_absence else survey.widths[feature] for feature in features}
    _check_label_caps(federation, widths)
    if sum(widths.values()) > MAX_MODEL_COLUMNS:
        raise ColonnadeError(f"a model may have at most {MAX_MODEL_COLUMNS:,} columns; name fewer with --features")
    places = {feature: place for place, feature in enumerate(dict.fromkeys([*preferred, *features]))}
    screened, targets = screen(federation, list(widths), _described(widths, survey, places), loss, survey.min_count)
    widths = {f: screened[f] for group in by_site(screened, len(sites)) for f in group if screened[f]}
    if not widths:
        raise ColonnadeError(
            f"no model can hold {features[0].name}, as its cross products would show a row's values (min_count): "
            "it equals the label, or a column that was modelled before, in all but a few rows; add other features"
        )
    caps = {sites.names[site]: cap for site, cap in federation.label_caps.items()}
    described = _described(widths, survey, places)
    requests = [pb.Request(encode=pb.Encode(features=described, targets=targets)) for _ in sites.names]
    requests[federation.population].encode.label_caps.update(caps)  # They are counts of its labels.
    encoded = [reply.encoded for reply in sites.ask_each(requests)]
    label = encoded[federation.population]
    if rare := label.withheld_targets:
        federation.note(f"{rare} of the label's classes have too few rows for a model (min_count).")
    if label.new_classes:
        federation.note(
            "Some held-out rows are of a class that no training row has. No model can predict it, and the scores "
            "count those rows among the rest, as negatives."
        )
    federation.modelled.update(widths)

    layout = products.Layout(federation.alignment.training, tuple(len(site.columns) for site in encoded), targets)
    decoder, chunks, uploads = products.Decoder(layout), layout.chunks, []
    for chunk, rows in enumerate(chunks):
        sites.progress("Cross products", chunk, len(chunks) + 1)
        replies = sites.ask_all(pb.Request(upload=pb.Upload(chunk=chunk)))
        masked = decoder.add(
            rows,
            [*(reply.uploaded.vectors[0] for reply in replies), replies[federation.population].uploaded.vectors[1]],
        )
        if for_passes and not loss.quadratic:
            uploads.append(masked[:-1])
    corrections = [reply.products for reply in sites.ask_all(pb.Request(multiply=pb.Multiply()))]
    whole, width = decoder.finish([*corrections, corrections[federation.population].targets]), sum(layout.widths)
    gram, with_targets, squares = whole[:width, :width], whole[:width, width:], whole.diagonal()[width:]
    owners = [feature for feature, width in widths.items() for _ in range(width)]
    columns = [column for site in encoded for column in site.columns]
    separations = {
        (each.target, layout.columns(site).start + each.column): each.positive
        for site, reply in enumerate(encoded)
        for each in reply.separations
    }
    classes = [each.level for each in label.targets if each.HasField("level")]
    classes = [label.other_class, *classes] if len(classes) == 1 else classes
    return Design(
        layout, owners, columns, label.targets, loss, gram, with_targets, squares, uploads, separations, classes
    )


def _check_label_caps(federation: Federation, widths: Mapping[Feature, int]) -> None:
    for site, cap in federation.label_caps.items():
        total = sum(width for feature, width in (federation.modelled | {**widths}).items() if feature.site == site)
        if total > cap:
            raise ColonnadeError(
                f"the job needs {total} model columns at site {federation.sites.names[site]}, {label_cap_rule(cap)}; "
                "name fewer of its features with --features, or give it a copy of the label"
            )


def label_cap_rule(cap: int) -> str:
    return f"which lacks the label and so may have {cap}, or its gradients would show the rarer class (rows_per_column)"


def _described(widths: Mapping[Feature, int], survey: Survey, places: Mapping[Feature, int]) -> list[pb.Feature]:
    return [
        pb.Feature(
            site=f.site, column=f.column, width=width, name=_ledger_name(f), tag=survey.tags[f], preference=places[f]
        )
        for f, width in widths.items()
    ]


def _ledger_name(feature: Feature) -> str:
    return f"{feature.name} (its spline)" if feature.is_spline else feature.name
