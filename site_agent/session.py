"""One job at one site: which request leads to which step, and in what order they may come."""

from collections.abc import Iterable
from typing import TypeVar

from protocol import messages_pb2 as pb
from protocol.aggregates import ids
from protocol.crypto.handshake import Handshake, Identity, Signers
from protocol.crypto.keys import Key
from protocol.errors import ColonnadeError
from site_agent.governance.ledger import Ledger
from site_agent.governance.policy import Policy
from site_agent.linear.design import DesignBuilder
from site_agent.linear.models import ModelStore, StoredModel
from site_agent.linear.scoring import Scorer
from site_agent.linear.training import Trainer
from site_agent.ranking.bins import Bins, own_columns
from site_agent.ranking.leaks import leak_shares
from site_agent.ranking.shards import WorkerPool
from site_agent.rows.alignment import Cohort, OpenSite, SharedRows
from site_agent.rows.changes import ChangeCheck
from site_agent.rows.labels import Labels
from site_agent.rows.variants import storage_of

Stage = TypeVar("Stage")

_OPENING = ("greet", "introduce", "agree", "open", "keep")
_WITHOUT_THE_LABEL = "storage", "upload"


class Session:
    def __init__(
        self,
        identity: Identity,
        signers: Signers,
        policy: Policy,
        ledger: Ledger | None,
        recipient: bytes,
        pool: WorkerPool | None,
    ) -> None:
        """`recipient` is the public key of the job's analyst."""
        self._identity, self._policy, self._ledger, self._recipient = identity, policy, ledger, recipient
        self._pool = pool
        self._peers = signers.keys() - {identity.name}
        self._handshake = Handshake(identity, signers)
        self._due = list(_OPENING)
        self._modelled: list[int] = []
        self._key: Key | None = None
        self._site: OpenSite | None = None
        self._rows: SharedRows | None = None
        self._own_labels: Labels | None = None
        self._cohort: Cohort | None = None
        self._changes: ChangeCheck | None = None
        self._bins: Bins | None = None
        self._builder: DesignBuilder | None = None
        self._trainer: Trainer | None = None
        self._scorer: Scorer | None = None

    def answer(self, request: pb.Request) -> pb.Reply:
        kind = request.WhichOneof("body")
        if kind in _OPENING and self._due[:1] == [kind]:
            reply = self._open(request)
            self._due = ["close"] if request.keep.trial else self._due[1:]
            return reply
        if (kind, self._due[:1]) in (("recall", ["open"]), ("predict", ["predict"])):
            return self._predict(request, _reached(self._key))
        if self._due:
            raise _out_of_order()
        match kind:
            case "share_labels":
                return pb.Reply(labels=self._share_labels(request.share_labels))
            case "adopt_labels" if self._cohort is None:
                return pb.Reply(label_kind=self._adopt_labels(request.adopt_labels))
        cohort = _reached(self._cohort)
        if self._changes:
            self._changes.admit(self._names(self._numbers_in(request)))
        return self._compute(request, cohort, _reached(self._key).derive(request.operation))

    @property
    def fingerprint(self) -> str:
        """Tells session keys apart, and is the same at every site."""
        return self._key.derive("fingerprint").secret[:6].hex() if self._key else ""

    def columns_in(self, request: pb.Request) -> list[str]:
        """The site's columns that a request is about, even if it is refused."""
        kind = request.WhichOneof("body")
        label = [self._site.label] if self._site and kind not in _WITHOUT_THE_LABEL else []
        match kind:
            case "open":
                return [request.open.id or self._policy.id, request.open.label]
            case "recall":
                return [request.recall.id or self._policy.id]
            case "predict":
                return self._scorer.columns if self._scorer else []
            case "keep" | "adopt_labels":
                return [self._site.split, *label] if self._site and self._site.split else label
            case "share_labels":
                return label
            case "redundancy" if not request.redundancy.by_class:
                label = []
        numbers = self._numbers_in(request)
        if kind in ("screen", "compare", "omit") and self._builder:
            numbers = [*numbers, *self._builder.modelled_before]
        return [*self._names(numbers), *label]

    def _numbers_in(self, request: pb.Request) -> Iterable[int]:
        site = self._handshake.party.site
        match kind := request.WhichOneof("body"):
            case "relevance" | "survey" | "storage" | "leaks" | "store":
                return list(getattr(request, kind).columns)
            case "redundancy":
                return own_columns(request.redundancy, site)
            case "screen" | "encode":
                return [feature.column for feature in getattr(request, kind).features if feature.site == site]
        return self._modelled

    def _names(self, numbers: Iterable[int]) -> list[str]:
        names = map(self._rows.offer.name, sorted(set(numbers))) if self._rows else ()
        return [*filter(None, dict.fromkeys(names))]

    def _open(self, request: pb.Request) -> pb.Reply:
        match request.WhichOneof("body"):
            case "greet":
                return pb.Reply(offer=self._handshake.offer)
            case "introduce":
                return pb.Reply(secrets=pb.Envelopes(sealed=self._handshake.introduce(request.introduce.offers)))
            case "agree":
                self._key = self._handshake.agree(request.agree.secrets.sealed)
                return pb.Reply(agreed=pb.Done())
            case "open":
                self._site = OpenSite(
                    self._identity.name, self._policy, request.open, _reached(self._key).derive("ids")
                )
                self._site.summary.edition = self._identity.private_tag(self._site.edition)
                return pb.Reply(opened=self._site.summary)
        return pb.Reply(kept=self._keep(request.keep, _reached(self._site)))

    def _keep(self, request: pb.Keep, site: OpenSite) -> pb.Kept:
        given = (self._handshake.unseal(sender, "row sets", each) for sender, each in request.row_sets.sealed.items())
        (rows, unplaced), rules = site.keep(request, next(given, None)), self._policy.rules
        if request.trial:
            rules.check_row_sets(rows.sets.expected_counts, request.holdout, rows.sets.rule)
            reply = pb.Kept(needs_approval=bool(self._ledger and not self._ledger.allows(rows.sets, rules)))
        else:
            if self._ledger:
                self._ledger.admit_rows(rows.sets, rules, site.label)
            rules.check_row_sets(rows.sets.counts, request.holdout, rows.sets.rule)
            reply = pb.Kept(rows=rows.sets.counts, unplaced=unplaced)
            if site.split:  # Only now that they are admitted: the sets of many cutoffs would give each row's date.
                reply.row_sets.CopyFrom(self._sealed(self._peers, "row sets", rows.sets.codes.tobytes()))
        self._rows, self._own_labels = rows, site.labels(rows)
        if self._own_labels:
            reply.label_digest = self._own_labels.digest(_reached(self._key).derive("labels"))
            if not request.trial:
                reply.seed.CopyFrom(self._sealed(self._peers, "seed", rows.seed(self._own_labels).secret))
        return reply

    def _share_labels(self, request: pb.ShareLabels) -> pb.Envelopes:
        self._policy.check_label_sharing()
        return self._sealed({*request.recipients}, "labels", _reached(self._own_labels).to_bytes())

    def _sealed(self, recipients: Iterable[str], purpose: str, plain: bytes) -> pb.Envelopes:
        return pb.Envelopes(sealed={name: self._handshake.seal(name, purpose, plain) for name in recipients})

    def _predict(self, request: pb.Request, key: Key) -> pb.Reply:
        self._due = ["close"]
        if request.HasField("predict"):
            sealed = _reached(self._scorer).predict(request.predict, key.derive(request.operation))
            return pb.Reply(prediction=pb.Vectors(vectors=[sealed]))
        model = ModelStore(self._policy.models).get(request.recall.model)
        if self._identity.name not in model.sites:
            return pb.Reply(recalled=pb.Recalled(sites=model.sites))
        self._scorer = Scorer(model, self._identity.name, self._policy, self._recipient)
        rows = self._scorer.open(request.recall, self._ledger, key.derive("ids"))
        self._due = ["predict"]
        return pb.Reply(recalled=pb.Recalled(sites=model.sites, rows=rows))

    def _adopt_labels(self, request: pb.AdoptLabels) -> pb.LabelKind:
        rows, name, labels = _reached(self._rows), _reached(self._site).label, self._own_labels
        if labels is None:
            [(holder, sealed)] = request.labels.sealed.items()
            labels = Labels.from_bytes(self._handshake.unseal(holder, "labels", sealed), len(rows.ids))
        wanted = request.classes if request.HasField("classes") else None
        seeds = (Key(self._handshake.unseal(sender, "seed", each)) for sender, each in request.seed.sealed.items())
        seed = next(seeds, None) or rows.seed(_reached(self._own_labels))
        cohort = Cohort(rows, name, labels, labels.are_classes(name, rows.of(pb.TRAINING), wanted), seed)
        if self._ledger:
            self._changes = ChangeCheck(self._ledger, cohort, _reached(self._site).edition)
        self._cohort = cohort
        self._builder = DesignBuilder(self._cohort, self._policy, self._handshake.party, self._identity, self._ledger)
        return self._cohort.kind

    def _compute(self, request: pb.Request, cohort: Cohort, key: Key) -> pb.Reply:
        """`key` belongs to this operation alone."""
        party = self._handshake.party
        match request.WhichOneof("body"):
            case "relevance":
                self._bins = self._bins or Bins(
                    cohort, self._policy, _reached(self._site).edition, party.site, request.relevance, self._pool
                )
                return pb.Reply(relevance=self._bins.relevance(request.relevance))
            case "leaks":
                return pb.Reply(leaks=leak_shares(cohort, request.leaks))
            case "redundancy":
                reply = pb.Reply(pairings=pb.Pairings())
                _reached(self._bins).redundancy(request.redundancy, key, reply.pairings)
                return reply
            case "storage":
                return pb.Reply(sizes=pb.Sizes(bytes=cohort.rows.offer.each(storage_of, request.storage.columns)))
            case "survey":
                return pb.Reply(widths=_reached(self._builder).survey(request.survey))
            case "screen":
                self._modelled = list(self._numbers_in(request))
                return pb.Reply(screened=_reached(self._builder).screen(request.screen, key))
            case "compare":
                return pb.Reply(compared=_reached(self._builder).compare(request.compare, key))
            case "omit":
                return pb.Reply(omitted=_reached(self._builder).omit(request.omit))
            case "encode":
                design = _reached(self._builder).encode(request.encode)
                dither = ids.uniform(f"rounding at {self._identity.name}", design.ids)
                self._trainer, self._modelled = (
                    Trainer(design, dither, party, key, self._policy.scratch),
                    list(design.encodings),
                )
                return pb.Reply(encoded=design.summary)
            case "upload":
                return pb.Reply(uploaded=_reached(self._trainer).upload(request.upload))
            case "multiply":
                return pb.Reply(products=_reached(self._trainer).products)
            case "solve":
                return pb.Reply(blocks=_reached(self._trainer).solve(request.solve))
            case "score":
                return pb.Reply(scores=_reached(self._trainer).score(request.score, key))
            case "weigh":
                return pb.Reply(gradients=_reached(self._trainer).weigh(request.weigh, key))
            case "store":
                model = StoredModel.of(request.store, _reached(self._trainer).design, cohort, self._policy.rules)
                ModelStore(self._policy.models).put(model)
                return pb.Reply(stored=pb.Done())
        raise _out_of_order()


def _reached(stage: Stage | None) -> Stage:
    if stage is None:
        raise _out_of_order()
    return stage


def _out_of_order() -> ColonnadeError:
    return ColonnadeError("a request came out of order; run the job again")
