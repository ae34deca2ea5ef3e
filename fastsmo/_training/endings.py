"""Says why a fit stopped short, and what to do about it."""

import sys
import warnings

import numpy as np

from fastsmo._checks.typing import Figures
from fastsmo._engine._batch import STATUSES

OPTIMAL = STATUSES.index("optimal")
UNBOUNDED = STATUSES.index("unbounded")
STALLED = STATUSES.index("stalled")

SCALING = "Feature scaling, a smaller C or a larger tol should cure it."
REASONS = {
    "max_iter": "it reached max_iter. Raise max_iter, or try feature scaling.",
    "max_time": "it reached max_time. Raise max_time, or try feature scaling.",
    "stopped": "the callback stopped it.",
    "stalled": "it stalled, as float64 rounding here is about {noise:.1g}. " + SCALING,
}


def worst_problem(figures: Figures) -> int:
    """The unconverged problem with the largest violation, or the first if all converged."""
    return int(np.where(figures["status"] == OPTIMAL, -np.inf, figures["violation"]).argmax())


def status_of(figures: Figures) -> str:
    return STATUSES[int(figures["status"][worst_problem(figures)])]


def warn_if_short(figures: Figures, tol: float) -> None:
    short = np.count_nonzero(figures["status"] != OPTIMAL)
    if not short:
        return
    worst = figures[worst_problem(figures)]
    where = f" in {short} of {len(figures)} class pairs" if len(figures) > 1 else ""
    reason = REASONS[status_of(figures)].format(noise=worst["noise"])
    if worst["violation"] <= tol:
        reason = f"it stalled, as float64 rounding here, about {worst['noise']:.1g}, hides any smaller violation. "
        reason += SCALING
    warn(f"The fit did not converge{where} (violation {worst['violation']:.3g}, tol={tol:g}): {reason}")


def warn(message: str) -> None:
    """A ConvergenceWarning that points at the caller's own line."""
    from sklearn.exceptions import ConvergenceWarning

    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastsmo."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ConvergenceWarning, stacklevel=level)
