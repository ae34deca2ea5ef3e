"""check_kkt(): the certificate of any α, from the data alone."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.docstrings import shared_docs
from fastsmo._checks.inputs import as_matrix, as_vector, as_weights, cost, count_rows, encode_two_labels, number
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._functions.judging import judge, judge_own_w, judging_settings, sums_to_zero
from fastsmo._kernels.data import prepare
from fastsmo._kernels.kernels import as_samples, resolve_kernel
from fastsmo._kernels.layout import drop_empty_columns
from fastsmo._model.model import Model
from fastsmo._training.problems import FOREIGN_BALANCE, Problems, whole
from fastsmo._training.report import KKTReport, conditions_of, objectives_of


@shared_docs
def check_kkt(
    X: Any,
    y: Any,
    alpha: Any,
    *,
    C: float,
    b: float | None = None,
    w: Any = None,
    tol: float = 1e-3,
    kernel: str | Callable[[Any, Any], Any] = "linear",
    gamma: str | float = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    sample_weight: Any = None,
) -> KKTReport:
    """Check a two-class solution against the KKT conditions, in float64, whoever computed it.

    Parameters
    ----------
    {X}
    y : array-like of shape (n_samples,)
        Any two labels. The larger is +1.
    alpha : array-like of shape (n_samples,)
        The dual variables, unsigned.
    C : float
        The cost of an error, or `inf` for the hard margin.
    b : float, default=None
        The intercept to check. None derives it from `alpha`.
    w : array-like of shape (n_features,), default=None
        The weights to check, for the linear kernel. None derives them from `alpha`.
    tol : float, default=0.001
        The largest KKT violation that counts as optimal.
    {kernel parameters}
    {sample_weight}

    Returns
    -------
    KKTReport

    See Also
    --------
    audit : The same for a fitted estimator.

    Examples
    --------
    >>> from fastsmo import check_kkt
    >>> X, y = [[0, 0], [0, 1], [2, 0], [3, 1]], [-1, -1, 1, 1]
    >>> check_kkt(X, y, [0.5, 0, 0.5, 0], C=10).ok
    True
    >>> check_kkt(X, y, [0.4, 0, 0.4, 0], C=10).ok
    False
    """
    C = cost(C)
    tol = number("tol", tol, 0)
    X = as_samples(X, kernel)
    n_rows = count_rows(X)
    signs = 2.0 * encode_two_labels(y, n_rows)[1] - 1
    beta = as_vector("alpha", alpha, n_rows) * signs
    weights = as_weights(sample_weight, n_rows)
    resolved = resolve_kernel(X, kernel, gamma, degree, coef0)
    if w is not None and not resolved.is_linear:
        raise ValueError("w exists only for the linear kernel.")

    rows = np.arange(n_rows)
    reach = signs * weights
    settings = judging_settings(tol)
    problem = Problems(whole(rows), rows, signs, reach.clip(max=0), reach.clip(0), np.zeros((1, 1)), Cs=np.array([[C]]))
    intercept = np.array([math.nan if b is None else number("b", b)])
    w = None if w is None else _as_row(w, X.shape[1])
    data = prepare(X, resolved, settings, zero_sum=sums_to_zero(beta))
    claim = problem.claiming(beta, intercept)
    figures = judge(data, claim, tol, w)
    if w is not None and not figures["plane"][0]:
        used = np.flatnonzero(beta)
        derived = Model(resolved, used, X[used], np.array([len(used)]), beta[None, used], np.zeros(1), X.shape[1]).w
        error, size, sums, quadratic = _compare_w(w, derived, X, beta)
        if not (error <= FOREIGN_BALANCE * size or figures["status"][0]):
            judge_own_w(data, claim, tol, w, figures)
    conditions = conditions_of(figures)
    objectives = objectives_of(figures, figures["quadratic"], 1 - figures["outward"] if math.isinf(C) else None)
    if w is None or figures["plane"][0]:
        return KKTReport(tol, conditions, objectives)

    conditions["stationarity"] = np.maximum(conditions["stationarity"], error)
    conditions["ok"] &= error <= FOREIGN_BALANCE * size
    margins = (signs * (sums + figures["intercept"][0, 0]))[weights > 0]
    if math.isinf(C):
        primal = quadratic / 2 / margins.min() ** 2 if margins.min() > 0 else math.inf
    else:
        primal = quadratic / 2 + C * weights[weights > 0] @ np.maximum(1 - margins, 0)
    objectives |= {"primal_objective": np.array([primal]), "duality_gap": primal - objectives["dual_objective"]}
    return KKTReport(tol, conditions, objectives)


def _as_row(w: Any, width: int) -> Matrix:
    row = as_matrix(w.reshape(1, -1) if sp.issparse(w) else np.reshape(w, (1, -1)), "w")
    if row.shape[1] != width:
        raise ValueError(f"w must have one value for each of the {width} features; it has {row.shape[1]}.")
    return row


def _compare_w(given: Matrix, derived: Matrix, X: Matrix, beta: Floats) -> tuple[float, float, Floats, float]:
    """A given w's largest error, the size of the terms that it is a sum of, X @ w, and ‖w‖²."""
    if sp.issparse(X):  # on the used columns alone, since X may have billions
        stacked = drop_empty_columns(sp.vstack([sp.csr_array(given), derived, X], format="csr"))[0]
        given = stacked[:1]
        derived = stacked[1:2].toarray()
        X = stacked[2:]
    given = (given.toarray() if sp.issparse(given) else given)[0].astype(np.float64)
    return np.abs(given - derived[0]).max(), (abs(X).T @ np.abs(beta)).max(), X @ given, given @ given
