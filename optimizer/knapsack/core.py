"""What is known of a knapsack's optimum so far, and the part of the problem that is still open. All of it is exact."""

import math
from fractions import Fraction

import numpy as np

from optimizer.arrays import Indices
from optimizer.knapsack.amounts import Wholes
from optimizer.knapsack.problem import Knapsack
from optimizer.knapsack.relaxation import NONE, Relaxation


class Standing:
    """The best set so far and a proven ceiling, with gains in the units of `gains.whole`."""

    def __init__(self, knapsack: Knapsack, relaxation: Relaxation, gap: float, rival: Indices | None) -> None:
        """`rival` is a set to beat. It need not fit this knapsack, if that is one part of a larger one."""
        self.knapsack, self.relaxation, self._gap = knapsack, relaxation, Fraction(gap)
        self.rows, gains = rival, knapsack.gains.whole
        self.gain: int = np.minimum(gains, 0).sum() - 1 if rival is None else gains[rival].sum()
        self.ceiling = self.ceiling_after(0.0)
        self.base = relaxation.base[relaxation.base != NONE]
        self.offer(self.base)

    @property
    def wanted(self) -> int:
        """The least gain that is still worth looking for."""
        return self.gain + 1 + (0 if self.rows is None else math.floor(self._gap * abs(self.gain)))

    @property
    def settled(self) -> bool:
        return self.ceiling < self.wanted

    @property
    def allowance(self) -> float:
        """The most that the changes of a wanted set can lose."""
        return self.relaxation.bound - self.wanted / self.knapsack.gains.top

    @property
    def open_changes(self) -> int:
        return int(np.searchsorted(self.relaxation.losses, self.allowance, "right"))

    def ceiling_after(self, loss: float) -> int:
        return math.floor(Fraction(self.relaxation.bound - loss) * self.knapsack.gains.top)

    def offer(self, rows: Indices | None) -> None:
        knapsack = self.knapsack
        if rows is not None and (gain := knapsack.gains.whole[rows].sum()) > self.gain and knapsack.fits(rows):
            self.rows, self.gain = np.sort(rows), gain

    def cap(self, ceiling: int) -> None:
        self.ceiling = max(self.gain, min(self.ceiling, ceiling))


class Core:
    """The first `size` changes, as a problem of their own: choose y such that uses·y ≤ room.

    The first row of `uses` is minus the gain, and the others are the costs.
    """

    def __init__(self, standing: Standing, size: int) -> None:
        knapsack, relaxation = standing.knapsack, standing.relaxation
        self._standing, self.size = standing, size
        self.features, self.rows = relaxation.features[:size], relaxation.rows[:size]
        self.replaced = relaxation.base[self.features]
        amounts = [each.whole for each in (knapsack.gains, *knapsack.costs)]
        self.uses: Wholes = np.array([_at(each, self.rows) - _at(each, self.replaced) for each in amounts])
        self.uses[0] *= -1
        self.base_gain, *used = (each[standing.base].sum() for each in amounts)
        self._left = [limit - use for limit, use in zip(knapsack.limits, used, strict=True)]
        self.next_loss = float(relaxation.losses[size]) if size < len(relaxation.losses) else None

    def room(self, gain: int) -> list[int]:
        """For a set that gains at least this much."""
        return [self.base_gain - gain, *self._left]

    def offer(self, changes: Indices) -> None:
        choice = self._standing.relaxation.base.copy()
        choice[self.features[changes]] = self.rows[changes]
        self._standing.offer(choice[choice != NONE])

    def cap(self, ceiling: int) -> None:
        """Record that no set within the core gains more. One outside it has at least the next change's loss."""
        standing = self._standing
        if self.next_loss is not None:
            outside = standing.ceiling_after(self.next_loss)
            ceiling = max(
                ceiling, min(outside, standing.wanted - 1) if self.next_loss > standing.allowance else outside
            )
        standing.cap(ceiling)


def shortened(uses: Wholes, room: int, bits: int) -> tuple[Wholes, int]:
    """Drop low bits until the largest use has this many. Whatever met uses·y ≤ room still does."""
    shift = max(abs(uses).max(initial=0).bit_length() - bits, 0)
    reach = len(uses) + 1 << bits
    return uses >> shift, max(-reach, min(room >> shift, reach))


def _at(amounts: Wholes, rows: Indices) -> Wholes:
    return np.where(rows == NONE, 0, amounts[rows])
