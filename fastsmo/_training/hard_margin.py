"""C = inf: turns a search that found no margin into a witness or a clear error."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix
from fastsmo._checks.settings import Settings
from fastsmo._checks.sparse import diagonal_matrix
from fastsmo._checks.typing import Figures, Floats, Indices
from fastsmo._engine._batch import solve_batch
from fastsmo._engine._gram import Gram, multiply
from fastsmo._kernels.data import Data, FeatureData
from fastsmo._kernels.layout import drop_empty_columns
from fastsmo._training.endings import OPTIMAL, STALLED, UNBOUNDED
from fastsmo._training.problems import Problems
from fastsmo._training.samples import Samples
from fastsmo._training.tolerances import squared_width

TOUCHING = 1e-7  # of the data's width: convex hulls this close count as meeting
SEARCH_MARGIN = 0.25  # the search aims this much closer, so that the witness survives another's rounding
EVEN_FEATURES = 8  # ranges within this factor of each other hide no margin


class NotSeparableError(ValueError):
    """A `ValueError` for ``C=inf`` where two classes' convex hulls meet in the kernel's feature space.

    Parameters
    ----------
    message : str
        The cause.
    witness : ndarray, default=None
        It becomes the attribute.

    Attributes
    ----------
    witness : ndarray of shape (n_samples,)
        A weight for each training row. None is negative, they sum to 1 in each of the two classes, and the two
        weighted means coincide, within 1e-7 of the data's width.

    Examples
    --------
    >>> import fastsmo
    >>> try:
    ...     fastsmo.solve([[0], [1], [2]], [0, 1, 0], C=float("inf"))
    ... except fastsmo.NotSeparableError as error:
    ...     print(error.witness.round(3))
    [0.5 1.  0.5]
    """

    def __init__(self, message: str, witness: Floats | None = None) -> None:
        super().__init__(message)
        self.witness = witness


def _not_separable(reason: str, n_rows: int, rows: Indices, weights: Floats) -> NotSeparableError:
    witness = np.zeros(n_rows)
    witness[rows] = weights
    return NotSeparableError(f"The classes are not separable: {reason}. Use a finite C, or another kernel.", witness)


def refuse_shared_points(data: Data, samples: Samples) -> None:
    """Raise if one point is in two classes, which no kernel can separate."""
    if data.duplicates is None:
        return
    for fit in range(len(samples)):
        rows = samples.rows[samples.members_of(fit)]
        labels = np.arange(samples.n_classes).repeat(samples.counts[fit])
        _, firsts, groups = np.unique(data.duplicates[rows], return_index=True, return_inverse=True)
        for later in np.flatnonzero(labels != labels[firsts[groups]])[:1]:
            pair = np.sort(rows[[firsts[groups[later]], later]])
            raise _not_separable(f"rows {pair[0]} and {pair[1]} are the same point", data.n_rows, pair, np.ones(2))


def solve_hard(
    data: Data, gram: Gram, problems: Problems, gamma: float | None, settings: Settings
) -> tuple[Floats, Figures, Figures]:
    """solve_batch for classification or regression with infinite bounds. Raises where there is no answer."""
    team = settings.team()
    diagonal = data.diagonal(gamma)
    touching = TOUCHING**2 * squared_width(data, gram, gamma, problems.rows)
    beta, figures, work = solve_batch(gram, replace(problems, flat=SEARCH_MARGIN**2 * touching / 4), settings, team)
    if figures["curved_down"].any():
        raise _negative_curvature()

    for k in np.flatnonzero(np.isin(figures["status"][0], (STALLED, UNBOUNDED))).tolist():
        problem = problems.single(k)
        regression = problems.sides == 2
        net = problem.net(beta[0, problems.variables_of(k)])
        kept = np.abs(net) > 1e-11 * np.abs(net).max()  # the rest is left over from before β took off
        rows = problem.rows[kept]
        weights = net[kept]
        weights /= np.where(weights > 0, weights[weights > 0].sum(), -weights[weights < 0].sum())
        distance = weights @ multiply(gram, rows, rows, weights, team, "extended")[0]  # squared, between the means
        if distance < -1e-9 * np.abs(diagonal[rows]).max(initial=0) - touching:
            raise _negative_curvature()
        meet = distance <= touching and weights.min(initial=0) < 0 < weights.max(initial=0)
        if meet or (regression and figures["status"][0, k] == UNBOUNDED):
            if not _has_answer_when_scaled(data, problem, settings):
                raise _no_tube() if regression else _hulls_meet(data.n_rows, rows, np.abs(weights))
            beta[:, problems.variables_of(k)], figures[:, k : k + 1], _ = solve_batch(gram, problem, settings, team)
        figures["status"][0, k] = STALLED if figures["status"][0, k] == UNBOUNDED else figures["status"][0, k]
    return beta, figures, work


def _has_answer_when_scaled(data: Data, problem: Problems, settings: Settings) -> bool:
    """Whether a linear problem's hulls only seem to meet, because its features differ greatly in size."""
    if not data.kernel.is_linear:
        return False
    X = data.X[problem.rows].astype(np.float64)
    X = drop_empty_columns(X)[0] if sp.issparse(X) else X
    ranges = X.max(axis=0) - X.min(axis=0)
    ranges = np.ravel(ranges.toarray() if sp.issparse(X) else ranges)
    if not ranges.max() > EVEN_FEATURES * ranges[ranges > 0].min(initial=np.inf):
        return False
    scales = np.exp2(-np.frexp(ranges)[1].astype(float))  # powers of two change no digits
    X = as_matrix(X @ diagonal_matrix(scales) if sp.issparse(X) else X * scales)
    local = replace(settings, callback=None, tick=None, device="cpu")
    gram = FeatureData(X, data.kernel, local, True).gram()
    rows = np.arange(len(problem.rows))
    flat = (SEARCH_MARGIN * TOUCHING * gram.largest) ** 2 / 4
    return solve_batch(gram, replace(problem, rows=rows, flat=flat), local, local.team())[1]["status"][0, 0] == OPTIMAL


def _hulls_meet(n_rows: int, rows: Indices, weights: Floats) -> NotSeparableError:
    return _not_separable(f"their convex hulls meet, to within {TOUCHING:g} of the data's width", n_rows, rows, weights)


def _no_tube() -> ValueError:
    return ValueError("No tube of this width holds every point. Use a finite C, or a wider tube (epsilon).")


def _negative_curvature() -> ValueError:
    return ValueError("The kernel shows negative curvature on this data, so C=inf has no optimum. Use a finite C.")
