"""Looks for the set of highest worth that a knapsack allows. Nothing here is proven.

Each try takes a few rows out, perhaps forces a few in, and fills the room greedily by what each row would add to the
rest. So a dear feature gives way to its cheap near-copy, and the saving buys something else.
"""

import time

import numpy as np
from scipy import sparse

from optimizer.arrays import Indices
from optimizer.knapsack.problem import Knapsack, as_rows
from optimizer.knapsack.worth import UNMEASURED, Residual, Worth

_PATIENCE, _PATIENCE_PER_ROW, _MOST_TRIES = 250, 3, 3000
_DETOUR = 0.01  # The share of the best worth that a walk may give up, so as to get somewhere else.
_TIE = 1e-12


class Search:
    def __init__(self, knapsack: Knapsack, worth: Worth) -> None:
        self._knapsack, self._worth = knapsack, worth
        self._dice = np.random.default_rng(0)  # The same job gives the same answer.
        self._valued = (worth.group_of != UNMEASURED) | (worth.given > 0)
        count = len(knapsack.cheapest)
        needs = [(row, need) for row in knapsack.needs for need in knapsack.with_needs(row, {})]
        rows, features = np.reshape(np.array(needs, np.intp), (-1, 2)).T
        others = 1.0 * (features != knapsack.features[rows])
        self._needs = sparse.csr_array((others, (rows, features)), (len(knapsack.features), count)) if needs else None

    def improve(self, start: Indices, deadline: float) -> Indices:
        """`start` must fit, and so does the answer."""
        knapsack, required = self._knapsack, self._knapsack.needed_by(start[:0], start)
        best = here = start
        record = Residual(self._worth, start).gain
        tries = last_success = 0
        while tries < min(last_success + _PATIENCE + _PATIENCE_PER_ROW * len(best), _MOST_TRIES):
            if time.monotonic() > deadline:
                break
            # The first tries start from nothing: by gain, by gain for the price, and in between.
            kept, thrift = (required, tries / 2) if tries < 3 else (self._disturb(here), self._dice.integers(3) / 2)
            rows, gain = self._refill(kept, thrift, shunned=_less(here, kept) if tries >= 3 else kept)
            tries += 1
            if gain >= record - _DETOUR * abs(record) and not np.array_equal(rows, here) and knapsack.fits(rows):
                here = rows
                cheaper = knapsack.shares[rows].sum() < knapsack.shares[best].sum()
                if gain > record + _TIE or (gain >= record - _TIE and cheaper):
                    best, record, last_success = rows, gain, tries
            if tries % 20 == 0:
                here = best
        return best

    def _disturb(self, rows: Indices) -> Indices:
        knapsack, dice = self._knapsack, self._dice
        eligible = self._valued & knapsack.affordable
        eligible[rows] = False
        outsiders = np.flatnonzero(eligible)
        if not len(outsiders) or dice.random() < 0.3:
            return self._without(rows, dice.permutation(rows)[: dice.geometric(0.5)])
        # Two features can be worth much together and nothing apart, so promise is no condition.
        chances = np.maximum(knapsack.gains.scaled[outsiders], 0) + _TIE
        chances = (chances / chances.sum() + 1 / len(outsiders)) / 2
        newcomers = dice.choice(outsiders, dice.geometric(0.5), p=chances)
        chosen = knapsack.by_feature(rows)
        for newcomer in newcomers.tolist():
            chosen.pop(int(knapsack.features[newcomer]), None)
            chosen |= knapsack.with_needs(newcomer, chosen)
        rows = as_rows(chosen.values())
        others = _less(rows, knapsack.needed_by(newcomers, rows))
        for leaver in [*dice.permutation(others), *newcomers]:
            if (knapsack.shares[rows].sum(axis=0) <= 1 + _TIE).all():
                break
            rows = self._without(rows, leaver[None])
        return rows

    def _without(self, rows: Indices, leavers: Indices) -> Indices:
        """Also take out what needed the leavers, and the fees that only they needed."""
        knapsack, gone = self._knapsack, set(leavers.tolist())
        while gone:
            rows = as_rows({*rows.tolist()} - gone)
            had = set(knapsack.features[rows].tolist())
            gone = {row for row in rows.tolist() if not had.issuperset(knapsack.needs.get(row, ()))}
        return knapsack.needed_by(rows[self._valued[rows]], rows) if knapsack.needs else rows

    def _refill(self, rows: Indices, thrift: float, shunned: Indices) -> tuple[Indices, float]:
        """Add rows by gain / price^thrift, required features first. The `shunned` sit out the first pick."""
        knapsack, residual = self._knapsack, Residual(self._worth, rows)
        chosen = knapsack.by_feature(rows)
        weights = self._dice.uniform(0.2, 1, knapsack.shares.shape[1])
        while True:
            lacking = np.ones(len(knapsack.cheapest), bool)
            lacking[list(chosen)] = False
            shares = knapsack.shares
            room = 1 + _TIE - shares[list(chosen.values())].sum(axis=0)
            if self._needs is not None:
                shares = shares + self._needs @ (shares[knapsack.cheapest] * lacking[:, None])
            gains = residual.additions()
            possible = knapsack.affordable & lacking[knapsack.features] & (shares <= room).all(axis=1)
            owed = knapsack.required - chosen.keys()
            possible &= np.isin(knapsack.features, list(owed)) if owed else gains > 0
            if not possible.any():
                rows = as_rows(chosen.values())
                return rows, residual.gain
            merits = np.where(possible, gains / (shares @ weights + _TIE) ** thrift, -np.inf)
            merits[shunned] = np.minimum(merits[shunned], np.finfo(float).min)
            bundle, shunned = knapsack.with_needs(int(merits.argmax()), chosen), shunned[:0]
            chosen |= bundle
            residual.add(as_rows(bundle.values()))


def _less(rows: Indices, others: Indices) -> Indices:
    return as_rows({*rows.tolist()}.difference(others.tolist()))
