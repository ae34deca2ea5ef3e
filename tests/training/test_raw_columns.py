"""Linear fits on columns as they come: timestamps, amounts and years beside standardised and one-hot ones."""

import pickle
from fractions import Fraction

import clarabel
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import dense, from_sweep
from sklearn import model_selection
from sklearn.exceptions import ConvergenceWarning

import fastsmo
from fastsmo._checks.settings import make_settings
from fastsmo._engine._primal import mismatch
from fastsmo._engine._runtime import Team
from fastsmo._training.planes import LinearProblem, Witness
from fastsmo._training.problems import Problems

pytestmark = pytest.mark.filterwarnings("error")
every_container = pytest.mark.parametrize("container", [np.array, sp.csr_matrix])
LOSSES = ["hinge", "squared_hinge", "epsilon_insensitive", "squared_epsilon_insensitive"]

# Each kind makes raw columns from a uniform and a normal one.
KINDS = {
    "seconds": lambda u, g: 1.6e9 + 1e8 * u,
    "one hour": lambda u, g: np.round(1.7e9 + 3600 * u),
    "nanoseconds": lambda u, g: 1.6e18 + 1e17 * u,
    "amounts": lambda u, g: 1e7 * np.exp(g),
    "start and end": lambda u, g: np.c_[1.6e9 + 1e8 * u, 1.6e9 + 1e8 * u + 100 * np.exp(g)],
    "a total": lambda u, g: np.c_[1e9 * u, 1e9 * np.exp(g), 1e9 * u + 1e9 * np.exp(g)],
    "twelve orders": lambda u, g: np.c_[1e12 * u, 1e6 * g],
    "a sentinel": lambda u, g: np.where(np.arange(len(g)) == 5, 9999999999, g),
}


def table(kind, n=300, width=4, seed=0):
    random = np.random.default_rng(seed)
    X, u, g = random.normal(size=(n, width)), random.random(n), random.normal(size=n)
    y = X[:, :4] @ [1, -1, 0.5, 0] + 2 * u + g - 1 + 0.7 * random.normal(size=n)
    return np.c_[X, KINDS[kind](u, g)], y


def linear_model(loss, y, **options):
    if loss.endswith("hinge"):
        return fastsmo.LinearSVC(loss=loss, **options), np.where(y > 0, 1, -1)
    return fastsmo.LinearSVR(loss=loss, epsilon=0.1, **options), y


def objective(model, X, y, w=None, b=None):
    w, b = (dense(model.coef_).ravel(), np.ravel(model.intercept_)[0]) if w is None else (w, b)
    outputs = from_sweep("sweep_oracle").plane_outputs(dense(X), w, b)[0].rounded
    losses = np.maximum(abs(y - outputs) - model.epsilon if hasattr(model, "epsilon") else 1 - y * outputs, 0)
    loss = getattr(model, "loss", "")
    return w @ w / 2 + bool(loss) * b * b / 2 + model.C * (losses ** (1 + loss.startswith("squared"))).sum()


def least_objective(model, X, y):
    """At the answer of a general QP solver, which is given the primal problem in orthonormal variables."""
    n, width = X.shape
    Z = np.c_[X, np.ones(n)]
    sizes = np.linalg.norm(Z, axis=0)
    basis = np.linalg.inv(np.linalg.qr(np.r_[Z, np.eye(width + 1)] / sizes, mode="r")) / sizes[:, None]
    loss, rows = getattr(model, "loss", ""), Z @ basis
    weights = basis if loss else basis[:-1]
    squared = loss.startswith("squared")
    P = sp.block_diag([weights.T @ weights, 2 * model.C * squared * sp.eye(n)])
    q = np.r_[np.zeros(width + 1), np.full(n, model.C * (not squared))]
    if hasattr(model, "epsilon"):
        sides = [(-rows, model.epsilon - y), (rows, model.epsilon + y)]
    else:
        sides = [(-y[:, None] * rows, -np.ones(n))]
    sides.append((0 * rows, np.zeros(n)))
    A = sp.vstack([sp.hstack([side, -sp.eye(n)]) for side, _ in sides], format="csc")
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    cones, limits = [clarabel.NonnegativeConeT(A.shape[0])], np.concatenate([limit for _, limit in sides])
    found = clarabel.DefaultSolver(sp.triu(P, format="csc"), q, A, limits, cones, settings).solve()
    *w, b = basis @ found.x[: width + 1]
    return objective(model, X, y, np.array(w), b)


