"""Both ends of a gRPC connection: pinned mutual TLS, limits, keepalive, and why a call failed."""

import os
import ssl
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import grpc
from cryptography import x509
from google.protobuf.message_factory import GetMessageClass

from protocol import certificates, service_pb2
from protocol.chunks import CHUNK_BYTES
from protocol.roster import Address, Member

VERSION = 2
"""Of the protocol. Parties work together if they agree on it, whatever their releases."""
RELEASE = version("colonnade")
HELLO = "hello-bin"
SERVICE = service_pb2.DESCRIPTOR.services_by_name["Coordinator"]

_MESSAGE_BYTES = CHUNK_BYTES + 1024  # With its envelope.
_PIECE_BYTES = 1 << 20
_OPTIONS = [
    ("grpc.max_receive_message_length", _MESSAGE_BYTES),
    # Pings keep an idle link open through firewalls, and show within 25 s that it is dead.
    ("grpc.keepalive_time_ms", 5_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),  # For a frozen peer, whose kernel still acknowledges packets.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
SERVER_OPTIONS = [
    *_OPTIONS,
    ("grpc.http2.min_ping_interval_without_data_ms", 1_000),
    ("grpc.server_handshake_timeout_ms", 20_000),
    ("grpc.max_concurrent_streams", 64),
    ("grpc.so_reuseport", 0),  # Otherwise a second coordinator would quietly take half of the calls.
]
_CLIENT_OPTIONS = [
    *_OPTIONS,
    ("grpc.ssl_target_name_override", certificates.TLS_NAME),
    ("grpc.use_local_subchannel_pool", 1),  # A new channel dials at once, whatever befell the last.
    ("grpc.min_reconnect_backoff_ms", 10_000),  # Despite its name, how long one attempt to connect may take.
    ("grpc.enable_retries", 0),
]


def server_credentials(coordinator: Member) -> grpc.ServerCredentials:
    pinned = b"".join(certificates.pem_of(party.certificate) for party in coordinator.roster.parties)
    return grpc.ssl_server_credentials([coordinator.key_pair], pinned, require_client_auth=True)


def dial(member: Member) -> grpc.Channel:
    member.check_dates()
    credentials = grpc.ssl_channel_credentials(
        certificates.pem_of(member.roster.coordinator.certificate), *member.key_pair
    )
    proxying = "grpc.enable_http_proxy", int(_proxy_variable(member.roster.address) is not None)
    return grpc.secure_channel(f"dns:///{member.roster.address}", credentials, [*_CLIENT_OPTIONS, proxying])


def _proxy_variable(address: Address) -> str | None:
    """The one that gRPC takes a proxy from, unless no_proxy exempts the address."""
    named = (name for name in ("grpc_proxy", "https_proxy", "http_proxy") if os.environ.get(name))
    return None if address.is_loopback else next(named, None)


def call(channel: grpc.Channel, method: str, request: object, timeout: float | None = None, **hello: Any) -> Any:
    """Call a method of service.proto. Attend passes bytes through, since those are what an agent takes and gives."""
    described = SERVICE.methods_by_name[method]
    shape = ("stream" if many else "unary" for many in (described.client_streaming, described.server_streaming))
    sent, received = GetMessageClass(described.input_type), GetMessageClass(described.output_type)
    codecs = () if method == "Attend" else (sent.SerializeToString, received.FromString)
    stub = getattr(channel, "_".join(shape))(f"/{SERVICE.full_name}/{method}", *codecs)
    return stub(request, timeout=timeout, metadata=greeting(**hello))


def greeting(**more: Any) -> list[tuple[str, bytes]]:
    return [(HELLO, service_pb2.Hello(protocol=VERSION, release=RELEASE, **more).SerializeToString())]


def pieces(document: bytes) -> Iterator[service_pb2.Piece]:
    for start in range(0, len(document), _PIECE_BYTES):
        yield service_pb2.Piece(data=document[start : start + _PIECE_BYTES])


def is_link_failure(error: grpc.RpcError) -> bool:
    """As opposed to an answer from the coordinator, which says what is wrong."""
    codes = grpc.StatusCode
    return error.code() in (codes.UNAVAILABLE, codes.DEADLINE_EXCEEDED, codes.CANCELLED, codes.INTERNAL)


def diagnose(member: Member) -> tuple[bool, str]:
    """After a link failure: whether anything speaks TLS at the coordinator's address, and the likely cause.

    gRPC tells a party that TLS turned away only "Socket closed", so this asks for the server's certificate.
    """
    listening, cause = _probe(member)
    if variable := _proxy_variable(member.roster.address):
        return listening, f"calls fail by way of the proxy in {variable}, so check that and no_proxy; or else {cause}"
    return listening, cause


def _probe(member: Member) -> tuple[bool, str]:
    address = member.roster.address
    try:
        shown = ssl.get_server_certificate((address.host, address.port), timeout=3)
    except (OSError, UnicodeError) as error:
        cause = "no TLS there" if isinstance(error, ssl.SSLError) else getattr(error, "strerror", None) or "no answer"
        return False, (
            f"cannot reach the coordinator at {address} ({cause}); "
            "check that `colonnade serve` runs there, the address in the federation file, and the firewalls"
        )
    if x509.load_pem_x509_certificate(shown.encode()) != member.roster.coordinator.certificate:
        return True, (
            f"the server at {address} shows a certificate that is not the coordinator's in the federation file; "
            "compare it with the coordinator's operator, and let no proxy open the TLS connection"
        )
    return True, (
        f"the coordinator at {address} turns away the certificate of {member.party}, so it is not listed in the "
        "coordinator's federation file; have its operator add it and restart"
    )
