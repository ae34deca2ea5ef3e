"""float32 rows stay float32 in a model and its files, and give what the same values give in float64."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from layouts import LAYOUTS
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense, gram

import fastsmo
from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM

MODELS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
ATTRIBUTES = ("support_vectors_", "dual_coef_", "intercept_", "coef_")


def with_offset(n):
    X, y = blobs(n, 80)
    return X + 300, y


def mostly_one_value(n):
    X, y = LAYOUTS["wide sparse"](n)
    return X.toarray() + 0.1, y


def with_dates(n):
    X, y = LAYOUTS["narrow sparse"](n)
    return sp.hstack([X, 1e4 + np.arange(n)[:, None] / 7], "csr"), y


DATA = LAYOUTS | {"offset": with_offset, "mostly one value": mostly_one_value, "dates": with_dates}


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_same(found, expected, X):
    assert repr(found.kkt_) == repr(expected.kkt_)
    for name in ATTRIBUTES:
        if hasattr(expected, name):
            ours, theirs = getattr(found, name), getattr(expected, name)
            assert type(ours) is type(theirs) and ours.dtype == np.float64
            assert_array_equal(dense(ours), dense(theirs))
    assert values(found, X).dtype == np.float64
    assert_array_equal(values(found, X), values(expected, X.astype(float)))
    assert_array_equal(found.predict(X), expected.predict(X.astype(float)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("layout", DATA)
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "laplacian", "cosine", "chi2", "tanimoto"])
def test_same_bits_as_in_float64(kernel, layout):
    X, y = DATA[layout](90)
    X = (abs(X) if kernel == "chi2" else X).astype(np.float32)
    for cls in MODELS if kernel in ("linear", "rbf") else [SVC]:
        assert_same(*(cls(kernel=kernel, max_iter=2000).fit(rows, y) for rows in (X, X.astype(float))), X)


@pytest.mark.parametrize("layout", ["wide dense", "wide sparse"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_same_probabilities_among_many_classes(kernel, layout):
    X, y = LAYOUTS[layout](200, 4)
    X = X.astype(np.float32)
    found, expected = (SVC(kernel=kernel, probability=True, random_state=0).fit(Z, y) for Z in (X, X.astype(float)))
    assert_same(found, expected, X)
    assert_array_equal(found.predict_proba(X), expected.predict_proba(X.astype(float)))


@pytest.mark.parametrize("cls", MODELS)
def test_a_precomputed_kernel(cls):
    """The search reads it in its own precision, so it takes other steps to the same optimum."""
    X, y = blobs(90)
    K = gram(X).astype(np.float32)
    found, expected = (cls(kernel="precomputed", tol=1e-10).fit(matrix, y) for matrix in (K, K.astype(float)))
    assert found.kkt_.ok
    assert_allclose(values(found, K), values(expected, K.astype(float)), rtol=0, atol=1e-8)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("largest", [2**24, 2**24 + 1, -(2**24) - 1])
def test_no_integer_is_rounded(container, largest):
    X = np.array([[largest, 1], [5, 2]])
    assert_array_equal(dense(OneClassSVM(nu=1).fit(container(X)).support_vectors_), X)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("cls", MODELS)
def test_pickles_and_files_hold_four_bytes_a_value(cls, container, tmp_path):
    X, y = blobs(60, 1000)
    X = container(X.astype(np.float32))
    model = cls().fit(X, y)
    most = 1.2 * model.support_vectors_.size * (8 if sp.issparse(X) else 4)  # reading the attribute must not add to it
    fastsmo.save(model, tmp_path / "model.npz")
    assert (tmp_path / "model.npz").stat().st_size < most
    for copy in model, pickle.loads(pickle.dumps(model)), fastsmo.load(tmp_path / "model.npz"):
        assert_same(copy, model, X)
        assert len(pickle.dumps(copy)) < most


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_solve(container):
    X, y = blobs(60, 1000)
    X = container(X.astype(np.float32))
    found, expected = pickle.loads(pickle.dumps(fastsmo.solve(X, y))), fastsmo.solve(X.astype(float), y)
    for name in "alpha", "w", "support_vectors":
        assert getattr(found, name).dtype == np.float64
        assert_array_equal(dense(getattr(found, name)), dense(getattr(expected, name)))
    assert len(pickle.dumps(found)) < 0.75 * len(pickle.dumps(expected))
