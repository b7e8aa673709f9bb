"""Key agreement among the sites, relayed by a coordinator that must not learn the session key.

Each site signs a fresh X25519 key and nonce, then encrypts a fresh secret to every peer. The session key is derived
from all the secrets, the session's sites and the nonces. The coordinator sees only public keys and ciphertexts.

A session may be among any of the sites in a roster. The others play no part in it, so rosters may differ in them.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from protocol import messages_pb2 as pb
from protocol.crypto.keys import Key, Label, PartyIndex, join
from protocol.errors import ColonnadeError

Signers = Mapping[str, bytes]
"""Each site's public signing key, by name. A site gets them from its own roster, never from the coordinator."""

_SIGNATURE = ec.ECDSA(hashes.SHA256())
_NONCE_BYTES = 12
_COMPARE = "compare the federation files and certificates that the parties hold"


def point_of(key: ec.EllipticCurvePublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.X962, serialization.PublicFormat.CompressedPoint)


@dataclass(frozen=True)
class Identity:
    name: str
    signing_key: ec.EllipticCurvePrivateKey

    @classmethod
    def fresh(cls, name: str) -> "Identity":
        return cls(name, ec.generate_private_key(ec.SECP256R1()))

    @property
    def public_key(self) -> bytes:
        return point_of(self.signing_key.public_key())

    def private_tag(self, *labels: Label) -> bytes:
        """Return a keyed hash of the labels. It is the same in every session, and no other party can compute it."""
        return Key(self.signing_key.private_numbers().private_value.to_bytes(32)).derive("tag", *labels).secret


def signers_among(roster: Signers, sites: Collection[str], own_name: str) -> Signers:
    """Return the keys of a session's sites. The coordinator names the sites, but only the roster can vouch for them."""
    if own_name not in sites:
        raise ColonnadeError("it was asked to join a session that leaves it out; check that all run the same version")
    if strangers := sorted(set(sites) - set(roster)):
        known = ",".join(sorted(set(sites) & set(roster)))
        raise ColonnadeError(
            f"its federation file does not list the site {strangers[0][:64]!r}; ask its operator to add the "
            f"certificate, or leave that site out with --only {known}"
        )
    return {name: roster[name] for name in sites}


class Handshake:
    """One site's side of the key agreement. It sends `offer`, then calls `introduce`, and then `agree`.

    `roster` holds the sites of this session and no others. Every signature covers it, so all must be told the same.
    """

    def __init__(self, identity: Identity, roster: Signers) -> None:
        self._name = identity.name
        self._roster = dict(sorted(roster.items()))
        self._exchange_key = X25519PrivateKey.generate()
        self._secret = Key.fresh().secret
        self._channels: dict[str, Key] = {}
        self._transcript = b""
        self.party = PartyIndex(list(self._roster).index(identity.name), len(roster))
        self.offer = pb.Offer(exchange_key=self._exchange_key.public_key().public_bytes_raw(), nonce=Key.fresh().secret)
        self.offer.signature = identity.signing_key.sign(self._signed_bytes(self._name, self.offer), _SIGNATURE)

    def introduce(self, offers: Mapping[str, pb.Offer]) -> dict[str, bytes]:
        """Check every offer against the roster, and seal this site's secret to each peer."""
        if mismatched := sorted(set(offers) ^ set(self._roster)):
            fault = "made an offer but is not in the session" if mismatched[0] in offers else "made no offer"
            raise ColonnadeError(
                f"site {mismatched[0][:64]!r} {fault}, so the sites cannot agree on a key; run the job again"
            )
        if offers[self._name] != self.offer:
            raise ColonnadeError(
                "the key that it offered was altered on its way through the coordinator; run the job again"
            )
        claims = {name: self._signed_bytes(name, offers[name]) for name in self._roster}
        for name, claim in claims.items():
            signer = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), self._roster[name])
            try:
                signer.verify(offers[name].signature, claim, _SIGNATURE)
            except InvalidSignature:
                raise ColonnadeError(f"site {name} has another key or roster than it expects; {_COMPARE}") from None
        self._transcript = join(*claims.values())
        for name in self._roster.keys() - {self._name}:
            shared = self._exchange_key.exchange(X25519PublicKey.from_public_bytes(offers[name].exchange_key))
            self._channels[name] = Key(shared).derive(self._transcript)
        return {peer: self.seal(peer, "secret", self._secret) for peer in self._channels}

    def agree(self, sealed: Mapping[str, bytes]) -> Key:
        """Decrypt every peer's secret, and derive the session key."""
        secrets = [
            self._secret if name == self._name else self.unseal(name, "secret", sealed.get(name, b""))
            for name in self._roster
        ]
        return Key(join(*secrets)).derive("session", self._transcript)

    def seal(self, recipient: str, purpose: str, plain: bytes) -> bytes:
        nonce = Key.fresh().secret[:_NONCE_BYTES]
        return nonce + self._cipher(recipient).encrypt(nonce, plain, join(self._name, purpose))

    def unseal(self, sender: str, purpose: str, sealed: bytes) -> bytes:
        nonce, ciphertext = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
        try:
            return self._cipher(sender).decrypt(nonce, ciphertext, join(sender, purpose))
        except (InvalidTag, ValueError):
            raise ColonnadeError(f"a sealed message from {sender} was altered; run the job again") from None

    def _cipher(self, peer: str) -> AESGCM:
        if peer not in self._channels:
            raise ColonnadeError(f"{peer} is not a peer in this session")
        return AESGCM(self._channels[peer].secret)

    def _signed_bytes(self, name: str, offer: pb.Offer) -> bytes:
        roster = (join(*entry) for entry in self._roster.items())
        return join("colonnade offer", name, offer.exchange_key, offer.nonce, *roster)
