"""The federation file: the coordinator's address, and the certificate and role of each party."""

import ipaddress
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from cryptography import x509

from protocol.crypto import certificates
from protocol.crypto.handshake import Identity, Signers, point_of
from protocol.errors import ColonnadeError
from protocol.host import settings

Role = Literal["coordinator", "site", "analyst"]

MAX_SITES = 64
MAX_NAME = 64

_ADDRESS = re.compile(r"(?:\[(?P<numbers>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+)):(?P<port>\d{1,5})", re.ASCII)


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = _ADDRESS.fullmatch(text.strip())
        if not found or not 0 < int(found["port"]) < 1 << 16:
            raise ColonnadeError(f"{text!r} is not HOST:PORT, such as hub.example.org:7443 or [::1]:7443")
        return cls(found["numbers"] or found["name"], int(found["port"]))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host.casefold() == "localhost"

    def for_listening(self) -> "Address":
        """Return the address to bind.

        A public address may belong to a gateway in front of the server, so the server listens on every interface unless
        the address is a loopback one.
        """
        return self if self.is_loopback else Address("::", self.port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Party:
    name: str
    role: Role
    certificate: x509.Certificate
    public_key: bytes

    def __str__(self) -> str:
        return "the coordinator" if self.role == "coordinator" else f"{self.role} {self.name}"

    def check_dates(self) -> None:
        """Refuse a certificate that is not valid now. A connection can outlive one, so every message is checked."""
        start, end = self.certificate.not_valid_before_utc, self.certificate.not_valid_after_utc
        if datetime.now(UTC) > end:
            raise ColonnadeError(
                f"the certificate of {self} expired on {end:%Y-%m-%d %H:%M} UTC; "
                "make a new one with `colonnade identity`, and give it to every party"
            )
        if datetime.now(UTC) < start:
            raise ColonnadeError(
                f"the certificate of {self} is not valid until {start:%Y-%m-%d %H:%M} UTC; check the machines' clocks"
            )

    def check_role(self, roles: Sequence[Role]) -> None:
        """Refuse a party that has none of the `roles`. The error names the first as the one that was expected."""
        if self.role not in roles:
            role = roles[0]
            raise ColonnadeError(
                f"wrong role: this is the certificate of {self}, which cannot act as "
                f"{'an' if role == 'analyst' else 'a'} {role}; use the {role}'s own key"
            )


@dataclass(frozen=True)
class Roster:
    address: Address
    parties: Sequence[Party]

    @classmethod
    def read(cls, file: str | os.PathLike[str]) -> "Roster":
        # These import pydantic, which is slow, and a simulation imports this module too.
        from protocol.host.schema import validate
        from protocol.transport.roster_schema import FederationKeys

        path, title = Path(file), f"the federation file {file}"
        sections = validate(FederationKeys, settings.read_toml(path, title), title)
        hub = sections["coordinator"]
        if not 1 <= len(sections["sites"]) <= MAX_SITES:
            raise ColonnadeError(f"{title} must list 1 to {MAX_SITES} sites")
        listed: dict[Role, dict[str, str]] = {
            "coordinator": {"coordinator": hub["certificate"]},
            "site": sections["sites"],
            "analyst": sections.get("analysts", {}),
        }
        parties: dict[bytes, Party] = {}
        for role, files in listed.items():
            for name, certificate_file in files.items():
                if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME):
                    raise ColonnadeError(f"in {title}, a name must be 1 to {MAX_NAME} printable characters")
                certificate, key = certificates.read_certificate(path.parent / certificate_file)
                party = Party(name, role, certificate, point_of(key))
                if (other := parties.setdefault(party.public_key, party)) is not party:
                    raise ColonnadeError(f"in {title}, {other} and {party} have the same key; each needs its own")
        return cls(Address.parse(hub["address"]), list(parties.values()))

    def having(self, role: Role) -> dict[str, Party]:
        return {party.name: party for party in self.parties if party.role == role}

    @property
    def coordinator(self) -> Party:
        return self.having("coordinator")["coordinator"]

    @property
    def signers(self) -> Signers:
        return {name: site.public_key for name, site in self.having("site").items()}


@dataclass(frozen=True)
class Member:
    """The party that this process acts as: the federation's roster, the party's entry in it, and its private key."""

    roster: Roster
    party: Party
    identity: Identity

    @classmethod
    def read(cls, federation: str | os.PathLike[str], key: str | os.PathLike[str], *roles: Role) -> "Member":
        """Read the federation file and a private key, and check the key's entry, role and dates.

        TLS gives no reason when it rejects a party, so each party checks these itself before it connects.
        """
        roster, secret = Roster.read(federation), certificates.read_key(Path(key))
        party = next((each for each in roster.parties if each.public_key == point_of(secret.public_key())), None)
        if party is None:
            raise ColonnadeError(
                f"the certificate of the key {key} is not listed in {federation}; add it there, at every party"
            )
        party.check_role(roles or [party.role])
        member = cls(roster, party, Identity(party.name, secret))
        member.check_dates()
        return member

    def check_dates(self) -> None:
        self.party.check_dates()
        self.roster.coordinator.check_dates()

    @property
    def key_pair(self) -> tuple[bytes, bytes]:
        """The private key and the certificate in PEM format, for TLS."""
        return certificates.pem_of_key(self.identity.signing_key), certificates.pem_of(self.party.certificate)
