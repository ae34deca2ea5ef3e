"""A starting point for a large sparse Q, by a primal-dual interior-point method (Mehrotra 1992).

SMO moves a few hundred variables a round and looks at all of them each time, so alone it would take n² work.
These steps follow Q's entries. SMO then finishes, so nothing here affects what is certified.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._runtime import clock
from fastsmo._training.problems import Problems

FEWEST_VARIABLES = 1500  # under this, one working set holds them all
MOST_STEPS, MOST_GRADIENT_STEPS = 60, 500
BAND_ENTRIES = 40  # a banded factor may have this many entries for each of Q's, and each variable
TO_THE_EDGE = 0.995  # of the longest step that stays inside the bounds

Solver = Callable[[Floats], Floats]


def interior_start(K: Matrix, problem: Problems, settings: Settings) -> Floats | None:
    """None if the problem is small, or the method fails, as it may if Q is indefinite or the problem unbounded."""
    movable = problem.lower < problem.upper
    if np.count_nonzero(movable) < FEWEST_VARIABLES or K.diagonal().min() < 0:
        return None
    beta = np.where(movable, 0, problem.lower)
    target, total = (problem.target - K @ beta)[movable], problem.totals[0, 0] - beta.sum()
    try:
        with np.errstate(all="raise", under="ignore"):
            own = K if movable.all() else K[movable][:, movable]
            beta[movable] = _follow_path(own, target, problem.lower[movable], problem.upper[movable], total, settings)
    except (FloatingPointError, np.linalg.LinAlgError):
        return None
    return beta


def _follow_path(K: Matrix, target: Floats, lower: Floats, upper: Floats, total: float, settings: Settings) -> Floats:
    # Row 0 of `slack` and `force` is for the lower bounds, and row 1 for the upper. A missing bound has no force.
    bounds, signs = np.array([lower, upper]), np.array([[1.0], [-1.0]])
    bounded, factorise = np.isfinite(bounds), _factoriser(K)
    bounds, count = np.where(bounded, bounds, 0), max(np.count_nonzero(bounded), 1)
    stiffness = K.diagonal().mean() or 1.0
    reach = np.minimum((upper - lower) / 2, np.abs(target).mean() / stiffness + abs(total) / len(target) + 1e-3)
    beta, level = np.clip(0, lower + reach, upper - reach), 0.0
    slack = np.where(bounded, signs * (beta - bounds), 1)
    force = bounded * (np.abs(target - K @ beta).mean() + settings.tol)

    for _ in range(MOST_STEPS):
        F = target - K @ beta - level
        # Moving a variable to its bound, or forgetting its force, must change little. Then SMO has little to do.
        unsettled = np.minimum(force, stiffness * slack).max() + np.abs(F + force[0] - force[1]).max()
        if clock() > settings.deadline or (unsettled + stiffness * abs(total - beta.sum()) < settings.tol / 100):
            break
        solve = factorise((force / slack).sum(axis=0) + 1e-12 * stiffness)
        by_level, gap = solve(np.ones(len(beta))), (slack * force).sum() / count
        aim = np.zeros_like(force)
        for correcting in (False, True):
            step = solve(F + (signs * aim / slack).sum(axis=0))
            level_step = (step.sum() + beta.sum() - total) / by_level.sum()
            step -= level_step * by_level
            slack_step = signs * step * bounded
            force_step = (aim - force * slack_step) / slack - force
            fastest = max((-slack_step / slack).max(), (-force_step / np.where(bounded, force, 1)).max())
            length = 1 / max(fastest / TO_THE_EDGE, 1)
            if not correcting:
                shrunk = ((slack + length * slack_step) * (force + length * force_step)).sum() / count
                aim = bounded * (gap * (shrunk / gap) ** 3 if gap else 0) - slack_step * force_step
        beta, level = beta + length * step, level + length * level_step
        slack, force = slack + length * slack_step, force + length * force_step

    if np.abs(beta).max() > 1e12 * (reach.max() + np.abs(bounds).max()):
        raise FloatingPointError
    held = bounded & (force > stiffness * slack)
    return np.where(held[0], lower, np.where(held[1], upper, beta))


def _factoriser(K: Matrix) -> Callable[[Floats], Solver]:
    """Maps a diagonal to a solver for K plus it: by a banded Cholesky factor if one is small, or else by iteration."""
    from scipy.linalg import cho_solve_banded, cholesky_banded
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    order = reverse_cuthill_mckee(K, symmetric_mode=True)
    places, under = order.argsort(), sp.tril(K[order][:, order]).tocoo()
    width = int((under.row - under.col).max(initial=0)) + 1
    if width * len(order) > BAND_ENTRIES * (K.nnz + len(order)):
        return lambda diagonal: lambda right: _conjugate_gradients(K, diagonal, right)
    band = np.zeros((width, len(order)), order="F")
    band[under.row - under.col, under.col] = under.data

    def factorise(diagonal: Floats) -> Solver:
        shifted = band.copy(order="F")
        shifted[0] += diagonal[order]
        factor = cholesky_banded(shifted, overwrite_ab=True, lower=True, check_finite=False)
        return lambda right: cho_solve_banded((factor, True), right[order], check_finite=False)[places]

    return factorise


def _conjugate_gradients(K: Matrix, diagonal: Floats, right: Floats) -> Floats:
    from scipy.sparse.linalg import cg

    system = K + sp.diags(diagonal)
    scales = sp.diags(system.diagonal() ** -0.5)
    return scales @ cg(scales @ system @ scales, scales @ right, atol=0, maxiter=MOST_GRADIENT_STEPS)[0]
