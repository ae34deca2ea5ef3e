"""The one-pass check of CSR input, against its definition."""

import numpy as np
import pytest
import scipy.sparse as sp

from fastsmo._engine._passes import is_canonical
from fastsmo._engine._runtime import Team


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [1, 6, 5000])
def test_any_one_flaw_is_found(dtype, rows):
    rng, verdicts = np.random.default_rng(0), set()
    for _ in range(200):
        X = sp.csr_matrix((rng.random((rows, 5)) < 0.3).astype(dtype))
        if X.nnz:
            changed = X.data if rng.random() < 0.2 else X.indices
            changed[rng.integers(X.nnz)] = rng.integers(-1, 6)
        places = 7 * np.arange(rows).repeat(np.diff(X.indptr)) + X.indices
        expected = bool(X.data.all() and np.isin(X.indices, range(5)).all() and (np.diff(places) > 0).all())
        assert is_canonical(X, Team(2)) == expected
        verdicts.add(expected)
    assert verdicts == {True, False}
