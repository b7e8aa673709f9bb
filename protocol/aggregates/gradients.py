"""Computes the gradient Xᵀv, where the coordinator knows the row weights v only in a histogram's secret order.

The coordinator splits v into additive secret shares, one for each site, from which a site learns nothing. The sites put
their shares in row order, add a mask S, and return them with correction terms. The decoder already holds the masked
columns X+R. It subtracts the corrections from (X+R)ᵀ(v+S), and learns Xᵀv.
"""

from collections.abc import Sequence

import numpy as np

from protocol import messages_pb2 as pb
from protocol.aggregates.products import Encoder, Layout
from protocol.arrays import Floats, Ring, unpack
from protocol.crypto import ring
from protocol.crypto.keys import Key, PartyIndex

Columns = Sequence[int]


def deal(weights: Floats, sites: int) -> list[bytes]:
    """Split weights in [−1, 1] into one additive share for each site.

    With a single site, the share is the weights themselves, but that site knows every score anyway.
    """
    shares = Key.fresh().stream(np.uint64, sites, len(weights))
    shares[0] = ring.quantise(weights, len(weights)) - shares[1:].sum(axis=0)
    return [share.tobytes() for share in shares]


def encode(key: Key, party: PartyIndex, encoder: Encoder, shares: Ring, models: Sequence[Columns]) -> pb.Gradients:
    """Build one site's reply. `shares` has a row for each model, already in row order and signed."""
    layout = encoder.layout
    weight_mask = key.derive("cover").stream(np.uint64, *shares.shape)
    corrections = np.zeros((sum(layout.widths), len(models)), np.uint64)
    for site, own, pooled in layout.spans(set().union(*models)):
        for chunk, rows in enumerate(layout.chunks):
            corrections[pooled] += ring.multiply(encoder.mask(site, chunk, own), shares[:, rows])
            if site == party.site:
                corrections[pooled] += ring.multiply(encoder.uploads[chunk][own], weight_mask[:, rows])

    reply = pb.Gradients()
    for model, columns in enumerate(models):
        share = shares[model] + weight_mask[model] if party.first else shares[model]
        correction = np.append(shares[model].sum(), corrections[list(columns), model])
        for field, purpose, values in (
            (reply.weights, "weights", share),
            (reply.corrections, "corrections", correction),
        ):
            field.append((values + party.cancelling_mask(key.derive(purpose, model), len(values))).tobytes())
    return reply


def decode(
    layout: Layout, uploads: Sequence[Sequence[Ring]], replies: Sequence[pb.Gradients], models: Sequence[Columns]
) -> list[Floats]:
    """Return, for each model, the mean of v followed by Xᵀv / rows. `uploads` is indexed by chunk, then by site."""
    masked_weights = np.zeros((len(models), layout.rows), np.uint64)
    for reply in replies:
        for total, weights in zip(masked_weights, reply.weights, strict=True):
            total += unpack(weights, np.uint64, layout.rows)
    masked = np.zeros((sum(layout.widths), len(models)), np.uint64)
    for site, own, pooled in layout.spans(set().union(*models)):
        for rows, chunk in zip(layout.chunks, uploads, strict=True):
            masked[pooled] += ring.multiply(chunk[site][own], masked_weights[:, rows])

    gradients = []
    for model, columns in enumerate(models):
        parts = [unpack(reply.corrections[model], np.uint64, 1 + len(columns)) for reply in replies]
        correction = np.stack(parts).sum(axis=0, dtype=np.uint64)
        products = ring.mean_products(masked[list(columns), model] - correction[1:])
        gradients.append(np.append(ring.means(correction[:1], layout.rows), products))
    return gradients
