"""The kernels that scikit-learn's SVMs lack, against their formulas in plain NumPy."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import dense, fit_violation
from sklearn import svm

import fastsmo
from fastsmo import SVC, SVR, audit, check_kkt, solve
from fastsmo._estimators.pairwise import PairwiseKernel

pytestmark = pytest.mark.filterwarnings("error")


def over(top, bottom):
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


FORMULAS = {  # of one row x, and the rows Z
    "laplacian": lambda x, Z, gamma: np.exp(-gamma * np.abs(x - Z).sum(axis=1)),
    "chi2": lambda x, Z, gamma: np.exp(-gamma * over((x - Z) ** 2, x + Z).sum(axis=1)),
    "intersection": lambda x, Z, gamma: np.minimum(x, Z).sum(axis=1),
    "tanimoto": lambda x, Z, gamma: over(Z @ x, x @ x + (Z * Z).sum(axis=1) - Z @ x),
    "cosine": lambda x, Z, gamma: over(Z @ x, np.linalg.norm(x) * np.linalg.norm(Z, axis=1)),
}
POSITIVE_ONLY = ("chi2", "intersection")
LAYOUTS = {  # columns, the share of them that a row has, and the container
    "one column": (1, 0.9, np.asarray),
    "narrow": (7, 0.8, np.asarray),
    "wide": (301, 0.9, np.asarray),
    "mostly zero": (200, 0.05, np.asarray),
    "narrow csr": (30, 0.3, sp.csr_matrix),
    "wide csr": (900, 0.03, sp.csr_array),
}
every_kernel = pytest.mark.parametrize("kernel", FORMULAS)


def matrix(kernel, X, Z, gamma):
    Z = dense(Z).astype(float)
    return np.array([FORMULAS[kernel](x, Z, gamma) for x in dense(X).astype(float)])


def table(kernel, layout, n, classes=2, dtype=np.float64):
    """Rows, labels and a fitting gamma. Two rows are all zeros, and two are equal."""
    width, share, container = LAYOUTS[layout]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, width)) * (rng.random((n, width)) < share)
    X = np.abs(X) if kernel in POSITIVE_ONLY else X
    X[[3, -1]], X[5] = 0, X[6]
    score = X @ rng.normal(size=width)
    y = (score / score.std() + rng.normal(size=n) / 2).argsort().argsort() * classes // n
    return container(X.astype(dtype)), y, 1 / (width * share)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@every_kernel
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_follow_the_formula(kernel, layout, dtype):
    X, _, gamma = table(kernel, layout, 75, dtype=dtype)
    expected = matrix(kernel, X, X[:37], gamma)
    for query in (X, dense(X), sp.csr_matrix(X)):
        assert_allclose(PairwiseKernel(kernel, gamma)(query, X[:37]), expected, rtol=1e-12, atol=1e-14)


@every_kernel
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_fit_is_certified_and_its_bits_depend_on_neither_threads_nor_float32(kernel, layout):
    X, y, gamma = table(kernel, layout, 330 if LAYOUTS[layout][0] < 100 else 110, dtype=np.float32)
    K, problem = matrix(kernel, X, X, gamma), {"kernel": kernel, "gamma": gamma, "C": 3}
    fit = solve(X, y, n_jobs=1, **problem)
    assert fit.converged and fit_violation(fit, K, y, 3) <= 1e-3
    assert_array_equal(solve(X.astype(float), y, n_jobs=3, **problem).alpha, fit.alpha)
    expected = K @ (fit.alpha * (2 * y - 1)) + fit.b
    assert_allclose(fit.decision_function(X), expected, atol=1e-9)
    assert_array_equal(fit.predict(X), fit.decision_function(X) >= 0)
    assert check_kkt(X, y, fit.alpha, b=fit.b, **problem).ok
    assert not check_kkt(X, y, fit.alpha / 2, **problem).ok


@every_kernel
@pytest.mark.parametrize("layout", ["narrow", "wide csr"])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_every_model_is_scikit_learns_on_the_precomputed_matrix(kernel, layout, name, tmp_path):
    X, y, gamma = table(kernel, layout, 90, classes=3)
    K, train = matrix(kernel, X, X[:60], gamma), slice(60)
    options = {"tol": 1e-9} | ({"decision_function_shape": "ovo"} if "SVC" in name else {})
    ours = getattr(fastsmo, name)(kernel=kernel, gamma=gamma, **options).fit(X[train], y[train])
    theirs = getattr(svm, name)(kernel="precomputed", max_iter=10**6, **options | {"tol": 1e-6}).fit(K[train], y[train])
    found = values(ours, X)
    assert_allclose(found, values(theirs, K), atol=2e-4 * max(1, np.abs(found).max()))
    assert ours.kkt_.ok and audit(ours, X[train], y[train]).ok

    fastsmo.save(ours, tmp_path / "model.npz")
    assert_array_equal(values(fastsmo.load(tmp_path / "model.npz"), X), found)
    assert_array_equal(values(pickle.loads(pickle.dumps(ours)), X), found)
    exported = pickle.loads(pickle.dumps(ours.to_sklearn()))
    assert type(exported) is getattr(svm, name)
    assert_allclose(values(exported, X), found, atol=1e-9)
    read_only = np.broadcast_to(dense(X), X.shape)  # as a data frame's values are
    assert_allclose(values(exported, read_only), found, atol=1e-9)


@every_kernel
@pytest.mark.parametrize("layout", ["wide", "wide csr"])
@pytest.mark.parametrize("classes", [3, 12])
def test_many_classes_and_probabilities_are_those_of_the_precomputed_matrix(kernel, layout, classes):
    X, y, gamma = table(kernel, layout, 120, classes)
    K, options = matrix(kernel, X, X, gamma), {"tol": 1e-9, "random_state": 0, "decision_function_shape": "ovo"}
    for probability in (False, True):
        named = SVC(kernel=kernel, gamma=gamma, probability=probability, **options).fit(X, y)
        given = SVC(kernel="precomputed", probability=probability, **options).fit(K, y)
        assert_allclose(named.decision_function(X), given.decision_function(K), atol=1e-6)
    assert_allclose(named.predict_proba(X), given.predict_proba(K), atol=1e-4)


@every_kernel
def test_audit_tells_one_kernel_from_another(kernel):
    X, y, gamma = table("chi2", "narrow", 80)
    model = SVC(kernel=kernel, gamma=gamma).fit(X, y)
    assert [other for other in FORMULAS if audit(model.set_params(kernel=other), X, y).ok] == [kernel]


@every_kernel
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_rows_of_zeros_give_a_constant(kernel, container):
    X, y = container(np.zeros((8, 3))), np.arange(8.0)
    model = SVR(kernel=kernel).fit(X, y)
    assert model.kkt_.ok and 3 <= model.predict(X).min() == model.predict(X).max() <= 4


@every_kernel
@pytest.mark.parametrize("layout", ["narrow", "wide", "wide csr"])
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_beyond_float32s_squares_change_nothing(kernel, layout, unit):
    X, y, gamma = table(kernel, layout, 100)
    C = 1 / unit if kernel == "intersection" else 1
    plain = solve(X, y, kernel=kernel, gamma=gamma, tol=1e-8)
    scaled = solve(X * unit, y, kernel=kernel, gamma=gamma / unit, C=C, tol=1e-8)
    assert_allclose(scaled.decision_function(X * unit), plain.decision_function(X), atol=1e-6)
    assert_array_equal(scaled.predict(X * unit), scaled.decision_function(X * unit) >= 0)


@pytest.mark.parametrize("layout", ["narrow", "wide"])
def test_the_laplacian_does_not_see_an_offset(layout):
    X, y, gamma = table("laplacian", layout, 100)
    X = np.round(X, 2)
    plain, moved = (solve(X + offset, y, kernel="laplacian", gamma=gamma, tol=1e-8) for offset in (0, 1e8))
    assert_allclose(moved.decision_function(X + 1e8), plain.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("kernel", POSITIVE_ONLY)
@pytest.mark.parametrize("layout", ["narrow", "wide csr"])
def test_negative_values_are_refused(kernel, layout):
    X, y, _ = table(kernel, layout, 30)
    model = SVC(kernel=kernel).fit(X, y)
    calls = [
        lambda: SVC(kernel=kernel).fit(-X, y),
        lambda: model.predict(-X),
        lambda: model.decision_function(-X),
        lambda: check_kkt(-X, y, np.zeros(30), C=1, kernel=kernel),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=f"Negative values.*{kernel}"):
            call()


@every_kernel
@pytest.mark.parametrize("layout", ["narrow", "wide", "wide csr"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(kernel, layout, bad):
    X, y, gamma = table(kernel, layout, 30)
    model = SVC(kernel=kernel, gamma=gamma).fit(X, y)
    (X.data if sp.issparse(X) else X[1])[4] = bad
    for call in (model.predict, model.decision_function, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="NaN|infinity"):
            call(X)


@every_kernel
def test_memory_follows_the_entries_of_the_widest_matrix(kernel):
    narrow, y, gamma = table(kernel, "narrow csr", 80)
    columns = np.linspace(0, 2**31 - 2, 30).astype(int)
    X = sp.csr_matrix((narrow.data, columns[narrow.indices], narrow.indptr), shape=(80, 2**31 - 1))
    model = SVC(kernel=kernel, gamma=gamma, tol=1e-8)
    assert_allclose(values(model.fit(X, y), X), values(model.fit(narrow, y), narrow), atol=1e-6)


@every_kernel
def test_a_libsvm_file_cannot_hold_them(kernel, tmp_path):
    X, y, _ = table(kernel, "narrow", 30)
    with pytest.raises(ValueError, match=kernel):
        fastsmo.save_libsvm(SVC(kernel=kernel).fit(X, y), tmp_path / "model")
