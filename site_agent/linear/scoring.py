"""A site's part in prediction: the one output that is tied to rows, so it needs its operator's approval."""

import hashlib
from dataclasses import replace

import numpy as np

from optimizer.linear import scaling
from protocol import messages_pb2 as pb
from protocol.aggregates import predictions
from protocol.arrays import Indices
from protocol.crypto.keys import Key, PartyIndex
from protocol.errors import ColonnadeError
from site_agent.governance.entries import Release
from site_agent.governance.ledger import Ledger
from site_agent.governance.policy import Policy
from site_agent.linear.models import ModelStore, StoredFeature, StoredModel
from site_agent.reading.cells import Column, Text, format_of, is_missing, parse
from site_agent.reading.words import nullify_missing
from site_agent.rows.alignment import HashedIds, open_data, places_of


class Scorer:
    """The steps are `open` and `predict`."""

    def __init__(self, model: StoredModel, site: str, policy: Policy, recipient: bytes) -> None:
        self._model, self._site, self._policy, self._recipient = model, site, policy, recipient
        self.columns = list(dict.fromkeys(feature.column for feature in model.features if not feature.absence))

    def open(self, request: pb.Recall, ledger: Ledger | None, key: Key) -> pb.Opened:
        model, policy = self._model, self._policy
        if request.HasField("id"):
            policy.check_id(request.id)
        if withdrawn := set(self.columns) - set(policy.offered(self.columns)):
            raise ColonnadeError(f"the policy no longer offers {min(withdrawn)!r} (columns); train a model without it")
        if ledger:
            release = Release(ModelStore(policy.models).digest(model.name), hashlib.sha256(self._recipient).hexdigest())
            ledger.admit_release(release, model.name, self._consequences())
        text = [feature.column for feature in model.features if feature.encoding.categories]
        parsing = replace(policy.parsing, text=[*policy.parsing.text, *text])
        data = policy.new_rows or policy.data
        self._table = table = open_data(replace(policy, parsing=parsing, data=data, loaded=None))
        if lacking := [name for name in self.columns if table.find(name) is None]:
            raise ColonnadeError(f"the rows to score lack the model's column {lacking[0]!r}; add it, even if empty")
        self._hashed_ids = HashedIds(table, policy, key)
        return self._hashed_ids.summary

    def predict(self, request: pb.Predict, key: Key) -> bytes:
        model, (positions, ids, ranks) = self._model, self._hashed_ids.keep(request.shared)
        if request.rows * len(model.intercepts) > predictions.MAX_SCORES:
            raise ColonnadeError(f"rows times classes are above the limit of {predictions.MAX_SCORES:,}; score fewer")
        places, leads = (
            places_of(request.places, ranks, request.rows),
            self._site == (model.population or model.sites[0]),
        )
        if len(places) < request.rows and (leads or not model.population):
            raise ColonnadeError("the coordinator asked to score rows that the model's population lacks")
        # A row that the site does not know takes the mean of each column, which adds nothing to its score.
        scores = np.repeat(np.array(model.intercepts)[:, None], request.rows, axis=1)
        own, weights, counts = np.zeros((len(scores), len(places))), iter(np.transpose(model.coefficients)), {}
        for feature in model.features:
            if feature.absence:
                absent = np.ones(request.rows)
                absent[places] = 0
                scores += next(weights)[:, None] * next(feature.encoding.apply(absent))
                continue
            column = self._read(feature, positions)
            for values in feature.encoding.apply(column):
                own += next(weights)[:, None] * values
                if abs(values).max(initial=0) >= scaling.FURTHEST or abs(own).max(initial=0) >= predictions.FURTHEST:
                    raise ColonnadeError(
                        f"column {feature.column!r} has values too far beyond its training rows to score; "
                        "if they stand for a missing value, leave them empty"
                    )
            categories = feature.encoding.categories
            unseen = categories.unseen(column) if categories and isinstance(column, Text) else 0
            counts[f"{self._site}.{feature.column}"] = int(is_missing(column).sum()), unseen
        scores[:, places] += own
        if len(ids) < self._policy.rules.min_rows and counts:  # By feature, they would describe those few rows.
            missing, unseen = map(sum, zip(*counts.values(), strict=True))
            counts = {self._site: (missing, unseen)}

        party, part = PartyIndex(model.sites.index(self._site), len(model.sites)), pb.Part()
        if leads:
            part = pb.Part(label=model.label, classes=model.classes, loss=model.loss, exponent=model.exponent)
            part.ids = predictions.pack_ids(ids.take(np.argsort(places)))
            part.id_columns.extend(
                [self._policy.id] if self._table.find(self._policy.id) else self._policy.id.split(",")
            )
        part.scores = predictions.encode(key.derive("prediction", model.name), party, scores)
        part.counts.extend(
            pb.Part.Counts(feature=name, missing=n[0], unseen=n[1]) for name, n in counts.items() if any(n)
        )
        return predictions.seal(part, self._recipient, model.name, self._site)

    def _read(self, feature: StoredFeature, positions: Indices) -> Column:
        """Read a column as the kind that it was in training, whatever these few cells look like."""
        table, name = self._table, self._table.find(feature.column) or feature.column
        [cells], parsing = table.load([name]), replace(table.parsing, text=[name])
        if feature.encoding.categories:
            return parse(name, cells, parsing)[positions]
        dated, decimal, day_first = format_of(cells, parsing)
        given = self._policy.parsing
        orders = (each for each in (given.day_first, day_first, feature.day_first) if each is not None)
        decimal = given.decimal or decimal or feature.decimal or parsing.decimal
        column = parse(name, cells, replace(parsing, text=[], decimal=decimal, day_first=next(orders, None)))[positions]
        if not isinstance(column, Text) and dated != feature.dated and not np.isnan(column).all():
            then, now = ("dates", "numbers") if feature.dated else ("numbers", "dates")
            raise ColonnadeError(f"column {name!r} held {then} in training, and now holds {now}; export it as before")
        if isinstance(column, Text):
            if nullify_missing(column.names, parsing).null_count < len(column.names):
                raise ColonnadeError(
                    f"column {name!r} held numbers or dates in training, and now holds words; "
                    "correct them, or list them under missing = [...] in the policy"
                )
            return np.full(len(positions), np.nan)
        return feature.rounding.apply(column) if feature.rounding else column

    def _consequences(self) -> str:
        model = self._model
        others = [site for site in model.sites if site != self._site]
        company = f"Each score also holds a part from {', '.join(others)}" if others else "No other site has a part"
        weights = iter(np.abs(model.coefficients).max(axis=0) if model.features else ())
        largest = dict.fromkeys((feature.column for feature in model.features), 0.0)
        for feature in model.features:
            largest[feature.column] = max(largest[feature.column], *(next(weights) for _ in feature.encoding.terms))
        columns = ", ".join(f"{name} ({weight:.2g})" for name, weight in largest.items()) or "none"
        return (
            f"It predicts {model.label!r}. Your columns in it, with their largest weights: {columns}. {company}. "
            "The analyst gets the IDs too, for any rows that you offer from now on, and can often tell from a score "
            "whether you know that person. Where one column carries most of "
            "the weight, or the analyst has the others or a model much like this one, the scores show that column."
        )
