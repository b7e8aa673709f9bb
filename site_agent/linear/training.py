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
    def __init__(self, design: Design, dither: Floats, party: PartyIndex, key: Key, folder: Path | None) -> None:
        self.design, self._dither, self._party = design, dither, party
        training = design.row_sets[pb.TRAINING]
        columns, targets = design.columns[:, training], design.targets[:, training]
        room = scratch.matrix(folder, np.uint64, columns.size)
        self._encoder = products.Encoder(key, design.layout, party.site, columns, targets, room)
        self._signs = np.where(design.targets > 0, np.int8(1), np.int8(-1))
        self._last_margins: list[tuple[int, NDArray[np.uint32]]] = []

    def upload(self, request: pb.Upload) -> pb.Vectors:
        return pb.Vectors(vectors=[self._encoder.uploads[request.chunk].tobytes()])

    @cached_property
    def products(self) -> pb.Products:
        return self._encoder.products()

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
            scores, signs = partial_scores[number] + model.intercept, self._signs[model.target, rows]
            if request.histogram == pb.Score.MARGINS:
                scores *= signs
            elif request.histogram == pb.Score.RESIDUALS and self._party.first:
                scores -= design.targets[model.target, rows]
            if request.histogram == pb.Score.BY_CLASS:
                points = histograms.with_class(scores, model.step, signs > 0, self._party)
            else:
                points = histograms.on_grid(scores, model.step, self._dither[rows])
            return histograms.encode(key.derive("histogram", request.rows, number), self._party, points)

        parts, orders = zip(*on_every_core(encode, range(len(request.models))), strict=True)
        weighable = (request.rows, request.histogram) == (pb.TRAINING, pb.Score.MARGINS)
        targets = [model.target for model in request.models]
        self._last_margins = list(zip(targets, orders, strict=True)) if weighable else []
        return pb.Vectors(vectors=parts)

    def weigh(self, request: pb.Weigh, key: Key) -> pb.Gradients:
        # A permutation serves one vector of weights.
        margins, self._last_margins = self._last_margins, []
        if not margins or len(margins) != len(request.shares):
            raise ColonnadeError("weights must follow the margins that they belong to")
        rows = self.design.layout.rows
        shares = np.empty((len(margins), rows), np.int64)
        for share, (target, order), dealt in zip(shares, margins, request.shares, strict=True):
            share[order] = unpack(dealt.weights, np.int64, rows)
            share *= self._signs[target, :rows]
        models = [dealt.columns for dealt in request.shares]
        return gradients.encode(key.derive("gradient"), self._party, self._encoder, shares.view(np.uint64), models)
