"""A site, as the outside sees it: request bytes in, reply bytes out."""

import logging

from google.protobuf.message import DecodeError

from protocol import chunks
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError
from protocol.handshake import Identity, Roster
from site_agent.policy import Policy
from site_agent.session import Session

_log = logging.getLogger(__name__)


class Agent:
    """Masks are bound to the operation number, so each number gets one answer, and numbers only rise."""

    def __init__(self, identity: Identity, roster: Roster, policy: Policy) -> None:
        self._identity, self._roster, self._policy = identity, roster, policy
        self._session: Session | None = None
        self._inbox = chunks.Inbox()
        self._operation = 0
        self._last_request = self._last_reply = b""
        chunks.keep_buffers()

    def handle(self, data: bytes) -> bytes:
        """Never raises: a failure is a refusal."""
        try:
            return self._receive(data)
        except ColonnadeError as error:
            refusal = str(error)
        except DecodeError:
            refusal = "a request could not be read; check that all parties run the same version"
        except MemoryError:
            refusal = "the job does not fit in the site's memory; use fewer columns or rows"
        except Exception as error:
            # Another library's text may quote a cell, so only the kind of error leaves the site.
            _log.debug("A request failed", exc_info=True)
            refusal = f"a request could not be answered ({type(error).__name__}); please report this"
        return pb.Reply(refusal=refusal).SerializeToString()

    def _receive(self, data: bytes) -> bytes:
        request = pb.Request.FromString(data)
        if request.HasField("fetch"):
            return chunks.piece_of(self._last_reply, request.fetch.offset)
        if request.HasField("chunk"):
            if (whole := self._inbox.add(request.chunk)) is None:
                return b""
            data, request = whole, pb.Request.FromString(whole)
        if not data or data != self._last_request:
            self._last_reply, self._last_request = self._answer(request).SerializeToString(), data
        return chunks.piece_of(self._last_reply)

    def _answer(self, request: pb.Request) -> pb.Reply:
        if request.HasField("greet"):
            self._session = Session(self._identity, self._roster, self._policy)
        elif self._session is None:
            raise ColonnadeError("no job is under way; run the job again")
        elif request.operation <= self._operation:
            raise ColonnadeError(f"operation {request.operation} is past, and its masks may not be used again")
        self._operation = request.operation
        return self._session.answer(request)
