"""Crammer and Singer's joint problem for all the classes, and the certificate of an answer to it.

Each row has a dual variable for each class, and a threshold. With F = [k = y] − f_k, the conditions are the usual ones:
F is at most the threshold wherever β can rise, and at least the threshold wherever it can fall, which is everywhere.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices, Matrix
from fastsmo._training.claims import UNIT, exact_products, judge_conditions, set_objectives
from fastsmo._training.endings import OPTIMAL
from fastsmo._training.problems import Problems, whole
from fastsmo._training.witness import two_sum

BLOCK_VALUES = 1 << 18  # of dense rows at a time


@dataclass(frozen=True)
class JointAnswer:
    w: Floats  # [class, feature], with b / scaling last
    beta: Floats  # [row, class]
    figures: Figures  # one record

    @property
    def is_optimal(self) -> bool:
        return bool(self.figures["status"][0] == OPTIMAL)

    @property
    def objective(self) -> float:
        return float(self.figures["primal"][0])


@dataclass(frozen=True)
class JointProblem:
    X: Matrix
    rows: Indices  # those that count
    labels: Indices  # by row that counts, as is the next
    costs: Floats
    n_classes: int
    scaling: float  # the value of the feature whose weights are the intercepts; 0 for none

    def targets(self) -> Floats:
        """[row, class]"""
        return (self.labels[:, None] == np.arange(self.n_classes)).astype(float)

    def weights_of(self, high: Floats, low: Floats | None, settings: Settings) -> tuple[Floats, Floats]:
        """[class, feature]: X'β for β = high + low, and a bound on each entry's error."""
        values, errors = np.empty((2, self.n_classes, self.X.shape[1] + 1))
        constant = np.full((len(high), 1), float(self.scaling))
        points = np.arange(len(high))
        for k in range(self.n_classes):
            witness = high[:, k], None if low is None else low[:, k], settings
            values[k, :-1], errors[k, :-1] = exact_products(self.X, self.rows, *witness)
            values[k, -1:], errors[k, -1:] = exact_products(constant, points, *witness)
        return values, errors

    def outputs(self, w: Floats) -> tuple[Floats, Floats, Floats]:
        """[row, class]: the outputs and their error bounds. And by row, a bound on its length."""
        X = self.X
        weights = w[:, :-1].T
        intercepts = self.scaling * w[:, -1]
        sizing = np.column_stack([np.abs(weights), np.ones(len(weights))])
        if sp.issparse(X):
            values = X @ weights
            sizes = abs(X) @ sizing
            terms = np.diff(X.indptr)[self.rows, None]
        else:
            step = BLOCK_VALUES // X.shape[1] + 1
            terms = X.shape[1]
            values = np.concatenate([X[first : first + step] @ weights for first in range(0, len(X), step)])
            sizes = np.concatenate([np.abs(X[first : first + step]) @ sizing for first in range(0, len(X), step)])
        errors = UNIT * (terms + 3) * (sizes[self.rows, :-1] + np.abs(intercepts))
        return values[self.rows] + intercepts, errors, sizes[self.rows, -1] + self.scaling

    def judge(self, w: Floats, high: Floats, low: Floats | None, settings: Settings) -> JointAnswer:
        """w, with high + low as its witness. A `low` part must be zero wherever `high` is at a bound."""
        targets = self.targets()
        points = np.arange(len(high))
        upper = targets * self.costs[:, None]
        # Each row's lowest variable is the furthest from its bound, so it takes up what the row's sum misses.
        high, low = two_sum(high, 0.0 if low is None else low)  # or a large `low` would round that away
        low[points, high.argmin(axis=1)] -= _row_sums(high, low)
        beta = high + low
        outputs, errors, lengths = self.outputs(w)
        errors[(low != 0) & (beta >= upper)] = np.inf  # the pair may be past its bound

        implied, implied_errors = self.weights_of(high, low, settings)
        differences = w - implied
        implied_errors[:, -1] += UNIT * np.abs(w[:, -1])  # the model holds b, rounded
        unbalanced = 4 * UNIT * self.n_classes * (np.abs(low) + UNIT * self.n_classes * np.abs(high)).sum(axis=1)
        distance = 1.001 * (np.linalg.norm(np.abs(differences) + implied_errors) + unbalanced @ lengths)

        # With each row's threshold taken from its targets, all the rows make one problem with no fixed sum.
        F = targets - outputs
        least = F.min(axis=1)
        thresholds = (least + np.maximum(np.where(beta < upper, F, -np.inf).max(axis=1), least)) / 2
        shifted = (targets - thresholds[:, None]).ravel()
        every = np.arange(beta.size)
        problem = Problems(
            whole(every), every, shifted, np.full(beta.size, -np.inf), upper.ravel(), np.zeros((1, 1)), balanced=False
        )
        errors = errors.ravel() + UNIT * np.abs(shifted)
        figures = judge_conditions(problem, beta.ravel(), outputs.ravel(), errors, settings.tol, distance)

        figures["imbalance"] = np.abs(differences).max()
        figures["noise"] = max(errors[np.isfinite(errors)].max(initial=0) / 8, UNIT)
        primal = np.square(w).sum() / 2 + self.costs @ (F[points, self.labels] - least)
        set_objectives(figures, primal, beta[points, self.labels].sum() - np.square(implied).sum() / 2)
        return JointAnswer(w.copy(), beta, figures)


def _row_sums(high: Floats, low: Floats) -> Floats:
    """Of high + low, by compensated summation."""
    total = np.zeros(len(high))
    lost = low.sum(axis=1)
    for term in high.T:
        total, error = two_sum(total, term)
        lost += error
    return total + lost
