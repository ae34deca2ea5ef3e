"""C = inf: turns a search that found no margin into a witness or a clear error."""

from dataclasses import replace

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices
from fastsmo._engine._batch import solve_batch
from fastsmo._engine._gram import multiply
from fastsmo._engine._runtime import Team
from fastsmo._kernels.data import Data, Points
from fastsmo._training.endings import STALLED, UNBOUNDED
from fastsmo._training.problems import Problems

TOUCHING = 1e-7  # of the data's width: convex hulls this close count as meeting
SEARCH_MARGIN = 0.25  # the search aims this much closer, so that the witness survives another's rounding


class NotSeparableError(ValueError):
    """The two classes' convex hulls meet in the kernel's feature space, as nearly as float64 can tell.

    Attributes:
        witness: One weight for each training row. None is negative, they sum to 1 in each of the two
            classes, and the two weighted means coincide, within 1e-7 of the data's width.
    """

    def __init__(self, message: str, witness: Floats | None = None) -> None:
        super().__init__(message)
        self.witness = witness


def _not_separable(reason: str, n_rows: int, rows: Indices, weights: Floats) -> NotSeparableError:
    witness = np.zeros(n_rows)
    witness[rows] = weights
    return NotSeparableError(f"The classes are not separable: {reason}. Use a finite C, or another kernel.", witness)


def refuse_shared_points(data: Data, points: Points, team: Team) -> None:
    """Raise if one point is in two classes, which no kernel can separate."""
    weights = np.zeros(data.n_rows)
    weights[points.rows] = 1
    merged = data.distinct(np.zeros(data.n_rows), weights, team)
    for later in np.flatnonzero(merged.weight_before)[:1]:
        rows = np.array([merged.rows[merged.point_of[later]], merged.members[later]])
        raise _not_separable(f"rows {rows[0]} and {rows[1]} are the same point", data.n_rows, rows, np.ones(2))


def _squared_width(data: Data, rows: Indices, team: Team) -> float:
    """The squared distance between two far-apart rows in feature space: at least a quarter of the largest."""
    diagonal, far = data.diagonal()[rows], 0
    for _ in range(2):
        distances = diagonal + diagonal[far] - 2 * multiply(data.gram, rows, rows[[far]], np.ones(1), team)
        far = int(distances.argmax())
    return max(float(distances[far]), 0.0)


def solve_hard(data: Data, problems: Problems, settings: Settings) -> tuple[Floats, Floats, Figures]:
    """solve_batch for classification or regression with infinite bounds. Raises where there is no answer."""
    team = settings.team()
    touching = TOUCHING**2 * _squared_width(data, problems.rows, team)
    beta, sums, figures = solve_batch(
        data.gram, problems, replace(settings, flat=SEARCH_MARGIN**2 * touching / 4), team
    )
    if figures["curved_down"].any():
        raise _negative_curvature()

    for k in np.flatnonzero(np.isin(figures["status"], (STALLED, UNBOUNDED))):
        span = slice(problems.starts[k], problems.starts[k + 1])
        regression = len(beta) > len(problems.rows)
        net = beta.reshape(2, -1).sum(axis=0) if regression else beta[span]
        kept = np.abs(net) > 1e-11 * np.abs(net).max()  # the rest is left over from before β took off
        rows, weights = problems.rows[span][kept], net[kept]
        weights /= np.where(weights > 0, weights[weights > 0].sum(), -weights[weights < 0].sum())
        distance = weights @ multiply(data.gram, rows, rows, weights, team)  # squared, between the two means
        if distance < -1e-9 * np.abs(data.diagonal()[rows]).max(initial=0) - touching:
            raise _negative_curvature()
        if regression and (distance <= touching or figures["status"][k] == UNBOUNDED):
            raise ValueError("No tube of this width holds every point. Use a finite C, or a wider tube (epsilon).")
        if distance <= touching and weights.min(initial=0) < 0 < weights.max(initial=0):
            reason = (
                f"their convex hulls meet, to within {TOUCHING:g} of the data's width "
                "(if the features differ greatly in size, scaling them may reveal a margin)"
            )
            raise _not_separable(reason, data.n_rows, rows, np.abs(weights))
        figures["status"][k] = STALLED
    return beta, sums, figures


def _negative_curvature() -> ValueError:
    return ValueError("The kernel shows negative curvature on this data, so C=inf has no optimum. Use a finite C.")
