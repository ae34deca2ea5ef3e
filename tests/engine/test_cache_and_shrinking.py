"""The cache's size and shrinking change the route, never the answer."""

from functools import cache

import numpy as np
import pytest
from layouts import LAYOUTS
from reference import dense, extremes, gap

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
