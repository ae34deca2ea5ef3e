"""Inputs on which rounding can fake an optimum, or keep a search from ending. Double-double judges the answers."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from reference import dense, from_sweep, gram
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

import fastsmo

oracle, fits, problems = map(from_sweep, ["sweep_oracle", "sweep_fits", "sweep_problems"])

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The classes overlap")

MODELS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]
LOSSES = {"SVC": {}, "NuSVC": {"nu": 0.6}, "SVR": {"epsilon": 0.1}, "NuSVR": {"nu": 0.5}, "OneClassSVM": {"nu": 0.5}}
each_model = pytest.mark.parametrize("name", MODELS)
each_layout = pytest.mark.parametrize("layout", ["dense", "csr"])


def noisy(n, width=2, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, width))
    return X, (X[:, 0] + random.normal(size=n) > 0).astype(int)


def scaled_cancer(n=None):
    X, y = load_breast_cancer(return_X_y=True)
    return scale(X)[:n], y[:n]


def problem_of(name, X, y, C, kernel, gamma=1.0, *, tol=1e-3, layout="dense", route="cold"):
    """The models without a C get it as their rows' weight, which scales the same bounds."""
    C, weight = (1.0, C) if name in ("NuSVC", "OneClassSVM") else (C, 1.0)
    y = y.astype(float) if name.endswith("SVR") else y
    keywords = (
        {"kernel": kernel, "gamma": gamma, "degree": 3, "coef0": 0.0},
        LOSSES[name],
        {"tol": tol, "cache_size": 200},
    )
    return problems.Problem(name, route, layout, X, y, np.full(len(X), weight), C, *keywords, np.random.default_rng(0))


def is_certified(problem):
    """Asserts that whatever says it is optimal truly is."""
    verdicts = []
    for answer in fits.fits_of(problem):
        assert not answer.optimal or answer.violation() <= answer.tol
        verdicts.append(answer.optimal)
    return all(verdicts)


def refitted_violation(problem, model):
    sign = -1 if problem.model.endswith("SVC") else 1
    answer = sign * fits.by_row(problem, model.support_, model.dual_coef_), sign * model.intercept_
    return fits.judge(problem, oracle.Gram(problem.X, **problem.kernel), *answer, problem.C, problem.weights)


@each_model
@pytest.mark.parametrize("layout", ["precomputed", "dense", "csr"])
def test_huge_c_on_a_nearly_constant_kernel(name, layout):
    for seed, C in enumerate([1e9, 1e10, 1e11, 3e11]):
        X, y = noisy(200, seed=seed)
        given = (gram(X, gamma=2e-7), "precomputed") if layout == "precomputed" else (X, "rbf")
        certified = is_certified(problem_of(name, given[0], y, C, given[1], 2e-7, layout=layout))
        assert certified or C > 1e9


def test_sums_in_class_order_that_pass_through_huge_values():
    X, y = noisy(4000)
    model = fastsmo.SVC(C=1e9, gamma=1e-3).fit(X, y)
    assert model.kkt_.ok
    # The free rows hold m and M between them to within tol, and show a wrong sum as well as any.
    beta, rows = model.dual_coef_[0], model.support_
    free = rows[abs(beta) < 1e9]
    F = (2 * y[free] - 1 - oracle.kernel_values(X[free], X[rows], "rbf", 1e-3) @ beta).rounded
    assert len(free) > 2 and np.ptp(F) <= model.tol and abs(F - model.intercept_[0]).max() <= model.tol


@each_model
@each_layout
@pytest.mark.parametrize("C", [3e3, 1e5])
def test_tight_tol_with_large_c(name, layout, C):
    assert is_certified(problem_of(name, *noisy(200), C, "rbf", 1e-3, tol=1e-9, layout=layout)) or C > 3e3


@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR"])
@each_layout
def test_a_path_scales_the_errors_with_the_sums(name, layout):
    assert is_certified(problem_of(name, *scaled_cancer(150), 1e4, "rbf", 0.03, layout=layout, route="path"))


def test_a_search_from_tiny_c_to_large():
    X, y = scaled_cancer(400)
    rows = np.arange(400)
    search = fastsmo.SVCCV(Cs=[1e-8, 1e4], gammas=[0.03], cv=[(rows, rows)]).fit(X, y)
    assert search.best_params_["C"] == 1e4 and search.kkt_.ok
    assert refitted_violation(problem_of("SVC", X, y, 1e4, "rbf", 0.03), search.best_estimator_) <= 1e-3


@pytest.mark.parametrize("name", ["SVC", "SVR", "NuSVR"])
@each_layout
def test_a_warm_start_at_a_far_larger_c_gives_the_cold_answer(name, layout):
    problem = problem_of(name, *scaled_cancer(None if name == "SVC" else 150), 1e10, "rbf", 0.03, layout=layout)
    X, make = problem.stored(), getattr(fastsmo, name)
    warm = make(gamma=0.03, warm_start=True).fit(X, problem.y).set_params(C=1e10).fit(X, problem.y)
    assert warm.kkt_.ok and refitted_violation(problem, warm) <= 1e-3
    cold = make(gamma=0.03, C=1e10).fit(X, problem.y)
    assert warm.kkt_.dual_objective == pytest.approx(cold.kkt_.dual_objective, rel=1e-3)


