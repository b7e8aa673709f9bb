"""Computes scores for new rows, when each site knows only its own part of every score.

Each site masks its part and encrypts it to the recipient's public key. The masks cancel in the sum over the model's
sites. The recipient learns the IDs and the sums. The coordinator, which relays the parts, learns only their size.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric import ec

from protocol import messages_pb2 as pb
from protocol.arrays import Floats, Ring, unpack
from protocol.crypto.keys import Key, PartyIndex, join
from protocol.errors import ColonnadeError

MAX_SCORES = 20_000_000
"""The limit on rows times targets, since every part passes through the coordinator's memory."""

FURTHEST = 2.0**56
"""The limit on the absolute value of a site's part, which leaves room to add up 64 parts."""

_SUITE = hpke.Suite(hpke.KEM.P256, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_IDS = pa.schema({"id": pa.large_string()})


def encode(key: Key, party: PartyIndex, scores: Floats) -> bytes:
    """Mask one site's part. It uses 64.64 fixed point, so that an outlier fits as well as an ordinary score."""
    scores = scores.ravel()
    whole = np.floor(scores)
    fraction = np.minimum(scores - whole, np.nextafter(1, 0)) * 2.0**64
    plain = np.stack([whole.astype(np.int64).view(np.uint64), fraction.astype(np.uint64)])
    own, following = (key.derive(k % party.sites).stream(np.uint64, *plain.shape) for k in (party.site, party.site + 1))
    return reduce(_add, [plain, own, ~following, np.array([[0], [1]], np.uint64)]).tobytes()  # −m is ~m + 1.


def decode(parts: Sequence[bytes]) -> Floats:
    whole, fraction = reduce(_add, (unpack(part, np.uint64, 2, len(parts[0]) // 16) for part in parts))
    return whole.view(np.int64) + fraction / 2.0**64


def _add(left: Ring, right: Ring) -> Ring:
    """Add modulo 2¹²⁸. The high words are in the first row, and the low words in the second."""
    total = left + right
    total[0] += total[1] < left[1]
    return total


def pack_ids(ids: pa.Array) -> bytes:
    return pa.record_batch([ids], _IDS).serialize().to_pybytes()


def unpack_ids(data: bytes) -> pa.Array:
    batch = pa.ipc.read_record_batch(pa.py_buffer(data), _IDS)
    batch.validate(full=True)
    return batch["id"]


def seal(part: pb.Part, recipient: bytes, model: str, site: str) -> bytes:
    public_key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), recipient)
    return _SUITE.encrypt(part.SerializeToString(), public_key, join("colonnade prediction", model, site))


def unseal(sealed: bytes, recipient: ec.EllipticCurvePrivateKey, model: str, site: str) -> pb.Part:
    try:
        return pb.Part.FromString(_SUITE.decrypt(sealed, recipient, join("colonnade prediction", model, site)))
    except InvalidTag:
        raise ColonnadeError(
            f"site {site} sealed its scores to another key than yours; give it your current certificate"
        ) from None
