"""The product Xᵀv, where the coordinator knows the weights v only in a histogram's secret order.

It deals v out in uniform shares. Sites return them in row order plus a mask S, with corrections.
The decoder takes the corrections from (X+R)ᵀ(v+S) and learns Xᵀv. A site learns nothing from its share.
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
    """Split weights in [−1, 1] into one share for each site. A lone site knows every score anyway."""
    shares = Key.fresh().stream(np.uint64, sites, len(weights))
    shares[0] = ring.quantise(weights, len(weights)) - shares[1:].sum(axis=0)
    return [share.tobytes() for share in shares]


def encode(key: Key, party: PartyIndex, encoder: Encoder, shares: Ring, models: Sequence[Columns]) -> pb.Gradients:
    """One site's reply. `shares` has a row for each model, already unshuffled and signed."""
    layout = encoder.layout
    cover = key.derive("cover").stream(np.uint64, *shares.shape)
    corrections = np.zeros((sum(layout.widths), len(models)), np.uint64)
    for site, own, pooled in layout.spans(set().union(*models)):
        for chunk, rows in enumerate(layout.chunks):
            corrections[pooled] += ring.multiply(encoder.mask(site, chunk, own), shares[:, rows])
            if site == party.site:
                corrections[pooled] += ring.multiply(encoder.uploads[chunk][own], cover[:, rows])

    reply = pb.Gradients()
    for model, columns in enumerate(models):
        share = shares[model] + cover[model] if party.first else shares[model]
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
    """For each model, the mean of v followed by Xᵀv / rows. `uploads` is indexed by chunk, then by site."""
    covered = np.zeros((len(models), layout.rows), np.uint64)
    for reply in replies:
        for total, weights in zip(covered, reply.weights, strict=True):
            total += unpack(weights, np.uint64, layout.rows)
    masked = np.zeros((sum(layout.widths), len(models)), np.uint64)
    for site, own, pooled in layout.spans(set().union(*models)):
        for rows, chunk in zip(layout.chunks, uploads, strict=True):
            masked[pooled] += ring.multiply(chunk[site][own], covered[:, rows])

    gradients = []
    for model, columns in enumerate(models):
        parts = [unpack(reply.corrections[model], np.uint64, 1 + len(columns)) for reply in replies]
        correction = np.stack(parts).sum(axis=0, dtype=np.uint64)
        products = ring.mean_products(masked[list(columns), model] - correction[1:])
        gradients.append(np.append(ring.means(correction[:1], layout.rows), products))
    return gradients
