"""solve_qp finds the same minimum in any units, at the default tol."""

import numpy as np
import pytest
import reference
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from fastsmo import KernelMatrix, solve_qp

N = 220
ONES = np.ones(N)


def problems():
    """Q, p, lower, upper and delta."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(N, 3)) / 2
    covariance = factors @ factors.T + np.diag(rng.uniform(0.5, 4, N))
    X = rng.normal(size=(N, 2))
    K, targets = reference.gram(X, gamma=0.5), np.sin(X[:, 0]) + rng.normal(size=N) / 5
    return {
        "least variance": (covariance, 0 * ONES, 0, 1, 1),
        "short sales": (covariance, 0 * ONES, -np.inf, np.inf, 1),
        "mean and variance": (covariance, rng.normal(size=N) / 50, 0, 0.1, 1),
        "forced by its bounds": (covariance, 0 * ONES, np.where(np.arange(N) < 5, 1.0, -1.0), 2, 0),
        "quantile": (K, -targets, -0.3, 0.7, 0),
        "quantile with an offset": (K, 1e3 - targets, -0.3, 0.7, 0),
        "ball": (K, -ONES / 2, 0, 0.05, 1),
        "linear program": (0 * K, targets, 0, 1, 30.5),
    }


@pytest.mark.parametrize("name", problems())
def test_the_same_minimum(name):
    Q, p, lower, upper, delta = problems()[name]
    best = reference.qp(Q, p - p.mean(), ONES, lower, upper, delta)[1]
    units = [(1, 1), (1e-4, 1), (1e-14, 1), (1, 1e-7), (1e7, 1e-14), (1e-14, 1e7)]  # of Q, and of alpha
    for form, (of_Q, of_alpha) in [*((np.asarray, unit) for unit in units), (sp.csr_matrix, (1e-14, 1e7))]:
        bounds = lower * of_alpha, upper * of_alpha
        result = solve_qp(form(Q * of_Q), p * of_Q * of_alpha, ONES, *bounds, delta=delta * of_alpha)
        alpha = result.alpha / of_alpha
        assert result.converged and alpha @ Q @ alpha / 2 + (p - p.mean()) @ alpha == pytest.approx(best, rel=1e-4)


def test_a_minimum_of_zero_ends():
    rows = np.random.default_rng(0).normal(size=(N, 5)) * 1e-4  # their hull holds the origin
    result = solve_qp(rows @ rows.T, 0 * ONES, ONES, 0, 1, delta=1)
    assert result.converged and np.linalg.norm(result.alpha @ rows) < 1e-10


def test_the_steps_of_every_stage_count_toward_one_limit():
    Q, p, lower, upper, delta = problems()["least variance"]
    history = []
    result = solve_qp(Q, p, ONES, lower, upper, delta=delta, callback=history.append)
    steps = [progress.n_iter for progress in history]
    assert steps == sorted(steps) and steps[-1] == result.n_iter
    with pytest.warns(ConvergenceWarning, match=r"tol=\d\.\d+e-0[56].*max_iter"):
        short = solve_qp(Q, p, ONES, lower, upper, delta=delta, max_iter=result.n_iter * 3 // 4)
    assert (short.status, short.n_iter) == ("max_iter", result.n_iter * 3 // 4)


@pytest.mark.parametrize("gamma", [1e-4, 1e-8])
def test_a_kernel_that_is_nearly_constant(gamma):
    """Such a kernel is 1 − γ‖x − z‖², so it has the smallest ball of the rows themselves."""
    X = np.random.default_rng(0).normal(size=(N, 2))
    centre = reference.qp(X @ X.T, -(X * X).sum(axis=1) / 2, ONES, 0, 0.05, 1)[0] @ X
    for Q in (KernelMatrix(X, gamma=gamma), reference.gram(X, gamma=gamma)):
        result = solve_qp(Q, -ONES / 2, ONES, 0, 0.05, delta=1)
        assert result.converged and result.alpha @ X == pytest.approx(centre, abs=5e-3)
