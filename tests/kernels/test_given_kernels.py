"""Kernel functions, called in blocks where they allow it, and precomputed matrices, read in place."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, dense, gram, violation

import fastsmo
from fastsmo import SVC

X, y = blobs(400, gap=4)
QUERY = blobs(50, seed=1)[0]
SMALL_CACHE = 0.5  # MiB; the matrix takes 1.2


def rbf(A, B):
    return gram(dense(A), dense(B), gamma=0.1)


class Recorded:
    def __init__(self):
        self.shapes = []

    def __call__(self, A, B):
        self.shapes.append((len(dense(A)), len(dense(B))))
        return rbf(A, B)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_a_function_is_called_in_blocks_past_cache_size(name):
    kind, function = getattr(fastsmo, name), Recorded()
    model = kind(kernel=function, cache_size=SMALL_CACHE, tol=1e-6).fit(X, y)
    assert max(rows for rows, _ in function.shapes) < len(X) / 2
    assert model.kkt_.ok and violation(model, X, y) <= 1e-6
    assert_allclose(values(model, QUERY), values(kind(gamma=0.1, tol=1e-6).fit(X, y), QUERY), atol=1e-3)
    assert fastsmo.audit(model, X, y).ok


@pytest.mark.parametrize("cache_size", [SMALL_CACHE, 200])
@pytest.mark.parametrize("container", [np.asarray, np.ndarray.tolist, sp.csr_matrix, sp.coo_matrix, pd.DataFrame])
def test_prediction_calls_a_function_on_the_support_vectors_alone(cache_size, container):
    model = SVC(kernel=Recorded(), cache_size=cache_size, tol=1e-8).fit(container(X), y)
    expected = SVC(gamma=0.1, tol=1e-8).fit(X, y).decision_function(QUERY)
    for fitted in (model, pickle.loads(pickle.dumps(model))):
        fitted.kernel.shapes.clear()
        assert_allclose(fitted.decision_function(container(QUERY)), expected, atol=1e-5)
        assert fitted.kernel.shapes == [(len(QUERY), len(model.support_))] and len(model.support_) < len(X) / 2


def test_probabilities_and_many_classes_work_in_blocks():
    X, y = blobs(300, classes=3)
    options = {"probability": True, "random_state": 0, "tol": 1e-8}
    model = SVC(kernel=rbf, cache_size=0.3, **options).fit(X, y)
    assert_allclose(model.predict_proba(QUERY), SVC(gamma=0.1, **options).fit(X, y).predict_proba(QUERY), atol=1e-5)


TRAINING_MATRIX, QUERY_MATRIX = rbf(X, X), rbf(QUERY, X)
WHOLE_ONLY = {
    "stored": lambda A, B: TRAINING_MATRIX if len(A) == len(X) else QUERY_MATRIX,
    "stored, by identity": lambda A, B: TRAINING_MATRIX if A is B else QUERY_MATRIX,
    "ignores its second argument": lambda A, B: rbf(A, X),
    "cuts a stored matrix": lambda A, B: (QUERY_MATRIX if len(A) == len(QUERY) else TRAINING_MATRIX)[
        : len(A), : len(B)
    ],
    "looks up by length": lambda A, B: {len(X): TRAINING_MATRIX, len(QUERY): QUERY_MATRIX}[len(A)],
    "scales by the training rows": lambda A, B: gram(A, B, gamma=0.1 * X.var() / B.var()),
}


@pytest.mark.parametrize("cache_size", [SMALL_CACHE, 200])
@pytest.mark.parametrize("case", WHOLE_ONLY)
def test_a_function_that_needs_all_the_samples_gets_them(case, cache_size):
    model = SVC(kernel=WHOLE_ONLY[case], cache_size=cache_size, tol=1e-8).fit(X, y)
    expected = SVC(gamma=0.1, tol=1e-8).fit(X, y).decision_function(QUERY)
    assert_allclose(model.decision_function(QUERY), expected, atol=1e-5)


def test_an_exception_in_a_block_comes_back_as_itself():
    calls = []

    def function(A, B):
        calls.append(len(A))
        if len(calls) > 5:
            raise ZeroDivisionError("mine")
        return rbf(A, B)

    with pytest.raises(ZeroDivisionError, match="mine"):
        SVC(kernel=function, cache_size=SMALL_CACHE).fit(X, y)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_float32_matrix_is_read_in_place(order):
    X, y = blobs(3400, gap=5)
    K = np.asarray((X @ X.T / 4 + 1) ** 2, np.float32, order)
    K.flags.writeable = False
    tracemalloc.start()
    try:
        model = SVC(kernel="precomputed", n_jobs=1).fit(K, y)
        predicted, peak = model.predict(K), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < K.nbytes
    assert violation(model, K.astype(float), y) <= 1e-3
    assert_array_equal(predicted, K[:, model.support_] @ model.dual_coef_[0] + model.intercept_ > 0)
