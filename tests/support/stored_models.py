"""One small fitted model of each kind, and what it means for a copy to be the same."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import scipy.sparse as sp
from libsvm_tools import sample
from sklearn.model_selection import RepeatedStratifiedKFold

import fastsmo

X, TWO = sample(rows=24)
THREE, VALUES = sample((7, -2, 3), rows=24)[1], sample(None, rows=24)[1]
WORDS = np.array(["no", "yes", "ñ $x$"], object)[np.arange(24) % 3]
TABLE, GRAM = pd.DataFrame(X, columns=["a", "b", "c", "d"]), X @ X.T
RAW = np.column_stack([X, 1.7e9 + 3e7 * np.sin(np.arange(24))])  # with Unix times, so that a linear kernel holds w
TWICE = np.tile(X[:12], (2, 1))
FLIPPED = (np.arange(24) % 2 == 0) ^ (np.arange(24) < 4)  # four rows of TWICE have both labels: no margin at a small ν

RECIPES = {
    "svc": lambda: (fastsmo.SVC(C=2, class_weight={7: 2.5}, probability=True, random_state=0).fit(X, THREE), X),
    "svc_table": lambda: (fastsmo.SVC(kernel="poly", degree=2, coef0=1).fit(TABLE, WORDS), TABLE),
    "svc_hard": lambda: (fastsmo.SVC(C=np.inf, gamma=2.0, n_jobs=1).fit(X, TWO > 0), X),
    "svc_precomputed": lambda: (fastsmo.SVC(kernel="precomputed").fit(GRAM, TWO), GRAM),
    "svc_stopped": lambda: (fastsmo.SVC(max_iter=2).fit(X, TWO.astype(float)), X),
    "nu_svc_sparse": lambda: (fastsmo.NuSVC(nu=0.6).fit(sp.csr_matrix(X), THREE), sp.csr_matrix(X)),
    "svc_float32": lambda: (fastsmo.SVC().fit(X.astype(np.float32), THREE), X),
    "svc_tanimoto": lambda: (fastsmo.SVC(kernel="tanimoto").fit(sp.csr_matrix(abs(X), dtype=np.float32), TWO), abs(X)),
    "svr_laplacian": lambda: (fastsmo.SVR(kernel="laplacian", gamma=0.3).fit(X, VALUES), X),
    "linear_svc": lambda: (fastsmo.LinearSVC().fit(TABLE, WORDS), TABLE),
    "linear_svc_sparse": lambda: (fastsmo.LinearSVC(fit_intercept=False).fit(X, TWO).sparsify(), X),
    "linear_svr": lambda: (fastsmo.LinearSVR(epsilon=0.1).fit(X, VALUES), X),
    "fit_table": lambda: (fastsmo.solve(TABLE, TWO, kernel="cosine"), TABLE),
    "svr": lambda: (fastsmo.SVR(kernel="sigmoid", gamma=0.05).fit(X, VALUES), X),
    "svr_empty": lambda: (fastsmo.SVR(epsilon=100).fit(sp.csr_matrix(X), VALUES), X),
    "nu_svr": lambda: (fastsmo.NuSVR(kernel="linear").fit(X, VALUES), X),
    "one_class": lambda: (fastsmo.OneClassSVM(nu=0.3).fit(X), X),
    "fit": lambda: (fastsmo.solve(X, np.where(TWO > 0, "b", "a")), X),
    "fit_sparse": lambda: (fastsmo.solve(sp.csr_matrix(X), TWO, kernel="rbf"), X),
    "qp": lambda: (fastsmo.solve_qp(GRAM, -np.ones(24), TWO, np.zeros(24), np.ones(24)), None),
    "linear_svc_l1": lambda: (fastsmo.LinearSVC("l1", C=0.5).fit(X, THREE), X),
    "crammer_singer": lambda: (fastsmo.LinearSVC(multi_class="crammer_singer").fit(X, THREE), X),
    "crammer_singer_two": lambda: (fastsmo.LinearSVC(multi_class="crammer_singer").fit(X, TWO), X),
    "nu_svc_raised": lambda: (fastsmo.NuSVC(nu=0.1).fit(TWICE, FLIPPED), X),
    "svc_raw": lambda: (fastsmo.SVC(kernel="linear").fit(RAW, THREE), RAW),
    "svr_raw_sparse": lambda: (fastsmo.SVR(kernel="linear").fit(sp.csr_matrix(RAW), VALUES), sp.csr_matrix(RAW)),
    "fit_raw": lambda: (fastsmo.solve(RAW, TWO), RAW),
    "svc_out_of_time": lambda: (fastsmo.SVC(max_time=1e-9).fit(X, THREE), X),
    "svc_compressed": lambda: (fastsmo.compress(fitted("svc")[0], X, n_vectors=6), X),
    "svc_adopted": lambda: (fastsmo.from_sklearn(fastsmo.SVC(probability=True).fit(X, TWO).to_sklearn()), X),
    "search": lambda: (
        fastsmo.SVCCV(
            Cs=np.array([1.0, 10.0]),
            gammas=(0.1, "scale"),
            cv=RepeatedStratifiedKFold(n_splits=2, n_repeats=1, random_state=1),
            random_state=np.random.RandomState(3),
        ).fit(TABLE, WORDS),
        TABLE,
    ),
}


@cache
def fitted(name):
    """A model and rows to ask it about. Tests share it, so they must not change it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*(max_iter|max_time|overlap)")
        return RECIPES[name]()


def outputs(model, rows):
    methods = ("decision_function", "predict", "predict_proba")
    return {method: getattr(model, method)(rows) for method in methods if hasattr(model, method)}


def assert_same(a, b):
    """Equal in type and in every bit, through all public attributes."""
    if isinstance(a, (np.generic, float)):
        assert a == b or (a != a and b != b)  # a fit that stopped short has figures that are unknown
        return
    assert type(a) is type(b)
    if sp.issparse(a):
        assert_same(a.toarray(), b.toarray())
    elif isinstance(a, np.ndarray):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        np.testing.assert_array_equal(a, b)
    elif isinstance(a, dict):
        assert a.keys() == b.keys()
        for key in a:
            assert_same(a[key], b[key])
    elif isinstance(a, (list, tuple)):
        for one, other in zip(a, b, strict=True):
            assert_same(one, other)
    elif isinstance(a, np.random.RandomState):
        assert_same(a.get_state(), b.get_state())
    elif hasattr(a, "__dict__"):
        assert_same(_public(a), _public(b))
    else:
        assert a == b


def _public(thing):
    values = {name: getattr(thing, name, None) for name in dir(thing) if not name.startswith("_")}
    return {name: value for name, value in values.items() if not callable(value)}
