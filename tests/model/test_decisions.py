"""Decision values are float64 figures, and predict() gives exactly the labels that they imply."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp
from layouts import LAYOUTS
from reference import dense, gram

from fastsmo import SVC, SVR, solve

KERNELS = ["linear", "poly", "rbf", "sigmoid"]


def by_votes(model, X):
    decisions = model.decision_function(X)
    if decisions.ndim == 1:
        return (decisions >= 0).astype(int)
    votes = np.zeros((len(decisions), len(model.classes_)))
    for values, (a, b) in zip(decisions.T, itertools.combinations(model.classes_, 2), strict=True):
        votes[:, a] += values > 0
        votes[:, b] += values <= 0
    return votes.argmax(axis=1)


def near_the_boundary(model, X, pairs=12):
    """Every point of a bisection between rows of unlike prediction, down to 1e-12 of their distance."""
    labels, container = by_votes(model, X), sp.csr_matrix if sp.issparse(X) else np.array
    first = np.bincount(labels).argmax()
    inside, outside = dense(X[labels == first][:pairs]), dense(X[labels != first][:pairs])
    visited = []
    for _ in range(40):
        visited.append((inside + outside) / 2)
        same = (by_votes(model, container(visited[-1])) == first)[:, None]
        inside, outside = np.where(same, visited[-1], inside), np.where(same, outside, visited[-1])
    return container(np.concatenate(visited))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_decision_values_match_numpy(kernel, layout):
    X, y = LAYOUTS[layout](760)
    parameters = {"kernel": kernel, "gamma": 0.5 / dense(X).var(axis=0).sum(), "coef0": 0.2}
    fit = solve(X[:700], y[:700], **parameters)
    expected = gram(X[700:], X[:700], **parameters) @ (fit.alpha * (2 * y[:700] - 1)) + fit.b
    assert fit.decision_function(X[700:]) == pytest.approx(expected, abs=1e-10)
    assert fit.decision_function(X[700:701]) == pytest.approx(expected[:1], abs=1e-10)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_predict_follows_the_decision_values_near_the_boundary(kernel, layout, classes):
    X, y = LAYOUTS[layout](300, classes)
    model = SVC(kernel=kernel, C=3, decision_function_shape="ovo").fit(X, y)
    close = near_the_boundary(model, X)
    assert np.abs(model.decision_function(close)).min() < 1e-10  # far below what float32 can tell
    # Large requests try float32 on their first rows, so put the easy rows both first and last.
    stack = sp.vstack if sp.issparse(X) else np.vstack
    for rows in (stack([X, close, X]), stack([close[::-1], X, X]), close[-1:]):
        np.testing.assert_array_equal(model.predict(rows), by_votes(model, rows))


@pytest.mark.parametrize("scale", [1e-30, 1e3, 1e30])
@pytest.mark.parametrize("kernel", KERNELS)
def test_predict_follows_the_decision_values_far_from_the_data(kernel, scale):
    X, y = LAYOUTS["narrow dense"](200, 3)
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X, y)
    np.testing.assert_array_equal(model.predict(X * scale), by_votes(model, X * scale))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize("cls", [SVC, SVR])
def test_an_offset_does_not_magnify_the_rounding_in_w(cls, container):
    rng = np.random.default_rng(0)
    X, y = 1e7 + 100 * rng.normal(size=(200, 3)), rng.integers(2, size=200)
    model = cls(kernel="linear", C=1000).fit(container(X), y)
    exact = np.vectorize(Fraction, otypes=[object])
    w = exact(dense(model.dual_coef_)[0]) @ (exact(X[model.support_]) - exact(X[model.support_[0]]))
    assert np.abs(X @ (dense(model.coef_)[0] - w.astype(float))).max() < 3e-5  # float64 would make it about 1e-3
