"""A fit's memory follows the size of the caller's X, and a prediction's follows the size of its result."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from layouts import sparse_rows
from reference import blobs

from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
MODELS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
FIXED_BYTES, ROW_BYTES = 40e6, 500  # beside cache_size and copies of X


def traced(call):
    """The result, the bytes that stay allocated, and the most that were."""
    tracemalloc.start()
    try:
        return call(), *tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def peak_of_fit(cls, kernel, X):
    """A few steps reserve all that a solver ever does, and make a model too small to count."""
    model = cls(kernel=kernel, cache_size=1, max_iter=3, n_jobs=1, **({"nu": 1e-4} if hasattr(cls(), "nu") else {}))
    y = np.arange(X.shape[0]) % 2
    return traced(lambda: model.fit(X, y))[2]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("cls", MODELS)
def test_memory_for_each_row(cls, kernel):
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    fewer, more = peak_of_fit(cls, kernel, X[:10_000]), peak_of_fit(cls, kernel, X)
    assert more - fewer <= 20_000 * ROW_BYTES
    assert fewer <= FIXED_BYTES


def assert_bytes_for_each_value(kernel, narrow, wide, most):
    """The two have the same rows, so only copies of X make their peaks differ."""
    values = wide.size - narrow.size
    assert values > 200_000
    assert peak_of_fit(SVC, kernel, wide) - peak_of_fit(SVC, kernel, narrow) <= (most + 1) * values


@pytest.mark.parametrize(
    ("dtype", "order", "offset", "linear", "rbf"),
    [
        ("float32", "C", 0, 0, 0),
        ("float32", "C", 200, 0, 4),  # a centred copy
        ("float32", "F", 0, 4, 4),
        ("float64", "C", 0, 0, 4),
        ("float64", "F", 0, 8, 12),
        ("uint8", "C", 200, 4, 8),
        ("int32", "C", 0, 4, 4),
        ("int64", "C", 200, 4, 8),
        ("int64", "C", 2**40, 8, 12),  # too large for float32
    ],
)
def test_copies_of_a_dense_matrix(dtype, order, offset, linear, rbf):
    X = np.random.default_rng(0).integers(-50, 50, (300, 2000)) + offset
    for kernel, most in ("linear", linear), ("rbf", rbf):
        assert_bytes_for_each_value(kernel, X[:, :1000].astype(dtype, order), X.astype(dtype, order), most)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("dtype", "most"), [("float32", 0), ("float64", 0), ("uint8", 4), ("int64", 4)])
def test_copies_of_a_csr_matrix(kernel, dtype, most):
    narrow, wide = (sparse_rows(1000, 5000, entries)[0].ceil().astype(dtype) for entries in (100, 400))
    assert_bytes_for_each_value(kernel, narrow, wide, most)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_a_model_holds_four_bytes_a_value(container, dtype):
    X = container(np.random.default_rng(0).integers(1, 99, (200, 1000)).astype(dtype))
    OneClassSVM(nu=1).fit(X[:5])  # imports whatever a fit needs
    model, kept, _ = traced(lambda: OneClassSVM(nu=1).fit(X))
    assert len(model.support_) == 200
    assert kept < 1.1 * X.size * (8 if sp.issparse(X) else 4)  # an entry also has its column


@pytest.mark.parametrize(("kernel", "container"), [("rbf", np.asarray), ("linear", sp.csr_matrix)])
def test_predictions_for_many_classes_take_little_more_than_their_result(kernel, container):
    X, y = blobs(1500, 4, classes=100, gap=6)
    few = y.argsort()[::15]
    model = SVC(kernel=kernel, probability=True, random_state=0).fit(container(X[few]), y[few])
    for method in model.predict, model.decision_function, model.predict_proba:
        result, _, peak = traced(lambda method=method: method(container(X)))
        assert peak < result.nbytes + FIXED_BYTES  # the decision values of all the pairs would take 59 MB


def test_probabilities_for_many_classes_take_a_few_times_the_model():
    X, y = blobs(2000, 4, classes=100, gap=6)
    model = SVC(probability=True, random_state=0, cache_size=1, tol=1, n_jobs=1)
    _, _, peak = traced(lambda: model.fit(X, y))
    assert peak < FIXED_BYTES + 3 * 8 * 99 * len(X)  # a value for each row and pair would take 80 MB
