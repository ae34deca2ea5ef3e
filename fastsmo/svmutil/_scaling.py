"""svm-scale's map, for a sparse matrix in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix, number
from fastsmo._checks.sparse import diagonal_matrix
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._checks.warn import warn


def csr_find_scale_param(x: Any, lower: float = -1, upper: float = 1) -> dict[str, Floats]:
    """Find the map that takes each column's range onto the limits. A constant column goes to 0.

    Parameters
    ----------
    x : sparse matrix or 2D array
        The training rows.
    lower, upper : float, default=-1 and 1
        With lower=0, sparse data that is not negative stays sparse.

    Returns
    -------
    dict
        "coef" and "offset", for `csr_scale`, with one value for each column.

    Examples
    --------
    >>> from fastsmo.svmutil import csr_find_scale_param
    >>> csr_find_scale_param([[0.0], [4.0]])
    {'coef': array([0.5]), 'offset': array([-1.])}
    """
    width = number("upper", upper, number("lower", lower)) - lower
    X = _as_csr(x)
    least, most = (extreme(axis=0).toarray().ravel() for extreme in (X.min, X.max))
    coef = np.divide(width, most - least, out=np.zeros(len(least)), where=least < most)
    return {"coef": coef, "offset": np.where(least < most, lower - least * coef, 0)}


def csr_scale(x: Any, scale_param: Mapping[str, Floats]) -> Matrix:
    """Apply what `csr_find_scale_param` found.

    Parameters
    ----------
    x : sparse matrix or 2D array
        Columns that it lacks count as zeros. Columns that have no range are dropped, with a warning.
    scale_param : dict
        "coef" and "offset".

    Returns
    -------
    csr_matrix
        With the training rows' columns.

    Examples
    --------
    >>> from fastsmo.svmutil import csr_find_scale_param, csr_scale
    >>> csr_scale([[3.0]], csr_find_scale_param([[0.0], [4.0]])).toarray()
    array([[0.5]])
    """
    if not (isinstance(scale_param, Mapping) and {"coef", "offset"} <= scale_param.keys()):
        raise TypeError("scale_param must be what csr_find_scale_param returns: a dict of 'coef' and 'offset'.")
    coef = scale_param["coef"]
    offset = scale_param["offset"]
    X = _as_csr(x)
    if X[:, len(coef) :].nnz:
        warn(f"x has {X.shape[1]} columns, but only the first {len(coef)} have ranges, so the rest are dropped.")
    X.resize(X.shape[0], len(coef))
    scaled = X @ diagonal_matrix(coef) + sp.csr_array(np.atleast_2d(offset))[np.zeros(X.shape[0], np.intp)]
    if scaled.nnz > 2 * X.nnz:
        warn(
            f"Scaling turned {X.nnz:,} entries into {scaled.nnz:,}. For sparse data that is not negative, use lower=0."
        )
    return sp.csr_matrix(scaled.sorted_indices())


def _as_csr(x: Any) -> Matrix:
    return sp.csr_array(as_matrix(x, "x"), dtype=np.float64, copy=True)
