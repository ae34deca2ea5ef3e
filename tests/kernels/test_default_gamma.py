"""gamma="scale" for the kernels whose distance is not the squared Euclidean one."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

import fastsmo
from fastsmo import SVC
from fastsmo._kernels.kernels import resolve_kernel

DIGITS, LABELS = load_digits(return_X_y=True)
own_distances = pytest.mark.parametrize("kernel", ["laplacian", "chi2"])


def default_gamma(X, kernel):
    return resolve_kernel(X, kernel, "scale", 3, 0.0).gamma


def very_wide(X):
    X = sp.csr_matrix(X)
    return sp.csr_matrix((X.data, 10**7 * X.indices, X.indptr), shape=(X.shape[0], 10**9))


@own_distances
@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_matrix, very_wide])
def test_it_is_one_over_the_mean_distance_from_the_mean_row(kernel, container):
    X = DIGITS[:, DIGITS.any(axis=0)]
    centre = X.mean(axis=0)
    terms = np.abs(X - centre) if kernel == "laplacian" else (X - centre) ** 2 / (X + centre)
    assert default_gamma(container(DIGITS), kernel) == pytest.approx(1 / terms.sum(axis=1).mean(), rel=1e-12)


@own_distances
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("value", [0, 0.1, 1.7e18])
def test_constant_columns_do_not_count(kernel, container, value):
    constant = np.full((777, 3), value)
    assert default_gamma(container(constant * 1.0), kernel) == 1
    beside = default_gamma(container(np.c_[constant, DIGITS[:777]]), kernel)
    assert beside == pytest.approx(default_gamma(DIGITS[:777], kernel))


@own_distances
def test_digits_in_any_units(kernel):
    plain = SVC(kernel=kernel).fit(DIGITS[:800:2], LABELS[:800:2])
    rbf = SVC().fit(DIGITS[:800:2], LABELS[:800:2])
    assert plain.score(DIGITS[1:800:2], LABELS[1:800:2]) > rbf.score(DIGITS[1:800:2], LABELS[1:800:2]) - 0.03
    for unit in 1e-6, 1 / 16, 255, 1e9:
        model = SVC(kernel=kernel).fit(unit * DIGITS[:800:2], LABELS[:800:2])
        assert_allclose(model.dual_coef_.sum(axis=1), plain.dual_coef_.sum(axis=1), atol=0.1)
        assert np.mean(model.predict(unit * DIGITS[1:800:2]) == plain.predict(DIGITS[1:800:2])) > 0.995


@own_distances
def test_audit_uses_the_gamma_that_a_model_was_fitted_with(kernel):
    X, y = DIGITS[:200], LABELS[:200] % 2
    model = SVC(kernel=kernel, gamma=1 / (64 * X.var())).fit(X, y).set_params(gamma="scale")
    assert fastsmo.audit(model, X, y).ok
