"""What a callback is told, and what it can do."""

import numpy as np
import pytest
import reference
from sklearn.exceptions import ConvergenceWarning

import fastsmo

X, Y = reference.blobs(300)
SIGNS = 2.0 * Y - 1
Q = reference.gram(X, gamma=0.3) * np.outer(SIGNS, SIGNS)


def solve(**options):
    return fastsmo.solve(X, Y, C=5, kernel="rbf", gamma=0.3, **options)


def solve_qp(**options):
    return fastsmo.solve_qp(Q, -np.ones(300), SIGNS, 0, 5, **options)


def minimised(alpha):
    return alpha @ Q @ alpha / 2 - alpha.sum()


@pytest.mark.parametrize(("solver", "sign"), [(solve, -1), (solve_qp, 1)])
@pytest.mark.parametrize("alpha0", [None, np.ones(300)], ids=["cold", "warm"])
def test_it_follows_the_fit_without_changing_it(solver, sign, alpha0):
    rounds = []
    result = solver(callback=rounds.append, alpha0=alpha0)
    assert len(rounds) > 1 and (result.alpha == solver(alpha0=alpha0).alpha).all()
    assert (np.diff([(r.n_iter, r.elapsed, -sign * r.objective) for r in rounds], axis=0) >= 0).all()
    assert rounds[-1].n_iter == result.n_iter and rounds[-1].violation <= 1e-3 < rounds[0].violation
    assert sign * rounds[-1].objective == pytest.approx(minimised(result.alpha), rel=1e-5)


@pytest.mark.parametrize(("solver", "sign"), [(solve, -1), (solve_qp, 1)])
def test_a_true_result_stops_the_fit_where_it_was(solver, sign):
    rounds = []
    with pytest.warns(ConvergenceWarning, match="callback"):
        result = solver(callback=lambda progress: rounds.append(progress) or True)
    (only,) = rounds
    assert (result.status, result.converged, result.n_iter) == ("stopped", False, only.n_iter)
    assert sign * only.objective == pytest.approx(minimised(result.alpha), rel=1e-5)
    assert only.violation == pytest.approx(reference.fit_violation(result, Q * np.outer(SIGNS, SIGNS), Y, 5), abs=1e-4)


@pytest.mark.parametrize("solver", [solve, solve_qp])
@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
def test_its_exception_comes_back_as_itself(solver, error):
    def fail(progress):
        raise error

    with pytest.raises(type(error)) as caught:
        solver(callback=fail)
    assert caught.value is error


def test_it_may_run_another_fit():
    inner = []
    outer = solve(callback=lambda progress: inner.append(solve().alpha))
    assert inner and all((alpha == outer.alpha).all() for alpha in inner)


@pytest.mark.parametrize("solver", [solve, solve_qp])
def test_it_must_be_callable(solver):
    with pytest.raises(ValueError, match="callback must be a function"):
        solver(callback=True)


@pytest.mark.parametrize("solver", [solve, solve_qp])
def test_only_a_verbose_fit_prints(solver, capsys):
    solver()
    assert capsys.readouterr() == ("", "")
    solver(verbose=True)
    assert "100%" in capsys.readouterr().err
