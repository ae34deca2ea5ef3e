"""solve_many() gives each problem the answer that solve() would, and keeps their support vectors once."""

import pickle

import numpy as np
import pytest
from layouts import LAYOUTS
from numpy.testing import assert_allclose, assert_array_equal
from reference import blobs, fit_violation, gram
from sklearn.exceptions import ConvergenceWarning

import fastsmo
from fastsmo import solve, solve_many

X, labels = blobs(90, classes=3)
YS = np.array([labels == k for k in range(3)])


def assert_same_answer(fit, alone, X):
    assert fit.converged and fit.kkt.ok
    assert fit.kkt.dual_objective == pytest.approx(alone.kkt.dual_objective, rel=1e-9)
    assert_allclose(fit.decision_function(X), alone.decision_function(X), atol=1e-5)
    assert_array_equal(fit.classes, alone.classes)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
def test_each_problem_has_its_own_labels_cost_and_fold(layout, kernel):
    X, labels = LAYOUTS[layout](150, 3)
    ys, Cs = [labels == k % 3 for k in range(6)], [0.1, 1, 10, 10, 1, 0.1]
    weights = [(np.arange(150) % 6 != k) * (1 + labels) for k in range(6)]
    options = {"kernel": kernel, "gamma": 0.02, "tol": 1e-8}
    fits, threaded = (solve_many(X, ys, C=Cs, sample_weight=weights, n_jobs=n_jobs, **options) for n_jobs in (1, 3))
    for fit, twin, y, C, weight in zip(fits, threaded, ys, Cs, weights, strict=True):
        alone = solve(X[weight > 0], y[weight > 0], C=C, sample_weight=weight[weight > 0], **options)
        assert_same_answer(fit, alone, X)
        assert not fit.alpha[weight == 0].any()
        assert abs(fit.support_vectors - X[fit.support]).max() == 0
        assert_array_equal(twin.alpha, fit.alpha)
        assert twin.b == fit.b


@pytest.mark.parametrize("cache_size", [0.05, 200])
def test_float32_searches_are_certified_whether_or_not_the_matrix_is_kept(cache_size):
    X, y = blobs(500, 120, gap=3)
    X, Cs = X.astype(np.float32), np.logspace(-2, 3, 6)
    fits, K = solve_many(X, y, C=Cs, kernel="rbf", gamma=0.004, cache_size=cache_size), gram(X, gamma=0.004)
    for fit, C in zip(fits, Cs, strict=True):
        assert fit.converged and fit_violation(fit, K, y, C) <= 1e-3


@pytest.mark.parametrize("given", ["precomputed", gram])
def test_a_given_kernel_still_takes_every_training_row(given):
    samples, weights = gram(X) if given == "precomputed" else X, [np.arange(90) % 3 != k for k in range(3)]
    fits = solve_many(samples, YS, kernel=given, sample_weight=weights, tol=1e-8)
    for fit, y, weight in zip(fits, YS, weights, strict=True):
        assert_same_answer(fit, solve(samples, y, kernel=given, sample_weight=weight, tol=1e-8), samples)


def test_one_value_serves_every_problem():
    words = np.where(YS[0], "yes", "no").tolist()
    assert len(solve_many(X, words)) == 1 and solve_many(X, []) == []
    for fit, C in zip(solve_many(X, words, C=[1, 2], sample_weight=1 + labels, tol=1e-8), [1, 2], strict=True):
        assert_same_answer(fit, solve(X, words, C=C, sample_weight=1 + labels, tol=1e-8), X)


def test_a_hard_margin_beside_a_soft_one():
    for fit, C in zip(solve_many(X, YS[0], C=[1, np.inf], kernel="rbf", gamma=1, tol=1e-8), [1, np.inf], strict=True):
        assert_same_answer(fit, solve(X, YS[0], C=C, kernel="rbf", gamma=1, tol=1e-8), X)


def test_an_optimal_start_takes_no_steps():
    fits = solve_many(X, YS, kernel="rbf")
    again = solve_many(X, YS, kernel="rbf", alpha0=[fits[0].alpha, None, fits[2].alpha])
    assert [fit.n_iter > 0 for fit in again] == [False, True, False]


def test_fits_share_their_support_vectors_but_each_saves_alone(tmp_path):
    X, labels = blobs(200, 300, classes=10)
    fits = solve_many(X, [labels == k for k in range(10)], kernel="rbf")
    stored = pickle.dumps(fits)
    assert sum(len(fit.support) for fit in fits) > 4 * len(X) and len(stored) < 1.5 * X.nbytes
    fastsmo.save(fits[4], tmp_path / "fit.npz")
    for copy in (pickle.loads(stored)[4], fastsmo.load(tmp_path / "fit.npz")):
        assert_allclose(copy.decision_function(X), fits[4].decision_function(X), atol=1e-12)


def test_limits_and_callbacks_stop_each_problem_with_one_warning():
    for options, status in [({"max_iter": 2}, "max_iter"), ({"callback": lambda progress: True}, "stopped")]:
        with pytest.warns(ConvergenceWarning, match="3 of 3 problems") as caught:
            fits = solve_many(X, YS, kernel="rbf", tol=1e-9, **options)
        assert len(caught) == 1 and [fit.status for fit in fits] == [status] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ys": YS, "C": [1, 2]}, "one for each problem"),
        ({"ys": YS, "C": [1, -2, 1]}, r"C\[1\]"),
        ({"ys": [YS[0], labels]}, r"ys\[1\]"),
        ({"ys": YS.T}, r"ys\[0\]"),
        ({"ys": YS, "sample_weight": [np.ones(90), np.ones(90), YS[2]]}, "problem 2"),
        ({"ys": YS[0], "C": [1, np.inf]}, "problem 1"),
    ],
)
def test_an_error_names_its_problem(arguments, message):
    with pytest.raises(ValueError, match=message):
        solve_many(X, **arguments)


def test_scikit_learn_is_not_imported(run_python):
    run_python("""
        import sys, fastsmo
        fits = fastsmo.solve_many([[0], [1], [2]], [[0, 0, 1], [0, 1, 1]], C=100, kernel="rbf")
        assert [fit.predict([[1]])[0] for fit in fits] == [0, 1] and "sklearn" not in sys.modules
    """)
