"""solve_qp against Clarabel."""

import subprocess
import sys

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

import fastsmo
from fastsmo import solve_qp

FORMS = {"dense": np.asfortranarray, "sparse": sp.coo_matrix, "function": lambda Q: lambda rows: Q[rows]}


def problem(n=40, rank=50, open_share=0.0, seed=0):
    """Feasible, and bounded since p is in Q's range wherever bounds are missing. Some variables are fixed."""
    rng = np.random.default_rng(seed)
    A, y, lower = rng.normal(size=(n, rank)), rng.choice([-1.0, 1.0], n), rng.normal(size=n)
    upper = lower + rng.exponential(size=n) * (rng.random(n) > 0.1)
    delta = y @ (lower + (upper - lower) * rng.random(n))
    lower[rng.random(n) < open_share], upper[rng.random(n) < open_share] = -np.inf, np.inf
    p = A @ rng.normal(size=rank) + rng.normal(size=n) * np.isfinite(upper - lower)
    return {"Q": A @ A.T, "p": p, "y": y, "lower": lower, "upper": upper, "delta": delta}


def assert_optimal(result, given, tol):
    Q, p, y, lower, upper, delta = given.values()
    alpha = result.alpha
    assert result.converged and result.status == "optimal"
    assert (lower <= alpha).all() and (alpha <= upper).all() and y @ alpha == pytest.approx(delta, abs=1e-9)
    assert result.objective == pytest.approx(alpha @ Q @ alpha / 2 + p @ alpha, abs=1e-8)
    assert result.objective == pytest.approx(reference.qp(**given)[1], rel=1e-6, abs=1e-6)
    slopes = Q @ alpha + p + result.b * y
    assert slopes[alpha < upper].min(initial=0) >= -tol and slopes[alpha > lower].max(initial=0) <= tol


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("open_share", [0, 0.3, 1])
@pytest.mark.parametrize(("n", "rank"), [(1, 1), (2, 3), (40, 50), (40, 3), (40, 0)])
def test_agrees_with_clarabel(n, rank, open_share, form):
    given = problem(n, rank, open_share, seed=n + rank)
    assert_optimal(solve_qp(**given | {"Q": FORMS[form](given["Q"])}, tol=1e-7), given, 1e-7)


def test_an_svm_gives_the_same_answer_as_solve():
    X, labels = reference.blobs(150)
    y = 2 * labels - 1
    fit = fastsmo.solve(X, y, C=3, kernel="rbf", gamma=0.5, tol=1e-9)
    result = solve_qp(reference.gram(X, gamma=0.5) * np.outer(y, y), -np.ones(150), y, 0, 3, tol=1e-9)
    np.testing.assert_allclose(result.alpha, fit.alpha, atol=1e-6)
    assert (result.b, result.objective) == pytest.approx((fit.b, -fit.kkt.dual_objective))


def test_the_cache_saves_rows_and_may_be_tiny():
    X, labels = reference.blobs(1500, d=2, gap=3)
    y = 2.0 * labels - 1
    Q = reference.gram(X) * np.outer(y, y)
    asked = {}
    for cache_size in (1e-6, 200):
        calls = []
        rows = lambda ids: calls.append(len(ids)) or Q[ids]  # noqa: B023, E731
        result = solve_qp(rows, -np.ones(1500), y, 0, 1, cache_size=cache_size, tol=1e-6)
        assert reference.fit_violation(result, Q * np.outer(y, y), y, 1) <= 1e-6
        asked[cache_size] = sum(calls)
    assert asked[200] < asked[1e-6]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_single_feasible_point_is_found_despite_rounding(sign):
    result = solve_qp(np.eye(10), np.arange(10), np.full(10, sign), 0, 0.1, delta=sign)
    assert result.converged and (result.alpha == 0.1).all()


