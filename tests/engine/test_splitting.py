"""The starter for a large C reaches the certified optimum, saves SMO's steps, and keeps a fit's other promises."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs, fit_violation, from_sweep, gram, qp, violation
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastsmo import SVC, SVR, GridSearchCV, KernelMatrix, NuSVC, NuSVR, OneClassSVM, solve, solve_qp

pytestmark = pytest.mark.filterwarnings("error")

X, y = blobs(900, 5)
TARGETS = np.sin(X[:, 0]) + 0.3 * np.random.default_rng(1).normal(size=len(X))
WEIGHTS = np.arange(len(X)) % 5 / 2
OFF, FORCED = {"least_split_points": 10**9}, from_sweep("sweep").ALWAYS_SPLIT

MODELS = {
    "SVC": (SVC(C=1e4, gamma=0.1), y),
    "many classes": (SVC(C=1e4, gamma=0.1), np.where(X[:, 4] > 0.5, 2, y)),
    "polynomial": (SVC(C=300, kernel="poly", gamma=0.2, coef0=1), y),
    "huge C": (SVC(C=1e7, gamma=0.02), y),
    "NuSVC": (NuSVC(nu=0.3, gamma=0.1), y),
    "SVR": (SVR(C=1000, gamma=0.1), TARGETS),
    "SVR with no tube": (SVR(C=1000, gamma=0.1, epsilon=0), TARGETS),
    "SVR in large units": (SVR(C=1e7, gamma=0.1, epsilon=1e3, tol=1), 1e4 * TARGETS),
    "NuSVR": (NuSVR(C=1000, gamma=0.1), TARGETS),
    "OneClassSVM": (OneClassSVM(nu=0.1, gamma=0.7, tol=1e-10), None),
}


def steps(model):
    return np.sum(model.n_iter_)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("name", MODELS)
def test_every_model_leaves_smo_little_to_do(name, weights, set_policy, work_done):
    model, targets = MODELS[name]
    set_policy(**OFF)
    alone = clone(model).fit(X, targets, weights)
    assert work_done()["starter_rounds"] == 0
    set_policy(**FORCED)
    split = clone(model).fit(X, targets, weights)
    assert work_done()["starter_rounds"] > 0 and steps(split) < steps(alone) / 3
    assert violation(split, X, targets, weights) <= model.tol
    found, expected = (getattr(fit, "decision_function", fit.predict)(X) for fit in (split, alone))
    assert np.median(np.abs(found - expected)) < 5e-3 * np.abs(expected).mean()


@pytest.mark.parametrize("layout", ["dense", "sparse", "wide", "float64 matrix", "float32 matrix"])
def test_a_hard_fit_turns_to_it_unasked(layout):
    model, rows = SVC(C=3000, gamma=0.1), X
    if layout == "sparse":
        rows = sp.csr_matrix(sp.hstack([X, sp.csr_matrix((len(X), 15))]))
    elif layout == "wide":  # the factor borrows the column cache
        rows = X @ np.linalg.qr(np.random.default_rng(0).normal(size=(150, 5)))[0].T
    elif "matrix" in layout:
        model.kernel, rows = "precomputed", gram(X, gamma=0.1).astype(layout[:7])
    assert violation(model.fit(rows, y), rows, y) <= model.tol
    assert steps(model) < 80_000  # SMO alone takes over 500,000


@pytest.mark.parametrize(("C", "gamma"), [(1, 0.1), (10, 0.1), (1e5, 3)])
def test_an_easy_fit_does_not(C, gamma, work_done):
    SVC(C=C, gamma=gamma).fit(*blobs(3000, 5))
    assert work_done()["starter_rounds"] == 0


@pytest.mark.parametrize("form", ["matrix", "kernel and ridge", "no upper bound"])
def test_solve_qp_agrees_with_a_general_solver(form, set_policy, work_done):
    rows, signs = X[:300], 2.0 * y[:300] - 1
    ridge, upper = {"matrix": (0, 1e4), "kernel and ridge": (1e-4, 1e4), "no upper bound": (1e-4, np.inf)}[form]
    Q = gram(rows, gamma=0.05) + ridge * np.eye(300)
    given = KernelMatrix(rows, kernel="rbf", gamma=0.05, ridge=ridge) if form == "kernel and ridge" else Q
    lower, upper = np.where(signs > 0, 0, -upper), np.where(signs > 0, upper, 0)
    set_policy(**FORCED)
    result = solve_qp(given, -signs, np.ones(300), lower, upper, delta=50, tol=1e-6)
    assert work_done()["starter_rounds"] > 0 and result.converged and result.n_iter < 5000
    assert result.objective == pytest.approx(qp(Q, -signs, np.ones(300), lower, upper, 50)[1], rel=1e-7)


def test_a_start_from_a_smaller_c_joins_the_schedule(work_done):
    model = SVC(C=1000, gamma=0.1, warm_start=True).fit(X, y)
    cold = work_done()["starter_rounds"]
    model.set_params(C=4000).fit(X, y)
    assert violation(model, X, y) <= model.tol
    assert 0 < work_done()["starter_rounds"] <= 10 < cold and steps(model) < 30_000


def test_a_free_set_too_large_to_factor_goes_in_blocks(set_policy):
    model = SVC(C=3000, gamma=0.1)
    set_policy(**OFF)
    alone = steps(model.fit(X, y))
    free = np.count_nonzero(np.abs(model.dual_coef_) < 0.999 * model.C)
    set_policy(**FORCED, most_rows=3 * free // 4)
    assert violation(model.fit(X, y), X, y) <= model.tol and steps(model) < alone / 2


@pytest.mark.parametrize("flaw", [1e-3, 0.3])
def test_an_indefinite_matrix_falls_back_to_smo(flaw, set_policy):
    noise = np.random.default_rng(0).normal(size=(400, 400))
    K = gram(X[:400], gamma=0.1) + flaw * (noise + noise.T)
    set_policy(**FORCED)
    assert violation(SVC(kernel="precomputed", C=1000).fit(K, y[:400]), K, y[:400]) <= 1e-3


@pytest.mark.parametrize("classes", [2, 3])
def test_same_bits_for_any_n_jobs_when_splitting(classes, work_done):
    rows, labels = blobs(1000 * classes, 7, classes)
    fits = [SVC(C=2000, gamma=0.07, n_jobs=n_jobs).fit(rows, labels) for n_jobs in (1, 2, 3)]
    assert work_done()["starter_rounds"] > 0
    for fit in fits[1:]:
        np.testing.assert_array_equal(fit.dual_coef_, fits[0].dual_coef_)
        np.testing.assert_array_equal(fit.intercept_, fits[0].intercept_)


def test_a_search_over_hard_fits_has_the_same_bits_for_any_n_jobs():
    grid = {"C": [8, 128, 2048], "gamma": [0.03, 0.1]}
    searches = [GridSearchCV(SVC(), grid, cv=3, scoring="roc_auc", n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 3)]
    for search in searches[1:]:
        np.testing.assert_array_equal(search.cv_results_["mean_test_score"], searches[0].cv_results_["mean_test_score"])


def test_points_that_were_wrongly_shrunk_are_found(set_policy, work_done):
    set_policy(drift=0, split_caution=0.01)
    rows, labels = blobs(6000, 4)
    model = SVC(C=3000, gamma=0.1).fit(rows, labels)
    assert violation(model, rows, labels) <= model.tol and work_done()["starter_rounds"] > 0


def test_stopping_in_any_round_leaves_a_fair_model_and_its_true_violation(set_policy):
    set_policy(**FORCED)
    K, told = gram(X, gamma=0.1), []
    solve(X, y, kernel="rbf", gamma=0.1, C=1e4, callback=lambda progress: told.append(progress.n_iter))
    splitting = [n for n, later in zip(told, told[1:], strict=False) if later - n in (14, 20)]
    assert len(splitting) > 8
    for last in splitting[::4]:
        for limit in {"max_iter": last + 5}, {"callback": lambda progress, last=last: progress.n_iter >= last}:
            with pytest.warns(ConvergenceWarning):
                fit = solve(X, y, kernel="rbf", gamma=0.1, C=1e4, **limit)
            assert (fit.status, fit.n_iter) == (("max_iter", last + 5) if "max_iter" in limit else ("stopped", last))
            assert fit.kkt.violation == pytest.approx(fit_violation(fit, K, y, 1e4), abs=1e-8)
            assert np.mean(fit.predict(X) == y) > 0.75


def test_no_answer_is_falsely_optimal_with_splitting_forced_on(set_policy):
    sweep, problems = from_sweep("sweep"), from_sweep("sweep_problems")
    set_policy(**FORCED)
    for number in range(150):
        problem = problems.draw([7, number])
        if len(problem.X) <= 600 and "device" not in problem.solver and problem.kernel["kernel"] != "linear":
            outcome, _, remark = sweep.run_problem(problem)
            assert outcome not in sweep.FAILURES, f"problem {number}: {problem}: {remark}"


@pytest.mark.parametrize(
    ("model", "make"),
    [
        (SVR(C=16384, gamma=1 / 56), lambda: from_sweep("cases").surface(7000, 7)),
        (SVC(C=1e5, gamma=0.2), lambda: from_sweep("cases").clusters(15_000, 4)),
    ],
    ids=["float32 holds it back", "the floors fall too far"],
)
def test_a_large_factor_finishes_what_smo_would_take_millions_of_steps_over(model, make):
    assert model.set_params(max_iter=10**6).fit(*make()).kkt_.ok
