"""Carries messages of any length in pieces of bounded length. Short ones travel as they are."""

from collections.abc import Generator

from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError

CHUNK_BYTES = 8 << 20
MESSAGE_BYTES = (1 << 31) - 1  # The most that protobuf can parse.
_CELLS_PER_REQUEST = 1 << 25  # Twice what a coordinator asks for at once.


def check_demand(vectors: int, rows: int) -> None:
    """Refuse a short request for more row-sized vectors than a site should have to hold at once."""
    if vectors > max(1, _CELLS_PER_REQUEST // rows):
        raise ColonnadeError("a request asks for too much at once; check that all parties run the same version")


def keep_buffers() -> None:
    """Have glibc reuse the memory of messages, rather than hand it back and fault it in again each round.

    Freeing one large block raises its thresholds to that size (see mallopt). Other allocators ignore it.
    """
    bytes(31 << 20)


def exchange(request: bytes) -> Generator[bytes, bytes, pb.Reply]:
    """The coordinator's end: yield what to send, be sent what came back, and return the whole reply."""
    for offset in range(0, len(request), CHUNK_BYTES):
        whole = len(request) <= CHUNK_BYTES
        piece = request if whole else pb.Request(chunk=_cut(request, offset)).SerializeToString()
        reply = pb.Reply.FromString((yield piece))
        if reply.HasField("refusal"):
            return reply
    if not reply.HasField("chunk"):
        return reply
    inbox = Inbox()
    while (message := inbox.add(reply.chunk)) is None:
        fetch = pb.Request(fetch=pb.Fetch(offset=reply.chunk.offset + CHUNK_BYTES))
        reply = pb.Reply.FromString((yield fetch.SerializeToString()))
        if reply.HasField("refusal"):
            return reply
    return pb.Reply.FromString(message)


class Inbox:
    """Puts a long message together. A piece may come again, and then takes the place of those after it too."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def add(self, chunk: pb.Chunk) -> bytes | None:
        """Return the message once its last piece has come."""
        data = chunk.data  # Each look at the field copies it.
        place, astray = divmod(chunk.offset, CHUNK_BYTES)
        whole = 0 < len(data) == min(CHUNK_BYTES, chunk.total - chunk.offset)
        if not whole or astray or place > len(self._pieces) or chunk.total > MESSAGE_BYTES:
            raise ColonnadeError("a piece of a long message is out of order or too large")
        self._pieces[place:] = [data]
        return b"".join(self._pieces) if chunk.offset + len(data) == chunk.total else None


def piece_of(reply: bytes, offset: int = 0) -> bytes:
    """The site's end for replies."""
    if len(reply) <= CHUNK_BYTES:
        return reply
    return pb.Reply(chunk=_cut(reply, offset)).SerializeToString()


def _cut(message: bytes, offset: int) -> pb.Chunk:
    return pb.Chunk(offset=offset, total=len(message), data=message[offset : offset + CHUNK_BYTES])
