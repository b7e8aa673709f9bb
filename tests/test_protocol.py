from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from scipy.stats import chisquare

from protocol.aggregates import histograms, ids, pairs
from protocol.crypto import ring, shuffles
from protocol.crypto.handshake import Handshake, Identity
from protocol.crypto.keys import Key, PartyIndex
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
    with pytest.raises(ColonnadeError, match="'c' is in the job but not in its roster"):
        sites["a"].introduce(offers | {"c": impostor})
    with pytest.raises(ColonnadeError, match="site b has another key"):
        sites["a"].introduce(offers | {"b": impostor})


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


def test_id_hashes_are_length_prefixed_cbc_mac():
    names = ["a", "a\0", "é" * 8, "x" * 17, "y" * 100]

    def mac(text):
        blocks = len(text).to_bytes(16, "little") + text + bytes(-len(text) % 16)
        return Cipher(algorithms.AES(KEY.secret), modes.CBC(bytes(16))).encryptor().update(blocks)[-16:]

    hashes, _ = ids.encode(KEY, pa.array(["skipped", *names])[1:])
    assert hashes == b"".join(sorted((mac(name.encode()) for name in names), key=lambda hash: hash[7::-1]))


@pytest.mark.parametrize("seed", range(10))
def test_sites_keep_exactly_the_ids_that_all_hold(seed):
    random = np.random.default_rng(seed)
    sites = [random.permutation(3000)[: random.integers(3000)].astype(str) for _ in range(random.integers(1, 5))]
    encoded = [ids.encode(KEY, pa.array(site, pa.string())) for site in sites]
    count, bitmaps = ids.intersect([hashes for hashes, _ in encoded])
    shared = set.intersection(*map(set, sites))
    assert count == len(shared)
    for site, (_, order), bitmap in zip(sites, encoded, bitmaps, strict=True):
        assert set(site[ids.chosen(bitmap, order)]) == shared


def test_every_permutation_is_equally_likely():
    counts = Counter(map(tuple, shuffles.permutations(KEY, 48_000, 4).tolist()))
    assert len(counts) == 24
    assert chisquare(list(counts.values())).pvalue > 1e-4


def test_a_permutation_long_enough_to_need_redraws_is_whole():
    assert np.array_equal(np.sort(shuffles.permutations(KEY, 1, 1_000_000)[0]), np.arange(1_000_000))


@pytest.mark.parametrize("rows", [1, 2, 301, 1000])
@pytest.mark.parametrize("bins", [(2, 16), (17, 3), (252, 252)])
def test_shuffled_pairs_keep_the_counts_of_their_table(rows, bins):
    random = np.random.default_rng(rows)
    left, right = (random.integers(count, size=(3, rows), dtype=np.uint8) for count in bins)
    sent = [
        pairs.decode(pairs.encode(KEY, site, codes, np.arange(3), np.arange(3), bins[site], [rows]).tobytes(), 3, rows)
        for site, codes in enumerate([left, right])
    ]
    for k in range(3):
        true, seen = (Counter(zip(a[k], b[k], strict=True)) for a, b in ((left, right), sent))
        assert sorted(true.values()) == sorted(seen.values())


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 3, 1025), (4, 0, 9), (0, 2, 9), (70, 61, 2100)])
def test_ring_products_equal_numpys(shape):
    random = np.random.default_rng(0)
    left, right = (random.integers(2**64, size=(count, shape[2]), dtype=np.uint64) for count in shape[:2])
    assert np.array_equal(ring.multiply(left, right), left @ right.T)


@pytest.mark.parametrize("sites", [1, 2, 5])
def test_masked_parts_add_up_to_the_histogram(sites):
    parts = np.random.default_rng(0).integers(-1000, 1000, (sites, 200))
    sent = [histograms.encode(KEY, PartyIndex(site, sites), part)[0] for site, part in enumerate(parts)]
    assert sorted(histograms.decode(sent)) == sorted(parts.sum(axis=0))


def test_rounding_to_the_grid_is_unbiased_for_a_repeated_score():
    dither = ids.uniform("any", pa.array(np.arange(50_000).astype(str)))
    assert histograms.on_grid(np.full(50_000, 0.3), 1.0, dither).mean() == pytest.approx(0.3, abs=0.01)
