"""A caller's Q, in any of its forms, as the solver's Gram matrix K = Q·yyᵀ."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._gram import Gram
from fastsmo._engine._runtime import Team
from fastsmo._engine._supplied import CallableGram, SparseGram
from fastsmo._kernels.given import ROUNDING, CheckedRows, matrix_gram
from fastsmo._kernels.kernels import LARGEST_VALUE


def signed_gram(Q: Any, signs: Floats, team: Team) -> tuple[Gram, Matrix | None]:
    """K, and its entries if it is sparse."""
    if callable(Q):
        rows = CheckedRows(Q, len(signs), "Q")
        return CallableGram(lambda ids: rows(ids) * signs * signs[ids, None], len(signs)), None
    Q = as_matrix(Q, "Q", team=team)
    if Q.shape != (len(signs), len(signs)):
        raise ValueError(f"Q must be square, with a row for each of the {len(signs)} variables; got {Q.shape}.")
    if sp.issparse(Q):
        K = _symmetric(
            sp.csr_matrix((Q.data * signs[Q.indices] * signs.repeat(np.diff(Q.indptr)), Q.indices, Q.indptr), Q.shape)
        )
        return SparseGram(K), K
    if (signs != signs[0]).any():
        Q = Q * signs.astype(Q.dtype)
        Q *= signs[:, None].astype(Q.dtype)
    return matrix_gram(Q, "Q", team, input_name="Q"), None


def _symmetric(K: Matrix) -> Matrix:
    largest = np.abs(K.data).max(initial=0)
    if largest > LARGEST_VALUE:
        raise ValueError(f"Q holds values over {LARGEST_VALUE:g}: scale it down.")
    differences = abs(K - K.T).tocoo()
    if differences.data.max(initial=0) > ROUNDING * largest:
        row = differences.row[differences.data.argmax()]
        raise ValueError(f"Q is not symmetric: row {row} differs from the same column.")
    return as_matrix((K + K.T) / 2) if differences.nnz else K
