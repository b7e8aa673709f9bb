"""Tries every set of changes whose losses leave it a chance. With few resources, that is soon done."""

import time

import numba
import numpy as np

from optimizer.arrays import Floats, Indices, Integers
from optimizer.knapsack.core import Core, Standing, shortened
from optimizer.knapsack.relaxation import NONE

_STEPS_PER_CALL = 1 << 22  # Then Python looks at the clock, and at Ctrl-C.
_STEPS_PER_FIND = 20_000  # What an exact check costs.
_GRID = 1000
_EXHAUSTED, _FOUND, _PAUSED = range(3)


def enumerate_changes(standing: Standing, steps: int, deadline: float) -> None:
    """Allow more and more loss, until the standing is settled or the steps or the time run out."""
    size = 8
    while not standing.settled and steps > 0:
        core = Core(standing, min(size, standing.open_changes))
        steps = _exhaust(standing, core, steps, deadline)
        size += size // 4


def steps_to_settle(standing: Standing) -> float:
    """About how many sets of changes are within the allowance, counted on a grid of losses."""
    counts = np.eye(1, _GRID)[0]
    for loss in standing.relaxation.losses[: standing.open_changes] / max(standing.allowance, 1e-300):
        if (shift := round(loss * _GRID)) < _GRID:
            counts[shift:] = np.minimum(counts[shift:] + counts[: _GRID - shift], 1e30)
    return float(counts.sum())


def _exhaust(standing: Standing, core: Core, steps: int, deadline: float) -> int:
    """Return the steps that are left."""
    knapsack, relaxation = standing.knapsack, standing.relaxation
    bits = 60 - (core.size + 1).bit_length()
    uses = np.array([shortened(each, 0, bits)[0] for each in core.uses], np.int64).T.copy()
    relief = np.minimum(uses, 0).cumsum(axis=0) - np.minimum(uses, 0)
    changes = relaxation.losses[: core.size], core.features, core.rows, core.replaced, uses, relief
    needs = np.column_stack([knapsack.features[knapsack.requires[:, 0]], knapsack.requires])
    path, lost = np.full(core.size + 1, -1), np.zeros(core.size + 1)
    used, choice, depth = np.zeros((core.size + 1, len(core.uses)), np.int64), relaxation.base.copy(), 0
    while steps > 0 and not standing.settled:
        room = np.array([shortened(*each, bits)[1] for each in zip(core.uses, core.room(standing.wanted), strict=True)])
        allowance = min(standing.allowance, np.inf if core.next_loss is None else core.next_loss)
        state = path, lost, used, choice
        outcome, depth, taken = _walk(*changes, needs, room, allowance, *state, depth, min(steps, _STEPS_PER_CALL))
        steps -= taken
        if outcome == _EXHAUSTED:
            core.cap(standing.wanted - 1)
            break
        if outcome == _FOUND:
            core.offer(path[:depth])
            steps -= _STEPS_PER_FIND
        elif time.monotonic() > deadline:
            return 0
    return steps


@numba.njit(nogil=True, cache=True)
def _walk(
    losses: Floats,
    features: Indices,
    rows: Indices,
    replaced: Indices,
    uses: Integers,
    relief: Integers,
    needs: Indices,
    room: Integers,
    allowance: float,
    path: Indices,
    lost: Floats,
    used: Integers,
    choice: Indices,
    depth: int,
    steps: int,
) -> tuple[int, int, int]:
    """Depth first, adding only changes that come before the last one added. It carries on from where it stopped.

    `relief` is the most that the changes before each one could free. `needs` holds (feature, row, needed feature).
    """
    taken = 0
    while taken < steps:
        change = path[depth] + 1
        if change == (path[depth - 1] if depth else len(losses)) or lost[depth] + losses[change] > allowance:
            if depth == 0:
                return _EXHAUSTED, depth, taken
            depth -= 1
            choice[features[path[depth]]] = replaced[path[depth]]
            continue
        path[depth] = change
        taken += 1
        fits, hopeful = True, choice[features[change]] == replaced[change]
        for resource in range(len(room)):
            use = used[depth + 1, resource] = used[depth, resource] + uses[change, resource]
            fits &= use <= room[resource]
            hopeful &= use + relief[change, resource] <= room[resource]
        if not hopeful:
            continue
        choice[features[change]] = rows[change]
        lost[depth + 1] = lost[depth] + losses[change]
        depth += 1
        path[depth] = -1
        for need in range(len(needs) if fits else 0):
            taken += 1
            if choice[needs[need, 0]] == needs[need, 1] and choice[needs[need, 2]] == NONE:
                fits = False
                break
        if fits:
            return _FOUND, depth, taken
    return _PAUSED, depth, taken
