"""A large sparse Q costs work that follows its entries."""

import numpy as np
import pytest
import scipy.sparse as sp
from reference import extremes, qp

from fastsmo import solve_qp


def tridiagonal(n, diagonal):
    return sp.diags([-1.0, diagonal, -1.0], [-1, 0, 1], shape=(n, n), format="csr")


def scattered(n):
    """No ordering makes it banded."""
    rng = np.random.default_rng(1)
    B = sp.csr_matrix((rng.normal(size=3 * n), (np.arange(n).repeat(3), rng.integers(n, size=3 * n))), shape=(n, n))
    return B.T @ B + 0.1 * sp.eye(n)


CASES = {
    "tridiagonal": (lambda: tridiagonal(20_000, 2.5), 0, 1),
    "nearly singular": (lambda: tridiagonal(4000, 2.0), -5, 5),
    "no upper bounds": (lambda: tridiagonal(4000, 2.1), 0, np.inf),
    "no bounds": (lambda: tridiagonal(4000, 2.1), -np.inf, np.inf),
    "some fixed": (lambda: tridiagonal(4000, 2.1), 0.1, np.where(np.arange(4000) % 5, 1, 0.1)),
    "scattered": (lambda: scattered(1600), 0, 1),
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
