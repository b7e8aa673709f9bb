"""Keys, and the pseudorandom streams of masks that are drawn from them.

Keys are derived in a hierarchy: session, operation, purpose, and then the site, pair or model. Each stream has a key of
its own, so two masks are the same only if their whole derivation paths are.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from cryptography.hazmat.primitives import hashes, hmac
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from protocol.arrays import Ring, Scalar

Label = str | int | bytes

# The plaintext of every stream. It is long, so that a stream takes few calls. Its pages are never written, so they take
# no memory.
_ZEROS = memoryview(bytes(1 << 24))


def join(*labels: Label) -> bytes:
    """Concatenate with lengths, so that different sequences never give the same bytes."""
    parts = [label if isinstance(label, bytes) else str(label).encode() for label in labels]
    return b"".join(len(part).to_bytes(8) + part for part in parts)


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    @classmethod
    def fresh(cls) -> Self:
        return cls(AESGCM.generate_key(256))

    def derive(self, *labels: Label) -> "Key":
        # HKDF's context is limited in length and its salt is not.
        return Key(HKDF(hashes.SHA256(), 32, salt=join(*labels), info=b"colonnade").derive(self.secret))

    def digest(self, data: bytes) -> bytes:
        mac = hmac.HMAC(self.secret, hashes.SHA256())
        mac.update(data)
        return mac.finalize()

    def stream(self, dtype: type[Scalar], *shape: int, block: int = 0) -> NDArray[Scalar]:
        """Return uniform integers from this key's AES-128-CTR stream, starting `block` blocks of 16 bytes into it."""
        values = np.empty(shape, dtype)
        target = values.reshape(-1).view(np.uint8).data
        cipher = Cipher(algorithms.AES(self.secret[:16]), modes.CTR(block.to_bytes(16))).encryptor()
        for start in range(0, len(target), len(_ZEROS)):
            cipher.update_into(_ZEROS[: len(target) - start], target[start:])
        return values


@dataclass(frozen=True)
class PartyIndex:
    """A site's position among the sorted sites of its session."""

    site: int
    sites: int

    @property
    def first(self) -> bool:
        return self.site == 0

    def cancelling_mask(self, key: Key, length: int) -> Ring:
        """Return this site's mask. The masks of all sites sum to zero, and are otherwise uniform."""
        own, following = (key.derive(site % self.sites) for site in (self.site, self.site + 1))
        return own.stream(np.uint64, length) - following.stream(np.uint64, length)
