"""Says why a fit stopped short, and what to do about it."""

import numpy as np

from fastsmo._checks.typing import Figures
from fastsmo._checks.warn import warn_unconverged
from fastsmo._engine._batch import STATUSES

OPTIMAL = STATUSES.index("optimal")
UNBOUNDED = STATUSES.index("unbounded")
STALLED = STATUSES.index("stalled")
MAX_TIME = STATUSES.index("max_time")
STOPPED = STATUSES.index("stopped")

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


def describe_violation(figures: Figures, tol: float) -> str:
    """Of the worst problem."""
    worst = figures[worst_problem(figures)]
    violation = worst["violation"]
    if worst["plane"] and violation <= tol:
        return f"(violation {violation:.3g}, stationarity {worst['imbalance']:.3g}, tol={tol:g})"
    return f"(violation {'unknown' if np.isnan(violation) else f'{violation:.3g}'}, tol={tol:g})"


def warn_if_short(figures: Figures, tol: float, problems: str = "class pairs", subset_size: int | None = None) -> None:
    short = np.count_nonzero(figures["status"])
    if not short:
        return
    worst = figures[worst_problem(figures)]
    where = f" in {short} of {len(figures)} {problems}" if len(figures) > 1 else ""
    reason = REASONS[status_of(figures)].format(noise=worst["noise"])
    if worst["violation"] <= tol and worst["status"] == STALLED:
        reason = "it stalled, as rounding here is too large for so small a violation to be proven. " + SCALING
        if worst["gap"] == np.inf:  # a ν-SVC that has become a constant
            reason = "it found no margin. Another kernel or feature scaling may give one."
    if subset_size is not None and worst["status"] == MAX_TIME:
        reason = f"max_time allowed only a random subset of {subset_size:,} rows. Raise max_time to fit more of them."
    warn_unconverged(f"The fit did not converge{where} {describe_violation(figures, tol)}: {reason}")


def warn_about_job(figures: Figures, tol: float) -> None:
    """One warning for all the inner fits of a job."""
    warn_if_short(figures, tol, "inner problems")
