"""Writes a party's key and certificate."""

import os
import re
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509

from coordinator.api.signatures import public
from protocol.crypto import certificates
from protocol.crypto.handshake import Identity
from protocol.errors import ColonnadeError
from protocol.host import storage
from protocol.transport.roster import MAX_NAME


@public()
def create_identity(name: str, out: str | os.PathLike[str], days: float = 730) -> tuple[Path, Path, x509.Certificate]:
    """Write a new private key and its certificate, as NAME.key and NAME.crt.

    Either both files are written or neither is, and an existing file is never replaced.

    Parameters
    ----------
    name : str
        The party's name, such as "bank".
    out : path
        The folder for the two files.
    days : float
        The number of days for which the certificate is valid.

    Returns
    -------
    tuple of (Path, Path, Certificate)
        The key's file, the certificate's file, and the certificate.
    """
    if not re.fullmatch(r"\w[\w.-]*", name) or len(name.encode()) > MAX_NAME:
        raise ColonnadeError(f"{name!r} cannot name a file; use up to {MAX_NAME} letters, digits, - and _")
    folder, identity = Path(out), Identity.fresh(name)
    certificate = certificates.issue(identity, datetime.now(UTC) + timedelta(days))
    key_file, certificate_file = folder / f"{name}.key", folder / f"{name}.crt"
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as undo:
        for path, data, opener in (
            (key_file, certificates.pem_of_key(identity.signing_key), storage.private),
            (certificate_file, certificates.pem_of(certificate), None),
        ):
            try:
                with open(path, "xb", opener=opener) as file:
                    undo.callback(path.unlink)
                    file.write(data)
            except FileExistsError:
                raise ColonnadeError(f"{path} already exists, and is never overwritten; choose another --out") from None
        undo.pop_all()
    return key_file, certificate_file, certificate
