"""Each encoder with its decoder: ID hashes, shuffled pairs and masked histograms."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from protocol.aggregates import gradients, histograms, ids, pairs, products
from protocol.crypto.keys import Key, PartyIndex

KEY = Key(bytes(range(32)))


def test_id_hashes_are_length_prefixed_cbc_mac():
    names = ["a", "a\0", "é" * 8, "x" * 17, "y" * 100]

    def mac(text):
        blocks = len(text).to_bytes(16, "little") + text + bytes(-len(text) % 16)
        return Cipher(algorithms.AES(KEY.secret), modes.CBC(bytes(16))).encryptor().update(blocks)[-16:]

    hashes, _ = ids.encode(KEY, pa.array(["skipped", *names])[1:])
    assert hashes == b"".join(sorted((mac(name.encode()) for name in names), key=lambda hash: hash[7::-1]))


@pytest.mark.parametrize("seed", range(10))
def test_hashes_match_exactly_where_the_ids_do(seed):
    random = np.random.default_rng(seed)
    sites = [random.permutation(3000)[: random.integers(3000)].astype(str) for _ in range(random.integers(1, 5))]
    encoded = [ids.encode(KEY, pa.array(site, pa.string())) for site in sites]
    first, first_order = encoded[0]
    for site, (hashes, order) in zip(sites, encoded, strict=True):
        found = ids.positions(first, hashes)
        assert list(found >= 0) == list(np.isin(sites[0][first_order], site))
        assert list(site[order[found[found >= 0]]]) == list(sites[0][first_order][found >= 0])


@pytest.mark.parametrize("rows", [1, 2, 8, 9, 301, 1000])
@pytest.mark.parametrize("bins", [(2, 16), (17, 3), (32, 33), (252, 252)])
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


@pytest.mark.parametrize("sites", [1, 2, 5])
def test_masked_parts_add_up_to_the_histogram(sites):
    parts = np.random.default_rng(0).integers(-1000, 1000, (sites, 200))
    sent = [histograms.encode(KEY, PartyIndex(site, sites), part)[0] for site, part in enumerate(parts)]
    assert sorted(histograms.decode(sent)) == sorted(parts.sum(axis=0))


def test_rounding_to_the_grid_is_unbiased_for_a_repeated_score():
    dither = ids.uniform("any", pa.array(np.arange(50_000).astype(str)))
    assert histograms.on_grid(np.full(50_000, 0.3), 1.0, dither).mean() == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize("runs", [[301], [100, 201], [50]])
def test_any_share_of_a_batch_is_encoded_as_it_is_in_the_whole(runs):
    random, key = np.random.default_rng(0), Key.fresh()
    codes, everything = random.integers(9, size=(40, 301), dtype=np.uint8), np.arange(40)
    whole = pairs.encode(key, 0, codes, everything, everything, 9, runs)
    for _ in range(10):
        places = np.flatnonzero(random.random(40) < 0.5)
        assert (pairs.encode(key, 0, codes, places, places, 9, runs) == whole[places]).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_pass_over_some_of_the_columns_gives_their_gradients(seed):
    random, key = np.random.default_rng(seed), Key.fresh()
    layout = products.Layout(int(random.integers(30, 90_000)), (7, 0, 4, 9))
    columns, weights = random.uniform(-1, 1, (20, layout.rows)), random.uniform(-1, 1, (2, layout.rows))
    models = [sorted(random.choice(20, random.integers(5), replace=False).tolist()) for _ in weights]
    shares = np.array([[np.frombuffer(each, np.uint64) for each in gradients.deal(row, 4)] for row in weights])
    encoders = [
        products.Encoder(key, layout, site, own, np.empty(own.size, np.uint64))
        for site, own in enumerate(np.split(columns, [7, 7, 11]))
    ]
    replies = [gradients.encode(key, PartyIndex(site, 4), encoders[site], shares[:, site], models) for site in range(4)]
    uploads = list(zip(*(each.uploads for each in encoders), strict=True))
    for found, model, row in zip(gradients.decode(layout, uploads, replies, models), models, weights, strict=True):
        assert found == pytest.approx([row.mean(), *columns[model] @ row / layout.rows], abs=1e-7)
