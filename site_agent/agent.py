"""A site, as the outside sees it: request bytes in, reply bytes out."""

import logging
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from google.protobuf.message import DecodeError

from protocol import messages_pb2 as pb
from protocol.crypto.handshake import Identity, Signers, signers_among
from protocol.errors import ColonnadeError
from protocol.host import storage
from protocol.transport import chunks
from site_agent.governance import audit
from site_agent.governance.ledger import Ledger
from site_agent.governance.policy import Policy
from site_agent.handlers import HANDLERS
from site_agent.ranking.shards import WorkerPool
from site_agent.session import Session, out_of_order

_log = logging.getLogger(__name__)

_LONGEST_NAME = 1000
_LONGEST_REFUSAL = 4000
_NO_RECORDS = (
    "it cannot keep its audit log, its ledger or its models, so it answers nothing; "
    "its operator should check the disk, and read the site's log"
)


@dataclass(frozen=True)
class OperatorSettings:
    """What the operator has decided. A simulation's one analyst has no name."""

    signers: Signers
    policy: Policy
    analysts: Mapping[str, bytes]
    """Their public keys."""


@dataclass(frozen=True)
class _Answer:
    """A reply, and what the audit log should say of it."""

    data: bytes = b""
    operation: int = 0
    kind: str = ""
    columns: Sequence[str] = ()
    refusal: str = ""
    rows: Mapping[str, int] = field(default_factory=dict)

    def refused(self, error: Exception) -> "_Answer":
        refusal = _explain(error)[:_LONGEST_REFUSAL]
        return replace(self, data=pb.Reply(refusal=refusal).SerializeToString(), refusal=refusal)


class Agent:
    """Each operation number gets one answer, and the numbers must rise, because the masks are derived from them.

    `terms` is called for each job. A deployed site keeps its ledger and its audit log in `state`.
    """

    def __init__(
        self,
        identity: Identity,
        terms: Callable[[], OperatorSettings],
        state: Path | None = None,
        pool: WorkerPool | None = None,
    ) -> None:
        self._identity, self._terms, self._state, self._pool = identity, terms, state, pool
        self._greeting = pb.Greet()
        self._session: Session | None = None
        self._inbox = chunks.Inbox()
        self._last_request, self._last = b"", _Answer()
        chunks.keep_buffers()

    def handle(self, data: bytes) -> bytes:
        """Never raises: a failure is a refusal."""
        try:
            answer = self._receive(data)
        except Exception as error:
            answer = _Answer().refused(error)
        try:
            self._audit(answer)
        except OSError as error:
            answer = answer.refused(error)
        return answer.data

    def _receive(self, data: bytes) -> _Answer:
        request = pb.Request.FromString(data)
        if request.HasField("fetch"):
            return self._piece(request.fetch.offset)
        if request.HasField("chunk"):
            if (whole := self._inbox.add(request.chunk)) is None:
                return _Answer(kind="chunk")
            data, request = whole, pb.Request.FromString(whole)
        if data != self._last_request:
            if _greeting_in(request) is None and request.operation <= self._last.operation:
                raise ColonnadeError(f"operation {request.operation} is past, and its masks may not be used again")
            self._last, self._last_request = self._answer(request), data
        return self._piece(0)

    def _piece(self, offset: int) -> _Answer:
        if offset >= len(self._last.data):
            raise ColonnadeError(
                f"the coordinator asked for byte {offset:,} of a reply of {len(self._last.data):,}; run the job again"
            )
        return replace(self._last, data=chunks.piece_of(self._last.data, offset))

    def _answer(self, request: pb.Request) -> _Answer:
        answer = _Answer(operation=request.operation, kind=request.WhichOneof("body") or "")
        try:
            if (greeting := _greeting_in(request)) is not None:
                self._greet(greeting)
            if answer.kind == "close":
                self._session, self._inbox, reply = None, chunks.Inbox(), pb.Reply(closed=pb.Done())
                if self._pool:
                    self._pool.release()
            elif self._session is None:
                raise ColonnadeError("no job is under way; run the job again")
            elif (handler := HANDLERS.get(answer.kind)) is None:
                raise out_of_order()
            else:
                audited = handler.columns(self._session, request) if self._state else ()
                answer = replace(answer, columns=[name[:_LONGEST_NAME] for name in audited])
                reply = handler(self._session, request)
                if answer.kind == "keep":
                    answer = replace(answer, rows=dict(zip(audit.ROW_SETS, self._session.rows_used, strict=False)))
            reply.operation = request.operation
            return replace(answer, data=reply.SerializeToString())
        except Exception as error:
            return answer.refused(error)

    def _greet(self, request: pb.Greet) -> None:
        job, analyst = request.job[:_LONGEST_NAME], request.analyst[:_LONGEST_NAME]
        self._greeting, self._session = pb.Greet(job=job, analyst=analyst), None
        try:
            terms = self._terms()
        except ColonnadeError as error:
            _log.error("%s", error)
            raise ColonnadeError(
                "its policy or its federation file has a fault; its operator should read its log"
            ) from None
        if analyst not in terms.analysts:
            raise ColonnadeError(
                f"its federation file does not list the analyst {analyst!r}; ask its operator to add the certificate"
            )
        signers = signers_among(terms.signers, request.sites, self._identity.name)
        _log.info("Job %r, for analyst %r", job, analyst)
        ledger = Ledger(self._state, analyst, job) if self._state else None
        self._session = Session(self._identity, signers, terms.policy, ledger, terms.analysts[analyst], self._pool)

    def _audit(self, answer: _Answer) -> None:
        if self._state:
            record = audit.Record(
                time=storage.now(),
                analyst=self._greeting.analyst,
                job=self._greeting.job,
                session=self._session.fingerprint if self._session else "",
                operation=answer.operation,
                kind=answer.kind,
                columns=answer.columns,
                bytes=len(answer.data),
                refusal=answer.refusal,
                sites=sorted(self._session.signers) if self._session and answer.kind == "greet" else (),
                rows=answer.rows,
            )
            audit.append(self._state, record)


def _greeting_in(request: pb.Request) -> pb.Greet | None:
    """A request with a greeting discards the session and its key, so the operation numbers may start again."""
    if request.HasField("locate"):
        return request.locate.greet
    return request.greet if request.HasField("greet") else None


def _explain(error: Exception) -> str:
    """The reason that the other parties are given. Another library's text may quote a cell, so it is never used."""
    match error:
        case storage.StateError() | OSError():
            _log.error("Cannot keep records: %s", error)
            return _NO_RECORDS
        case ColonnadeError():
            _log.info("Refused: %r", str(error)[:_LONGEST_REFUSAL])
            return str(error)
        case DecodeError():
            return "a request could not be read; check that all parties run the same version"
        case MemoryError():
            return "the job does not fit in the site's memory; use fewer columns or rows"
    _log.info("%s at:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return f"a request could not be answered ({type(error).__name__}); please report this"
