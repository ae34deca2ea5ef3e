"""β and its sums K @ β, for a problem whose products a device computes.

Shrinking sets points aside, so that a trip's work and its answer are those of the active points alone. Their sums go
stale, and `unshrink` adds only the net change that they missed.
"""

from typing import NamedTuple

import numpy as np

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._remote import RunningProduct
from fastsmo._training.problems import Problems


class Generation(NamedTuple):
    """The points that one shrinking set aside."""

    points: Indices
    sums: Floats
    stayed: Indices  # only these can have moved since
    net: Floats  # and this was their β


class ActiveSums:
    """The arrays of variables are [side, point]. A place is a position among the active points."""

    def __init__(self, problem: Problems, beta: Floats, product: RunningProduct) -> None:
        """`problem` is a single one, with no Cs, for which `beta` is feasible."""
        self.product = product
        self.beta = beta.reshape(problem.sides, -1)
        self.generations: list[Generation] = []
        self.sums = np.zeros(len(problem.rows))  # by place
        self._take_up(problem)
        self._add(self.rows, self.points, self.beta.sum(axis=0), self.sums)

    def _take_up(self, problem: Problems) -> None:
        """Make every point active."""
        self.problem = problem
        self.points = np.arange(len(problem.rows))
        self.rows = problem.rows
        # A lane is a group and a direction: 2 * group for rising, and one more for falling. A variable's score is
        # F in the first and −F in the second: its limit, minus or plus its sum. It is −inf where it cannot move.
        self.limits = np.empty((2 * problem.totals.shape[1], *self.beta.shape))
        self._set_limits(slice(None))

    def _set_limits(self, places: Indices | slice) -> None:
        problem = self.problem
        points = self.points[places]
        beta, target, lower, upper = (
            values.reshape(self.beta.shape)[:, points]
            for values in (self.beta, problem.target, problem.lower, problem.upper)
        )
        groups = 0 if problem.group is None else problem.group.reshape(self.beta.shape)[:, points]
        for group in range(problem.totals.shape[1]):
            self.limits[2 * group][:, places] = np.where((beta < upper) & (groups == group), target, -np.inf)
            self.limits[2 * group + 1][:, places] = np.where((beta > lower) & (groups == group), -target, -np.inf)

    def _add(self, rows: Indices, points: Indices, changes: Floats, sums: Floats) -> None:
        moved = np.flatnonzero(changes)
        self.product.add(rows, self.problem.rows[points[moved]], changes[moved], sums)

    def scores(self) -> Floats:
        """[lane, side, place]"""
        scores = np.empty_like(self.limits)
        np.subtract(self.limits[::2], self.sums, out=scores[::2])
        np.add(self.limits[1::2], self.sums, out=scores[1::2])
        return scores

    def move(self, sides: Indices, places: Indices, beta: Floats) -> None:
        """Set these active variables, and update every active sum: one trip."""
        touched = np.unique(places)
        points = self.points[touched]
        before = self.beta[:, points].sum(axis=0)
        self.beta[sides, self.points[places]] = beta
        self._set_limits(touched)
        self._add(self.rows, points, self.beta[:, points].sum(axis=0) - before, self.sums)

    def shrink(self, stays: np.ndarray) -> None:
        """Keep the places where `stays` is true."""
        kept = np.flatnonzero(stays)
        left = np.flatnonzero(~stays)
        stayed = self.points[kept]
        self.generations.append(Generation(self.points[left], self.sums[left], stayed, self.beta[:, stayed].sum(0)))
        self.points = stayed
        self.rows = self.rows[kept]
        self.sums = self.sums[kept]
        self.limits = self.limits.take(kept, axis=2)

    def unshrink(self) -> None:
        """One trip for each generation."""
        if not self.generations:
            return
        sums = np.empty(self.beta.shape[1])
        sums[self.points] = self.sums
        for points, stale, stayed, net in self.generations:
            self._add(self.problem.rows[points], stayed, self.beta[:, stayed].sum(axis=0) - net, stale)
            sums[points] = stale
        self.generations = []
        self.sums = sums
        self._take_up(self.problem)

    def change_C(self, problem: Problems, ratio: float) -> None:
        """Take up the same problem at `ratio` times its C. No point may be shrunk.

        β is scaled with its bounds, unless none of them holds it back.
        """
        beta = self.beta.reshape(-1)
        old = self.problem
        at_lower = beta == old.lower
        at_upper = beta == old.upper
        if ratio < 1 or old.totals.any() or beta[at_lower | at_upper].any():
            scaled = np.clip(beta * ratio, problem.lower, problem.upper)
            beta[:] = np.select([at_lower, at_upper], [problem.lower, problem.upper], scaled)
            self.product.scale(ratio, self.sums)
        self._take_up(problem)
