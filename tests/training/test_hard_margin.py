"""C = inf always ends: with the maximum margin, or with a witness that there is none."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs, fit_violation, gram, qp, violation

from fastsmo import SVC, SVR, NotSeparableError, solve

pytestmark = pytest.mark.filterwarnings("error")

XOR, XOR_LABELS = np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), np.array([0, 0, 1, 1])


def assert_is_witness(witness, K, y):
    assert (witness >= 0).all()
    assert [witness[y == label].sum() for label in np.unique(y)] == pytest.approx([1, 1], abs=1e-12)
    signed = witness * np.where(y == y[0], 1, -1)
    squared_width = (K.diagonal() + K.diagonal()[:, None] - 2 * K).max()
    assert signed @ K @ signed <= 1e-14 * squared_width


def separated(n, d, margin, seed=0):
    """Rows in a unit cube, turned at random, whose hard margin is exactly `margin`."""
    rng = np.random.default_rng(seed)
    X, y = rng.uniform(-0.5, 0.5, (n, d)), np.arange(n) % 2
    X[:, 0] = (2 * y - 1) * (margin + np.abs(X[:, 0]))
    X[:2] = 0
    X[:2, 0] = -margin, margin
    return X @ np.linalg.qr(rng.normal(size=(d, d)))[0] + 0.3, y


def test_xor_has_no_linear_margin():
    with pytest.raises(NotSeparableError, match="finite C, or another kernel") as caught:
        solve(XOR, XOR_LABELS, C=np.inf)
    np.testing.assert_allclose(caught.value.witness, 0.5, atol=1e-7)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(caught.value)).witness, caught.value.witness)


def test_xor_has_an_rbf_margin():
    fit = solve(XOR, XOR_LABELS, C=np.inf, kernel="rbf", gamma=1.0, tol=1e-9)
    np.testing.assert_allclose(fit.alpha, 1 / (1 - np.exp(-1)) ** 2)
    assert fit.converged


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "precomputed"])
def test_one_point_in_both_classes(kernel):
    X, y = blobs(60, gap=12)
    first, second = np.flatnonzero(y == 0)[3], np.flatnonzero(y == 1)[5]
    X[second] = X[first]
    with pytest.raises(NotSeparableError) as caught:
        solve(gram(X) if kernel == "precomputed" else X, y, C=np.inf, kernel=kernel)
    assert set(np.flatnonzero(caught.value.witness)) == {first, second}


@pytest.mark.parametrize(("n", "d"), [(50, 2), (3000, 5), (1000, 60)])
@pytest.mark.parametrize("margin", [1e-2, 1e-5])
def test_thin_margins_are_found(n, d, margin):
    X, y = separated(n, d, margin)
    fit = solve(X, y, C=np.inf)
    assert fit.converged and fit.margin == pytest.approx(margin, rel=2e-3)
    assert ((2 * y - 1) * fit.decision_function(X)).min() >= 1 - 1e-3
    assert fit.kkt.dual_objective * (1 - 1e-5) <= 0.5 / margin**2 <= fit.kkt.primal_objective * (1 + 1e-5)


@pytest.mark.parametrize(
    ("kernel", "n", "d"),
    [("linear", 40, 2), ("linear", 2000, 10), ("linear", 1500, 300), ("poly", 400, 3), ("rbf", 300, 1)],
)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_overlapping_classes_give_a_witness(kernel, n, d, container):
    X, y = blobs(n, d, gap=0.5)
    with pytest.raises(NotSeparableError) as caught:
        solve(container(X), y, C=np.inf, kernel=kernel, gamma=0.2, coef0=1)
    assert_is_witness(caught.value.witness, gram(X, None, kernel, 0.2, 3, 1), y)


def test_kernel_margin_matches_a_qp_solver():
    X, y = blobs(150, 5)
    signs, K = 2.0 * y - 1, gram(X, gamma=0.3)
    fit = solve(X, y, C=np.inf, kernel="rbf", gamma=0.3, tol=1e-8)
    assert fit_violation(fit, K, y, np.inf) <= 1e-8
    minimum = qp(K * np.outer(signs, signs), -np.ones(150), signs, 0, np.inf)[1]
    assert fit.margin == pytest.approx((-2 * minimum) ** -0.5, rel=1e-6)


def test_witness_among_many_classes_uses_one_pair():
    X, y = blobs(90, 2, classes=3, gap=0.1)
    X[y == 0] += 50
    with pytest.raises(NotSeparableError) as caught:
        SVC(C=np.inf, kernel="linear").fit(X, y)
    assert not caught.value.witness[y == 0].any()
    assert_is_witness(caught.value.witness[y > 0], gram(X[y > 0], kernel="linear"), y[y > 0])


@pytest.mark.parametrize("kernel", ["sigmoid", "precomputed"])
def test_negative_curvature_asks_for_a_finite_c(kernel):
    X, y = blobs(100)
    with pytest.raises(ValueError, match="negative curvature.*finite C"):
        solve(-gram(X) if kernel == "precomputed" else X, y, C=np.inf, kernel=kernel, gamma=1.0)


def test_regression_tube_that_holds_every_point():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = X @ [1, -2, 0.5] + rng.uniform(-0.09, 0.09, 300)
    model = SVR(kernel="linear", C=np.inf, epsilon=0.1).fit(X, y)
    assert violation(model, X, y) <= 1e-3
    assert np.abs(model.predict(X) - y).max() <= 0.101
    with pytest.raises(ValueError, match="finite C, or a wider tube"):
        SVR(kernel="linear", C=np.inf, epsilon=0.05).fit(X, y)
