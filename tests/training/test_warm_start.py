"""alpha0 and warm_start: any start leads to the same optimum, and an optimal one takes no steps."""

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import fastsmo

ESTIMATORS = [
    fastsmo.SVC(C=2),
    fastsmo.SVC(kernel="linear"),
    fastsmo.NuSVC(nu=0.7),
    fastsmo.SVR(C=2),
    fastsmo.NuSVR(nu=0.4),
    fastsmo.OneClassSVM(nu=0.4),
]
X, Y = reference.blobs(160)
SIGNS, K = 2.0 * Y - 1, reference.gram(X, gamma=0.3)
STARTS = {
    "negative": -np.ones(160),
    "too large": np.full(160, 1e300),
    "one class": 1.0 * Y,
    "random": np.random.default_rng(0).normal(size=160),
}


def solve(**options):
    return fastsmo.solve(X, Y, **{"kernel": "rbf", "gamma": 0.3} | options)


def solve_qp(C=1.0, **options):
    return fastsmo.solve_qp(K * np.outer(SIGNS, SIGNS), -np.ones(160), SIGNS, 0, C, **options)


def data(estimator, n=150, classes=3, seed=0):
    X, y = reference.blobs(n, classes=classes, seed=seed)
    return X, y + np.sin(X[:, 0]) if "SVR" in type(estimator).__name__ else y


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("solver", [solve, solve_qp])
@pytest.mark.parametrize("C", [0.1, 30, np.inf])
def test_an_optimal_alpha0_takes_no_steps(solver, C):
    cold = solver(C=C)
    warm = solver(C=C, alpha0=cold.alpha)
    assert warm.converged and warm.n_iter == 0 < cold.n_iter
    np.testing.assert_allclose(warm.alpha, cold.alpha, atol=1e-11 * cold.alpha.max())


@pytest.mark.parametrize("solver", [solve, solve_qp])
@pytest.mark.parametrize("start", STARTS)
def test_an_infeasible_alpha0_is_repaired(solver, start):
    alpha0 = STARTS[start].copy()
    result = solver(alpha0=alpha0, tol=1e-6)
    assert result.converged and reference.fit_violation(result, K, Y, 1) <= 1e-6
    assert (alpha0 == STARTS[start]).all()


@pytest.mark.parametrize("solver", [solve, solve_qp])
def test_a_nearby_alpha0_saves_steps(solver):
    warm = solver(C=9.9, alpha0=solver(C=10).alpha)
    assert reference.fit_violation(warm, K, Y, 9.9) <= 1e-3 and warm.n_iter < solver(C=9.9).n_iter


def test_alpha0_on_repeated_and_weightless_rows():
    rows, weights = np.arange(240) % 160, np.arange(240) % 7
    fit = fastsmo.solve(X[rows], Y[rows], sample_weight=weights, alpha0=np.ones(240))
    assert reference.fit_violation(fit, X[rows] @ X[rows].T, Y[rows], 1, weights) <= 1e-3
    assert fastsmo.solve(X[rows], Y[rows], sample_weight=weights, alpha0=fit.alpha).n_iter == 0


@pytest.mark.parametrize("alpha0", [np.zeros(3), np.full(160, np.nan), "zeros"])
def test_a_malformed_alpha0_is_refused(alpha0):
    with pytest.raises(ValueError, match="alpha0"):
        solve(alpha0=alpha0)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("classes", [2, 3])
def test_a_second_fit_takes_no_steps_only_with_warm_start(estimator, classes):
    X, y = data(estimator, classes=classes)
    model = clone(estimator).fit(X, y)
    steps, before = np.sum(model.n_iter_), outputs(model, X)
    assert np.sum(model.fit(X, y).n_iter_) == steps > 0
    assert np.sum(model.set_params(warm_start=True).fit(X, y).n_iter_) == 0 and model.kkt_.ok
    np.testing.assert_allclose(outputs(model, X), before, atol=1e-3)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_the_start_is_repaired_after_any_change(estimator):
    model = clone(estimator).set_params(warm_start=True, tol=1e-7).fit(*data(estimator))
    name = "nu" if hasattr(model, "nu") else "C"
    value, X, y = getattr(model, name), *data(estimator)
    for parameters, arguments in [
        ({name: value * 1.2}, (X, y)),
        ({name: value * 0.9, "gamma": 1.0}, (X, y)),
        ({}, (X, y, np.arange(150) % 4)),
        ({}, (X[:70], y[:70])),
        ({}, data(estimator, n=200, seed=1)),
        ({}, (X[::-1, :2], y[::-1])),
        ({}, data(estimator, classes=2)),
        ({}, data(estimator, classes=4)),
    ]:
        model.set_params(**parameters).fit(*arguments)
        assert model.kkt_.ok and reference.violation(model, *arguments) <= 1e-7


def test_a_warm_start_passes_to_and_from_the_hard_margin():
    X, y = reference.blobs(80, gap=8)
    model = fastsmo.SVC(kernel="linear", warm_start=True)
    for C in (0.01, np.inf, 0.01):
        assert reference.violation(model.set_params(C=C).fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_an_unfinished_fit_can_be_continued(estimator):
    X, y = data(estimator, classes=2)
    model = clone(estimator).set_params(warm_start=True, max_iter=10)
    with pytest.warns(ConvergenceWarning):
        reports = [model.fit(X, y).kkt_ for _ in range(2)]
    assert reports[0].dual_objective < reports[1].dual_objective
    assert reference.violation(model.set_params(max_iter=-1).fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_rows_are_matched_by_content(estimator, container):
    X, y = data(estimator, n=410, classes=2)
    X, order = container(X), np.random.default_rng(0).permutation(400)
    model = clone(estimator).set_params(warm_start=True, gamma=0.3).fit(X[:400], y[:400])
    assert np.sum(model.fit(X[order], y[order]).n_iter_) == 0

    with pytest.warns(ConvergenceWarning):  # with no steps, the model is its start
        before = set(order[model.support_])
        after = set(10 + model.set_params(max_iter=0).fit(X[10:], y[10:]).support_)
    assert len(before & after) > 0.9 * len(before)


def test_equal_rows_with_other_targets_keep_their_own_coefficients():
    X, y = data(fastsmo.SVR(), n=300)
    X, weights = X.round()[:, :2], np.arange(300) >= 10
    model = fastsmo.SVR(warm_start=True, gamma=0.3).fit(X, y, weights)
    assert model.fit(X, y, weights).n_iter_ == 0 == model.fit(X[10:], y[10:]).n_iter_
