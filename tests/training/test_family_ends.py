"""Each model at the ends of its parameters' ranges."""

import re
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, violation
from sklearn.exceptions import ConvergenceWarning

from fastsmo import SVC, SVR, NuSVC, NuSVR, OneClassSVM

X, y = blobs(80)
every_kernel = pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])


@every_kernel
@pytest.mark.parametrize("nu", [1, 0.5, 1e-6])
@pytest.mark.parametrize("rows", [X, np.ones((20, 4)), np.zeros((20, 4)), X[:1]], ids=["blobs", "ones", "zeros", "one"])
def test_one_class_is_finite(kernel, nu, rows):
    model = OneClassSVM(kernel=kernel, nu=nu).fit(rows)
    assert np.isfinite(model.decision_function(X)).all()
    assert violation(model, rows) <= 1e-3


@pytest.mark.parametrize("cls", [NuSVC, NuSVR])
def test_nu_of_one(cls):
    assert violation(cls(nu=1).fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize(
    ("sizes", "class_weight", "largest"),
    [((10, 70), None, 1 / 4), ((40, 8, 32), None, 1 / 3), ((40, 40), {0: 8}, 2 / 9), ((20, 10, 50), None, 1 / 3)],
)
def test_infeasible_nu_gives_the_largest_feasible_before_any_kernel_work(sizes, class_weight, largest):
    labels, calls = np.arange(len(sizes)).repeat(sizes), []
    with pytest.raises(ValueError, match="nu is infeasible") as error:
        NuSVC(nu=0.6, kernel=lambda *samples: calls.append(samples), class_weight=class_weight).fit(X, labels)
    offered = float(re.search(r"largest feasible nu is ([\d.]*\d)", str(error.value))[1])
    assert not calls and offered == pytest.approx(largest, rel=1e-5)
    assert violation(NuSVC(nu=offered, class_weight=class_weight, tol=1e-6).fit(X, labels), X, labels) <= 1e-6


@pytest.mark.parametrize("nu", [1e-2, 1e-4, 1e-8])
@pytest.mark.parametrize("gap", [1, 8])
@pytest.mark.parametrize("tol", [1e-3, 1e-9])
def test_very_small_nu_is_the_same_in_any_order_or_warns(nu, gap, tol):
    X, y = blobs(80, gap=gap)
    order, model = np.random.default_rng(0).permutation(80), NuSVC(nu=nu, tol=tol)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        difference = model.fit(X, y).decision_function(X) - model.fit(X[order], y[order]).decision_function(X)
    assert np.isfinite(difference).all()
    assert np.abs(difference).max() < 0.2 or any("order of the rows" in str(w.message) for w in caught)


@every_kernel
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_tube_that_holds_every_point(kernel, container):
    model = SVR(kernel=kernel, epsilon=2).fit(container(X), 7 + y)
    assert model.support_vectors_.shape == (0, 4) and model.dual_coef_.shape == (1, 0)
    assert_array_equal(model.n_support_, [0])
    assert_allclose(model.predict(X), 7.5)
    assert model.kkt_.ok and model.kkt_.duality_gap == pytest.approx(0)
    if kernel == "linear":
        assert model.coef_.shape == (1, 4) and abs(model.coef_).sum() == 0


@pytest.mark.parametrize("cls", [SVC, NuSVC])
@pytest.mark.parametrize("labels", [np.arange(2001), np.arange(2001).astype(str)])
def test_id_column_as_labels(cls, labels):
    with pytest.raises(ValueError, match="2,001 classes.*limit is 2,000"):
        cls().fit(np.ones((2001, 2)), labels)


def test_one_row_a_class():
    model = SVC().fit(X, np.arange(80))
    assert_array_equal(model.predict(X), np.arange(80))
    assert model.n_iter_.shape == (80 * 79 // 2,)
