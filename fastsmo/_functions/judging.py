"""Puts someone else's solution before the same certificate and gate as our own."""

from dataclasses import replace

import numpy as np

from fastsmo._checks.settings import Settings, make_settings
from fastsmo._checks.typing import Figures, Floats
from fastsmo._engine._batch import solve_batch
from fastsmo._kernels.data import Data
from fastsmo._training.problems import Problems


def judging_settings(tol: float) -> Settings:
    return make_settings(tol=tol, cache_size=200, max_iter=None, max_time=None, n_jobs=None)


def sums_to_zero(coef: Floats, rounding: float = 1e-9) -> bool:
    """Whether a linear kernel's rows may be centred."""
    return bool(abs(coef.sum()) <= rounding * np.abs(coef).sum())


def judge(data: Data, claims: Problems, tol: float) -> Figures:
    """`claims` comes from Problems.claiming."""
    figures = solve_batch(data.gram(), claims, replace(data.settings, tol=tol), data.settings.team())[1][0]
    if not np.isfinite(figures["violation"]).all():
        raise ValueError("The coefficients are so large that their sums overflow.")
    return figures
