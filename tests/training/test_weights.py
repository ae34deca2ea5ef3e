"""Sample weights and class weights."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, gram, violation

from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM

every_model = pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
classifiers = pytest.mark.parametrize("cls", [SVC, NuSVC])
EXACT = {"gamma": 0.4, "tol": 1e-10}
X, y = blobs(90, classes=3, gap=2.5)


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@every_model
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_integer_weights_are_repeated_rows(cls, container):
    weights = np.arange(90) % 4
    rows = np.random.default_rng(0).permutation(np.arange(90).repeat(weights))
    weighted, repeated = cls(**EXACT).fit(container(X), y, weights), cls(**EXACT).fit(container(X[rows]), y[rows])
    assert_allclose(values(weighted, X), values(repeated, X), atol=1e-7)
    assert violation(weighted, X, y, weights) <= 1e-10 and violation(repeated, X[rows], y[rows]) <= 1e-10


@every_model
@pytest.mark.parametrize("kernel", ["rbf", "precomputed", gram])
def test_rows_of_zero_weight_are_left_out_but_keep_their_numbers(cls, kernel):
    weights = np.arange(90) % 3 > 0
    kept, samples = np.flatnonzero(weights), gram(X) if kernel == "precomputed" else X
    query = samples[:, kept] if kernel == "precomputed" else X
    weighted = cls(kernel=kernel, **EXACT).fit(samples, y, weights)
    without = cls(kernel=kernel, **EXACT).fit(query[kept], y[kept])
    assert_allclose(values(weighted, samples), values(without, query), atol=1e-7)
    assert_array_equal(weighted.support_, kept[without.support_])


@classifiers
@pytest.mark.parametrize("absent", [0, 1, 2])
@pytest.mark.parametrize("break_ties", [False, True])
@pytest.mark.parametrize("by", ["sample_weight", "class_weight"])
def test_class_of_zero_weight_is_never_predicted(cls, absent, break_ties, by):
    kept, model = y != absent, cls(break_ties=break_ties, **EXACT)
    expected = model.fit(X[kept], y[kept]).predict(X)
    model.fit(X, y, kept) if by == "sample_weight" else model.set_params(class_weight={absent: 0}).fit(X, y)
    assert_array_equal(model.predict(X), expected)
    assert list(model.classes_) == [0, 1, 2] and model.n_support_[absent] == 0 and model.kkt_.ok


@classifiers
def test_class_weights_are_sample_weights(cls):
    weighted = cls(class_weight={0: 2.5}, **EXACT).fit(X, y)
    assert_allclose(values(weighted, X), values(cls(**EXACT).fit(X, y, np.where(y, 1, 2.5)), X), atol=1e-7)
    assert np.abs(values(weighted, X) - values(cls(**EXACT).fit(X, y), X)).max() > 0.01
    assert violation(weighted, X, y) <= 1e-10


def untouchable(X, Z):
    raise AssertionError("the kernel was computed")


@every_model
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (np.r_[np.nan, np.ones(89)], "NaN"),
        (np.r_[np.inf, np.ones(89)], "infinity"),
        (np.r_[-1, np.ones(89)], "negative"),
        (np.zeros(90), "all zero"),
        (np.ones(89), "90 rows"),
        (np.ones((90, 2)), "shape"),
    ],
)
def test_bad_weights_are_refused_before_any_work(cls, weights, cause):
    with pytest.raises(ValueError, match=f"sample_weight.*{cause}"):
        cls(kernel=untouchable).fit(X, y, weights)


@classifiers
@pytest.mark.parametrize("class_weight", [{0: np.nan}, {0: np.inf}, {0: -1}, {0: 0, 1: 0, 2: 0}, {0: 0, 1: 0}, "equal"])
def test_bad_class_weights_are_refused_before_any_work(cls, class_weight):
    with pytest.raises(ValueError, match="weight"):
        cls(kernel=untouchable, class_weight=class_weight).fit(X, y)


@classifiers
def test_weights_that_leave_one_class(cls):
    with pytest.raises(ValueError, match="same class"):
        cls(kernel=untouchable).fit(X, y, y == 1)
