"""The method of multipliers for Crammer and Singer's problem, with semismooth Newton steps on W.

Given the last duals β₀, a row's duals are the projection of β₀ + σ × cost × F onto its feasible set. That makes the
objective smooth in W, with gradient W − X'β. Each minimum gives the next β₀, and σ grows. Unlike coordinate descent,
this is not slowed by classes that overlap, or by columns that are correlated or differ greatly in size.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._batch import STATUSES
from fastsmo._engine._runtime import clock
from fastsmo._engine._simplex import project_rows
from fastsmo._training.endings import STALLED
from fastsmo._training.joint import JointAnswer, JointProblem

GROWTH = 4  # of σ, from one minimum to the next; twice over while σ is small and one step is enough
LARGEST_SIGMA = 1e3  # times 1/tol: past that, σ would only magnify the rounding of F
ROUGHLY = 0.05  # a minimum is good enough once a step promises this share of what the duals' move is worth
GOAL = 0.25  # of tol
MOST_STEPS = 60  # toward one minimum
IDLE_MINIMA = 6  # at the largest σ, that do not halve the violation
FACTORED = 1200  # a Hessian of up to this many weights is factored; a larger one has its diagonal as a preconditioner
MOST_CG_STEPS = 500
MOST_CG_STEPS_IF_FACTORED = 30
CORRECTIONS = 3  # of a witness, each from the exact residual of the one before
MAX_ITER = STATUSES.index("max_iter")
MAX_TIME = STATUSES.index("max_time")


def solve_by_multipliers(problem: JointProblem, start: JointAnswer, settings: Settings) -> JointAnswer:
    """An optimal answer, or the one of least objective that it saw."""
    zeros = problem.judge(0 * start.w, 0 * start.beta, None, settings)
    best = min(start, zeros, key=lambda answer: answer.objective)
    search = Search(problem, best, settings)
    status = STALLED
    idle = 0
    lowest = math.inf
    while idle < IDLE_MINIMA and not best.is_optimal:
        rounds = search.rounds
        status = search.minimise()
        violation = search.violation()
        if violation <= 2 * GOAL * settings.tol and status == STALLED:
            answer = search.certified()
        else:
            answer = search.answer_if_below(best.objective) or best
        best = answer if answer.is_optimal or answer.objective < best.objective else best
        if status != STALLED or not math.isfinite(violation):
            break
        if violation <= GOAL * settings.tol or search.sigma * settings.tol >= LARGEST_SIGMA:
            idle = 0 if violation < lowest / 2 and violation > GOAL * settings.tol else idle + 1
        else:
            search.sigma *= GROWTH**2 if search.rounds <= rounds + 1 and search.sigma < 1 else GROWTH
        lowest = min(lowest, violation)
        search.anchor = search.beta
    figures = best.figures.copy()
    figures["rounds"] = search.rounds
    if not best.is_optimal:
        figures["status"] = status
    return JointAnswer(best.w, best.beta, figures)


class Search:
    """Arrays are [row, class] or [feature, class]."""

    def __init__(self, problem: JointProblem, start: JointAnswer, settings: Settings) -> None:
        self.problem = problem
        self.settings = settings
        self.rounds = 0
        X = problem.X[problem.rows]
        constant = np.full((len(problem.rows), 1), problem.scaling)
        self.X = sp.hstack([X, constant], "csr", np.float64) if sp.issparse(X) else np.hstack([X, constant])
        self.targets = problem.targets()
        self.upper = self.targets * problem.costs[:, None]
        self.w = np.ascontiguousarray(start.w.T)
        self.anchor = self.beta = start.beta
        self.F = self.targets - self.X @ self.w
        # At first, a unit of violation moves the duals by no more than their cost, or than would soon undo it.
        self.sigma = min(1, 10 / (problem.costs.mean() * _squared(self.X).sum() / len(self.F) + 1e-300))

    @property
    def steps(self) -> Floats:
        """By row: how far a unit of F moves its duals."""
        return self.sigma * self.problem.costs

    def duals_at(self, F: Floats) -> Floats:
        beta = self.anchor + self.steps[:, None] * (F - F.min(axis=1, keepdims=True))
        project_rows(beta, self.problem.labels, self.problem.costs)
        return beta

    def violation(self) -> float:
        rising = np.where(self.beta < self.upper, self.F, -np.inf).max(axis=1)
        return float(np.maximum(rising - self.F.min(axis=1), 0).max())

    def minimise(self) -> int:
        """Newton's steps toward the minimum for these anchors. Returns the limit that ended them, or STALLED."""
        self.F = self.targets - self.X @ self.w
        self.beta = self.duals_at(self.F)
        for _ in range(MOST_STEPS):
            if self.rounds >= self.settings.max_rounds:
                return MAX_ITER
            if clock() >= self.settings.deadline:
                return MAX_TIME
            self.rounds += 1
            gradient = self.w - self.X.T @ self.beta
            direction = -Hessian(self).solve(gradient, 0.05)
            promise = -np.vdot(gradient, direction)
            change = self.X @ direction
            if not 0 < promise < math.inf:
                break
            length = self._step_length(direction, change, promise)
            self.w += length * direction
            self.F -= length * change
            self.beta = self.duals_at(self.F)
            used = self.steps > 0
            worth = np.square(self.beta - self.anchor).sum(axis=1)[used] @ (1 / self.steps[used])
            if promise <= ROUGHLY * worth or np.abs(change).max() <= 1e-3 * self.settings.tol / max(self.sigma, 1):
                break
        return STALLED

    def _step_length(self, direction: Floats, change: Floats, promise: float) -> float:
        """Near the root of the objective's slope, which is piecewise linear and rises from −promise."""
        start = np.vdot(self.w, direction)
        curvature = np.vdot(direction, direction)

        def slope(length: float) -> float:
            return float(start + length * curvature - np.vdot(self.duals_at(self.F - length * change), change))

        low = 0.0
        high = 1.0
        at_low = -promise
        at_high = slope(1)
        if at_high <= 0.1 * promise:
            return 1.0
        for attempt in range(60):
            middle = (low + high) / 2 if attempt % 2 else low + (high - low) * at_low / (at_low - at_high)
            at_middle = slope(middle)
            if abs(at_middle) <= 0.1 * promise:
                return middle
            if at_middle < 0:
                low = middle
                at_low = at_middle
            else:
                high = middle
                at_high = at_middle
        return low

    def answer_if_below(self, objective: float) -> JointAnswer | None:
        losses = self.F[np.arange(len(self.F)), self.problem.labels] - self.F.min(axis=1)
        if not np.square(self.w).sum() / 2 + self.problem.costs @ losses < objective:
            return None
        return self.problem.judge(self.w.T, self.beta, None, self.settings)

    def certified(self) -> JointAnswer:
        """The witness takes the next Newton step and W does not, which leaves them only that step's length apart."""
        problem = self.problem
        low = np.zeros(self.beta.shape)
        hessian = Hessian(self)
        answer = problem.judge(self.w.T, self.beta, None, self.settings)
        behind = np.zeros(self.w.shape)
        for _ in range(CORRECTIONS):
            if answer.is_optimal or clock() >= self.settings.last_call:
                break
            step = hessian.solve(problem.weights_of(self.beta, low, self.settings)[0].T - self.w - behind, 1e-6)
            if not np.isfinite(step).all():
                break
            behind += step
            low[hessian.rows] -= hessian.response(step)
            corrected = problem.judge(self.w.T, self.beta, low, self.settings)
            answer = corrected if corrected.is_optimal else answer
        return answer


