"""Each model as one quadratic program in signed variables:

    minimise  β'Kβ / 2 − target'β   with   lower ≤ β ≤ upper   and a fixed sum of β in each group.

Regression gives each point two variables: one that pulls the fit up and one that pulls it down.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fastsmo._checks.typing import Floats, Indices


@dataclass(frozen=True)
class Problems:
    """Problems on one Gram matrix, laid end to end. Problem k has points starts[k] to starts[k + 1]."""

    starts: Indices
    rows: Indices  # by point: its row of K
    target: Floats  # by variable, as are the bounds, group and start
    lower: Floats
    upper: Floats
    totals: Floats  # [problem, group]
    group: NDArray[np.uint8] | None = None  # only if there are two
    start: Floats | None = None  # the solver makes it feasible
    sums: Floats | None = None  # K @ start in float64, if it is known

    def snap(self, beta: Floats, rounding: float = 1e-12) -> Floats:
        """β, with the values that lie within rounding of a bound put on it."""
        nearest = np.where(np.abs(beta - self.lower) <= np.abs(beta - self.upper), self.lower, self.upper)
        return np.where(np.abs(beta - nearest) <= rounding * np.abs(beta).max(), nearest, beta)

    def starting_from(self, beta: Floats | None) -> "Problems":
        return self if beta is None else replace(self, start=self.snap(beta, 1e-14))


def whole(rows: Indices) -> Indices:
    """`starts` for a single problem."""
    return np.array([0, len(rows)], np.intp)


def classification(starts: Indices, rows: Indices, signs: Floats, cost: Floats) -> Problems:
    """C-SVC: β = αy lies between 0 and y·C."""
    reach = signs * cost
    return Problems(starts, rows, signs, np.minimum(reach, 0), np.maximum(reach, 0), np.zeros((len(starts) - 1, 1)))


def nu_classification(starts: Indices, rows: Indices, signs: Floats, weight: Floats, nu: float) -> Problems:
    """ν-SVC: each class's α sums to ν/2 of the total weight. The answer has yet to be divided by its margin."""
    half = nu * np.add.reduceat(weight, starts[:-1]) / 2
    totals, group = np.stack([half, -half], axis=1), (signs < 0).view(np.uint8)
    return replace(classification(starts, rows, signs, weight), target=np.zeros(len(rows)), totals=totals, group=group)


def regression(rows: Indices, y: Floats, cost: Floats, epsilon: float) -> Problems:
    """ε-SVR: a point pulls once it is further than ε from the fit."""
    zeros = np.zeros(len(rows))
    target = np.concatenate([y - epsilon, y + epsilon])
    return Problems(whole(rows), rows, target, np.append(zeros, -cost), np.append(cost, zeros), np.zeros((1, 1)))


def nu_regression(rows: Indices, y: Floats, cost: Floats, nu: float) -> Problems:
    """ν-SVR: the pull in each direction is ν/2 of the total cost, and ε is whatever that takes."""
    half = nu * cost.sum() / 2
    group = np.repeat(np.array([0, 1], np.uint8), len(rows))
    return replace(regression(rows, y, cost, 0), totals=np.array([[half, -half]]), group=group)


def one_class(rows: Indices, weight: Floats, nu: float) -> Problems:
    """The one-class SVM: α sums to ν of the total weight."""
    zeros = np.zeros(len(rows))
    return Problems(whole(rows), rows, zeros, zeros, weight, np.array([[nu * weight.sum()]]))


def split_pull(beta: Floats) -> Floats:
    """A regression's variables, from each point's net coefficient."""
    return np.append(np.maximum(beta, 0), np.minimum(beta, 0))