def test_a_huge_start_for_a_hard_margin_gives_the_cold_answer():
    X, y = scaled_cancer()
    signs, start = 2.0 * y - 1, 1e15 * np.random.default_rng(0).uniform(0.5, 1, len(y))
    cold = fastsmo.solve(X, y, C=np.inf, kernel="rbf", gamma=1 / 30)
    fit = fastsmo.solve(X, y, C=np.inf, kernel="rbf", gamma=1 / 30, alpha0=start)
    K = gram(X, gamma=1 / 30)
    program = fastsmo.solve_qp(K * np.outer(signs, signs), -np.ones(len(y)), signs, 0, np.inf, alpha0=start)
    bounds = np.where(y, 0, -np.inf), np.where(y, np.inf, 0)
    for found, objective in [(fit, -fit.kkt.dual_objective), (program, program.objective)]:
        assert found.converged
        assert oracle.program(oracle.Gram(K, "precomputed"), found.alpha * signs, found.b, signs, *bounds) <= 1e-3
        assert objective == pytest.approx(-cold.kkt.dual_objective, rel=1e-5) == pytest.approx(-405, abs=1)


@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
def test_an_offset_in_the_targets_costs_only_its_own_rounding(name):
    X, y = noisy(40)
    assert is_certified(problem_of(name, X, 1e4 + y + X[:, 1], 1.0, "rbf", tol=1.2e-11))


def test_nu_svc_on_large_kernel_values_is_not_stalled_by_its_own_scaling():
    X, y = noisy(3000)
    assert is_certified(problem_of("NuSVC", 1e4 * X, np.sort(y), 1.0, "linear", tol=2e-5))


@each_model
@each_layout
def test_a_column_of_unix_times(name, layout):
    X, y = noisy(200, 3)
    X[:, 2] = 1.7e9 + np.random.default_rng(1).uniform(0, 60, 200)
    # A one-class model sees the offset, so its kernel values are near 3e18, and float64 can prove nothing.
    assert is_certified(problem_of(name, X, y, 1.0, "linear", layout=layout)) or name == "OneClassSVM"


@each_model
@each_layout
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_fit_ends_at_any_c(name, layout, kernel):
    for seed, C in enumerate(np.geomspace(1e11, 1e19, 5)):
        X, y = noisy(50, 10, seed)
        is_certified(problem_of(name, X, X[:, 1] + y if name.endswith("SVR") else y, C, kernel, 0.1, layout=layout))


@pytest.mark.parametrize("name", ["NuSVC", "OneClassSVM"])
def test_max_time_holds_where_the_first_sums_take_far_longer(name):
    X, y = noisy(200_000, 4)
    with pytest.warns(ConvergenceWarning, match="violation unknown"):
        model = getattr(fastsmo, name)(max_time=0.02, n_jobs=1).fit(X, y)
    assert np.isnan(model.kkt_.violation) and "unknown" in repr(model.kkt_)
    assert np.isfinite(model.decision_function(X[:10])).all()


@pytest.mark.parametrize("name", ["SVR", "NuSVR"])
@pytest.mark.parametrize("store", [np.array, sp.csr_matrix])
def test_a_stalled_regression_is_no_worse_than_a_constant(name, store):
    X = np.arange(1990.0, 2020)[:, None]
    y = X[:, 0] - 2000 + np.random.default_rng(0).normal(size=30)
    with pytest.warns(ConvergenceWarning, match="stalled"):
        model = getattr(fastsmo, name)(kernel="poly", gamma="auto").fit(store(X), y)
    assert abs(model.predict(X) - y).mean() <= abs(np.median(y) - y).mean() + 1e-9


@pytest.mark.parametrize("store", [np.array, sp.csr_matrix])
@pytest.mark.parametrize("C", [4e9, 1e13, 1e17])
def test_a_stalled_plane_far_from_the_origin_is_no_worse_than_a_constant(store, C):
    X, y = noisy(60, 3)
    X += 1.7e8
    margins = (2 * y - 1) * fastsmo.SVC(kernel="linear", C=C).fit(store(X), y).decision_function(X)
    assert np.maximum(1 - margins, 0).sum() <= 2 * np.bincount(y).min() + 1e-6


@pytest.mark.parametrize("store", [np.array, sp.csr_matrix])
def test_unscaled_separable_data_is_not_called_inseparable(store):
    X, y = load_breast_cancer(return_X_y=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = fastsmo.solve(store(X), y, C=np.inf)
    assert fit.status == ("stalled" if caught else "optimal")
    assert caught or ((2 * y - 1) * (X @ dense(fit.w).ravel() + fit.b)).min() > 0.99


def test_a_kernel_that_float64_sees_as_constant_does_not_make_hulls_meet():
    X = np.array([[0.0], [1.0], [2.0], [3.0]])
    assert fastsmo.solve(X, [0, 0, 1, 1], C=np.inf, kernel="rbf", gamma=1e-18).status in ("optimal", "stalled")
