"""What the l1 and Crammer–Singer trainers share: the columns, exact sums, and the way to the gate."""

import numpy as np

from fastsmo._checks.settings import Settings
from fastsmo._checks.typing import Figures, Floats, Indices, Matrix
from fastsmo._engine._batch import FIGURES
from fastsmo._engine._claims import judge_sums
from fastsmo._engine._primal import mismatch
from fastsmo._kernels.data import FeatureData
from fastsmo._kernels.layout import drop_empty_columns
from fastsmo._training.linear import _on_every_column
from fastsmo._training.problems import Problems

UNIT = 0.51 * float(np.finfo(float).eps)  # one rounding, with room for terms of second order


def used_columns(data: FeatureData) -> Matrix:
    return data.X if data.columns is None else drop_empty_columns(data.X)[0]


def model_weights(w: Floats, data: FeatureData) -> Matrix:
    """coef_, from weights on the used columns and then the intercept's feature."""
    return _on_every_column(w[:, : -1 if data.columns is None else len(data.columns)] + 0.0, data)


def exact_products(
    X: Matrix, rows: Indices, high: Floats, low: Floats | None, settings: Settings
) -> tuple[Floats, Floats]:
    """X[rows].T @ (high + low), summed in pairs of doubles, and a bound on each entry's error."""
    high = np.ascontiguousarray(high)
    low = np.zeros(len(high)) if low is None else np.ascontiguousarray(low)
    missing, errors = mismatch(X, rows, high, low, np.zeros(X.shape[1]), settings.team())
    return -missing, errors


def judge_conditions(
    single: Problems, beta: Floats, sums: Floats, errors: Floats, tol: float, distance: float = 0.0
) -> Figures:
    """One record. `distance` bounds the length of w − X'β, where the penalty is on w's length."""
    figures = np.zeros(1, FIGURES)
    if len(beta):
        judge_sums(single, beta, sums, errors, distance, tol, figures)
    return figures


def set_objectives(figures: Figures, primal: float, dual: float) -> None:
    if not np.isfinite(primal):
        raise ValueError("The fit overflowed: its objective is not finite. Use feature scaling, or a smaller C.")
    figures["plane"] = 1
    figures["primal"] = primal
    figures["linear"] = dual
    figures["quadratic"] = 0
    figures["gap"] = primal - dual
