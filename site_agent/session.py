"""One job at one site: which request leads to which step, and in what order they may come."""

from typing import TypeVar

import numpy as np

from protocol import ids
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError
from protocol.handshake import Handshake, Identity, Roster
from protocol.keys import Key
from site_agent.alignment import Cohort, OpenSite, SharedRows
from site_agent.design import Designer
from site_agent.labels import Labels
from site_agent.policy import Policy
from site_agent.ranking import Bins
from site_agent.training import Trainer

Stage = TypeVar("Stage")

_OPENING = ("greet", "introduce", "agree", "open", "keep")


class Session:
    def __init__(self, identity: Identity, roster: Roster, policy: Policy) -> None:
        self._name, self._policy = identity.name, policy
        self._handshake = Handshake(identity, roster)
        self._due = list(_OPENING)
        self._key: Key | None = None
        self._site: OpenSite | None = None
        self._rows: SharedRows | None = None
        self._own_labels: Labels | None = None
        self._cohort: Cohort | None = None
        self._bins: Bins | None = None
        self._designer: Designer | None = None
        self._trainer: Trainer | None = None

    def answer(self, request: pb.Request) -> pb.Reply:
        kind = request.WhichOneof("body")
        if self._due[:1] == [kind]:
            reply = self._open(request)
            del self._due[0]
            return reply
        if self._due:
            raise _out_of_order()
        match kind:
            case "share_labels":
                return pb.Reply(labels=self._share_labels(request.share_labels))
            case "adopt_labels" if self._cohort is None:
                return pb.Reply(label_kind=self._adopt_labels(request.adopt_labels))
        return self._compute(request, _reached(self._cohort), _reached(self._key).derive(request.operation))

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
                self._site = OpenSite(self._policy, request.open.label, _reached(self._key).derive("ids"))
                return pb.Reply(opened=self._site.summary)
        self._rows, self._own_labels = _reached(self._site).keep(request.keep)
        digest = self._own_labels.digest(_reached(self._key).derive("labels")) if self._own_labels else b""
        return pb.Reply(kept=pb.Kept(rows=np.bincount(self._rows.sets, minlength=3), label_digest=digest))

    def _share_labels(self, request: pb.ShareLabels) -> pb.Envelopes:
        self._policy.check_label_sharing()
        plain = _reached(self._own_labels).to_bytes()
        return pb.Envelopes(sealed={name: self._handshake.seal(name, "labels", plain) for name in request.recipients})

    def _adopt_labels(self, request: pb.AdoptLabels) -> pb.LabelKind:
        rows, name, labels = _reached(self._rows), _reached(self._site).label, self._own_labels
        if labels is None:
            [(holder, sealed)] = request.labels.sealed.items()
            labels = Labels.from_bytes(self._handshake.unseal(holder, "labels", sealed), len(rows.sets))
        wanted = request.classes if request.HasField("classes") else None
        self._cohort = Cohort(rows, name, labels, labels.are_classes(name, rows.of(pb.TRAINING), wanted))
        self._designer = Designer(self._cohort, self._policy.rules, self._handshake.seat)
        return pb.LabelKind(classes=self._cohort.classes)

    def _compute(self, request: pb.Request, cohort: Cohort, key: Key) -> pb.Reply:
        """`key` belongs to this operation alone."""
        seat = self._handshake.seat
        match request.WhichOneof("body"):
            case "relevance":
                asked = request.relevance
                self._bins = self._bins or Bins(cohort, self._policy.rules, seat.site, asked.bins, asked.corrected)
                return pb.Reply(relevance=self._bins.relevance(asked))
            case "redundancy":
                reply = pb.Reply(pairings=pb.Pairings())
                _reached(self._bins).redundancy(request.redundancy, key, reply.pairings)
                return reply
            case "survey":
                return pb.Reply(widths=_reached(self._designer).survey(request.survey))
            case "encode":
                design = _reached(self._designer).encode(request.encode)
                self._trainer = Trainer(design, ids.uniform(f"rounding at {self._name}", design.ids), seat, key)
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
        raise _out_of_order()


def _reached(stage: Stage | None) -> Stage:
    if stage is None:
        raise _out_of_order()
    return stage


def _out_of_order() -> ColonnadeError:
    return ColonnadeError("a request came out of order; run the job again")
