"""Builds a site's block of the model matrix, within the policy."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optimizer.linear import separation, splines
from optimizer.linear.scaling import Scaling
from protocol import columns as forms
from protocol import messages_pb2 as pb
from protocol.aggregates import fingerprints
from protocol.aggregates.products import Layout
from protocol.arrays import Floats
from protocol.crypto.handshake import Identity
from protocol.crypto.keys import Key, PartyIndex
from protocol.errors import ColonnadeError
from protocol.host.cores import on_every_core
from protocol.transport.chunks import check_demand
from site_agent.governance.ledger import Ledger, Modelled
from site_agent.governance.policy import Policy
from site_agent.linear.encoding import Encoding, Ranks, Term, bounds_of
from site_agent.linear.screening import Screening, Targets
from site_agent.reading.cells import Column, Text
from site_agent.rows.alignment import Cohort

_CELLS_HELD = 1 << 25  # From the survey to the encoding. More are read again.


@dataclass(frozen=True)
class Design:
    """Standardised columns and targets, one in each row, over the shared rows ordered by row set."""

    layout: Layout
    ids: pa.Array
    columns: Floats
    targets: Floats
    row_sets: Sequence[slice]
    summary: pb.Encoded
    encodings: Mapping[int, Encoding]
    """By the column's number."""
    logistic: bool


