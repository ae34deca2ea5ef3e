"""Fits whose kernel values are computed once, in a table: few very wide rows, and many tiny classes."""

import numpy as np
import pytest
from layouts import sparse_rows
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram, violation
from sklearn import svm

from fastsmo import SVC, SVR


@pytest.fixture(scope="module")
def wide():
    X = np.random.default_rng(0).standard_normal((100, 100_000), np.float32)
    y = np.arange(100) % 2
    X[y == 1, :3000] += 0.5
    X[7] = X[9]
    return X, y, X.astype(float) @ X.T.astype(float)


@pytest.mark.parametrize("kind", [SVC, SVR])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_few_very_wide_rows(kind, kernel, wide):
    (X, y, dots), train = wide, slice(90)
    K = dots if kernel == "linear" else np.exp(1e-5 * (2 * dots - dots.diagonal() - dots.diagonal()[:, None]))
    weights = 1.0 * (np.arange(90) % 11 > 0)
    model = kind(kernel=kernel, gamma=1e-5, tol=1e-7).fit(X[train], y[train], weights)
    found = getattr(model, "decision_function", model.predict)(X)
    assert_allclose(found, K[:, model.support_] @ model.dual_coef_[0] + model.intercept_, atol=1e-9)
    assert violation(model.set_params(kernel="precomputed"), K[train, train], y[train], weights) <= 1e-7


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("make", [lambda: blobs(160, 200, 40, gap=8), lambda: sparse_rows(160, 3000, 60)])
def test_many_tiny_classes(kernel, make):
    X, y = make()[0], np.random.default_rng(0).permutation(np.append(np.arange(40), np.arange(120) % 30))
    options = {"kernel": kernel, "gamma": 0.005, "coef0": 1.0, "tol": 1e-8, "decision_function_shape": "ovo"}
    model = SVC(n_jobs=1, **options).fit(X, y)
    assert violation(model, X, y) <= 1e-8
    assert_array_equal(SVC(n_jobs=3, **options).fit(X, y).decision_function(X), model.decision_function(X))
    K = gram(X, None, kernel, 0.005, coef0=1.0)
    theirs = svm.SVC(**options | {"kernel": "precomputed"}).fit(K, y)
    assert_allclose(model.decision_function(X), theirs.decision_function(K), atol=1e-4)


@pytest.mark.parametrize("offset", [0, 1000])
def test_wide_rows_give_the_same_bits_in_either_precision_and_on_any_threads(offset, wide):
    X, y = wide[0][:40, :5000] + np.float32(offset), wide[1][:40]
    model = SVC(gamma=1e-4, tol=1e-7, n_jobs=1).fit(X, y)
    assert_array_equal(SVC(gamma=1e-4, tol=1e-7, n_jobs=3).fit(X.astype(float), y).dual_coef_, model.dual_coef_)
    K = gram(X.astype(float) - offset, gamma=1e-4)
    assert violation(model.set_params(kernel="precomputed"), K, y) <= 1e-7
