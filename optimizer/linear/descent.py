"""The coordinator's side of block coordinate descent.

In each round, every site proposes new coefficients for its own block. Applying all the proposals at once (Jacobi)
overshoots, and applying them in turn (Gauss-Seidel) is slow on correlated columns. So the coordinator minimises over
the span of each block's recent moves, which converges like conjugate gradients.

Solvers are generators: they yield what they need from the sites and are sent the answer. That keeps them
free of I/O, and lets many models share the same rounds.
"""

from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from optimizer.arrays import Floats
from optimizer.linear.blocks import Step, newton_move
from optimizer.linear.penalty import Penalty

_MEMORY = 50  # The number of past rounds whose moves are combined.
_SIGN_PATTERNS = 8  # The most that are tried in a round, under an l1 penalty.


class Status(Enum):
    CONVERGED = auto()
    UNFINISHED = auto()
    SEPARABLE = auto()


@dataclass(frozen=True)
class Fit:
    """Coefficients of standardised columns."""

    intercept: float
    coefficients: Floats
    status: Status
    violation: float | None = None
    """How far the optimality conditions are from holding, if that is known without a pass over the rows."""
    endless: Floats | None = None
    """Under quasi-complete separation, how the intercept and the coefficients would grow for ever."""


@dataclass(frozen=True)
class Quadratic:
    """½·βᵀ·hessian·β − linear·β + penalty(β), where the hessian is near `curvature` times the Gram matrix."""

    hessian: Floats
    linear: Floats
    penalty: Penalty
    curvature: float = 1.0

    def gradient(self, point: Floats) -> Floats:
        """The gradient of the loss, without the penalty."""
        return self.hessian @ point - self.linear

    def change(self, start: Floats, end: Floats) -> float:
        return float((end - start) @ self.gradient((start + end) / 2)) + self.penalty.change(start, end)

    def violation(self, point: Floats) -> float:
        return self.penalty.violation(point, self.gradient(point))


class Descent:
    """Synchronises the blocks of one model, and remembers their moves from one problem to the next."""

    def __init__(self, blocks: Sequence[slice]) -> None:
        self._blocks = blocks
        self._moves: deque[Floats] = deque(maxlen=_MEMORY)

    def minimise(self, problem: Quadratic, point: Floats, tolerance: float) -> Generator[Step, Floats, Floats]:
        """Run rounds until the optimality conditions hold within the tolerance."""
        while problem.violation(point) > tolerance:
            point = yield from self.round(problem, point)
        return point

    def round(self, problem: Quadratic, point: Floats) -> Generator[Step, Floats, Floats]:
        proposal = yield Step(-problem.gradient(point), point, problem.curvature, problem.penalty)
        options = [_line_search(problem, point, proposal), *self._combinations(problem, point, proposal)]
        best = min(options, key=lambda option: problem.change(point, option))
        self._moves.append(best - point)
        return best

    def _combinations(self, problem: Quadratic, point: Floats, proposal: Floats) -> list[Floats]:
        """Minimise over the moves' span. Under l1, hold the signs, and pin at zero any that would flip."""
        l1, l2 = problem.penalty.l1, problem.penalty.l2
        moves = np.column_stack([proposal - point, *self._moves])
        options = [proposal]
        for _ in range(_SIGN_PATTERNS):
            start, signs = options[-1], np.sign(options[-1])
            basis = self._basis(moves * abs(signs)[:, None] if l1 else moves)
            hessian = basis.T @ problem.hessian @ basis + l2 * np.eye(basis.shape[1])
            slope = problem.gradient(start) + l2 * start + l1 * signs
            end = start - basis @ newton_move(hessian, slope @ basis, follow_flat=l1 > 0)
            if not l1:
                return [end]
            flipped = end * signs < 0
            options.append(np.where(end * signs > 0, end, 0))
            if not flipped.any():
                break
            # Stopping at the first flip always descends. Jumping past them all is usually better.
            step_sizes = start[flipped] / (start - end)[flipped]
            cautious = start + step_sizes.min() * (end - start)
            cautious[np.flatnonzero(flipped)[step_sizes.argmin()]] = 0
            if problem.change(options[-1], cautious) < 0:
                options[-1] = cautious * abs(signs)
        return options

    def _basis(self, moves: Floats) -> Floats:
        """Orthonormal directions that span the moves and stay within one block each."""
        parts = []
        for block in self._blocks:
            lengths = np.linalg.norm(moves[block], axis=0)
            directions = moves[block][:, lengths > 0] / lengths[lengths > 0]
            vectors, sizes, _ = np.linalg.svd(directions, full_matrices=False)
            parts.append(np.zeros((len(moves), np.count_nonzero(sizes > 1e-8))))
            parts[-1][block] = vectors[:, sizes > 1e-8]
        return np.hstack(parts)


def _line_search(problem: Quadratic, point: Floats, proposal: Floats) -> Floats:
    """A step towards the proposal that is sure to descend, since the l1 term lies below its chord."""
    move = proposal - point
    curvature = move @ problem.hessian @ move + problem.penalty.l2 * move @ move
    slope = problem.change(point, proposal) - curvature / 2
    return point - slope / curvature * move if 0 < -slope < curvature else proposal


def least_squares(problem: Quadratic, blocks: Sequence[slice], accuracy: float) -> Generator[Step, Floats, Fit]:
    """Minimise a squared loss on centred data whose cross products are known to within `accuracy`."""
    descent = Descent(blocks)
    point = yield from descent.minimise(problem, np.zeros(len(problem.linear)), accuracy)
    # The accuracy is a worst case, so carry on while each round halves the violation.
    while (violation := problem.violation(point)) > 1e-12:
        point = yield from descent.round(problem, point)
        if problem.violation(point) > violation / 2:
            break
    return Fit(0.0, point, Status.CONVERGED, problem.violation(point))
