"""Builds a site's block of the design matrix, within the policy."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from optimizer.linear import separation, splines
from optimizer.linear.scaling import Scaling
from optimizer.losses import LOSSES, Loss
from optimizer.winsorising import UNCHANGED
from protocol import columns as forms
from protocol import messages_pb2 as pb
from protocol.aggregates import near_copies
from protocol.aggregates.products import Layout
from protocol.arrays import Floats
from protocol.crypto.handshake import Identity
from protocol.crypto.keys import Key, PartyIndex
from protocol.errors import ColonnadeError
from protocol.host.cores import on_every_core
from site_agent import scratch
from site_agent.governance.entries import Modelled
from site_agent.governance.ledger import Ledger
from site_agent.governance.policy import Policy
from site_agent.linear.encoding import Encoding, Term
from site_agent.linear.history import History
from site_agent.linear.near_copies import ComparedVectors
from site_agent.linear.screening import ScreenedLabel, Screening
from site_agent.linear.targets import Targets
from site_agent.reading.cells import Column, Text
from site_agent.rows.changes import ChangeCheck
from site_agent.rows.cohort import Cohort

_CELLS_HELD = 1 << 25  # In memory from the survey to the encoding. Larger tables are read again.


@dataclass(frozen=True)
class Design:
    """Standardised model columns and targets, one in each row of their arrays, over the job's rows in their order."""

    layout: Layout
    columns: Floats
    targets: Floats | None
    """Only the population's site has them."""
    row_sets: Sequence[slice]
    summary: pb.Encoded
    encodings: Mapping[int, Encoding]
    """By the column's number."""
    loss: Loss


@dataclass(frozen=True)
class _Screened:
    request: pb.Screen
    targets: Targets | None
    screening: Screening
    vectors: ComparedVectors


