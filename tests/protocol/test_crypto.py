"""Key agreement, sealed envelopes, random streams, permutations and ring arithmetic."""

from collections import Counter

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from scipy.stats import chisquare

from protocol.crypto import ring, shuffles
from protocol.crypto.handshake import Handshake, Identity, signers_among
from protocol.crypto.keys import Key
from protocol.errors import ColonnadeError

KEY = Key(bytes(range(32)))


def handshakes(*names):
    identities = [Identity.fresh(name) for name in names]
    roster = {identity.name: identity.public_key for identity in identities}
    return roster, {identity.name: Handshake(identity, roster) for identity in identities}


def agree(sites):
    sent = {name: site.introduce({name: site.offer for name, site in sites.items()}) for name, site in sites.items()}
    return [site.agree({peer: sent[peer][name] for peer in sites if peer != name}) for name, site in sites.items()]


def test_sites_agree_one_key_and_a_new_one_each_time():
    first, second = (agree(handshakes("a", "b", "c")[1]) for _ in range(2))
    assert len(set(first)) == len(set(second)) == 1
    assert first[0] != second[0]


def test_a_coordinator_can_neither_add_a_site_nor_stand_in_for_one():
    roster, sites = handshakes("a", "b")
    offers = {name: site.offer for name, site in sites.items()}
    impostor = Handshake(Identity.fresh("b"), roster).offer
    with pytest.raises(ColonnadeError, match="'c' made an offer but is not in the session"):
        sites["a"].introduce(offers | {"c": impostor})
    with pytest.raises(ColonnadeError, match="site b has another key"):
        sites["a"].introduce(offers | {"b": impostor})


def test_sites_whose_rosters_differ_only_outside_the_session_agree_a_key():
    a, b, c, d = map(Identity.fresh, "abcd")
    rosters = {a: [a, b, c], b: [a, b, d]}
    sites = {
        own.name: Handshake(own, signers_among({each.name: each.public_key for each in listed}, ["a", "b"], own.name))
        for own, listed in rosters.items()
    }
    assert len(set(agree(sites))) == 1
    assert [(site.party.site, site.party.sites) for site in sites.values()] == [(0, 2), (1, 2)]


def test_a_site_joins_no_session_with_a_stranger_or_without_itself():
    roster, _ = handshakes("a", "b")
    with pytest.raises(ColonnadeError, match=r"does not list the site 'c'.* --only a,b$"):
        signers_among(roster, ["a", "b", "c"], "a")
    with pytest.raises(ColonnadeError, match="leaves it out"):
        signers_among(roster, ["b"], "a")


def test_only_its_recipient_can_open_an_envelope():
    _, sites = handshakes("a", "b", "c")
    agree(sites)
    sealed = sites["a"].seal("b", "labels", b"0110")
    assert sites["b"].unseal("a", "labels", sealed) == b"0110"
    with pytest.raises(ColonnadeError, match="altered"):
        sites["c"].unseal("a", "labels", sealed)


def test_a_stream_is_aes_ctr_and_labels_cannot_run_together():
    length = (1 << 24) + 5
    expected = Cipher(algorithms.AES(KEY.secret[:16]), modes.CTR(bytes(16))).encryptor().update(bytes(length))
    assert KEY.stream(np.uint8, length).tobytes() == expected
    assert KEY.derive(1, 23) != KEY.derive(12, 3)


def test_every_permutation_is_equally_likely():
    counts = Counter(map(tuple, shuffles.permutations(KEY, 48_000, 4).tolist()))
    assert len(counts) == 24
    assert chisquare(list(counts.values())).pvalue > 1e-4


def test_a_permutation_long_enough_to_need_redraws_is_whole():
    assert np.array_equal(np.sort(shuffles.permutations(KEY, 1, 1_000_000)[0]), np.arange(1_000_000))


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 3, 1025), (4, 0, 9), (0, 2, 9), (70, 61, 2100)])
def test_ring_products_equal_numpys(shape):
    random = np.random.default_rng(0)
    left, right = (random.integers(2**64, size=(count, shape[2]), dtype=np.uint64) for count in shape[:2])
    assert np.array_equal(ring.multiply(left, right), left @ right.T)
