"""A party's key and self-signed certificate. The key signs for TLS and, at a site, for the handshake."""

import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from protocol.crypto.handshake import Identity
from protocol.errors import ColonnadeError
from protocol.host.settings import read_small

TLS_NAME = "party.colonnade.invalid"
"""The host name in every certificate. The whole certificate is pinned, so it need not name the real address."""

_CLOCK_SKEW = timedelta(days=1)
_REMEDY = "make one with `colonnade identity`"


def issue(identity: Identity, expiry: datetime) -> x509.Certificate:
    # TLS looks a pinned certificate up by its subject, so two parties that chose one name must still differ.
    parts = {NameOID.COMMON_NAME: identity.name, NameOID.SERIAL_NUMBER: secrets.token_hex(8)}
    subject = x509.Name([x509.NameAttribute(kind, value) for kind, value in parts.items()])
    # Without key_cert_sign, a listed party cannot vouch for a certificate in another's name.
    usage = x509.KeyUsage(True, *[False] * 8)
    roles = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    return (
        x509.CertificateBuilder(subject, subject, identity.signing_key.public_key(), x509.random_serial_number())
        .not_valid_before(min(datetime.now(UTC), expiry) - _CLOCK_SKEW)
        .not_valid_after(expiry)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(roles, critical=False)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(TLS_NAME)]), critical=False)
        .sign(identity.signing_key, hashes.SHA256())
    )


def pem_of(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.PEM)


def pem_of_key(key: ec.EllipticCurvePrivateKey) -> bytes:
    form = serialization.PrivateFormat.PKCS8
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())


def fingerprint(certificate: x509.Certificate) -> str:
    """Return the certificate's SHA-256 hash, in groups that two people can read to each other."""
    return certificate.fingerprint(hashes.SHA256()).hex(" ", 4)


def read_certificate(path: Path) -> tuple[x509.Certificate, ec.EllipticCurvePublicKey]:
    try:
        certificate = x509.load_pem_x509_certificate(read_small(path, f"the certificate {path}"))
        key = certificate.public_key()
    except (ValueError, UnsupportedAlgorithm):
        raise ColonnadeError(f"{path} is not a certificate; name the party's .crt file, or {_REMEDY}") from None
    if not isinstance(key, ec.EllipticCurvePublicKey) or not isinstance(key.curve, ec.SECP256R1):
        raise ColonnadeError(f"{path} does not hold a P-256 key; {_REMEDY}")
    return certificate, key


def read_key(path: Path) -> ec.EllipticCurvePrivateKey:
    try:
        key = serialization.load_pem_private_key(read_small(path, f"the key {path}"), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise ColonnadeError(f"{path} is not a party's private key; name your .key file, or {_REMEDY}")
    return key