@pytest.mark.parametrize("n", [2, 60])
@pytest.mark.parametrize("form", FORMS)
def test_an_unbounded_problem_is_refused(n, form):
    rng = np.random.default_rng(0)
    ray, y, A = rng.random(n) + 1, np.resize([1, -1], n), rng.normal(size=(n, n // 2))
    ray[y < 0] *= ray[y > 0].sum() / ray[y < 0].sum()
    A -= np.outer(ray, ray @ A) / (ray @ ray)
    with pytest.raises(ValueError, match="problem is unbounded"):
        solve_qp(FORMS[form](A @ A.T), -ray, y, -1, np.inf, delta=0.5)


def test_an_indefinite_q_ends_at_a_kkt_point_or_is_unbounded():
    result = solve_qp(-np.eye(2), [-1, 0], [1, -1], 0, 5)
    assert result.converged and list(result.alpha) == [5, 5]
    with pytest.raises(ValueError, match="unbounded"):
        solve_qp(-np.eye(2), [-1, 0], [1, -1], 0, np.inf)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"delta": 2.001}, "infeasible.* between -1.0 and 2.0"),
        ({"delta": -1.001}, "infeasible"),
        ({"upper": [np.inf, np.inf, 1], "delta": -2}, "infeasible"),
        ({"lower": [0, 2, 0]}, "infeasible: variable 1"),
        ({"lower": np.inf, "upper": np.inf}, "infeasible"),
        ({"delta": np.nan}, "delta"),
        ({"upper": [1, np.nan, 1]}, "upper contains NaN"),
        ({"lower": [0, 0]}, "lower must be one number"),
        ({"y": [1, 0, 1]}, "y must hold only"),
        ({"y": [1, -1]}, "y must have one value"),
        ({"p": []}, "p must be a 1D array"),
        ({"p": [0, np.inf, 0]}, "p contains infinity"),
        ({"alpha0": [0, np.nan, 0]}, "alpha0 contains NaN"),
        ({"Q": np.eye(4)}, "Q must be square"),
        ({"Q": np.eye(3) * np.nan}, "Q contains NaN"),
        ({"Q": np.eye(3) * 1e200}, "scale it down"),
        ({"Q": lambda rows: np.full((len(rows), 3), 1e200)}, "scale it down"),
        ({"Q": lambda rows: np.full((len(rows), 3), np.nan)}, "Q returned contains NaN"),
        ({"Q": lambda rows: np.ones((len(rows), 2))}, "Q returned shape"),
        ({"Q": lambda rows: None}, "Q returned must be a 2D array"),
        ({"Q": lambda rows: np.tri(3)[rows]}, "not symmetric"),
    ],
)
def test_bad_problems_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        solve_qp(**{"Q": np.eye(3), "p": -np.ones(3), "y": [1, 1, -1], "lower": 0, "upper": 1} | change)


def test_one_asymmetric_entry_is_found_but_float32_rounding_passes():
    given = problem(200, 20)
    rounded = given["Q"] * (1 + 1e-7 * np.random.default_rng(0).uniform(-1, 1, (200, 200)))
    assert solve_qp(**given | {"Q": lambda rows: rounded[rows]}).converged
    rounded[3, 190] += 1
    with pytest.raises(ValueError, match="not symmetric"):
        solve_qp(**given | {"Q": lambda rows: rounded[rows]})


def test_an_asymmetric_matrix_stands_for_its_symmetric_part():
    given = problem()
    with pytest.warns(UserWarning, match="not symmetric"):
        result = solve_qp(**given | {"Q": np.triu(given["Q"]) + np.triu(given["Q"], 1)}, tol=1e-7)
    assert_optimal(result, given, 1e-7)


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt(), StopIteration()])
def test_the_callers_exception_comes_back_as_itself_from_any_call(error):
    given, calls = problem(), []

    def rows(ids, failing_call=None):
        calls.append(ids)
        if len(calls) == failing_call:
            raise error
        return given["Q"][ids]

    solve_qp(**given | {"Q": rows})
    for failing_call in range(1, len(calls) + 1):
        calls.clear()
        with pytest.raises(type(error)) as caught:
            solve_qp(**given | {"Q": lambda ids, k=failing_call: rows(ids, k)})
        assert caught.value is error and len(calls) == failing_call


def test_stopping_short_leaves_a_feasible_point_and_the_inputs_unchanged():
    given = problem()
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        result = solve_qp(**given, max_iter=3)
    assert (result.status, result.converged, result.n_iter) == ("max_iter", False, 3) and result.violation > 1e-3
    assert given["y"] @ result.alpha == pytest.approx(given["delta"])
    assert all(np.array_equal(given[name], value) for name, value in problem().items())


def test_scikit_learn_is_not_imported():
    code = "import sys, fastsmo; fastsmo.solve_qp([[1]], [1], [1], 0, 1); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
