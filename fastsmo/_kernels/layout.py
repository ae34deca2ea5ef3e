"""Chooses how rows are stored for the vector code: their centre, and dense or sparse."""

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.typing import Indices, Matrix
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team

SAMPLE_ROWS = 63
# A sparse entry costs about as much as two dense ones, and each sparse row has a fixed cost.
SPARSE_ENTRY_COST, SPARSE_ROW_COST = 2.0, 16


def arrange(X: Matrix, team: Team, *, centred: bool, training: bool = False) -> Rows:
    """X in its fastest layout, judged from a sample of its rows.

    The centre is each feature's median. It resists outliers, and where most rows share one value,
    as in one-hot columns that were standardised, subtracting it makes the data sparse again.
    """
    if sp.issparse(X):
        return Rows(X, None, team, training=training)
    sample = X[:: len(X) // SAMPLE_ROWS + 1]
    centre = np.sort(sample, axis=0)[len(sample) // 2].copy() if centred else None
    entries = np.count_nonzero(sample if centre is None else sample != centre) / len(sample)
    sparse = SPARSE_ENTRY_COST * entries + SPARSE_ROW_COST < X.shape[1]
    return Rows(X, centre, team, sparse=sparse, training=training)


def needs_dense(model_rows: Rows) -> bool:
    """Whether a sparse query must be made dense to be laid out like these rows."""
    return not model_rows.sparse or (model_rows.centre is not None and bool(model_rows.centre.any()))


def arrange_like(X: Matrix, model_rows: Rows, team: Team) -> Rows:
    if sp.issparse(X) and not needs_dense(model_rows):
        return Rows(X, None, team)
    return Rows(X.toarray() if sp.issparse(X) else X, model_rows.centre, team, sparse=model_rows.sparse)


def drop_empty_columns(X: Matrix) -> tuple[Matrix, Indices]:
    """A CSR matrix on its used columns alone, and which those are."""
    columns, indices = np.unique(X.indices, return_inverse=True)
    return sp.csr_matrix((X.data, indices, X.indptr), shape=(X.shape[0], max(len(columns), 1))), columns


def keep_columns(X: Matrix, columns: Indices) -> Matrix:
    """X[:, columns] for a CSR matrix and sorted columns, in memory that follows the entries."""
    places = np.searchsorted(columns, X.indices)
    kept = np.append(columns, -1)[places] == X.indices
    starts = np.append(0, np.cumsum(kept))[X.indptr]
    return sp.csr_matrix((X.data[kept], places[kept], starts), shape=(X.shape[0], max(len(columns), 1)))
