"""Finds vectors at two sites that differ in only a few rows, whose cross products would be those rows.

First, each site turns every value into a keyed sign, and the decoder gets the signs' cross products. They tell it
roughly in how many rows each pair agrees. For a pair that agrees nearly everywhere, it then learns the exact number of
rows that differ, and not which they are.

A row that a site does not know holds `ABSENT`. One copy may be stored as float32, so both precisions are compared.
"""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from protocol import messages_pb2 as pb
from protocol.aggregates import products
from protocol.arrays import Floats, Integers, Ring, unpack
from protocol.crypto import shuffles
from protocol.crypto.keys import Key

ABSENT = -np.inf
FIRST_ROWS = 512
"""The training rows, from the start of their secret order, on which all pairs are tried."""

_PRECISIONS: tuple[type[np.floating], ...] = np.float64, np.float32


def encode_signs(key: Key, layout: products.Layout, site: int, vectors: Floats) -> pb.Agreements:
    """One site's end. Equal values in a row get the same sign, others independent signs, and absent rows none."""
    signs, hashing = np.empty(vectors.shape), key.derive("signs")
    for row, values in zip(signs, vectors, strict=True):
        row[:] = np.where(values == ABSENT, 0, (_enciphered(hashing, _words(values, np.float32)) & 1) * 2.0 - 1)
    encoder = products.Encoder(key.derive("products"), layout, site, signs, np.empty(signs.size, np.uint64))
    return pb.Agreements(uploads=[each.tobytes() for each in encoder.uploads], products=encoder.products())


def decode_signs(layout: products.Layout, replies: list[pb.Agreements]) -> Integers:
    """For each pair of vectors, the rows that both sites know, less about one for each in which they differ.

    A differing row takes off 0 or 2, so the shortfall is at most twice their number.
    """
    decoder = products.Decoder(layout)
    for rows, uploads in zip(layout.chunks, zip(*(each.uploads for each in replies), strict=True), strict=True):
        decoder.add(rows, uploads)
    return np.rint(decoder.finish([each.products for each in replies]) * layout.rows).astype(np.int64)


def encode_rows(key: Key, values: Floats) -> bytes:
    """One side of a pair: a keyed hash of each row's number and value, under a permutation that serves this pair."""
    [order] = shuffles.permutations(key.derive("rows"), 1, len(values))
    hashes = (_enciphered(key.derive("cells", k), _words(values, each)) for k, each in enumerate(_PRECISIONS))
    return b"".join(each[order].tobytes() for each in hashes)


def differing_rows(left: bytes, right: bytes, rows: int) -> list[int]:
    """Exactly, and then as float32. A row that only one of the sites knows counts as differing."""
    first, second = (unpack(side, np.uint32, len(_PRECISIONS), rows) for side in (left, right))
    return np.count_nonzero(first != second, axis=1).tolist()


def _words(values: Floats, precision: type[np.floating]) -> Ring:
    """The bits of each value. All missing values are alike, and so are 0 and −0."""
    with np.errstate(over="ignore"):
        return np.where(np.isnan(values), np.nan, values.astype(precision).astype(np.float64) + 0.0).view(np.uint64)


def _enciphered(key: Key, words: Ring) -> NDArray[np.uint32]:
    """32 bits of AES for each word and its position, so that only words in the same position can be compared."""
    blocks = np.column_stack([words, np.arange(len(words), dtype=np.uint64)])
    cipher = Cipher(algorithms.AES(key.secret), modes.ECB()).encryptor()
    return unpack(cipher.update(blocks.tobytes()), np.uint32)[::4]
