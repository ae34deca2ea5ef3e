"""The outputs of a model that holds its weights w."""

from typing import Any

import numpy as np

from fastsmo._checks.inputs import require_finite
from fastsmo._checks.sparse import csr_array, issparse
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._planes import project, project_sparse
from fastsmo._engine._runtime import Team
from fastsmo._kernels.layout import drop_empty_columns, keep_columns

CHUNK_VALUES = 1 << 20  # the most temporary values that a prediction makes at a time
FEW_OUTPUTS = 3  # up to this many planes, one pass over X beats a matrix product


def apply_planes(X: Matrix, w: Floats, team: Team) -> Floats:
    """[output, row]: w @ X.T, in float64. It is not finite where X is not."""
    if len(w) <= FEW_OUTPUTS:
        return project(X, np.ascontiguousarray(w), team)
    if issparse(X):
        return project_sparse(X, np.ascontiguousarray(w.T), team).T
    with np.errstate(all="ignore"):
        return (X @ w.T).T


def apply_sparse_planes(X: Matrix, w: Matrix, columns: Indices, team: Team) -> Floats:
    """The same for a sparse w that has only these columns of X. X must be finite."""
    if not len(columns):
        return np.zeros((w.shape[0], X.shape[0]))
    if issparse(X):
        return (w.tocsr() @ keep_columns(X.tocsr(), columns).T).toarray()
    return project(w, X.take(columns, axis=1).astype(np.float64, copy=False), team).T


def linear_outputs(X: Matrix, coef: Matrix, intercept: Floats | float, team: Team) -> Floats:
    """[output, row], in float64. X need not have been checked for NaN."""
    if issparse(coef):
        require_finite("X", X)
        if issparse(X):
            return apply_sparse_planes(X, *drop_empty_columns(coef), team) + np.reshape(intercept, (-1, 1))
        coef = coef.toarray()
    step = max(CHUNK_VALUES // X.shape[1], 64)
    if len(coef) <= FEW_OUTPUTS or issparse(X) or X.dtype == np.float64 or len(X) <= step:
        outputs = apply_planes(X, coef, team)
    else:  # a matrix product widens float32 rows, so it gets a few at a time
        outputs = np.empty((len(coef), len(X)), order="F")
        for first in range(0, len(X), step):
            outputs[:, first : first + step] = apply_planes(X[first : first + step], coef, team)
    outputs += np.reshape(intercept, (-1, 1))
    if not np.isfinite(outputs).all():
        require_finite("X", X)
    return outputs


def in_product_order(coef: Floats) -> Floats:
    """Many planes are stored by feature, as a product with sparse rows reads them."""
    return np.asfortranarray(coef) if len(coef) > FEW_OUTPUTS else np.ascontiguousarray(coef)


def as_planes(coef: Any) -> Matrix:
    """A linear model's coef_, whatever its form, as [output, feature] in float64."""
    return csr_array(coef, dtype=np.float64) if issparse(coef) else np.atleast_2d(np.asarray(coef, np.float64))
