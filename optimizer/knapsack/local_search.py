"""Local search for the set of highest joint gain that fits a knapsack. The result is not proven optimal.

Each iteration removes a few rows, may force a few others in, and refills the capacity greedily by marginal gain. This
lets a cheap near-copy replace an expensive feature, so that the saving can buy something else.
"""

import time

import numpy as np
from scipy import sparse

from optimizer.arrays import Indices
from optimizer.knapsack.joint_gain import UNMEASURED, JointGain, Residual
from optimizer.knapsack.problem import Knapsack, as_rows

_PATIENCE, _PATIENCE_PER_ROW, _MOST_ITERATIONS = 250, 3, 3000
_ACCEPTED_DECREASE = 0.01  # A move may fall this share below the best gain, to escape a local optimum.
_TIE = 1e-12


class LocalSearch:
    def __init__(self, knapsack: Knapsack, joint_gain: JointGain) -> None:
        self._knapsack, self._joint_gain = knapsack, joint_gain
        self._random = np.random.default_rng(0)  # A fixed seed, so that the same job gives the same answer.
        self._has_gain = (joint_gain.group_of != UNMEASURED) | (joint_gain.given > 0)
        count = len(knapsack.cheapest)
        needs = [(row, need) for row in knapsack.needs for need in knapsack.with_prerequisites(row, {})]
        rows, features = np.reshape(np.array(needs, np.intp), (-1, 2)).T
        others = 1.0 * (features != knapsack.features[rows])
        self._needs = sparse.csr_array((others, (rows, features)), (len(knapsack.features), count)) if needs else None

    def improve(self, start: Indices, deadline: float) -> Indices:
        """Return the best set found from `start`. `start` must fit the knapsack, and the result does too."""
        knapsack, required = self._knapsack, self._knapsack.needed_by(start[:0], start)
        best = current = start
        best_gain = Residual(self._joint_gain, start).gain
        iteration = last_success = 0
        while iteration < min(last_success + _PATIENCE + _PATIENCE_PER_ROW * len(best), _MOST_ITERATIONS):
            if time.monotonic() > deadline:
                break
            if iteration < 3:
                # Start from the required rows alone, and fill by gain, by gain / √cost, and by gain / cost.
                rows, gain = self._refill(required, iteration / 2, tabu=required)
            else:
                kept = self._perturb(current)
                rows, gain = self._refill(kept, self._random.integers(3) / 2, tabu=_difference(current, kept))
            iteration += 1
            if (
                gain >= best_gain - _ACCEPTED_DECREASE * abs(best_gain)
                and not np.array_equal(rows, current)
                and knapsack.fits(rows)
            ):
                current = rows
                cheaper = knapsack.shares[rows].sum() < knapsack.shares[best].sum()
                if gain > best_gain + _TIE or (gain >= best_gain - _TIE and cheaper):
                    best, best_gain, last_success = rows, gain, iteration
            if iteration % 20 == 0:
                current = best
        return best

    def _perturb(self, rows: Indices) -> Indices:
        """Remove a few random rows, or force a few in and then remove others until the capacities hold."""
        knapsack, random = self._knapsack, self._random
        eligible = self._has_gain & knapsack.affordable
        eligible[rows] = False
        unselected = np.flatnonzero(eligible)
        if not len(unselected) or random.random() < 0.3:
            return self._without(rows, random.permutation(rows)[: random.geometric(0.5)])
        # Two features can gain much together and nothing apart, so even a row with no gain of its own may enter.
        probabilities = np.maximum(knapsack.gains.scaled[unselected], 0) + _TIE
        probabilities = (probabilities / probabilities.sum() + 1 / len(unselected)) / 2
        entering = random.choice(unselected, random.geometric(0.5), p=probabilities)
        chosen = knapsack.by_feature(rows)
        for entering_row in entering.tolist():
            chosen.pop(int(knapsack.features[entering_row]), None)
            chosen |= knapsack.with_prerequisites(entering_row, chosen)
        rows = as_rows(chosen.values())
        others = _difference(rows, knapsack.needed_by(entering, rows))
        for leaving_row in [*random.permutation(others), *entering]:
            if (knapsack.shares[rows].sum(axis=0) <= 1 + _TIE).all():
                break
            rows = self._without(rows, leaving_row[None])
        return rows

    def _without(self, rows: Indices, leaving: Indices) -> Indices:
        """Remove the `leaving` rows, the rows that require them, and the fees that no remaining row needs."""
        knapsack, gone = self._knapsack, set(leaving.tolist())
        while gone:
            rows = as_rows({*rows.tolist()} - gone)
            features = set(knapsack.features[rows].tolist())
            gone = {row for row in rows.tolist() if not features.issuperset(knapsack.needs.get(row, ()))}
        return knapsack.needed_by(rows[self._has_gain[rows]], rows) if knapsack.needs else rows

    def _refill(self, rows: Indices, cost_exponent: float, tabu: Indices) -> tuple[Indices, float]:
        """Add rows greedily by gain / cost^cost_exponent, required features first. Return the set and its gain.

        For the first pick, the `tabu` rows rank below all others.
        """
        knapsack, residual = self._knapsack, Residual(self._joint_gain, rows)
        chosen = knapsack.by_feature(rows)
        weights = self._random.uniform(0.2, 1, knapsack.shares.shape[1])
        while True:
            lacking = np.ones(len(knapsack.cheapest), bool)
            lacking[list(chosen)] = False
            shares = knapsack.shares
            room = 1 + _TIE - shares[list(chosen.values())].sum(axis=0)
            if self._needs is not None:
                shares = shares + self._needs @ (shares[knapsack.cheapest] * lacking[:, None])
            gains = residual.marginal_gains()
            possible = knapsack.affordable & lacking[knapsack.features] & (shares <= room).all(axis=1)
            required_left = knapsack.required - chosen.keys()
            possible &= np.isin(knapsack.features, list(required_left)) if required_left else gains > 0
            if not possible.any():
                rows = as_rows(chosen.values())
                return rows, residual.gain
            scores = np.where(possible, gains / (shares @ weights + _TIE) ** cost_exponent, -np.inf)
            scores[tabu] = np.minimum(scores[tabu], np.finfo(float).min)
            bundle, tabu = knapsack.with_prerequisites(int(scores.argmax()), chosen), tabu[:0]
            chosen |= bundle
            residual.add(as_rows(bundle.values()))


def _difference(rows: Indices, others: Indices) -> Indices:
    return as_rows({*rows.tolist()}.difference(others.tolist()))
