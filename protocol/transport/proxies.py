"""Finds the HTTP proxy that the environment variables set for an address, by curl's rules.

No error message quotes a variable's value, since that may hold a password.
"""

import base64
import ipaddress
import os
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse
from urllib.parse import unquote_to_bytes, urlsplit

from protocol.errors import ColonnadeError
from protocol.transport.roster import Address

# In order of precedence. The first of each list is gRPC's own.
_PROXIES = ["grpc_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]
_EXEMPTIONS = ["no_grpc_proxy", "no_proxy", "NO_PROXY"]
_DEFAULT_PORT = 1080


@dataclass(frozen=True)
class Proxy:
    variable: str
    address: Address
    authorization: str = field(repr=False)
    """The Proxy-Authorization header line, or "" if there are no credentials."""

    @classmethod
    def parse(cls, variable: str, text: str) -> "Proxy":
        try:
            url = urlsplit(text if "://" in text else f"http://{text}")
            host, port = url.hostname or "", _DEFAULT_PORT if url.port is None else url.port
            address = Address.parse(str(Address(host, port)))
            if "@" in url.path + url.query + url.fragment:  # What looks like the host is part of the credentials.
                raise ValueError
        except (ValueError, ColonnadeError):
            raise ColonnadeError(
                f"{variable} is not [http://][USER:PASSWORD@]HOST[:PORT]; correct it, and percent-encode any "
                "punctuation in the password"
            ) from None
        if url.scheme != "http":
            raise ColonnadeError(
                f"{variable} names a kind of proxy that gRPC cannot use, such as https:// or socks5://; "
                "name an http:// proxy in https_proxy, or list the coordinator's host in no_proxy"
            )
        if url.username is None:
            return cls(variable, address, "")
        credentials = unquote_to_bytes(os.fsencode(f"{url.username}:{url.password or ''}"))
        return cls(variable, address, f"Proxy-Authorization: Basic {base64.b64encode(credentials).decode()}")

    def tunnel(self, target: Address, timeout: float) -> socket.socket:
        """Open a connection to `target` through the proxy, or raise an error that says why that failed."""
        lines = [f"CONNECT {target} HTTP/1.0", f"Host: {target}", self.authorization]
        try:
            with socket.create_connection((self.address.host, self.address.port), timeout) as connection:
                connection.sendall("\r\n".join(filter(None, lines)).encode() + b"\r\n\r\n")
                with HTTPResponse(connection, method="CONNECT") as response:
                    response.begin()
                if response.status // 100 == 2:
                    return connection.dup()
        except (OSError, UnicodeError, HTTPException) as error:
            cause = getattr(error, "strerror", None) or "no answer in HTTP"
            raise ColonnadeError(
                f"{self} opens no tunnel to the coordinator at {target} ({cause}); "
                "check that variable, or list the coordinator's host in no_proxy"
            ) from None
        if response.status == 407:
            raise ColonnadeError(
                f"{self} wants other credentials (HTTP 407); give them there as USER:PASSWORD@ (Basic authentication)"
            )
        raise ColonnadeError(
            f"{self} opens no tunnel to the coordinator at {target} (HTTP {response.status}); check that "
            "`colonnade serve` runs there and that the proxy allows the port, or list the host in no_proxy"
        )

    def __str__(self) -> str:
        return f"the proxy at {self.address} ({self.variable})"


def proxy_for(address: Address) -> Proxy | None:
    """Return the proxy for an address, or None to connect directly. An unusable proxy is an error, never bypassed."""
    # gRPC falls back on http_proxy, and takes an empty grpc_proxy for "no proxy".
    variable = _first_set(_PROXIES if "https_proxy" in os.environ else [*_PROXIES, "http_proxy"])
    if not variable or os.environ.get("grpc_proxy") == "" or address.is_loopback:  # noqa: SIM112
        return None
    if (exemptions := _first_set(_EXEMPTIONS)) and _is_exempt(address.host, os.environ[exemptions]):
        return None
    return Proxy.parse(variable, os.environ[variable].strip())


def _first_set(variables: list[str]) -> str | None:
    return next((name for name in variables if os.environ.get(name, "").strip()), None)


def _is_exempt(host: str, listed: str) -> bool:
    """Check a host against a no_proxy list, in which a name covers its subdomains and a network its addresses.

    Names are not resolved.
    """
    entries = listed.lower().replace(",", " ").split()
    if entries == ["*"]:
        return True
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return any(f".{host.lower().rstrip('.')}".endswith(f".{entry.strip('.')}") for entry in entries)
    for entry in entries:
        with suppress(ValueError):
            if number in ipaddress.ip_network(entry, strict=False):
                return True
    return False
