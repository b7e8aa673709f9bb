"""The incumbent of a knapsack, and the core problem that remains to be solved. Both use exact arithmetic.

`relaxation.py` defines the base solution, the changes to it, and their reduced costs.
"""

import math
from fractions import Fraction

import numpy as np

from optimizer.arrays import Indices
from optimizer.knapsack.amounts import BigIntegers
from optimizer.knapsack.problem import Knapsack
from optimizer.knapsack.relaxation import NONE, Relaxation


class Incumbent:
    """The best set found so far, and a proven upper bound on the gain. Both are in the units of `gains.integers`."""

    def __init__(self, knapsack: Knapsack, relaxation: Relaxation, gap: float, start: Indices | None) -> None:
        """`start` is a set to beat. If this knapsack is a branch of a larger one, `start` need not fit it."""
        self.knapsack, self.relaxation, self._gap = knapsack, relaxation, Fraction(gap)
        self.rows, gains = start, knapsack.gains.integers
        self.gain: int = np.minimum(gains, 0).sum() - 1 if start is None else gains[start].sum()
        self.upper_bound = self.upper_bound_after(0.0)
        self.base = relaxation.base[relaxation.base != NONE]
        self.consider(self.base)

    @property
    def cutoff(self) -> int:
        """The least gain that is still worth looking for: one that beats the incumbent by more than the allowed gap."""
        return self.gain + 1 + (0 if self.rows is None else math.floor(self._gap * abs(self.gain)))

    @property
    def solved(self) -> bool:
        return self.upper_bound < self.cutoff

    @property
    def reduced_cost_limit(self) -> float:
        """The largest sum of reduced costs with which a set can still reach the cutoff."""
        return self.relaxation.bound - self.cutoff / self.knapsack.gains.largest

    @property
    def unfixed_changes(self) -> int:
        """The number of changes that reduced-cost fixing cannot rule out."""
        return int(np.searchsorted(self.relaxation.reduced_costs, self.reduced_cost_limit, "right"))

    def upper_bound_after(self, reduced_cost: float) -> int:
        """Return an upper bound on the gain of every set whose changes have at least this reduced cost."""
        return math.floor(Fraction(self.relaxation.bound - reduced_cost) * self.knapsack.gains.largest)

    def consider(self, rows: Indices | None) -> None:
        """Make `rows` the incumbent if it fits and gains more."""
        knapsack = self.knapsack
        if rows is not None and (gain := knapsack.gains.integers[rows].sum()) > self.gain and knapsack.fits(rows):
            self.rows, self.gain = np.sort(rows), gain

    def tighten_bound(self, upper_bound: int) -> None:
        self.upper_bound = max(self.gain, min(self.upper_bound, upper_bound))


class CoreProblem:
    """The `size` changes of lowest reduced cost, as a problem of their own: choose binary y with uses·y ≤ room.

    The first row of `uses` is minus the gain of each change, and the other rows are its costs.
    """

    def __init__(self, incumbent: Incumbent, size: int) -> None:
        knapsack, relaxation = incumbent.knapsack, incumbent.relaxation
        self._standing, self.size = incumbent, size
        self.features, self.rows = relaxation.features[:size], relaxation.rows[:size]
        self.replaced = relaxation.base[self.features]
        amounts = [each.integers for each in (knapsack.gains, *knapsack.costs)]
        self.uses: BigIntegers = np.array([_at(each, self.rows) - _at(each, self.replaced) for each in amounts])
        self.uses[0] *= -1
        self.base_gain, *used = (each[incumbent.base].sum() for each in amounts)
        self._left = [limit - use for limit, use in zip(knapsack.limits, used, strict=True)]
        self.next_reduced_cost = float(relaxation.reduced_costs[size]) if size < len(relaxation.reduced_costs) else None

    def room(self, gain: int) -> list[int]:
        """Return the right-hand side of the constraints, for a set that must gain at least `gain`."""
        return [self.base_gain - gain, *self._left]

    def consider(self, changes: Indices) -> None:
        """Apply these changes to the base solution, and make the result the incumbent if it is better."""
        choice = self._standing.relaxation.base.copy()
        choice[self.features[changes]] = self.rows[changes]
        self._standing.consider(choice[choice != NONE])

    def tighten_bound(self, upper_bound: int) -> None:
        """Record that no set within the core gains more than `upper_bound`.

        A set outside the core has at least the reduced cost of the next change, which bounds its gain too.
        """
        incumbent = self._standing
        if self.next_reduced_cost is not None:
            outside_bound = incumbent.upper_bound_after(self.next_reduced_cost)
            if self.next_reduced_cost > incumbent.reduced_cost_limit:
                outside_bound = min(outside_bound, incumbent.cutoff - 1)
            upper_bound = max(upper_bound, outside_bound)
        incumbent.tighten_bound(upper_bound)


def drop_low_bits(uses: BigIntegers, room: int, bits: int) -> tuple[BigIntegers, int]:
    """Relax the constraint uses·y ≤ room by dropping low bits, until the largest coefficient has `bits` bits.

    Every y that satisfied the constraint still does.
    """
    shift = max(abs(uses).max(initial=0).bit_length() - bits, 0)
    extreme = (len(uses) + 1) << bits
    return uses >> shift, max(-extreme, min(room >> shift, extreme))


def _at(amounts: BigIntegers, rows: Indices) -> BigIntegers:
    return np.where(rows == NONE, 0, amounts[rows])
