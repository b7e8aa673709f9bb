"""Depth-first branch and bound over the core problem. It finishes quickly when there are few resources."""

import time

import numba
import numpy as np

from optimizer.arrays import Floats, Indices, Integers
from optimizer.knapsack.core import CoreProblem, Incumbent, drop_low_bits
from optimizer.knapsack.relaxation import NONE

_STEPS_PER_CALL = 1 << 22  # The kernel then returns, so that Python can check the deadline and Ctrl-C.
_STEPS_PER_SOLUTION = 20_000  # Checking a solution in exact arithmetic takes as long as this many steps.
_GRID = 1000
_EXHAUSTED, _FOUND, _PAUSED = range(3)


def branch_and_bound(incumbent: Incumbent, steps: int, deadline: float) -> None:
    """Search ever larger cores, until the problem is solved or the steps or the time run out."""
    size = 8
    while not incumbent.solved and steps > 0:
        core = CoreProblem(incumbent, min(size, incumbent.unfixed_changes))
        steps = _search_core(incumbent, core, steps, deadline)
        size += size // 4


def estimate_steps(incumbent: Incumbent) -> float:
    """Estimate how many sets of changes are within the limit, by counting on a grid of reduced costs."""
    counts = np.eye(1, _GRID)[0]
    for reduced_cost in incumbent.relaxation.reduced_costs[: incumbent.unfixed_changes] / max(
        incumbent.reduced_cost_limit, 1e-300
    ):
        if (shift := round(reduced_cost * _GRID)) < _GRID:
            counts[shift:] = np.minimum(counts[shift:] + counts[: _GRID - shift], 1e30)
    return float(counts.sum())


def _search_core(incumbent: Incumbent, core: CoreProblem, steps: int, deadline: float) -> int:
    """Search one core, and return the number of steps that are left."""
    knapsack, relaxation = incumbent.knapsack, incumbent.relaxation
    bits = 60 - (core.size + 1).bit_length()
    uses = np.array([drop_low_bits(each, 0, bits)[0] for each in core.uses], np.int64).T.copy()
    most_freed = np.minimum(uses, 0).cumsum(axis=0) - np.minimum(uses, 0)
    changes = relaxation.reduced_costs[: core.size], core.features, core.rows, core.replaced, uses, most_freed
    needs = np.column_stack([knapsack.features[knapsack.requires[:, 0]], knapsack.requires])
    path, spent = np.full(core.size + 1, -1), np.zeros(core.size + 1)
    used, choice, depth = np.zeros((core.size + 1, len(core.uses)), np.int64), relaxation.base.copy(), 0
    while steps > 0 and not incumbent.solved:
        room = np.array(
            [drop_low_bits(*each, bits)[1] for each in zip(core.uses, core.room(incumbent.cutoff), strict=True)]
        )
        reduced_cost_limit = min(
            incumbent.reduced_cost_limit, np.inf if core.next_reduced_cost is None else core.next_reduced_cost
        )
        state = path, spent, used, choice
        outcome, depth, taken = _depth_first(
            *changes, needs, room, reduced_cost_limit, *state, depth, min(steps, _STEPS_PER_CALL)
        )
        steps -= taken
        if outcome == _EXHAUSTED:
            core.tighten_bound(incumbent.cutoff - 1)
            break
        if outcome == _FOUND:
            core.consider(path[:depth])
            steps -= _STEPS_PER_SOLUTION
        elif time.monotonic() > deadline:
            return 0
    return steps


@numba.njit(nogil=True, cache=True)
def _depth_first(
    reduced_costs: Floats,
    features: Indices,
    rows: Indices,
    replaced: Indices,
    uses: Integers,
    most_freed: Integers,
    needs: Indices,
    room: Integers,
    reduced_cost_limit: float,
    path: Indices,
    spent: Floats,
    used: Integers,
    choice: Indices,
    depth: int,
    steps: int,
) -> tuple[int, int, int]:
    """Continue the search from `depth`, and return the outcome, the new depth and the number of steps taken.

    A node adds only changes that come before the last one added, so each set is visited once. `path`, `spent`, `used`
    and `choice` hold the state between calls. `most_freed` is the most of each resource that the changes before each
    one could free. Each row of `needs` is (feature, row, required feature).
    """
    taken = 0
    while taken < steps:
        change = path[depth] + 1
        if (
            change == (path[depth - 1] if depth else len(reduced_costs))
            or spent[depth] + reduced_costs[change] > reduced_cost_limit
        ):
            if depth == 0:
                return _EXHAUSTED, depth, taken
            depth -= 1
            choice[features[path[depth]]] = replaced[path[depth]]
            continue
        path[depth] = change
        taken += 1
        fits, can_fit = True, choice[features[change]] == replaced[change]
        for resource in range(len(room)):
            use = used[depth + 1, resource] = used[depth, resource] + uses[change, resource]
            fits &= use <= room[resource]
            can_fit &= use + most_freed[change, resource] <= room[resource]
        if not can_fit:
            continue
        choice[features[change]] = rows[change]
        spent[depth + 1] = spent[depth] + reduced_costs[change]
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
