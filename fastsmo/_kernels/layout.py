"""Chooses how rows are stored for the vector code: their centre, and dense or sparse.

The choice depends on the values alone, so float32 rows and their float64 copies give the same bits.
"""

import numpy as np

from fastsmo._checks.sparse import csr_like, issparse
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._engine._tiles import OVERLAPS
from fastsmo._kernels.kernels import Kernel

SAMPLE_ROWS = 63
SAMPLE_VALUES = 1 << 15
# A sparse entry costs about as much as two dense ones, and each sparse row has a fixed cost.
SPARSE_ENTRY_COST = 2.0
SPARSE_ROW_COST = 16
# Wider rows are read in place, unless their centre's squared length is this many times their squared spread.
ALWAYS_CENTRED = 64
FAR_CENTRE = 2.0
FAR_IN_FLOAT64 = 16.0  # for few and wide rows


def are_few_and_wide(n_rows: int, width: float) -> bool:
    """Then reading X is much of the work, and a fit computes every overlap at once, in float64."""
    return n_rows <= 512 and width > 4096


def arrange(X: Matrix, kernel: Kernel, team: Team, *, centred: bool, hashed: bool = False) -> Rows:
    """X in its fastest layout, judged from a sample of its rows.

    The centre is each feature's median. It resists outliers, and where most rows share one value,
    as in one-hot columns that were standardised, subtracting it makes the data sparse again.
    """
    overlap = OVERLAPS[kernel.overlap]
    width = X.shape[1]
    if issparse(X):
        X, centre = centre_full_columns(X) if centred and kernel.is_linear else (X, None)
        return Rows(X, centre, overlap, team, hashed=hashed)
    sample = X[:: -(-len(X) // min(SAMPLE_ROWS, max(SAMPLE_VALUES // width, 3)))]
    centre = _medians(sample) if centred else None
    sparse = width > SPARSE_ROW_COST and _is_mostly(sample, centre)
    if centre is not None and width > ALWAYS_CENTRED and not sparse:
        limit = FAR_IN_FLOAT64 if are_few_and_wide(*X.shape) else FAR_CENTRE
        with np.errstate(all="ignore"):
            spread = sample - centre
            far = np.einsum("k,k", centre, centre) * len(sample) > limit * np.einsum("ik,ik", spread, spread)
        centre = centre if far else None
    return Rows(X, centre, overlap, team, sparse=sparse, hashed=hashed)


def _medians(sample: Matrix) -> Floats:
    if len(sample) != 3:
        return np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    a, b, c = sample  # many times faster than a sort of very wide rows
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)).astype(np.float64, copy=False)


def _is_mostly(sample: Matrix, centre: Floats | None) -> bool:
    """Whether few values differ from the centre. A median is one of the values, so that one is not counted."""
    free_rows = len(sample) if centre is None else max(len(sample) - 1, 1)
    entries = np.count_nonzero(sample != (0 if centre is None else centre)) / free_rows
    return bool(SPARSE_ENTRY_COST * entries + SPARSE_ROW_COST < sample.shape[1])


def centre_full_columns(X: Matrix) -> tuple[Matrix, Floats | None]:
    """A CSR matrix less an offset in each column that every row has, such as a date; and those offsets.

    A column is centred only if all its values lie within a factor of two, so the subtraction is exact (Sterbenz 1974).
    """
    if not X.shape[0] or np.diff(X.indptr).min() == 0:
        return X, None
    columns = X.indices[: X.indptr[1]]
    for row in range(0, X.shape[0], X.shape[0] // 16 + 1):  # a few rows rule out nearly every column
        columns = np.intersect1d(columns, X.indices[X.indptr[row] : X.indptr[row + 1]], assume_unique=True)
    if not len(columns):
        return X, None
    entries = np.flatnonzero(np.isin(X.indices, columns))
    full = columns[np.bincount(np.searchsorted(columns, X.indices[entries]), minlength=len(columns)) == X.shape[0]]
    places = entries[np.isin(X.indices[entries], full)].reshape(X.shape[0], len(full))
    values = X.data[places]
    with np.errstate(all="ignore"):
        offsets = np.where(np.abs(values / values[0] - 1.25).max(axis=0) < 0.74, values[0], 0)
    if not offsets.any():
        return X, None
    data = X.data.copy()
    centre = np.zeros(X.shape[1])
    data[places] = values - offsets
    centre[full] = offsets
    return csr_like(X, data, X.indices, X.indptr, X.shape[1]), centre


def needs_dense(model_rows: Rows) -> bool:
    """Whether a sparse query must be made dense to be laid out like these rows."""
    return not model_rows.sparse or (model_rows.centre is not None and bool(model_rows.centre.any()))


def arrange_like(X: Matrix, kernel: Kernel, model_rows: Rows, team: Team) -> Rows:
    overlap = OVERLAPS[kernel.overlap]
    if issparse(X) and not needs_dense(model_rows):
        return Rows(X, None, overlap, team)
    return Rows(X.toarray() if issparse(X) else X, model_rows.centre, overlap, team, sparse=model_rows.sparse)


def drop_empty_columns(X: Matrix) -> tuple[Matrix, Indices]:
    """A CSR matrix on its used columns alone, and which those are."""
    if X.shape[1] <= 4 * X.nnz:
        used = np.bincount(X.indices, minlength=X.shape[1]) > 0
        columns = np.flatnonzero(used)
        indices = (used.cumsum(dtype=np.int32) - 1)[X.indices]
    else:
        columns, indices = np.unique(X.indices, return_inverse=True)
    return csr_like(X, X.data, indices, X.indptr, max(len(columns), 1)), columns


def keep_columns(X: Matrix, columns: Indices) -> Matrix:
    """X[:, columns] for a CSR matrix and sorted columns, in memory that follows the entries."""
    places = np.searchsorted(columns, X.indices)
    kept = np.concatenate([columns, [-1]])[places] == X.indices
    starts = np.append(0, np.cumsum(kept))[X.indptr]
    return csr_like(X, X.data[kept], places[kept], starts, max(len(columns), 1))