class DesignBuilder:
    """The steps are `survey`, `screen`, any `compare` and `omit`, and `encode`.

    It counts the model columns of all sites against the cap: for the job, and in the ledger.
    """

    def __init__(
        self, cohort: Cohort, policy: Policy, party: PartyIndex, identity: Identity, ledger: Ledger | None
    ) -> None:
        self._cohort, self._rules, self._scratch, self._party = cohort, policy.rules, policy.scratch, party
        self._identity, self._ledger = identity, ledger
        self._order = np.argsort(cohort.rows.sets.codes, kind="stable")
        ends = np.cumsum(cohort.rows.sets.counts).tolist()
        self._row_sets = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self._training_rows: int = ends[0]
        self._positions = cohort.rows.positions[self._order]
        self._surveyed: dict[int, tuple[Encoding, bytes]] = {}
        self._screened: tuple[pb.Screen, Screening] | None = None
        self._history = ledger.modelled(cohort.rows.sets) if ledger else {}
        """By `_name`, what has gone into cross products on these row sets."""
        self._held: dict[int, Column] = {}
        self._modelled: dict[str, int] = {}

    @property
    def earlier(self) -> dict[int, Modelled]:
        """The columns that are still on offer, by number."""
        positions = {name: position for position, name in enumerate(self._cohort.rows.offer.names)}
        keys = ((key.partition(" "), each) for key, each in self._history.items())
        return {
            forms.number_of(positions[name], int(form)): each
            for (form, _, name), each in keys
            if form.isdigit() and name in positions
        }

    def survey(self, request: pb.Survey) -> pb.Widths:
        reply = pb.Widths(cap=self._rules.column_cap(self._training_rows), min_count=self._rules.min_count)
        self._fit(request.columns, reply)
        for encoding, tag in map(self._surveyed.__getitem__, request.columns):
            reply.MergeFrom(pb.Widths(widths=[len(encoding.terms)], withheld=[encoding.withheld], tags=[tag]))
        return reply

    def _fit(self, numbers: Sequence[int], findings: pb.Widths) -> None:
        """Fit the columns' encodings, and add to `findings` which are curved and which are mostly numbers."""
        offer, bends = self._cohort.rows.offer, {number for number in numbers if forms.line_of(number) != number}
        targets = self._training_targets(self._cohort.classes, (1, 1)) if bends else np.empty(0)

        def fit(item: tuple[int, Column]) -> tuple[Encoding, bytes, bool]:
            number, column = item
            training = column.take(offer.training)
            encoding = (Encoding.of_spline if number in bends else Encoding.fit)(training, self._rules)
            if not (number in bends and encoding.terms) or isinstance(training, Text):
                return encoding, self._tag(column), False
            line = Scaling.fit(training).apply(training)
            return encoding, self._tag(column), splines.spline_matters(line, list(encoding.apply(training)), targets)

        # In order of position, so that a column and its bends are read together.
        small = (len(self._held) + len(numbers)) * offer.table.rows <= _CELLS_HELD
        for portion in offer.portions(sorted(numbers, key=forms.parts_of)):
            for (number, column), (encoding, tag, curved) in zip(portion, on_every_core(fit, portion), strict=True):
                self._surveyed[number] = encoding, tag
                if small:
                    self._held[number] = column
                if curved:
                    findings.curved.append(number)
                if isinstance(column, Text) and column.mostly_numbers:
                    findings.mostly_numbers.append(number)

    def _tag(self, column: Column) -> bytes:
        """It depends on neither the holdout nor the order of the file's rows."""
        if not self._ledger:
            return b""
        shared = column.take(self._cohort.rows.positions)
        return self._tag_of(pc.rank(shared.names).to_numpy()[shared.codes] if isinstance(shared, Text) else shared)

    def _tag_of(self, values: Floats) -> bytes:
        return self._identity.private_tag("column", hashlib.sha256(values.data).digest())[:8]

    def screen(self, request: pb.Screen, key: Key) -> pb.Screened:
        self._screened, rules = None, self._rules
        self._cohort.rows.offer.check(numbers := own_features(request.features, self._party))
        encodings = {number: self._surveyed[number][0] for number in numbers}
        self._check_cap({feature.name: feature.width for feature in request.features})
        if request.groups > max(self._training_rows // fingerprints.ROWS_PER_GROUP, 1):
            raise ColonnadeError("a request asks for fingerprints of too few rows")

        earlier = self.earlier
        self._fit([number for number in earlier if number not in self._surveyed], pb.Widths())
        earlier = {number: each for number, each in earlier.items() if each.tag == self._surveyed[number][1].hex()}
        for number in earlier.keys() - encodings.keys():
            whole = self._surveyed[number][0]
            encodings[number] = replace(whole, terms=tuple(t for t in whole.terms if t.key in earlier[number].terms))

        ranks, settled = self._label_ranks(request)
        adjustable = not (settled or request.logistic or self._cohort.labels.names)
        targets = Targets(self._training_targets(request.logistic, ranks), ranks, adjustable)
        groups = request.groups
        hasher = fingerprints.Encoder(key, self._cohort.seed, self._training_rows, groups) if groups else None
        screening = Screening(encodings, earlier, targets, self._read, len(self._order), rules, self._scratch, hasher)
        screening.hide_dominant_rows()
        self._screened = request, screening
        return _summary(screening)

    def compare(self, request: pb.Compare, key: Key) -> pb.Vectors:
        pairs = enumerate(request.pairs)
        own = [
            (k, term)
            for k, pair in pairs
            for site, term in zip(pair.sites, pair.terms, strict=True)
            if site == self._party.site
        ]
        check_demand(len(own), self._training_rows)
        values = dict(self._screening()[1].values_of([term for _, term in own]))
        return pb.Vectors(vectors=[fingerprints.encode_rows(key.derive("pair", k), values[term]) for k, term in own])

    def omit(self, request: pb.Omit) -> pb.Screened:
        _, screening = self._screening()
        screening.omit(request.terms)
        return _summary(screening)

    def encode(self, request: pb.Encode) -> Design:
        (asked, screening), self._screened = self._screening(), None
        encodings = {
            number: each
            for number in own_features(asked.features, self._party)
            if (each := screening.encodings[number]).terms
        }
        if list(screening.label_ranks) != list(asked.label_ranks):
            raise ColonnadeError("a request came out of order; run the job again")
        layout = self._admit(request.features, encodings)
        self._record(encodings, screening)
        self._surveyed.clear()
        self._held.clear()

        columns = screening.matrix[: layout.widths[self._party.site]]
        for place, slot in zip(range(len(columns)), screening.live, strict=False):
            if place != slot:
                columns[place] = screening.matrix[slot]
        targets, withheld = self._targets(asked.logistic, screening.label_ranks)
        scalings = {name: Scaling.fit(values[: self._training_rows]) for name, values in targets.items()}
        summary = pb.Encoded(
            columns=_describe(term for encoding in encodings.values() for term in encoding.terms),
            targets=_describe(Term(scaling, name) for name, scaling in scalings.items()),
            withheld_targets=withheld,
            new_classes=self._cohort.classes and self._rows_of_new_classes() >= self._rules.min_count,
        )
        standardised = np.stack([scalings[name].apply(values) for name, values in targets.items()])
        for target, values in enumerate(standardised[:, : self._training_rows] if asked.logistic else ()):
            for column, positive in separation.separating_columns(columns[:, : self._training_rows], values > 0):
                summary.separations.add(target=target, column=column, positive=positive)
        ids = self._cohort.rows.ids.take(self._order)
        return Design(layout, ids, columns, standardised, self._row_sets, summary, encodings, asked.logistic)

    def _screening(self) -> tuple[pb.Screen, Screening]:
        if self._screened is None:
            raise ColonnadeError("a request came out of order; run the job again")
        return self._screened

    def _read(self, numbers: Sequence[int]) -> Iterator[list[tuple[int, Column]]]:
        held = [(number, self._held[number]) for number in numbers if number in self._held]
        for portion in chain([held], self._cohort.rows.offer.portions([n for n in numbers if n not in self._held])):
            yield on_every_core(lambda item: (item[0], item[1].take(self._positions)), portion)

    def _name(self, number: int) -> str:
        """The key of a column, in one of its forms, in the history."""
        return f"{forms.parts_of(number)[1]} {self._cohort.rows.offer.name(number)}"

    @property
    def _label(self) -> tuple[str, str]:
        """The label's key in the history, and the tag of its values."""
        return f"label {self._cohort.label.casefold()}", self._tag_of(self._cohort.labels.values).hex()

    def _label_ranks(self, request: pb.Screen) -> tuple[Ranks, bool]:
        """Where the label is winsorised, and whether an earlier request has settled that."""
        name, tag = self._label
        before = self._history.get(name)
        settled = before.ranks if before and before.tag == tag else None
        low, high = (
            max(rank, self._rules.min_count) if rank > 1 else 1
            for rank in map(max, request.label_ranks, settled or (1, 1))
        )
        return (low, high), settled is not None

    def _record(self, encodings: Mapping[int, Encoding], screening: Screening) -> None:
        name, tag = self._label
        self._history[name] = Modelled(tag, screening.label_ranks, [])
        for number, encoding in encodings.items():
            tag, keys = self._surveyed[number][1].hex(), [term.key for term in encoding.terms]
            self._history[self._name(number)] = Modelled(tag, screening.ranks_of(number), keys)
        if self._ledger:
            self._ledger.record_modelled(self._cohort.rows.sets, self._history)

    def _rows_of_new_classes(self) -> int:
        training, held_out = np.split(self._cohort.labels.values[self._order], [self._training_rows])
        return int(np.count_nonzero(~np.isin(held_out, np.unique(training))))

    def _admit(self, features: Sequence[pb.Feature], encodings: Mapping[int, Encoding]) -> Layout:
        own = [(feature.column, feature.width) for feature in features if feature.site == self._party.site]
        if own != [(number, len(encoding.terms)) for number, encoding in encodings.items()]:
            raise ColonnadeError("a request names other model columns than those that were screened")
        widths = [0] * self._party.sites
        for feature in features:
            widths[feature.site] += feature.width
        asked = {feature.name: feature.width for feature in features}
        if len(asked) < len(features):
            raise ColonnadeError("a request names the same feature twice")
        self._check_cap(asked)
        if self._ledger:
            self._ledger.admit_columns({(f.name, f.tag): f.width for f in features}, self._rules, self._training_rows)
        self._modelled |= asked
        return Layout(self._training_rows, tuple(widths))

    def _check_cap(self, widths: dict[str, int]) -> None:
        if excess := self._rules.excess([*(self._modelled | widths).items()], self._training_rows):
            raise ColonnadeError(f"the job needs {excess}; name fewer with --features")

    def _training_targets(self, logistic: bool, ranks: Ranks) -> Floats:
        """Standardised, one in each row."""
        training = [values[: self._training_rows] for values in self._targets(logistic, ranks)[0].values()]
        return np.stack([Scaling.fit(values).apply(values) for values in training])

    def _targets(self, logistic: bool, ranks: Ranks) -> tuple[dict[str | None, Floats], int]:
        """The label itself, or an indicator for each class; and the number of classes too rare for one.

        Only the training rows are winsorised, so a model is scored against the true label.
        """
        cohort, fewest = self._cohort, self._rules.min_count
        values = cohort.labels.values[self._order]
        training = values[: self._training_rows]
        if ranks != (1, 1) and not (logistic or cohort.labels.names):
            training[:] = np.clip(training, *bounds_of(training, ranks))
        classes, counts = np.unique(training, return_counts=True)
        rare = counts < fewest
        indicators = logistic or bool(cohort.labels.names)
        if logistic and not cohort.classes:
            raise ColonnadeError(f"the label {cohort.label!r} has no classes; use --loss squared, or set --task")
        if not self._rules.varies_enough(training) or (indicators and np.count_nonzero(~rare) < 2):
            raise ColonnadeError(
                f"the label {cohort.label!r} needs two values with {fewest} training rows each, "
                "or a model would show the few rows (min_count); add rows, or merge rare classes"
            )
        if not indicators:
            return {None: values}, 0
        if counts[rare].sum() < fewest:
            # Otherwise these few rows would be what is left when the other classes' products are added up.
            training[np.isin(training, classes[rare])] = classes[counts.argmax()]
        modelled = classes[-1:] if len(classes) == 2 else classes[~rare]
        return {cohort.labels.class_name(value): (values == value) * 1.0 for value in modelled}, int(rare.sum())


def own_features(features: Iterable[pb.Feature], party: PartyIndex) -> list[int]:
    return [feature.column for feature in features if feature.site == party.site]


def _summary(screening: Screening) -> pb.Screened:
    live = screening.live
    return pb.Screened(
        terms=[pb.Screened.Term(number=k, column=column, fixed=screening.fixed[k]) for k, (column, _) in live.items()],
        winsorised=[number for number in screening.encodings if screening.ranks_of(number) != (1, 1)],
        label_ranks=screening.label_ranks,
        fingerprints=b"".join(screening.fingerprints[slot] for slot in live),
    )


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