class DesignBuilder:
    """Answers `survey`, `screen`, any `count_agreements`, `compare` and `omit`, and `encode`, in that order.

    It also counts the model columns of all sites against the policy's cap, both for the job and in the ledger.
    """

    def __init__(
        self,
        cohort: Cohort,
        policy: Policy,
        party: PartyIndex,
        identity: Identity,
        ledger: Ledger | None,
        changes: ChangeCheck | None,
    ) -> None:
        self._cohort, self._rules, self._scratch, self._party = cohort, policy.rules, policy.scratch, party
        self._identity, self._ledger, self._changes = identity, ledger, changes
        self._order = np.argsort(cohort.rows.places)
        self._positions = cohort.rows.positions[self._order]
        self._places = cohort.rows.places[self._order]
        ends = np.cumsum(cohort.rows.job_counts).tolist()
        self._row_sets = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self._training_rows: int = ends[0]
        self._own_training_rows = cohort.rows.sets.counts[pb.TRAINING]
        self.history = History(cohort, ledger)
        self._surveyed: dict[int, Encoding] = {}
        self._tags: dict[int, bytes] = {}
        self._held: dict[int, Column] = {}
        self._screened: _Screened | None = None
        self._widths: dict[str, int] = {}
        """The model columns that this job has used, over all sites, by feature."""

    def survey(self, request: pb.Survey) -> pb.Widths:
        """Say how many model columns each of these columns would become."""
        reply = pb.Widths(cap=self._rules.column_cap(self._training_rows), min_count=self._rules.min_count)
        self._fit_encodings(request.columns, reply)
        for number in request.columns:
            reply.widths.append(len(self._surveyed[number].terms))
            reply.withheld.append(self._surveyed[number].withheld)
            reply.tags.append(self._tags[number])
        return reply

    def screen(self, request: pb.Screen, key: Key) -> pb.Screened:
        """Build the matrix, and change it until no row dominates."""
        self._screened = None
        self._cohort.rows.offer.check(numbers := own_features(request.features, self._party))
        self._check_cap({feature.name: feature.width for feature in request.features})
        absence, training = self._cohort.rows.offer.absence, slice(self._training_rows)
        if (absence in numbers) != (absence is not None and bool(numbers)) or absence in numbers[:-1]:
            raise ColonnadeError("a partner's absence must be modelled beside its columns, and after them")
        encodings = {number: self._surveyed[number] for number in numbers if number != absence}
        earlier = self._unchanged_history()
        for number in earlier.keys() - encodings.keys():
            whole = self._surveyed[number]
            encodings[number] = replace(whole, terms=tuple(t for t in whole.terms if t.key in earlier[number].terms))
        targets, screening = self._hide_dominant_rows(request, encodings, earlier)

        extras = [] if absence is None else [self._absent[training]]
        if targets and self._cohort.is_population:
            extras += [targets.unscaled(target)[training] for target in range(len(targets.values))]
        vectors = ComparedVectors(
            screening, self._places[: self._own_training_rows], self._training_rows, extras, self._party.site
        )
        self._screened = _Screened(request, targets, screening, vectors)
        reply = vectors.summary()
        if targets and self._cohort.is_population:
            reply.winsorised_label, reply.targets = screening.label_ranks != UNCHANGED, len(targets.values)
        return reply

    @property
    def vectors(self) -> ComparedVectors:
        return self._latest().vectors

    def omit(self, request: pb.Omit) -> pb.Screened:
        self._latest().screening.omit(request.terms)
        return self.vectors.summary()

    def encode(self, request: pb.Encode) -> Design:
        """Settle the matrix as it was screened, once the cap and the ledger allow it."""
        screened, self._screened = self._latest(), None
        screening, loss, absence = screened.screening, LOSSES[screened.request.loss], self._cohort.rows.offer.absence
        targets = screened.targets if self._cohort.is_population else None
        numbers = own_features(screened.request.features, self._party)
        own = {number: each for number in numbers if number != absence and (each := screening.encodings[number]).terms}
        columns, encodings = self._over_all_rows(
            screening.compacted(sum(len(e.terms) for e in own.values())), own, absence in numbers
        )
        if targets and self._changes:
            self._changes.admit_modelled_label(targets.label[np.argsort(self._order)])
        if targets and len(targets.values) != request.targets:
            raise _not_screened()
        layout = self._admit(request, encodings)
        self.history.record(
            {
                number: Modelled(self._tags[number].hex(), screening.ranks_of(number), [t.key for t in encoding.terms])
                for number, encoding in own.items()
            },
            Modelled(self._label_tag, screening.label_ranks, []) if targets and targets.is_number else None,
        )
        self._surveyed.clear()
        self._held.clear()

        summary = pb.Encoded(columns=_describe(term for encoding in encodings.values() for term in encoding.terms))
        if targets:
            summary.MergeFrom(self._about_targets(targets))
        training = self._row_sets[pb.TRAINING]
        for target, values in enumerate(screened.targets.values if screened.targets and loss.classifies else ()):
            for column, positive in separation.separating_columns(columns[:, training], values[training] > 0):
                summary.separations.add(target=target, column=column, positive=positive)
        return Design(layout, columns, targets.values if targets else None, self._row_sets, summary, encodings, loss)

    def _hide_dominant_rows(
        self, request: pb.Screen, encodings: Mapping[int, Encoding], earlier: Mapping[int, Modelled]
    ) -> tuple[Targets | None, Screening]:
        """Screen the site's own rows, and again if the population must winsorise the label."""
        cohort, own_rows = self._cohort, self._own_training_rows
        min_count, settled = max(request.min_count, self._rules.min_count), self.history.label_ranks(self._label_tag)
        preferences = {each.column: each.preference for each in request.features if each.site == self._party.site}
        head = int(np.searchsorted(self._places[:own_rows], 2 * near_copies.FIRST_ROWS))
        ranks, targets = settled or UNCHANGED, None
        while True:
            label = ScreenedLabel(np.empty((0, own_rows)), UNCHANGED, adjustable=False)
            if cohort.labels:
                targets = Targets.of(cohort, self._order, LOSSES[request.loss].classifies, min_count, ranks)
                adjustable = cohort.is_population and targets.is_number and not settled
                label = ScreenedLabel(
                    targets.values[:, :own_rows], ranks if targets.is_number else UNCHANGED, adjustable
                )
            # The label is in every site's cross products, so the strictest policy decides how far it is pulled in.
            rules = (
                replace(self._rules, min_count=min_count)
                if label.adjustable and self._rules.min_count == 1
                else self._rules
            )
            screening = Screening(encodings, earlier, label, self._read, len(self._order), rules, self._scratch, head)
            screening.hide_dominant_rows(preferences)
            if screening.label_ranks == label.ranks:
                return targets, screening
            low, high = (min_count if rank > 1 else 1 for rank in screening.label_ranks)
            ranks = low, high

    @property
    def _absent(self) -> Floats:
        """1 in each of the job's rows that the site does not know."""
        absent = np.ones(self._row_sets[-1].stop)
        absent[self._places] = 0
        return absent

    def _over_all_rows(
        self, own: Floats, encodings: Mapping[int, Encoding], with_absence: bool
    ) -> tuple[Floats, dict[int, Encoding]]:
        """Spread model columns over the job's rows. An absent row takes their means, like a missing value."""
        if self._cohort.rows.complete:
            return own, dict(encodings)
        shrinking = (self._own_training_rows / self._training_rows) ** 0.5  # Of a standard deviation, by those rows.
        columns = scratch.matrix(self._scratch, np.float64, len(own) + with_absence, self._row_sets[-1].stop)

        def spread(k: int) -> None:
            columns[k] = 0
            columns[k, self._places] = own[k] / shrinking

        on_every_core(spread, range(len(own)))
        encodings = {number: encoding.rescaled(shrinking) for number, encoding in encodings.items()}
        if with_absence and (absence := self._cohort.rows.offer.absence) is not None:
            encodings[absence] = self._surveyed[absence]
            columns[-1] = next(encodings[absence].apply(self._absent))
        return columns, encodings

    def _about_targets(self, targets: Targets) -> pb.Encoded:
        cohort, (training, held_out) = self._cohort, np.split(targets.label, [self._training_rows])
        assert cohort.labels
        seen = cohort.labels.values[cohort.rows.of(pb.TRAINING)]
        new_classes = cohort.classes and np.count_nonzero(~np.isin(held_out, np.unique(seen))) >= self._rules.min_count
        about = pb.Encoded(
            targets=_describe(targets.terms), withheld_targets=targets.rare_classes, new_classes=bool(new_classes)
        )
        if len(targets.terms) == 1 and not targets.is_number:
            about.other_class = cohort.labels.class_name(float(training.min()))
        return about

    def _fit_encodings(self, numbers: Sequence[int], findings: pb.Widths) -> None:
        """Also add to `findings` which splines are worth trying, and which text columns are mostly numbers."""
        offer, rules = self._cohort.rows.offer, self._rules
        of_splines = {number for number in numbers if forms.base_of(number) != number}
        targets: Floats = np.empty(0)
        if of_splines and self._cohort.labels:
            targets = Targets.of(
                self._cohort, self._cohort.rows.of(pb.TRAINING), self._cohort.classes, rules.min_count
            ).values

        def fit(item: tuple[int, Column]) -> tuple[Encoding, bytes, bool]:
            number, column = item
            if number == offer.absence:
                return Encoding((Term(Scaling.fit(self._absent[: self._training_rows])),)), b"", False
            training = column.take(offer.training)
            encoding = (Encoding.of_spline if number in of_splines else Encoding.fit)(training, rules)
            if not (number in of_splines and encoding.terms and len(targets)) or isinstance(training, Text):
                return encoding, self._tag(column), False
            line = Scaling.fit(training).apply(training)
            return encoding, self._tag(column), splines.spline_matters(line, list(encoding.apply(training)), targets)

        small = (len(self._held) + len(numbers)) * offer.table.rows <= _CELLS_HELD
        # In order of position, so that a column and its spline are read together.
        for portion in offer.portions(sorted(numbers, key=forms.parts_of)):
            for (number, column), (encoding, tag, nonlinear) in zip(portion, on_every_core(fit, portion), strict=True):
                self._surveyed[number], self._tags[number] = encoding, tag
                if small:
                    self._held[number] = column
                if nonlinear:
                    findings.useful_splines.append(number)
                if isinstance(column, Text) and column.mostly_numbers:
                    findings.mostly_numbers.append(number)

    def _unchanged_history(self) -> dict[int, Modelled]:
        """The columns that were modelled before, and still have the same values."""
        earlier = self.history.columns
        self._fit_encodings([number for number in earlier if number not in self._surveyed], pb.Widths())
        return {number: entry for number, entry in earlier.items() if entry.tag == self._tags[number].hex()}

    def _tag(self, column: Column) -> bytes:
        """An opaque digest of a column's values, which depends on neither the holdout nor the order of the file."""
        if not self._ledger:
            return b""
        shared = column.take(self._cohort.rows.positions)
        return self._digest(pc.rank(shared.names).to_numpy()[shared.codes] if isinstance(shared, Text) else shared)

    @property
    def _label_tag(self) -> str:
        return self._digest(self._cohort.labels.values).hex() if self._cohort.labels else ""

    def _digest(self, values: Floats) -> bytes:
        return self._identity.private_tag("column", hashlib.sha256(values.data).digest())[:8]

    def _latest(self) -> _Screened:
        if self._screened is None:
            raise _not_screened()
        return self._screened

    def _read(self, numbers: Sequence[int]) -> Iterator[list[tuple[int, Column]]]:
        held = [(number, self._held[number]) for number in numbers if number in self._held]
        for portion in chain([held], self._cohort.rows.offer.portions([n for n in numbers if n not in self._held])):
            yield on_every_core(lambda item: (item[0], item[1].take(self._positions)), portion)

    def _admit(self, request: pb.Encode, encodings: Mapping[int, Encoding]) -> Layout:
        features = request.features
        own = [(feature.column, feature.width) for feature in features if feature.site == self._party.site]
        if own != [(number, len(encoding.terms)) for number, encoding in encodings.items()]:
            raise _not_screened()
        widths = [0] * self._party.sites
        for feature in features:
            widths[feature.site] += feature.width
        asked = {feature.name: feature.width for feature in features}
        if len(asked) < len(features):
            raise ColonnadeError("a request names the same feature twice")
        self._check_cap(asked)
        if self._ledger:
            caps = request.label_caps if self._cohort.is_population else {}
            self._ledger.admit_columns(
                {(f.name, f.tag): f.width for f in features}, self._rules, self._training_rows, caps
            )
        self._widths |= asked
        return Layout(self._training_rows, tuple(widths), request.targets)

    def _check_cap(self, widths: dict[str, int]) -> None:
        if excess := self._rules.excess([*(self._widths | widths).items()], self._training_rows):
            raise ColonnadeError(f"the job needs {excess}; name fewer with --features")


def own_features(features: Iterable[pb.Feature], party: PartyIndex) -> list[int]:
    return [feature.column for feature in features if feature.site == party.site]


def _not_screened() -> ColonnadeError:
    return ColonnadeError("a request came out of order, for model columns that were not screened; run the job again")


def _describe(terms: Iterable[Term]) -> list[pb.Encoded.Column]:
    return [
        pb.Encoded.Column(
            level=term.level,
            knots=[knot for knot in term.piece or () if knot is not None],
            mean=term.scaling.mean,
            scale=term.scaling.scale,
            bulk=term.scaling.bulk,
        )
        for term in terms
    ]
