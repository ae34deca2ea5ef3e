"""Quadratic programs in signed variables, as the engine takes them:

minimise  β'Kβ / 2 − target'β   with   lower ≤ β ≤ upper   and a fixed sum of β in each group.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fastsmo._checks.typing import Floats, Indices

# Of the terms' total size: what a group's sum may miss by. Ours is restored before each certificate.
OUR_BALANCE = 1e-13
FOREIGN_BALANCE = 1e-10


@dataclass
class Problems:
    """Problems on one Gram matrix, laid end to end. Problem k has points starts[k] to starts[k + 1].

    A regression gives each point two variables: a problem lists every α, which raises its fit, and then every α*.
    """

    starts: Indices
    rows: Indices  # by point: its row of K
    target: Floats  # by variable, as are the bounds, group and start
    lower: Floats
    upper: Floats
    totals: Floats  # [problem, group]
    group: NDArray[np.uint8] | None = None  # only if there are two
    balanced: bool = True  # False if the sum is free, as with a penalised intercept
    ridge: Floats | None = None  # by point: added to K's diagonal
    start: Floats | None = None  # for the first C; the solver makes it feasible
    Cs: Floats | None = None  # [problem, step]: each multiplies the bounds and totals, and divides the ridge
    gammas: Floats | None = None  # by problem, if they differ from the Gram's
    flat: float = 0.0  # see _solver.Limits

    # What the certificate is to do; see _certificate.Demands.
    intercepts: Floats | None = None  # [problem, group]; NaN where the certificate may choose
    balance: float = OUR_BALANCE
    foreign: bool = False
    rounded_later: bool = False
    intercept_above: bool = False
    float64_support: bool = False

    @property
    def sides(self) -> int:
        return len(self.target) // len(self.rows)

    @property
    def n_steps(self) -> int:
        return 1 if self.Cs is None else self.Cs.shape[1]

    def variables_of(self, k: int) -> slice:
        return slice(self.sides * self.starts[k], self.sides * self.starts[k + 1])

    def single(self, k: int, step: int = 0) -> "Problems":
        """Problem k alone, at one of its Cs, with no start."""
        points = slice(self.starts[k], self.starts[k + 1])
        variables = self.variables_of(k)
        return replace(
            self,
            starts=whole(self.rows[points]),
            rows=self.rows[points],
            target=self.target[variables],
            lower=self.lower[variables],
            upper=self.upper[variables],
            totals=self.totals[k : k + 1],
            group=None if self.group is None else self.group[variables],
            ridge=None if self.ridge is None else self.ridge[points],
            start=None,
            Cs=None if self.Cs is None else self.Cs[k : k + 1, step : step + 1].copy(),
            gammas=None,
        )

    def points_of(self, some: Indices) -> Indices:
        """The points of these problems, which ascend."""
        chosen = np.zeros(len(self.totals), bool)
        chosen[some] = True
        return np.flatnonzero(chosen.repeat(np.diff(self.starts)))

    def some(self, some: Indices) -> "Problems":
        """These problems alone, at C = 1 and with no start. They ascend, and have one variable a point."""
        points = self.points_of(some)
        return replace(
            self,
            starts=np.append(0, np.diff(self.starts)[some].cumsum()),
            rows=self.rows[points],
            target=self.target[points],
            lower=self.lower[points],
            upper=self.upper[points],
            totals=self.totals[some],
            group=None if self.group is None else self.group[points],
            start=None,
            Cs=None,
            gammas=None if self.gammas is None else self.gammas[some],
        )

    def at_first_C(self) -> "Problems":
        """With the first C multiplied in, as the engine does it."""
        if self.Cs is None:
            return self
        lower, upper = self.bounds()
        totals = np.where(self.totals != 0, self.Cs[:, :1], 0) * self.totals
        ridge = None if self.ridge is None else self.ridge / self.Cs[:, 0].repeat(np.diff(self.starts))
        return replace(self, lower=lower, upper=upper, totals=totals, ridge=ridge, Cs=None)

    def sided(self, up: Floats, down: Floats) -> Floats:
        """By variable, from each point's two values."""
        values = np.empty(2 * len(self.rows), up.dtype)
        ups, downs = sides_of(self.starts)
        values[ups], values[downs] = up, down
        return values

    def net(self, beta: Floats) -> Floats:
        """[..., point] from [..., variable]"""
        if self.sides == 1:
            return beta
        ups, downs = sides_of(self.starts)
        return beta[..., ups] + beta[..., downs]

    def split(self, net: Floats) -> Floats:
        """The variables that give each point this sum with the least α + α*."""
        return net if self.sides == 1 else self.sided(np.maximum(net, 0), np.minimum(net, 0))

    def bounds(self) -> tuple[Floats, Floats]:
        """At the first C."""
        if self.Cs is None:
            return self.lower, self.upper
        C = self.Cs[:, 0].repeat(self.sides * np.diff(self.starts))
        return np.where(self.lower != 0, C, 0) * self.lower, np.where(self.upper != 0, C, 0) * self.upper

    def starting_from(self, beta: Floats | None) -> "Problems":
        """Values within rounding of a bound are put on it."""
        if beta is None:
            return self
        (lower, upper), rounding = self.bounds(), 1e-14 * np.abs(beta).max()
        nearest = np.where(np.abs(beta - lower) <= np.abs(beta - upper), lower, upper)
        return replace(self, start=np.where(np.abs(beta - nearest) <= rounding, nearest, beta))

    def claiming(
        self, beta: Floats, intercepts: Floats, rounding: float = 1e-12, balance: float = FOREIGN_BALANCE
    ) -> "Problems":
        """For the engine to judge this β and these intercepts as they are.

        A bound that β misses by this share of its largest entry is moved to it.
        """
        (lower, upper), near = self.bounds(), rounding * np.abs(beta).max()
        to_lower = np.abs(beta - lower) <= np.abs(beta - upper)
        moved = np.abs(beta - np.where(to_lower, lower, upper)) <= near
        lower, upper = (
            np.where(moved & (to_lower | (lower == upper)), beta, lower),
            np.where(moved & (~to_lower | (lower == upper)), beta, upper),
        )
        return replace(
            self.at_first_C(),
            lower=lower,
            upper=upper,
            start=beta,
            intercepts=np.reshape(intercepts, self.totals.shape).astype(np.float64),
            balance=balance,
            foreign=True,
            rounded_later=False,
            float64_support=True,
        )


def whole(rows: Indices) -> Indices:
    """`starts` for a single problem."""
    return np.array([0, len(rows)], np.intp)


def sides_of(starts: Indices) -> tuple[Indices | slice, Indices | slice]:
    """Where each point's two variables stand."""
    if len(starts) == 2:
        return slice(0, starts[1]), slice(starts[1], None)
    points = np.arange(starts[-1])
    sizes = np.diff(starts)
    return points + starts[:-1].repeat(sizes), points + starts[1:].repeat(sizes)


def best_intercept(F: Floats, lower: Floats, upper: Floats, total: float = 0.0) -> float:
    """The b with the least loss for these F: where putting β at its bounds, by the sign of F − b, gives the total."""
    order = np.argsort(-F)
    reached = lower.sum() + np.cumsum((upper - lower)[order])
    return float(F[order[min(int(np.searchsorted(reached, total)), len(F) - 1)]])
