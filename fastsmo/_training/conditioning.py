"""Judges whether a linear problem's columns are too uneven for the dual solver, and how far to shrink them."""

import math
from typing import NamedTuple

import numpy as np

from fastsmo._checks.typing import Floats
from fastsmo._training.problems import Problems

EPSILON = float(np.finfo(float).eps)
NOISE_SHARE = 1 / 30  # of tol: more rounding than this in the dual's sums is likely to stall it
UNEVEN = 1e4  # the ratio of two columns' mean squares
# A column's stiffness is its mean square times a typical β, over the targets' size.
STIFFNESS = 1e4  # a larger cap takes fewer proximal steps, and each is harder
LEAST_STIFFNESS = 300  # summed over the rows: a proximal step divides the error by about this
# Past NARROW columns the dual solver takes first-order steps, which a few dominant columns make short.
NARROW = 100
MOST_DOMINANT = 64
DOMINANCE = 4  # they make the rows' squared length this many times as large
HARMLESS_STIFFNESS = 30  # of a whole row


class Sizes(NamedTuple):
    """What to expect of a problem's answer, before there is one."""

    beta: float
    target: float
    points: int

    @staticmethod
    def of(dual: Problems) -> "Sizes":
        """Of the first problem, at its largest C."""
        C = 1.0 if dual.Cs is None else float(dual.Cs[0].max())
        points = int(dual.starts[1])
        some = slice(0, points, points // 256 + 1)
        targets = dual.target[some]
        target = float(targets.max() - targets.min()) / 2 or abs(float(targets[0])) or 1.0
        if dual.ridge is not None:
            return Sizes(C * target / float(dual.ridge[some].min()), target, points)
        beta = C * float((dual.upper[some] - dual.lower[some]).max())
        return Sizes(beta if 0 < beta < math.inf else 1.0, target, points)

    def square_for_noise(self, noise: float) -> float:
        """The squared length of rows at which the dual's sums have about this much rounding."""
        return noise / (EPSILON * math.sqrt(self.points)) / self.beta

    def stiff_square(self, stiffness: float) -> float:
        return stiffness * self.target / self.beta

    def cap(self, squares: Floats, tol: float) -> float:
        """The mean square to shrink large columns to: a power of four, so that similar problems share it."""
        cap = min(self.stiff_square(STIFFNESS), self.square_for_noise(NOISE_SHARE * tol))
        if len(squares) > NARROW:
            cap = min(cap, cap_on_dominant(squares))
        cap = max(cap, self.stiff_square(LEAST_STIFFNESS / self.points))
        return 4.0 ** round(math.log(min(max(cap, 1e-250), 1e250), 4))


def cap_on_dominant(squares: Floats) -> float:
    """If a few columns outweigh the rest, the mean square at which they would not. Otherwise infinity."""
    ordered = np.sort(squares[squares > 0])
    rests = ordered.cumsum()[-2::-1][:MOST_DOMINANT]
    count = np.flatnonzero(ordered[:0:-1][:MOST_DOMINANT] > rests).max(initial=-1) + 1
    if not count or ordered.sum() < DOMINANCE * rests[count - 1]:
        return math.inf
    return float(rests[count - 1] / (2 * count))
