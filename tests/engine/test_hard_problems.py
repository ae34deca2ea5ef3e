"""Inputs on which SMO libraries run for hours, or end far from the optimum without a word."""

import warnings

import numpy as np
import pytest
from reference import blobs, fit_violation, gram, violation
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning

from fastsmo import SVC, SVR, NuSVR, solve

pytestmark = pytest.mark.filterwarnings("error")


def assert_certified_or_names_scaling(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    if caught:
        assert [warning.category for warning in caught] == [ConvergenceWarning]
        assert "scaling" in str(caught[0].message)
        assert model.fit_status_ == 1 and not model.kkt_.ok
    else:
        assert violation(model, X, y) <= model.tol
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize(("C", "objective"), [(1, 48.876), (1000, 21734.8)])
def test_unscaled_breast_cancer(C, objective):
    X, y = load_breast_cancer(return_X_y=True)
    assert fit_violation(solve(X, y, C=C), X @ X.T, y, C) <= 1e-3
    fit = solve(X, y, C=C, tol=1e-6)
    hinge = np.maximum(1 - (2 * y - 1) * (X @ fit.w + fit.b), 0).sum()
    assert fit.w @ fit.w / 2 + C * hinge == pytest.approx(objective, rel=1e-5)
    assert fit.kkt.primal_objective == pytest.approx(objective, rel=1e-5)


@pytest.mark.parametrize("n", [300, 3000])
@pytest.mark.parametrize("model", [SVC, SVR, NuSVR])
def test_overlapping_classes_in_large_units(model, n):
    X, y = blobs(n)
    assert violation(model(kernel="linear").fit(1e4 * X, y), 1e4 * X, y) <= 1e-3


def test_wide_rbf_with_large_c_needs_float64():
    X, y = blobs(300, 2, gap=1)
    assert violation(SVC(gamma=1e-3, C=1e5).fit(X, y), X, y) <= 1e-3


def test_two_points_sharing_a_large_feature():
    X = np.array([[1e5, 0.0], [1e5, 1.0]])
    assert_certified_or_names_scaling(SVC(kernel="poly", gamma=1.0), X, [0, 1])


def test_one_unscaled_feature_with_degree_four():
    X, y = blobs(200, 1)
    assert_certified_or_names_scaling(SVC(kernel="poly", degree=4, C=100, gamma=1.0), 50 * X + 200, y)


def test_unscaled_iris_with_degree_seven():
    assert_certified_or_names_scaling(SVC(kernel="poly", degree=7, gamma=4178.0, C=0.67), *load_iris(return_X_y=True))


def test_kernel_values_of_very_uneven_size_do_not_crawl():
    """Steps of two variables alone take millions of rounds here."""
    X, y = [[0.0], [585312.867863409], [14029.397813015363], [0.0]], [0, 1, 2, 0]
    with pytest.warns(ConvergenceWarning, match="stalled"):
        SVR(kernel="poly", degree=2, gamma=1.070288983130481, C=183959.52754966106, max_iter=50_000).fit(X, y)


def test_overflowing_polynomial():
    with pytest.raises(ValueError, match="gamma.*degree.*scaling"):
        solve(*load_iris(return_X_y=True)[:1], np.arange(150) % 2, kernel="poly", degree=200, gamma=100)


@pytest.mark.parametrize("gamma", [0.5, "scale"])
def test_rbf_ignores_an_offset(gamma):
    X, y = blobs()
    X = X.round(3)
    plain, shifted = (solve(Z, y, kernel="rbf", gamma=gamma, tol=1e-8).decision_function(Z) for Z in (X, X + 1e8))
    np.testing.assert_allclose(shifted, plain, atol=1e-6)


def test_rbf_on_clusters_far_apart():
    X, y = blobs(400)
    X[::2] += 1e7
    assert violation(SVC(gamma=0.5, C=10, tol=1e-8).fit(X, y), X, y) <= 1e-8


def test_sigmoid_ends_at_a_kkt_point():
    X, y = blobs(500)
    assert violation(SVC(kernel="sigmoid", gamma=1.0, coef0=-1, C=100).fit(X, y), X, y) <= 1e-3


def test_indefinite_matrix_ends_at_a_kkt_point():
    K = np.random.default_rng(0).normal(size=(300, 300))
    K, y = K + K.T, np.arange(300) % 2
    assert violation(SVC(kernel="precomputed", C=10).fit(K, y), K, y) <= 1e-3


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_impossible_tol_stalls_with_the_violation_reached(kernel):
    X, y = blobs(600)
    with pytest.warns(ConvergenceWarning, match="violation .*stalled.*larger tol"):
        fit = solve(X, y, kernel=kernel, gamma=0.3, C=10, tol=1e-15)
    assert fit.status == "stalled" and not fit.converged and not fit.kkt.ok
    assert fit.kkt.violation < 1e-10
    assert fit_violation(fit, gram(X, None, kernel, 0.3), y, 10) < 1e-10


@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"max_iter": 37}, {"max_time": 1e-9}])
def test_limits_give_a_feasible_model_with_its_true_violation(limit):
    X, y = blobs(2000)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        fit = solve(X, y, kernel="rbf", gamma=0.3, **limit)
    assert fit.status in limit and not fit.converged
    assert fit.n_iter == limit.get("max_iter", 0)
    assert fit.kkt.violation == pytest.approx(fit_violation(fit, gram(X, gamma=0.3), y, 1), abs=1e-10)
    assert fit.predict(X).shape == y.shape
