"""Both ends of a gRPC connection: pinned mutual TLS, limits, keepalive, and why a call failed."""

import socket
import ssl
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

import grpc
from cryptography import x509
from google.protobuf.message_factory import GetMessageClass

from protocol import service_pb2
from protocol.crypto import certificates
from protocol.errors import ColonnadeError
from protocol.transport.chunks import CHUNK_BYTES
from protocol.transport.proxies import proxy_for
from protocol.transport.roster import Member, Roster

VERSION = 3
"""The protocol's version. Parties can work together if they agree on it, whatever their releases."""
RELEASE = version("colonnade")
HELLO = "hello-bin"
SERVICE = service_pb2.DESCRIPTOR.services_by_name["Coordinator"]

_MESSAGE_BYTES = CHUNK_BYTES + 1024  # A chunk, and the message around it.
_PIECE_BYTES = 1 << 20
# Pings keep an idle link open through firewalls, and show within the sum of these two times that it is dead.
_SECONDS_BETWEEN_PINGS = 5.0
_SECONDS_TO_ANSWER_PING = 20.0


def _shared_options() -> list[tuple[str, int | str]]:
    ping_timeout = round(1000 * _SECONDS_TO_ANSWER_PING)
    return [
        ("grpc.max_receive_message_length", _MESSAGE_BYTES),
        ("grpc.keepalive_time_ms", round(1000 * _SECONDS_BETWEEN_PINGS)),
        ("grpc.keepalive_timeout_ms", ping_timeout),
        ("grpc.http2.ping_timeout_ms", ping_timeout),  # For a frozen peer, whose kernel still acknowledges packets.
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.max_pings_without_data", 0),
    ]


def server_options() -> list[tuple[str, int | str]]:
    return [
        *_shared_options(),
        ("grpc.http2.min_ping_interval_without_data_ms", round(1000 * _SECONDS_BETWEEN_PINGS / 5)),
        ("grpc.server_handshake_timeout_ms", 20_000),
        ("grpc.max_concurrent_streams", 64),
        ("grpc.so_reuseport", 0),  # Otherwise a second coordinator would quietly take half of the calls.
    ]


def _client_options() -> list[tuple[str, int | str]]:
    return [
        *_shared_options(),
        ("grpc.ssl_target_name_override", certificates.TLS_NAME),
        ("grpc.use_local_subchannel_pool", 1),  # A new channel connects at once, without the last one's backoff.
        ("grpc.min_reconnect_backoff_ms", 10_000),  # Despite its name, how long one attempt to connect may take.
        ("grpc.enable_retries", 0),
        # gRPC reads the proxy variables differently from curl, and connects directly if it cannot use the proxy.
        ("grpc.enable_http_proxy", 0),
    ]


def server_credentials(coordinator: Member, in_force: Callable[[], Roster]) -> grpc.ServerCredentials:
    """Accept the certificates of the roster in force. gRPC asks for it, from its own thread, at each new connection."""
    pinned = in_force()

    def configuration() -> grpc.ServerCertificateConfiguration:
        trusted = b"".join(certificates.pem_of(party.certificate) for party in pinned.parties)
        return grpc.ssl_server_certificate_configuration([coordinator.key_pair], trusted)

    def changed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal pinned
        earlier, pinned = pinned, in_force()
        return None if pinned is earlier else configuration()

    fetcher: Any = changed  # gRPC takes None for "no change", which its type stubs leave out.
    return grpc.dynamic_ssl_server_credentials(configuration(), fetcher, require_client_authentication=True)


def dial(member: Member) -> grpc.Channel:
    member.check_dates()
    credentials = grpc.ssl_channel_credentials(
        certificates.pem_of(member.roster.coordinator.certificate), *member.key_pair
    )
    address = member.roster.address
    if not (proxy := proxy_for(address)):
        return grpc.secure_channel(f"dns:///{address}", credentials, _client_options())
    # With grpc.http_proxy instead, gRPC would apply no_proxy again by its own rules, and lose a password with an @.
    tunnel = [("grpc.http_connect_server", str(address))]
    if proxy.authorization:
        tunnel.append(("grpc.http_connect_headers", proxy.authorization.replace(": ", ":")))
    return grpc.secure_channel(f"dns:///{proxy.address}", credentials, [*_client_options(), *tunnel])


def call(channel: grpc.Channel, method: str, request: object, timeout: float | None = None, **hello: Any) -> Any:
    """Call a method of service.proto. Attend's messages stay serialised, since an agent takes and returns bytes."""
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
    """Check whether the connection failed. Any other error is the coordinator's answer, which says what is wrong."""
    codes = grpc.StatusCode
    return error.code() in (codes.UNAVAILABLE, codes.DEADLINE_EXCEEDED, codes.CANCELLED, codes.INTERNAL)


def diagnose(member: Member) -> tuple[bool, str]:
    """Diagnose a failed connection. Return whether a TLS server answers at the address, and the likely cause.

    When TLS rejects a party, gRPC reports only "Socket closed". So this fetches the server's certificate, by the same
    route as the failed call.
    """
    address, proxy = member.roster.address, proxy_for(member.roster.address)
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    try:
        with (
            proxy.tunnel(address, 3)
            if proxy
            else socket.create_connection((address.host, address.port), 3) as connection,
            unchecked.wrap_socket(connection, server_hostname=address.host) as secured,
        ):
            presented = secured.getpeercert(binary_form=True) or b""
    except ColonnadeError as error:
        return False, str(error)
    except (OSError, UnicodeError) as error:
        cause = "no TLS there" if isinstance(error, ssl.SSLError) else getattr(error, "strerror", None) or "no answer"
        return False, (
            f"cannot reach the coordinator at {address}{f' through {proxy}' if proxy else ''} ({cause}); "
            "check that `colonnade serve` runs there, the address in the federation file, and the firewalls"
        )
    if x509.load_der_x509_certificate(presented) != member.roster.coordinator.certificate:
        return True, (
            f"the server at {address} shows a certificate that is not the coordinator's in the federation file; "
            "compare it with the coordinator's operator, and let no proxy open the TLS connection"
        )
    return True, (
        f"the coordinator at {address} turns away the certificate of {member.party}, so it is not listed in the "
        "coordinator's federation file; have its operator add it, or read its log"
    )
