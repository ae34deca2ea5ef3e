"""Puts someone else's solution before the same certificate and gate as our own."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.settings import Settings, make_settings
from fastsmo._checks.typing import Figures, Floats, Indices, Matrix
from fastsmo._engine._batch import solve_batch
from fastsmo._kernels.data import Data, FeatureData
from fastsmo._kernels.layout import keep_columns
from fastsmo._training.primal import PrimalSolver
from fastsmo._training.problems import Problems

HARMLESS_NOISE = 1e-3  # of tol: with less rounding than this in the sums, β stands for w


def judging_settings(tol: float) -> Settings:
    return make_settings(tol=tol, cache_size=200, max_iter=None, max_time=None, n_jobs=None)


def sums_to_zero(coef: Floats, rounding: float = 1e-9) -> bool:
    """Whether a linear kernel's rows may be centred."""
    return bool(abs(coef.sum()) <= rounding * np.abs(coef).sum())


def judge(data: Data, claims: Problems, tol: float, w: Matrix | None = None) -> Figures:
    """`claims` comes from Problems.claiming. A linear kernel's w, by problem, is judged where β cannot stand for it."""
    settings = replace(data.settings, tol=tol)
    figures = solve_batch(data.gram(), claims, settings, settings.team())[1][0]
    if w is not None and isinstance(data, FeatureData):
        noisy = figures["noise"] + figures["shift_noise"] > HARMLESS_NOISE * tol
        failed = np.flatnonzero(noisy & (figures["status"] != 0))
        _judge_planes(PrimalSolver(data), claims, w, figures, failed, settings)
    if not np.isfinite(figures["violation"]).all():
        raise ValueError("The coefficients are so large that their sums overflow.")
    return figures


def judge_own_w(data: Data, claim: Problems, tol: float, w: Matrix, figures: Figures) -> None:
    """For a w that is not β's to the last digits. On raw columns a fit holds such a w, so it is judged for itself."""
    if isinstance(data, FeatureData) and (primal := PrimalSolver(data)).has_large_columns:
        _judge_planes(primal, claim, w, figures, np.zeros(1, np.intp), replace(data.settings, tol=tol))


def _judge_planes(
    primal: PrimalSolver, claims: Problems, w: Matrix, figures: Figures, some: Indices, settings: Settings
) -> None:
    """Replace these claims' figures with those of their w."""
    assert claims.start is not None and claims.intercepts is not None
    data = primal.data
    for k in some.tolist():
        own = w[[k]] if data.columns is None else keep_columns(sp.csr_array(w[[k]]), data.columns)
        if data.columns is not None and own.count_nonzero() < sp.csr_array(w[[k]]).count_nonzero():
            continue  # it has weights on empty columns, so it is not optimal
        claim = replace(claims.single(k), start=claims.start[claims.variables_of(k)], intercepts=claims.intercepts[[k]])
        weights = np.array(own.toarray() if sp.issparse(own) else own, np.float64)[0]
        figures[k] = primal.judge(claim, weights, settings).figures[0]