class Hessian:
    """I + X'JX, where a row's J is its step times the projection on those changes of its free duals that sum to 0."""

    def __init__(self, search: Search) -> None:
        free = search.beta < search.upper
        counts = free.sum(axis=1)
        (self.rows,) = np.nonzero(counts > 1)
        self.X = search.X[self.rows]
        self.free = free[self.rows]
        self.counts = counts[self.rows]
        self.steps = search.steps[self.rows]
        self.settings = search.settings
        factored = self._factored() if search.w.size <= FACTORED else None
        self.precondition = factored or self._diagonal()
        self.most_steps = MOST_CG_STEPS_IF_FACTORED if factored else MOST_CG_STEPS

    def response(self, direction: Floats) -> Floats:
        """How far these rows' duals fall as W moves this way."""
        change = (self.X @ direction) * self.free
        change -= self.free * (change.sum(axis=1) / self.counts)[:, None]
        return self.steps[:, None] * change

    def _diagonal(self) -> Callable[[Floats], Floats]:
        diagonal = 1 + _squared(self.X).T @ (self.free * (self.steps * (1 - 1 / self.counts))[:, None])
        return lambda residual: _centred(residual / diagonal)

    def _factored(self) -> Callable[[Floats], Floats] | None:
        """J is a sum over the pairs of a row's free classes."""
        n_classes = self.free.shape[1]
        width = self.X.shape[1]
        blocks = np.zeros((n_classes, width, n_classes, width))
        scales = np.sqrt(self.steps / self.counts)
        for first, second in itertools.combinations(range(n_classes), 2):
            (both,) = np.nonzero(self.free[:, first] & self.free[:, second])
            if len(both):
                some: Any = self.X[both]
                some = (some.toarray() if sp.issparse(some) else some) * scales[both, None]
                block = some.T @ some
                blocks[first, :, first] += block
                blocks[second, :, second] += block
                blocks[second, :, first] -= block
        matrix = blocks.reshape(n_classes * width, -1)
        # The identity is lost in rounding beside a large column's square, so each diagonal entry gets a little more.
        np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-13) + 1)
        try:
            factor = cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            return None
        return lambda residual: _centred(
            cho_solve(factor, residual.T.ravel(), check_finite=False).reshape(n_classes, -1).T
        )

    def solve(self, gradient: Floats, share: float) -> Floats:
        """Preconditioned conjugate gradients, until the residual is this share of the gradient."""
        found = np.zeros(gradient.shape)
        residual = _centred(gradient)
        direction = self.precondition(residual)
        size = first_size = np.vdot(residual, direction)
        for _ in range(self.most_steps):
            if not size > share**2 * first_size or clock() >= self.settings.last_call:
                break
            product = direction + self.X.T @ self.response(direction)
            length = size / np.vdot(direction, product)
            found += length * direction
            residual = _centred(residual - length * product)
            scaled = self.precondition(residual)
            last_size = size
            size = np.vdot(residual, scaled)
            direction = scaled + size / last_size * direction
        return found


def _centred(weights: Floats) -> Floats:
    """Each feature's weights sum to zero at the optimum, as the duals do."""
    return weights - weights.mean(axis=1, keepdims=True)


def _squared(X: Matrix) -> Matrix:
    return X.power(2) if sp.issparse(X) else np.square(X)
