"""The bound on float32's error, which the certificate and predict rely on, really is a bound."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import gram

from fastsmo._engine._expansion import Expansion, has_single
from fastsmo._engine._runtime import Team
from fastsmo._kernels.kernels import Kernel
from fastsmo._kernels.layout import arrange, arrange_like


@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize(("width", "density"), [(1, 1), (7, 1), (300, 1), (200, 0.1), (2000, 0.01)])
@pytest.mark.parametrize("reach", [0.1, 3, 400])
@pytest.mark.parametrize("n_vectors", [1, 700])
def test_float32_sums_stay_within_their_bound(name, width, density, reach, n_vectors):
    rng = np.random.default_rng(0)
    # Positive values and weights, and near-equal rows, so that errors add up and kernel values are large.
    X = rng.random((n_vectors + 30, width)) * (rng.random((n_vectors + 30, width)) < density)
    X[:30] = X[-1] * rng.uniform(0.98, 1, (30, 1)) + X[:30] * rng.choice([0, 1], (30, 1))
    gamma, weights = reach / max((X**2).sum(axis=1).mean(), 1e-3), rng.random(n_vectors)
    kernel, team, store = Kernel(name, gamma, 3, 0.5), Team(1), sp.csr_matrix if density < 1 else np.array
    vectors = arrange(store(X[30:]), team, centred=name == "rbf" and n_vectors > 1)
    assert has_single(vectors, kernel)
    single = Expansion(vectors, kernel, weights[None], np.array([n_vectors]), np.zeros((1, 1), np.intp), False, team)
    rows = arrange_like(store(X[:30]), vectors, team)

    error = np.abs(single.sums(rows, team)[:, 0] - gram(X[:30], X[30:], name, gamma, 3, 0.5) @ weights)
    assert (error <= (single.row_terms(rows) @ single.error_terms())[:, 0]).all()
