"""Corrects β until X'β is w in the large columns too, where the solver's tol and float64 both leave it far off."""

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.sparse import diagonal_matrix
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._primal import mismatch
from fastsmo._engine._runtime import Team
from fastsmo._training.planes import Witness
from fastsmo._training.preconditioner import Preconditioned
from fastsmo._training.problems import Problems

MOST_CORRECTIONS = 4
ENOUGH = 1e-12  # of tol × Σ|β|: the squared mismatch at which to stop, far under the gate's limit
DAMPING = 1e-8  # where the free variables cannot serve every column, this gives the largest ones first call


def correct_witness(
    system: Preconditioned, dual: Problems, beta: Floats, w: Floats, tol: float, team: Team
) -> tuple[Witness, Floats]:
    """Iterative refinement: the least change to the free variables that makes block' β = w, and keeps the sums.

    `w` is on the rotation's block. Returns the witness, and what is left of w − block' β.
    """
    rotation = system.rotation
    rows = np.tile(dual.rows, dual.sides)
    groups = _groups(dual)
    high = beta.copy()
    low = np.zeros(len(beta))
    shrunk = np.flatnonzero(system.shrink < 1)
    basis = rotation.matrix[:, shrunk] * system.shrink[shrunk]
    penalties = np.append(system.shrink[shrunk] ** 2, np.zeros(groups.shape[1]))
    farthest = np.sqrt(rotation.centre @ rotation.centre + rotation.squares.sum() * len(rows))
    enough = ENOUGH * tol * np.abs(beta).sum()
    for attempt in range(MOST_CORRECTIONS + 1):
        left = mismatch(rotation.block, rows, high, low, w, team)[0]
        missing = mismatch(groups, np.arange(len(rows)), high, low, dual.totals[0], team)[0] if dual.balanced else w[:0]
        wanted = np.append(basis.T @ (left - rotation.centre * missing.sum()), missing)
        room = np.minimum(high - dual.lower, dual.upper - high).clip(max=np.abs(high).max())
        free = np.flatnonzero(room > 0)
        remaining = np.square(wanted[: len(shrunk)] / system.shrink[shrunk]).sum() + np.square(farthest * missing).sum()
        if attempt == MOST_CORRECTIONS or not len(free) or not enough < remaining < np.inf:
            break
        # Each moves in proportion to its room, so that few reach a bound.
        moves = _least_moves(system.columns[rows[free]], shrunk, groups[free], room[free], penalties, wanted)
        high[free], low[free] = two_sum(high[free], moves + low[free])
        outside = (high < dual.lower) | (high > dual.upper)
        high.clip(dual.lower, dual.upper, out=high)
        low[outside | ((high == dual.lower) & (low < 0)) | ((high == dual.upper) & (low > 0))] = 0
    return Witness(high, low), left


def _groups(dual: Problems) -> Floats:
    """[variable, group whose sum is fixed]: 1 where it belongs."""
    if dual.group is None:
        return np.ones((len(dual.target), int(dual.balanced)))
    return np.eye(2)[dual.group]


def _least_moves(
    columns: Matrix, shrunk: Indices, groups: Floats, weights: Floats, penalties: Floats, wanted: Floats
) -> Floats:
    """The δ with A'δ = wanted and the least Σ δ² / weight, where A is those columns beside the groups."""
    from scipy.linalg import lstsq  # the command line starts sooner without

    weights = weights / weights.max()
    if sp.issparse(columns):
        A = sp.hstack([columns[:, shrunk], sp.csr_array(groups)], format="csr")
        normal = (A.T @ diagonal_matrix(weights) @ A).toarray()
    else:
        A = np.hstack([columns[:, shrunk], groups])
        normal = (A.T * weights) @ A
    normal += np.diag(DAMPING * penalties * normal.diagonal().max())
    scale = np.sqrt(np.where(normal.diagonal() > 0, normal.diagonal(), 1))
    # By pivoted QR, since an SVD of such a matrix can fail to converge.
    least = len(scale) * np.finfo(float).eps
    multipliers = lstsq(normal / np.outer(scale, scale), wanted / scale, least, lapack_driver="gelsy")[0] / scale
    return weights * (A @ multipliers)


def two_sum(a: Floats, b: Floats | float) -> tuple[Floats, Floats]:
    """Their rounded sum, and exactly what it lost (Knuth)."""
    total = a + b
    back = total - a
    return total, (a - (total - back)) + (b - back)
