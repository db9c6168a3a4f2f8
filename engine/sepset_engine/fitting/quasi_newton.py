"""Limited-memory BFGS (Nocedal, 1980) for convex functions, with a preconditioner that follows the point."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sepset_engine.arrays import Floats
from sepset_engine.control import Control
from sepset_engine.errors import InvalidInputError
from sepset_engine.fitting.quasi_newton_kernels import recurse

MAX_STEPS = 5000

# In log potentials. A longer step leaves the region where any curvature seen so far holds.
_LONGEST_MOVE = 4.0
_HISTORY_ENTRIES = 1 << 22


class NotConvergedError(InvalidInputError):
    def __init__(self, solver: str) -> None:
        super().__init__(
            f"{solver} did not converge, so there is no model. The data say too little about some of this "
            "graph's parameters: use a sparser graph, or more smoothing."
        )


@dataclass(frozen=True, eq=False)
class Point:
    """`precondition` applies a guess at the inverse Hessian. `gap` is 0 at the minimum."""

    value: float
    gradient: Floats
    precondition: Callable[[Floats], Floats]
    gap: float


class QuasiNewton:
    """Keeps the curvature it has seen, which still serves when only the function's linear term changes."""

    def __init__(self, size: int, control: Control) -> None:
        room = min(30, 5 + _HISTORY_ENTRIES // size)
        # Of the `_pairs` since the history was last forgotten, pair k is in row k % room.
        self._moves, self._changes = np.empty((2, room, size))
        self._curvatures, self._pairs = np.empty(room), 0
        self._control = control

    def minimise(
        self, evaluate: Callable[[Floats], Point], at: Floats, tolerance: float
    ) -> tuple[Floats, Point]:
        point = evaluate(at)
        for step in range(MAX_STEPS):
            if point.gap <= tolerance:
                return at, point
            self._control.checkpoint("fitting", step, 0)
            found = self._search_line(evaluate, at, point)
            if found is None:
                if not self._pairs:
                    break
                self._pairs = 0
                continue
            move, reached = found
            change = reached.gradient - point.gradient
            if (curvature := float(move @ change)) > 0:
                row = self._pairs % len(self._moves)
                self._moves[row], self._changes[row], self._curvatures[row] = move, change, curvature
                self._pairs += 1
            at, point = at + move, reached
        raise NotConvergedError("The fit")

    def _direction(self, point: Point) -> Floats:
        moves, changes, curvatures = self._moves, self._changes, self._curvatures
        rows = np.arange(max(0, self._pairs - len(moves)), self._pairs) % len(moves)
        rest, shares = point.gradient.copy(), np.zeros(len(moves))
        recurse(rows[::-1].copy(), moves, changes, curvatures, shares, rest)
        direction = point.precondition(rest)
        for last in rows[-1:]:
            direction *= curvatures[last] / (changes[last] @ point.precondition(changes[last]))
        recurse(rows, changes, moves, curvatures, shares, direction)
        return -direction

    def _search_line(
        self, evaluate: Callable[[Floats], Point], at: Floats, point: Point
    ) -> tuple[Floats, Point] | None:
        move = self._direction(point)
        if np.abs(move).max() > _LONGEST_MOVE:
            # The curvature on record is out of date, as when a probability was once far smaller.
            self._pairs = 0
            move = self._direction(point)
        move /= max(1, np.abs(move).max() / _LONGEST_MOVE)
        for _ in range(30):
            slope = point.gradient @ move
            if not slope < 0:
                break
            reached = evaluate(at + move)
            rise, end_slope = reached.value - point.value, reached.gradient @ move
            # Close to the minimum the values differ only by rounding, and the slope alone can be trusted.
            level = rise <= 1e-11 * (1 + abs(point.value)) and end_slope <= -0.9 * slope
            if level or rise <= 1e-4 * slope:
                return move, reached
            move *= np.clip(slope / (slope - end_slope), 0.1, 0.5)
        return None
