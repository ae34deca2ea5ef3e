"""A starting point for a sparse Q, from Clarabel's interior-point method.

On a singular or badly conditioned Q, SMO takes thousands of steps for each variable, where a sparse factor may cost
little. SMO still finishes, so nothing here affects what is certified.
"""

import math
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.sparse import diagonal_matrix
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._runtime import clock
from fastsmo._training.problems import Problems

FEWEST_VARIABLES = 200  # under this, SMO's pivots are as quick
LARGEST_FACTOR = 1 << 26  # entries, which take 512 MiB
LARGEST_ENVELOPE = 1 << 30  # Clarabel reserves its factor before it can be asked for its size, and aborts if it cannot
# A factor is cheap with up to this many entries for each variable, or in all.
CHEAP_PER_VARIABLE = 50
CHEAP_FACTOR = 500_000
ENTRIES_PER_STEP = 8  # of a factor: Clarabel takes about as long for these as SMO does for one or two steps
POLL_SECONDS = 0.05


def interior_point(K: Matrix, problem: Problems) -> "InteriorPoint | None":
    """None if the problem is small, plainly not convex, or too large to factor."""
    if np.count_nonzero(problem.lower < problem.upper) < FEWEST_VARIABLES or K.diagonal().min() < 0:
        return None
    if K.shape[0] ** 2 > 2 * LARGEST_ENVELOPE and _envelope(K) > LARGEST_ENVELOPE:
        return None
    method = InteriorPoint(K, problem)
    return method if method.factor_size <= LARGEST_FACTOR else None


def _envelope(K: Matrix) -> int:
    """The entries of a factor in a banded order. Clarabel's own order seldom needs more."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    places = reverse_cuthill_mckee(K, symmetric_mode=True).argsort()
    rows = np.flatnonzero(np.diff(K.indptr))
    firsts = np.minimum.reduceat(places[K.indices], K.indptr[rows])
    return int(np.maximum(places[rows] - firsts, 0).sum())


class InteriorPoint:
    """The problem as Clarabel takes it: without its fixed variables, and in units that make its numbers about 1."""

    def __init__(self, K: Matrix, problem: Problems) -> None:
        import clarabel

        self.problem = problem
        self.movable = np.flatnonzero(problem.lower < problem.upper)
        self.fixed = np.where(problem.lower < problem.upper, 0, problem.lower)
        target = (problem.target - K @ self.fixed)[self.movable]
        target -= np.median(target)  # a constant only moves the intercept
        total = problem.totals[0, 0] - self.fixed.sum()
        own = K[self.movable][:, self.movable].astype(np.float64)
        lower, upper = problem.lower[self.movable], problem.upper[self.movable]

        curvature = own.diagonal().mean()
        slope = np.abs(target).mean()
        forced = abs(total) / len(target) + np.abs(np.clip(0, lower, upper)).mean()
        reach = min(slope / curvature if curvature else math.inf, np.median(upper - lower))
        self.unit = max(forced, reach if reach < math.inf else 0) or 1.0
        gradient_unit = max(slope, curvature * self.unit) or 1.0

        self.floored = np.flatnonzero(np.isfinite(lower))
        self.capped = np.flatnonzero(np.isfinite(upper))
        identity = diagonal_matrix(np.ones(len(target)))
        constraints = sp.vstack([np.ones((1, len(target))), -identity[self.floored], identity[self.capped]], "csc")
        limits = np.concatenate([[total], -lower[self.floored], upper[self.capped]]) / self.unit
        cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(len(limits) - 1)]
        options = clarabel.DefaultSettings()
        options.verbose = False
        options.max_threads = 1  # so that the answer does not depend on n_jobs
        # Under its defaults, SMO is left with the variables that are not yet plainly on a bound or off it.
        options.tol_gap_abs = options.tol_gap_rel = 1e-11
        quadratic = sp.triu(own * (self.unit / gradient_unit), format="csc")
        self.solver = clarabel.DefaultSolver(quadratic, -target / gradient_unit, constraints, limits, cones, options)
        self.factor_size: int = self.solver.get_info().linsolver.nnzL

    @property
    def is_cheap(self) -> bool:
        return self.factor_size <= max(CHEAP_PER_VARIABLE * len(self.movable), CHEAP_FACTOR)

    @property
    def steps_worth(self) -> int:
        """The steps of SMO that are worth trying first: on a well-conditioned Q, it needs only a few a variable."""
        return self.factor_size // ENTRIES_PER_STEP

    def start(self, deadline: float) -> Floats | None:
        """None if time runs out, or the method fails, as it may if Q is indefinite or the problem unbounded."""
        solution = self._solve(deadline) if clock() < deadline else None
        if solution is None or str(solution.status) not in ("Solved", "AlmostSolved"):
            return None
        beta = self.fixed.copy()
        beta[self.movable] = self.unit * np.array(solution.x)
        # An interior point never reaches a bound. One is active if its multiplier is larger than its slack.
        at_lower, at_upper = np.split(np.greater(solution.z, solution.s)[1:], [len(self.floored)])
        for active, bounds in (
            (self.floored[at_lower], self.problem.lower),
            (self.capped[at_upper], self.problem.upper),
        ):
            beta[self.movable[active]] = bounds[self.movable[active]]
        return beta

    def _solve(self, deadline: float) -> Any:
        """On a thread of its own, since Clarabel would swallow a KeyboardInterrupt."""
        abandoned = threading.Event()
        self.solver.set_termination_callback(lambda _: abandoned.is_set())
        executor = ThreadPoolExecutor(1)
        try:
            future = executor.submit(self.solver.solve)
            while not future.done() and clock() < deadline:
                wait([future], POLL_SECONDS)
            return future.result() if future.done() else None
        finally:
            abandoned.set()
            executor.shutdown(wait=False)
