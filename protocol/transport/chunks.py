"""Splits long messages into chunks of bounded length, and reassembles them. Short messages are sent whole."""

from collections.abc import Generator

from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError

CHUNK_BYTES = 8 << 20
MESSAGE_BYTES = (1 << 31) - 1  # The most that protobuf can parse.
_CELLS_PER_REQUEST = 1 << 25  # Twice what a coordinator asks for at once.


def check_demand(vectors: int, rows: int) -> None:
    """Refuse a request that would make a site hold too many vectors of `rows` values in memory at once."""
    if vectors > max(1, _CELLS_PER_REQUEST // rows):
        raise ColonnadeError(
            f"a request for {vectors:,} vectors with a value for each row is too much at once; "
            "check that all parties run the same version"
        )


def keep_buffers() -> None:
    """Make glibc reuse the memory of messages, rather than return it to the system and fault it in each round.

    Freeing one large block raises glibc's mmap and trim thresholds (see mallopt). Other allocators are not affected.
    """
    bytes(31 << 20)


def exchange(request: bytes) -> Generator[bytes, bytes, pb.Reply]:
    """Send one request from the coordinator, and return the whole reply.

    This generator yields each message to send, and must be sent the site's response to it.
    """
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
    """Reassembles a long message. If a chunk is sent again, the chunks that followed it are discarded."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def add(self, chunk: pb.Chunk) -> bytes | None:
        """Add a chunk. Return the whole message if this was the last one, and None otherwise."""
        data = chunk.data  # Each access to the field copies it.
        place, misaligned = divmod(chunk.offset, CHUNK_BYTES)
        whole = 0 < len(data) == min(CHUNK_BYTES, chunk.total - chunk.offset)
        if not whole or misaligned or place > len(self._pieces) or chunk.total > MESSAGE_BYTES:
            raise ColonnadeError("a piece of a long message is out of order or too large; run the job again")
        self._pieces[place:] = [data]
        return b"".join(self._pieces) if chunk.offset + len(data) == chunk.total else None


def piece_of(reply: bytes, offset: int = 0) -> bytes:
    """Return the chunk of a site's reply that starts at `offset`, or the reply itself if it is short."""
    if len(reply) <= CHUNK_BYTES:
        return reply
    return pb.Reply(chunk=_cut(reply, offset)).SerializeToString()


def _cut(message: bytes, offset: int) -> pb.Chunk:
    return pb.Chunk(offset=offset, total=len(message), data=message[offset : offset + CHUNK_BYTES])
