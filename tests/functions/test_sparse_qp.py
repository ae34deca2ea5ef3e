"""A large sparse Q costs work that follows its entries."""

import _thread
import threading

import numpy as np
import pytest
import scipy.sparse as sp
from reference import extremes, qp

from fastsmo import solve_qp
from fastsmo._functions import interior


def tridiagonal(n, diagonal):
    return sp.diags([-1.0, diagonal, -1.0], [-1, 0, 1], shape=(n, n), format="csr")


def scattered(n, ridge=0.1):
    """No ordering makes it banded."""
    rng = np.random.default_rng(1)
    B = sp.csr_matrix((rng.normal(size=3 * n), (np.arange(n).repeat(3), rng.integers(n, size=3 * n))), shape=(n, n))
    return B.T @ B + ridge * sp.eye(n) if ridge else B[: n // 2].T @ B[: n // 2]


CASES = {
    "tridiagonal": (lambda: tridiagonal(8000, 2.5), 0, 1),
    "nearly singular": (lambda: tridiagonal(4000, 2.0), -5, 5),
    "no upper bounds": (lambda: tridiagonal(4000, 2.1), 0, np.inf),
    "no bounds": (lambda: tridiagonal(4000, 2.1), -np.inf, np.inf),
    "some fixed": (lambda: tridiagonal(4000, 2.1), 0.1, np.where(np.arange(4000) % 5, 1, 0.1)),
    "scattered": (lambda: scattered(1000), 0, 1),
    "singular": (lambda: scattered(1400, ridge=0), -100, 100),
    "zero": (lambda: sp.csr_matrix((500, 500)), 0, 1),
}


@pytest.mark.parametrize("case", CASES)
def test_it_reaches_clarabels_optimum_in_few_steps(case):
    make, lower, upper = CASES[case]
    Q, rng = make(), np.random.default_rng(0)
    p, y = rng.normal(size=Q.shape[0]), rng.choice([-1.0, 1.0], Q.shape[0])
    result = solve_qp(Q, p, y, lower, upper, delta=3, tol=1e-6)
    assert result.converged and result.n_iter < len(p) / 10  # from zero, every variable that moves takes a step
    bounds = np.sort([lower * y, upper * y], axis=0)
    m, M = extremes(result.alpha * y, *bounds, -y * (Q @ result.alpha + p))
    assert m - M <= 1e-6 and result.alpha @ y == pytest.approx(3)
    assert result.objective == pytest.approx(qp(Q, p, y, lower, upper, 3)[1], rel=1e-8)


def test_an_indefinite_q_ends_at_a_kkt_point():
    Q, p = tridiagonal(1600, 1.0), np.random.default_rng(0).normal(size=1600)
    result = solve_qp(Q, p, np.ones(1600), 0, 1, delta=500)
    m, M = extremes(result.alpha, 0, 1, -(Q @ result.alpha + p))
    assert result.converged and m - M <= 1e-3


def test_an_unbounded_problem_is_named():
    Q = sp.diags(np.append([0.0, 0.0], np.ones(1598)))
    with pytest.raises(ValueError, match="unbounded"):
        solve_qp(Q, np.arange(1600.0) % 2, np.ones(1600), -np.inf, np.inf)


def singular(n=600):
    rng = np.random.default_rng(0)
    return scattered(n, ridge=0), rng.normal(size=n), np.ones(n), -100, 100


def test_a_costly_factor_waits_until_smo_has_had_its_turn(monkeypatch):
    direct = solve_qp(*singular())
    monkeypatch.setattr(interior, "CHEAP_FACTOR", 0)
    monkeypatch.setattr(interior, "CHEAP_PER_VARIABLE", 0)
    late = solve_qp(*singular())
    assert late.converged and direct.n_iter < late.n_iter < 2000 and late.objective == pytest.approx(direct.objective)
    with pytest.warns(match="max_iter"):
        assert solve_qp(*singular(), max_iter=50).n_iter == 50


@pytest.mark.parametrize("limit", ["LARGEST_FACTOR", "LARGEST_ENVELOPE"])
def test_a_factor_that_is_too_large_leaves_it_all_to_smo(monkeypatch, limit):
    direct = solve_qp(*singular(300))
    monkeypatch.setattr(interior, limit, 100)
    alone = solve_qp(*singular(300))
    assert alone.converged and alone.n_iter > 300 > direct.n_iter and alone.objective == pytest.approx(direct.objective)


def test_an_optimal_start_is_kept():
    first = solve_qp(*singular())
    again = solve_qp(*singular(), alpha0=first.alpha)
    assert again.n_iter == 0 and np.allclose(again.alpha, first.alpha, rtol=1e-12, atol=1e-12)


def test_ctrl_c_and_max_time_end_the_interior_point_method(monkeypatch):
    with pytest.warns(match="max_time"):
        assert solve_qp(*singular(), max_time=1e-9).status == "max_time"

    class Endless:
        def set_termination_callback(self, callback):
            self.should_stop = callback

        def solve(self):
            _thread.interrupt_main()
            while not self.should_stop(None):
                stopped.wait(0.001)
            stopped.set()

    def start(self, deadline, real=interior.InteriorPoint.start):
        self.solver = Endless()
        return real(self, deadline)

    stopped = threading.Event()
    monkeypatch.setattr(interior.InteriorPoint, "start", start)
    with pytest.raises(KeyboardInterrupt):
        solve_qp(*singular())
    assert stopped.wait(30)
