"""A site's part in training: masked uploads, block updates, and its share of each pass over the rows."""

from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from optimizer.linear.blocks import Step
from optimizer.linear.penalty import Penalty
from protocol import messages_pb2 as pb
from protocol.aggregates import gradients, histograms, products
from protocol.arrays import Floats, unpack
from protocol.crypto.keys import Key, PartyIndex
from protocol.errors import ColonnadeError
from protocol.host.cores import on_every_core
from protocol.transport.chunks import check_demand
from site_agent import scratch
from site_agent.linear.design import Design


class Trainer:
    def __init__(self, design: Design, seed: Key, party: PartyIndex, key: Key, folder: Path | None) -> None:
        self.design, self._party = design, party
        # From the seed, so that a fit repeats, and the coordinator cannot undo the rounding.
        self._dither = seed.derive("dither", party.site).stream(np.uint32, design.columns.shape[1]) / 2**32
        blocks = (
            {party.site: design.columns}
            if design.targets is None
            else {party.site: design.columns, party.sites: design.targets}
        )
        self._encoders = [
            products.Encoder(
                key,
                design.layout,
                site,
                block[:, : design.layout.rows],
                scratch.matrix(folder, np.uint64, len(block) * design.layout.rows),
            )
            for site, block in blocks.items()
        ]
        self._last_orders: list[NDArray[np.uint32]] = []

    def upload(self, request: pb.Upload) -> pb.Vectors:
        return pb.Vectors(vectors=[encoder.uploads[request.chunk].tobytes() for encoder in self._encoders])

    @cached_property
    def products(self) -> pb.Products:
        own, *targets = (encoder.products() for encoder in self._encoders)
        return pb.Products(blocks=own.blocks, targets=targets[0]) if targets else own

    @cached_property
    def _gram(self) -> Floats:
        return products.own_gram(self.products, self.design.layout, self._party.site)

    def solve(self, request: pb.Solve) -> pb.Vectors:
        reply = pb.Vectors()
        for block in request.blocks:
            columns = list(block.columns)
            if len(columns) > len(self._gram):
                raise ColonnadeError("a request names more model columns than the site has")
            correlations, start = (
                unpack(field, np.float64, len(columns)) for field in (block.correlations, block.start)
            )
            step = Step(correlations, start, block.curvature, Penalty(block.l1, block.l2))
            reply.vectors.append(step.solve(self._gram[np.ix_(columns, columns)]).tobytes())
        return reply

    def score(self, request: pb.Score, key: Key) -> pb.Vectors:
        design, rows = self.design, self.design.row_sets[request.rows]
        if rows.start == rows.stop:
            raise ColonnadeError("the job holds no rows out; set --holdout above 0")
        check_demand(len(request.models), rows.stop - rows.start)
        coefficients = np.stack([unpack(each.coefficients, np.float64, len(design.columns)) for each in request.models])
        used = np.flatnonzero(coefficients.any(axis=0))
        span = slice(used[0], used[-1] + 1) if len(used) else slice(0)
        partial_scores = coefficients[:, span] @ design.columns[span, rows]

        def encode(number: int) -> tuple[bytes, NDArray[np.uint32]]:
            model = request.models[number]
            scores = partial_scores[number] + model.intercept
            target = None if design.targets is None else design.targets[model.target, rows]
            if request.histogram == pb.Score.RESIDUALS:
                points = histograms.on_grid(
                    scores if target is None else scores - target, model.step, self._dither[rows]
                )
            else:
                # Held-out scores go to the nearest point: a dither would break the ties that an AUC counts as half.
                dither = 0.5 if request.histogram == pb.Score.BY_CLASS else self._dither[rows]
                points = histograms.with_class(
                    histograms.on_grid(scores, model.step, dither), None if target is None else target > 0
                )
            return histograms.encode(key.derive("histogram", request.rows, number), self._party, points)

        parts, orders = zip(*on_every_core(encode, range(len(request.models))), strict=True)
        weighable = (request.rows, request.histogram) == (pb.TRAINING, pb.Score.TRAINING_BY_CLASS)
        self._last_orders = list(orders) if weighable else []
        return pb.Vectors(vectors=parts)

    def weigh(self, request: pb.Weigh, key: Key) -> pb.Gradients:
        # A permutation serves one vector of weights.
        orders, self._last_orders = self._last_orders, []
        if not orders or len(orders) != len(request.shares):
            raise ColonnadeError("weights must follow the scores that they belong to")
        shares = np.empty((len(orders), self.design.layout.rows), np.int64)
        for share, order, dealt in zip(shares, orders, request.shares, strict=True):
            share[order] = unpack(dealt.weights, np.int64, len(share))
        models = [dealt.columns for dealt in request.shares]
        return gradients.encode(key.derive("gradient"), self._party, self._encoders[0], shares.view(np.uint64), models)
