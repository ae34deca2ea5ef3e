"""KernelMatrix, against kernel matrices in plain NumPy and against Clarabel."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels

from fastsmo import KernelMatrix, solve_qp

pytestmark = pytest.mark.filterwarnings("error")

KERNELS = {
    "linear": {},
    "poly": {"gamma": 0.3, "degree": 2, "coef0": 1},
    "rbf": {"gamma": 0.3},
    "laplacian": {"gamma": 0.3},
    "chi2": {"gamma": 0.3},
    "cosine": {},
}


def both_forms(X, kernel="rbf", ridge=0):
    dense = pairwise_kernels(reference.dense(X), metric=kernel, **KERNELS[kernel]) + ridge * np.eye(X.shape[0])
    return KernelMatrix(X, kernel=kernel, ridge=ridge, **KERNELS[kernel]), dense


def assert_kkt(result, Q, p, y, lower, upper, delta, tol):
    alpha = result.alpha
    assert result.converged and (lower <= alpha).all() and (alpha <= upper).all()
    assert y @ alpha == pytest.approx(delta, abs=1e-10 * (1 + np.abs(alpha).sum()))
    slopes = Q @ alpha + p + result.b * y
    assert slopes[alpha < upper].min(initial=0) >= -tol and slopes[alpha > lower].max(initial=0) <= tol
    assert result.objective == pytest.approx(alpha @ Q @ alpha / 2 + p @ alpha, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, np.float32])
def test_its_products_and_diagonal(kernel, form):
    rng = np.random.default_rng(0)
    X, Z = (rng.integers(0, 8, size=(n, 5)) / 4 for n in (30, 7))
    weights = rng.normal(size=30) * (rng.random(30) < 0.7)
    K, dense = both_forms(form(X), kernel, ridge=2)
    cross = pairwise_kernels(Z, X, metric=kernel, **KERNELS[kernel])
    assert_allclose(K.dot(weights, Z), cross @ weights, atol=1e-11)
    assert_allclose(K.dot(weights, form(Z)), cross @ weights, atol=1e-11)
    assert_allclose(K @ weights, dense @ weights, atol=1e-11)
    assert_allclose(K.dot(weights), dense @ weights - 2 * weights, atol=1e-11)
    assert_allclose(K.diagonal(), dense.diagonal() - 2, atol=1e-11)
    assert_allclose(K.diagonal(Z), pairwise_kernels(Z, metric=kernel, **KERNELS[kernel]).diagonal(), atol=1e-11)
    assert not K.dot(0 * weights, Z).any() and K.shape == (30, 30)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([2, 30, 400]),
    width=st.sampled_from([2, 90]),
    kernel=st.sampled_from(list(KERNELS)),
    kind=st.sampled_from(["pinball", "shifted", "simplex", "tube", "swapped tube", "uneven tube", "unbounded"]),
    ridge=st.sampled_from([0, 0, 0.05]),
    mixed=st.booleans(),
    repeats=st.booleans(),
    tol=st.sampled_from([1e-3, 1e-8]),
)
def test_any_dual_is_that_of_the_stored_matrix(seed, n, width, kernel, kind, ridge, mixed, repeats, tol):
    rng = np.random.default_rng(seed)
    X = rng.random((n, width))
    X = X[rng.integers(n // 4 + 1, size=n)] if repeats else X
    y = rng.choice([-1.0, 1.0], n) if mixed else np.ones(n)
    p = rng.integers(-2, 3, n).astype(float)
    lower, upper = np.full(n, -0.4), np.full(n, 1.6)
    delta = 0
    if kind == "shifted":
        lower = rng.normal(size=n)
        upper = lower + rng.random(n)
        delta = y @ (lower + upper) / 2
    elif kind == "simplex":
        lower, upper = np.zeros(n), np.full(n, 4 / n)
        delta = y.mean()
    elif kind == "unbounded":
        lower, upper = np.full(n, -np.inf), np.where(p > 0, 0, np.inf)
        ridge = 0.05
    elif "tube" in kind:
        half = n // 2
        epsilon = rng.random(half) if kind == "uneven tube" else 0.1
        X[half:] = X[:half]
        p = np.r_[p[:half] + epsilon, p[:half] - epsilon]
        lower[:half] = upper[half:] = 0
        p, lower, upper = np.roll([p, lower, upper], half * (kind == "swapped tube"), axis=1)
    K, dense = both_forms(X, kernel, ridge)
    result = solve_qp(K, p, y, lower, upper, delta=delta, tol=tol)
    assert_kkt(result, dense, p, y, lower, upper, delta, tol + 1e-10)
    assert solve_qp(K, p, y, lower, upper, delta=delta, tol=4 * tol, alpha0=result.alpha).n_iter == 0


@pytest.mark.parametrize("cache_size", [0.01, 200])
def test_mixed_signs_on_many_rows_and_any_threads(cache_size):
    rng = np.random.default_rng(0)
    X, p, y = rng.random((2000, 100)), rng.normal(size=2000), rng.choice([-1.0, 1.0], 2000)
    K, dense = both_forms(X)
    one, two = (solve_qp(K, p, y, -1, 1, cache_size=cache_size, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_kkt(one, dense, p, y, -1, 1, 0, 1e-3)
    assert one.alpha.tobytes() == two.alpha.tobytes()


@pytest.mark.parametrize("unit", [1, 1e-7])
def test_the_two_sided_dual_is_scikit_learns_svr(unit):
    X, _ = reference.blobs(200)
    y, ones = np.sin(X[:, 0]) + X[:, 1], np.ones(200)
    K = KernelMatrix(np.vstack([X, X]))
    p, lower, upper = unit * np.array([np.r_[0.1 - y, -0.1 - y], np.r_[0 * ones, -ones], np.r_[ones, 0 * ones]])
    result = solve_qp(K, p, np.ones(400), lower, upper)
    assert_allclose((K.dot(result.alpha, X) + result.b) / unit, svm.SVR(tol=1e-7).fit(X, y).predict(X), atol=5e-3)


def test_a_ridge_with_no_bounds_is_a_least_squares_svm():
    X, y = reference.blobs(150)
    K, dense = both_forms(X, ridge=0.1)
    result = solve_qp(K, -y, np.ones(150), -np.inf, np.inf, tol=1e-9)
    exact = np.linalg.solve(np.block([[dense, np.ones((150, 1))], [np.ones(150), 0]]), np.append(y, 0))
    assert_allclose(np.append(result.alpha, result.b), exact, atol=1e-7)


def test_a_linear_kernel_on_a_column_of_dates():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = X @ [1, 2, 3] + rng.normal(size=300)
    curves = []
    for rows in (X, X + [0, 0, 1.7e9]):
        K = KernelMatrix(rows, kernel="linear")
        result = solve_qp(K, -y, np.ones(300), -0.2, 0.8)
        curves.append(K.dot(result.alpha) + result.b)
    assert_allclose(*curves, atol=0.02)


def test_a_result_outlives_changes_to_the_arrays():
    X, y = reference.blobs(1000)
    K, dense = both_forms(X)
    result = solve_qp(K, -y, np.ones(1000), -0.5, 0.5)
    expected = result.alpha @ dense @ result.alpha / 2 - y @ result.alpha
    X[:] = result.alpha[:] = 0
    assert pickle.loads(pickle.dumps(result)).objective == result.objective == pytest.approx(expected)


def test_the_default_gamma_is_that_of_svc():
    X, _ = reference.blobs()
    K = pickle.loads(pickle.dumps(KernelMatrix(X)))
    assert K.gamma == pytest.approx(1 / (4 * X.var())) and f"kernel='rbf', gamma={K.gamma:g}" in repr(K)


ROWS = pd.DataFrame(np.eye(3), columns=["a", "b", "c"])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: KernelMatrix(ROWS, kernel="precomputed"), "give solve_qp its matrix"),
        (lambda: KernelMatrix(ROWS, kernel=np.dot), "a function that returns its rows"),
        (lambda: KernelMatrix(ROWS, ridge=-1), "ridge must be"),
        (lambda: KernelMatrix(ROWS, gamma=-1), "gamma must be"),
        (lambda: KernelMatrix(ROWS * np.nan), "X contains NaN"),
        (lambda: KernelMatrix([1, 2]), "X must be a 2D array"),
        (lambda: KernelMatrix(-ROWS, kernel="chi2"), "Negative values"),
        (lambda: KernelMatrix(ROWS).dot([1, 2]), "each of the 3 rows of X"),
        (lambda: KernelMatrix(ROWS).dot([1, 2, np.nan]), "weights contains NaN"),
        (lambda: KernelMatrix(ROWS).dot([1, 2, 3], [[1, 2]]), "Z has 2 features, but X has 3"),
        (lambda: KernelMatrix(ROWS).dot([1, 2, 3], ROWS * np.nan), "Z contains NaN"),
        (lambda: KernelMatrix(ROWS).dot([1, 2, 3], ROWS[["b", "a", "c"]]), "same order"),
        (lambda: KernelMatrix(ROWS).dot([1, 2, 3], device="gpu"), "device must be"),
        (lambda: KernelMatrix(ROWS) * np.eye(3), "solve for alpha \\* y"),
        (lambda: solve_qp(KernelMatrix(ROWS), [1, 2], [1, 1], 0, 1), "each of the 2 variables"),
        (lambda: solve_qp(np.eye(2), [1, 2], [1, 1], 0, 1, device="dask"), "needs Q to be a KernelMatrix"),
    ],
)
def test_a_bad_argument_is_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()
