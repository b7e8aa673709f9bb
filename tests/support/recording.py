"""Every byte that the coordinator sees in a job."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from google.protobuf.message import Message

from colonnade import Simulation
from protocol import messages_pb2 as pb
from protocol.aggregates import gradients, ids, products
from site_agent.linear.training import Trainer


@dataclass
class Exchange:
    """One round trip: requests and replies by site."""

    requests: dict
    replies: dict

    @property
    def kind(self):
        return next(iter(self.requests.values())).WhichOneof("body")


class Recording:
    def __init__(self, files, job, **settings):
        self.exchanges, self.wire = [], bytearray()
        with Simulation(files, engine="inline", **settings) as simulation:
            self.inner, self.sites = simulation.transport, simulation.transport.sites
            simulation.transport = self
            self.result = simulation.submit(job)

    def call(self, requests):
        replies = self.inner.call(requests)
        self.wire += b"".join([*requests.values(), *replies.values()])
        asked = {site: pb.Request.FromString(data) for site, data in requests.items()}
        self.exchanges.append(Exchange(asked, {site: pb.Reply.FromString(data) for site, data in replies.items()}))
        return replies

    def of(self, kind):
        return [exchange for exchange in self.exchanges if exchange.kind == kind]

    def cross_products(self, population, rows):
        """Of the model columns and then the one target, decoded from the traffic alone, with their layout."""
        [encoding], [multiplication] = self.of("encode"), self.of("multiply")
        layout = products.Layout(rows, tuple(len(reply.encoded.columns) for reply in encoding.replies.values()), 1)
        decoder = products.Decoder(layout)
        for chunk, exchange in zip(layout.chunks, self.of("upload"), strict=True):
            uploads = [reply.uploaded.vectors[0] for reply in exchange.replies.values()]
            decoder.add(chunk, [*uploads, exchange.replies[population].uploaded.vectors[1]])
        corrections = [reply.products for reply in multiplication.replies.values()]
        return decoder.finish([*corrections, multiplication.replies[population].products.targets]), layout


def byte_fields(value):
    """All the byte strings in a message, however deep."""
    if isinstance(value, bytes):
        yield value
    elif isinstance(value, Message):
        for _, field in value.ListFields():
            yield from byte_fields(field)
    elif not isinstance(value, str | int | float):
        for item in value.values() if hasattr(value, "values") else value:
            yield from byte_fields(item)


class Overheard(Recording):
    """A recording, and what only the sites know of it, so that a probe can tell which person an entry is about."""

    def __init__(self, files, job, **settings):
        self._ids, self.shares, self.designs = {}, {}, {}
        hash_ids, weigh, start = ids.encode, gradients.encode, Trainer.__init__

        def hashing(key, names):
            hashes, order = hash_ids(key, names)
            self._ids[hashes] = np.array(names.to_pylist())[order]
            return hashes, order

        def weighing(key, party, encoder, shares, models):
            self.shares.setdefault(party.site, []).extend(shares.view(np.int64))
            return weigh(key, party, encoder, shares, models)

        def starting(trainer, design, seed, party, *rest):
            self.designs[party.site], self.seed = design, seed
            start(trainer, design, seed, party, *rest)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ids, "encode", hashing)
            patch.setattr(gradients, "encode", weighing)
            patch.setattr(Trainer, "__init__", starting)
            super().__init__(files, job, **settings)

    def hashed(self, site):
        """The site's IDs, in the order of their keyed hashes."""
        reply = (self.of("open") or self.of("recall"))[-1].replies[site]
        return self._ids[(reply.opened if reply.HasField("opened") else reply.recalled.rows).id_hashes]

    def places(self, site):
        """The place of each of the site's rows in the job, by ID, in the order of their keyed hashes."""
        exchange = [each for each in self.of("keep") + self.of("predict") if site in each.requests][-1]
        request, hashed = getattr(exchange.requests[site], exchange.kind), self.hashed(site)
        marked = np.unpackbits(np.frombuffer(request.shared, np.uint8), count=len(hashed)).view(bool)
        places = np.frombuffer(request.places or exchange.replies[site].kept.places, np.uint32)
        return pd.Series(places, hashed[marked])

    def row_sets(self, population):
        """The IDs of the training, validation and test rows, in the job's secret order."""
        kept = [each.replies[population].kept for each in self.of("keep") if population in each.replies][-1]
        return np.split(self.places(population).sort_values().index.to_numpy(), np.cumsum(kept.rows)[:-1])


def rank_correlations(vectors, secrets):
    a, b = (pd.DataFrame(each).rank(axis=1).fillna(0).to_numpy() for each in (vectors, secrets))
    a, b = (each - each.mean(axis=1, keepdims=True) for each in (a, b))
    return a @ b.T / np.maximum(np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1)), 1e-9)