def assert_optimal(model, X, y):
    found = objective(model, X, y)
    assert model.kkt_.ok
    assert model.kkt_.primal_objective == pytest.approx(found, rel=1e-7)
    assert model.kkt_.dual_objective == pytest.approx(found, rel=1e-4)
    least = least_objective(model, dense(X), y)
    assert model.kkt_.dual_objective <= least * (1 + 1e-9)
    assert found <= least * (1 + 1e-4)


@every_container
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", KINDS)
def test_linear_models_reach_the_optimum(kind, loss, container):
    X, y = table(kind)
    model, y = linear_model(loss, y)
    assert_optimal(model.fit(container(X), y), X, y)


@every_container
@pytest.mark.parametrize("name", ["SVC", "SVR"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_linear_kernel_reaches_the_optimum(kind, name, container):
    X, y = table(kind)
    y = np.where(y > 0, 1, -1) if name == "SVC" else y
    model = getattr(fastsmo, name)(kernel="linear", tol=1e-4).fit(container(X), y)
    assert_optimal(model, X, y)
    assert fastsmo.audit(model, container(X), y, tol=1e-4).ok


@pytest.mark.parametrize("name", ["SVR", "NuSVR", "SVC", "NuSVC"])
def test_a_useless_large_column_costs_nothing(name):
    X, y = table("amounts", 1000)
    y = X[:, 0] - X[:, 1] + 0.1 * y
    y = y > 0 if name.endswith("SVC") else y
    useless = np.random.default_rng(1).normal(2e6, 1e6, len(y))
    plain = getattr(fastsmo, name)(kernel="linear").fit(X[:, :4], y).score(X[:, :4], y)
    raw = np.c_[X[:, :4], useless]
    model = getattr(fastsmo, name)(kernel="linear").fit(raw, y)
    assert model.kkt_.ok and fastsmo.audit(model, raw, y).ok
    assert model.score(raw, y) == pytest.approx(plain, abs=0.01)


@pytest.mark.parametrize("loss", LOSSES)
def test_wide_one_hot_rows_with_raw_age_and_year(loss):
    random, n = np.random.default_rng(0), 3000
    levels = random.integers(220, size=(n, 10)) + 220 * np.arange(10)
    hot = sp.csr_matrix((np.ones(levels.size), levels.ravel(), 10 * np.arange(n + 1)))
    raw = np.c_[random.integers(18, 90, n), random.integers(1990, 2025, n)]
    y = hot @ random.normal(size=hot.shape[1]) + (raw - [50, 2007]) @ [0.07, 0.1] + random.normal(size=n)
    X = sp.hstack([hot, raw], format="csr")
    model, y = linear_model(loss, y)
    found = objective(model.fit(X, y), X, y)
    assert model.kkt_.ok and model.n_iter_ < 200
    assert model.kkt_.dual_objective == pytest.approx(found, rel=1e-4)
    assert_array_equal(model.coef_, model.set_params(n_jobs=1).fit(X, y).coef_)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_sentinel_among_more_columns_than_rows(loss):
    X, y = table("a sentinel", 40, 150, seed=5)
    model, y = linear_model(loss, y)
    assert model.fit(X, y).kkt_.ok


@pytest.mark.parametrize("C", [1, np.inf])
def test_a_large_column_that_separates_the_classes(C):
    X, _ = table("seconds")
    y = X[:, -1] > 1.65e9
    fit = fastsmo.solve(X, y, C=C)
    gap = X[y, -1].min() - X[~y, -1].max()
    assert fit.converged and fit.margin == pytest.approx(gap / 2, rel=0.01)
    assert fastsmo.check_kkt(X, y, fit.alpha, C=C, w=fit.w, b=fit.b).ok


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("options", [{"max_iter": 1}, {"max_iter": 1, "C": 1e3}, {"tol": 1e-17}, {"max_time": 1e-9}])
@pytest.mark.parametrize("kind", ["start and end", "a sentinel"])
def test_an_unfinished_report_describes_the_weights(kind, options, loss):
    X, y = table(kind)
    model, y = linear_model(loss, y, **options)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    found = objective(model, X, y)
    assert model.kkt_.primal_objective == pytest.approx(found, rel=1e-7)
    assert found <= objective(model, X, y, np.zeros(X.shape[1]), 0)
    if "tol" in options:  # it stalls, but only at the end of the way
        assert found <= least_objective(model, X, y) * (1 + 1e-6)


@every_container
def test_a_held_w_survives_storage_and_export(container, tmp_path):
    X, y = table("seconds")
    X, y = container(X), np.digitize(y, [-1, 1])
    model = fastsmo.SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    values = model.decision_function(X)
    assert_allclose(values, dense(X) @ dense(model.coef_).T + model.intercept_, atol=1e-9)
    fastsmo.save(model, tmp_path / "model")
    fastsmo.save_libsvm(model, tmp_path / "text")
    for copy in (pickle.loads(pickle.dumps(model)), fastsmo.load(tmp_path / "model")):
        assert_array_equal(copy.decision_function(X), values)
        assert copy.kkt_.primal_objective == model.kkt_.primal_objective
    assert_allclose(model.to_sklearn().decision_function(X), values, atol=1e-9)
    assert_array_equal(fastsmo.load_libsvm(tmp_path / "text").predict(X), model.predict(X))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_folds_and_probabilities_use_the_held_w(n_classes):
    X, y = table("seconds")
    y = np.digitize(y, [0, 1][: n_classes - 1])
    model, options = fastsmo.SVC(kernel="linear"), {"cv": 3, "method": "decision_function"}
    expected = model_selection.cross_val_predict(model, X, y, **options)
    assert_allclose(fastsmo.cross_val_predict(model, X, y, **options), expected, atol=0.01)
    model.set_params(probability=True, random_state=0).fit(X, y)
    assert (model.predict_proba(X).argmax(axis=1) == model.predict(X)).mean() > 0.85


def test_the_gate_refuses_weights_that_beta_does_not_witness():
    """x = ±1e9, so w = 1e-9 and β = ±5e-19. A larger β meets every other condition."""
    signs = np.array([1.0, -1.0])
    dual = Problems(np.array([0, 2]), np.arange(2), signs, signs.clip(max=0), signs.clip(0), np.zeros((1, 1)))
    problem = LinearProblem(1e9 * signs[:, None], dual, 0.0)
    settings = make_settings(tol=1e-3, cache_size=1, max_iter=None, max_time=None, n_jobs=1)

    def passes(size, low=(0, 0)):
        return problem.judge(np.array([1e-9]), 0.0, Witness(size * signs, np.array(low, float)), settings).is_optimal

    assert passes(5e-19)
    assert not passes(5.1e-19) and not passes(1) and not passes(0)
    assert not passes(5e-19, [1e-20, 0])


@every_container
def test_the_mismatch_is_within_its_bound(container):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 4)) * [1, 1e6, 1e12, 1e18] + [0, 0, 1e12, 1e18]
    high = random.normal(size=200)
    low = 1e-17 * high * random.normal(size=200)
    w = X.T @ high
    found, bounds = mismatch(container(X), np.arange(200), high, low, w, Team(1))
    beta = [Fraction(a) + Fraction(b) for a, b in zip(high, low, strict=True)]
    for column, weight, value, bound in zip(X.T, w, found, bounds, strict=True):
        exact = Fraction(weight) - sum(Fraction(x) * b for x, b in zip(column, beta, strict=True))
        assert abs(exact - Fraction(value)) <= bound <= 1e-27 * abs(column).max()
