"""The candidates of a search, and the table of their results."""

from collections.abc import Iterable
from numbers import Number
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from fastsmo._checks.inputs import number
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._estimators.pairwise import PairwiseKernel
from fastsmo._kernels.kernels import Kernel
from fastsmo._selection.trials import Trial

SAMPLED_ROWS = 256
# For rows whose mean squared length is 1.
UNIT_CS = np.logspace(-1, 3, 9)
UNIT_GAMMAS = np.logspace(-2, 1, 7)


def candidates(X: Matrix, weights: Floats, kernel: Kernel, Cs: Any, gammas: Any) -> list[dict[str, Any]]:
    """Every pair of C and gamma, in GridSearchCV's order. For a kernel without features, X is its matrix."""
    has_gamma = "gamma" in kernel.parameters
    if Cs is None:
        Cs = _rounded(UNIT_CS if has_gamma else UNIT_CS / _squared_length(X, weights, kernel))
    if gammas is None and has_gamma:
        gammas = _rounded(UNIT_GAMMAS / _squared_length(X, weights, kernel))

    Cs = _listed("Cs", Cs)
    for C in Cs:
        number("Each value in Cs", C, 0, inclusive="high")
    if gammas is None:
        return [{"C": C} for C in Cs]
    gammas = _listed("gammas", gammas)
    for gamma in gammas:
        if not (isinstance(gamma, str) and gamma in ("scale", "auto")):
            number("Each value in gammas, unless it is 'scale' or 'auto',", gamma, 0, inclusive="low")
    return [{"C": C, "gamma": gamma} for C in Cs for gamma in gammas]


def _listed(name: str, given: Any) -> list[Any]:
    is_list = isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) == 1
    values = list(given) if is_list else []
    if not values:
        raise ValueError(f"{name} must be a list of one or more values to try, or None; got {given!r}.")
    return values


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.3g}") for value in values]


def _squared_length(X: Matrix, weights: Floats, kernel: Kernel) -> float:
    """The rows' mean squared length: from their mean, unless the kernel depends on where the origin is."""
    shares = weights / weights.sum()
    centred = kernel.shift_invariant or kernel.is_linear
    if kernel.has_features and (kernel.overlap != "product" or not (centred or kernel.parameters)):
        return _spread(X, shares, kernel)
    with np.errstate(over="ignore", invalid="ignore"):
        if not kernel.has_features:
            whole = shares @ X.diagonal()
            length = whole - shares @ X @ shares
        elif sp.issparse(X):
            weighted = X.data * shares.repeat(np.diff(X.indptr))
            whole = weighted @ X.data
            mean = np.bincount(np.unique(X.indices, return_inverse=True)[1], weighted)
            length = whole - centred * (mean @ mean)
        else:
            rows = X - X[weights.argmax()] if centred else X  # so that an offset does not swamp the spread
            whole = np.einsum("i,ij,ij", shares, rows, rows)
            mean = shares @ rows
            length = whole - centred * (mean @ mean)
    if not np.isfinite(length) or 0 < whole < 1e-300:
        raise ValueError("X's values are too large or too small for a default grid: scale the features.")
    return float(length) if length > 1e-14 * abs(whole) else 1.0


def _spread(X: Matrix, shares: Floats, kernel: Kernel) -> float:
    """The same for a kernel with a measure of its own: half the mean distance between rows, on a sample of them."""
    some = np.flatnonzero(shares)
    rows = X[some[:: len(some) // SAMPLED_ROWS + 1]]
    size = float(abs(rows).sum()) / rows.shape[0] or 1.0
    values = PairwiseKernel(kernel.name, 1 / size)(rows, rows)
    if kernel.parameters:  # exp(−distance / size)
        spread = -size * np.log(values.clip(1e-300)).mean() / 2
    else:
        spread = values.diagonal().mean() - values.mean()
    return float(spread) if spread > 0 else 1.0


def results_table(
    grid: list[dict[str, Any]], trials: list[Trial], test: dict[str, Floats], train: dict[str, Floats] | None = None
) -> dict[str, Any]:
    """GridSearchCV's cv_results_. The trials and each metric's scores run by candidate, and then by split."""
    table: dict[str, Any] = {}

    def add(name: str, values: Any, by_split: bool) -> None:
        values = np.array(values, np.float64).reshape(len(grid), -1)
        if by_split:
            table.update({f"split{split}_{name}": column for split, column in enumerate(values.T)})
        table[f"mean_{name}"] = values.mean(axis=1)
        table[f"std_{name}"] = values.std(axis=1)

    add("fit_time", [trial.fit_time for trial in trials], False)
    add("score_time", [trial.score_time for trial in trials], False)
    for name in dict.fromkeys(name for candidate in grid for name in candidate):
        table[f"param_{name}"] = _parameter_column(grid, name)
    table["params"] = grid
    for name, scores in test.items():
        add(f"test_{name}", scores, True)
        means = table[f"mean_test_{name}"]
        table[f"rank_test_{name}"] = rankdata(np.where(np.isnan(means), np.inf, -means), "min").astype(np.int32)
        if train is not None:
            add(f"train_{name}", train[name], True)
    return table


def _parameter_column(grid: list[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    """Masked for the candidates that lack it, and of a numeric type if its values all have one."""
    values = {row: candidate[name] for row, candidate in enumerate(grid) if name in candidate}
    are_numbers = all(isinstance(value, Number | np.bool_) for value in values.values())
    column = np.ma.masked_all(len(grid), np.array([*values.values()]).dtype if are_numbers else object)
    for row, value in values.items():
        column[row] = value
    return column
