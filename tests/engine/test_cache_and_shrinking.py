"""The cache's size and shrinking change the route, never the answer."""

from functools import cache

import numpy as np
import pytest
from layouts import LAYOUTS, sparse_rows
from reference import dense, extremes, gap
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from fastsmo import SVC

pytestmark = pytest.mark.filterwarnings("error")

C, ROWS = 5.0, 1500


@cache
def problem(layout):
    X, y = LAYOUTS[layout](ROWS)
    table = dense(X)
    gamma, norms = 1 / (table.shape[1] * table.var()), (table**2).sum(axis=1)
    return X, y, np.exp(-gamma * (norms + norms[:, None] - 2 * table @ table.T))


# In MiB: no column, a few, a working set's worth but not all, and all of them.
@pytest.mark.parametrize("cache_size", [1e-6, 0.05, 4, 200])
@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_fit_is_optimal(layout, shrinking, cache_size):
    X, y, K = problem(layout)
    model = SVC(C=C, cache_size=cache_size, shrinking=shrinking).fit(X, y)
    signs, beta = 2.0 * y - 1, np.zeros(ROWS)
    beta[model.support_] = dense(model.dual_coef_)[0]
    m, M = extremes(beta, np.minimum(C * signs, 0), np.maximum(C * signs, 0), signs - K @ beta)
    assert abs(beta.sum()) <= 1e-10 * C * ROWS
    assert gap(m, M, model.intercept_[0]) <= model.tol
    assert model.kkt_.violation == pytest.approx(m - M, abs=1e-9)


@pytest.mark.parametrize("cache_size", [1, 12, 200])
def test_text_whose_index_has_several_packs(cache_size):
    X, y = sparse_rows(4500, 20_000, 12)
    model = SVC(gamma=0.2, cache_size=cache_size, n_jobs=1).fit(X, y)
    signs, beta = 2.0 * y - 1, np.zeros(len(y))
    beta[model.support_] = dense(model.dual_coef_)[0]
    m, M = extremes(beta, signs.clip(max=0), signs.clip(0), signs - rbf_kernel(X, gamma=0.2) @ beta)
    assert gap(m, M, model.intercept_[0]) <= model.tol
    np.testing.assert_array_equal(model.intercept_, clone(model).set_params(n_jobs=3).fit(X, y).intercept_)


def test_a_large_tile_of_a_matrix_that_is_not_quite_symmetric(set_policy):
    """Only whole tiles of it are symmetric, so none may be renewed in part."""
    X, y, K = problem("narrow dense")
    lopsided = K + 1e-7 * np.triu(np.random.default_rng(0).random(K.shape), 1)

    def intercept(large_tile):
        set_policy(large_tile=large_tile, least_split_points=10**9)
        return SVC(C=C, kernel="precomputed", tol=1e-9).fit(lopsided, y).intercept_

    np.testing.assert_array_equal(intercept(1), intercept(10**9))
