"""How far rows lie from their mean, by a kernel's own distance. It gives that kernel's default gamma."""

from collections.abc import Callable

import numpy as np

from fastsmo._checks.sparse import issparse
from fastsmo._checks.typing import Floats, Matrix

BLOCK_VALUES = 1 << 15  # at a time, so that the temporaries stay in cache

Distance = Callable[[Floats, Floats], Floats]  # one feature's share of the distance, entry by entry


def absolute(x: Floats, z: Floats) -> Floats:
    return np.abs(x - z)


def chi_squared(x: Floats, z: Floats) -> Floats:
    difference = x - z
    return difference * (difference / np.maximum(x + z, np.finfo(float).tiny))


def mean_distance(X: Matrix, distance: Distance) -> float:
    """The rows' mean distance from their mean row. It is not finite if a value is not."""
    with np.errstate(all="ignore"):
        column_means = _sparse_means(X) if issparse(X) else _dense_means(X)
        centre = column_means(np.subtract, None)
        centre += column_means(np.subtract, centre)  # so that a constant column's mean is exact
        return float(column_means(distance, centre).sum())


def _dense_means(X: Matrix) -> Callable[[Distance, Floats | None], Floats]:
    step = max(BLOCK_VALUES // X.shape[1], 1)

    def means(term: Distance, centre: Floats | None) -> Floats:
        centre = np.zeros(X.shape[1]) if centre is None else centre
        blocks = (term(X[first : first + step], centre).sum(axis=0) for first in range(0, len(X), step))
        return sum(blocks, np.zeros(X.shape[1])) / len(X)

    return means


def _sparse_means(X: Matrix) -> Callable[[Distance, Floats | None], Floats]:
    """On the used columns alone, since X may have billions."""
    columns = X.indices if X.shape[1] <= X.nnz else np.unique(X.indices, return_inverse=True)[1]
    zeros = X.shape[0] - np.bincount(columns)

    def means(term: Distance, centre: Floats | None) -> Floats:
        centre = np.zeros(len(zeros)) if centre is None else centre
        stored = np.bincount(columns, term(X.data, centre[columns]), len(zeros))
        return (stored + zeros * term(np.zeros(len(zeros)), centre)) / X.shape[0]

    return means
