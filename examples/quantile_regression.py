"""Kernel quantile regression (Takeuchi, Le, Sears and Smola 2006): a curve with a given share of the targets under it.

It is an SVR with the pinball loss, which charges τ for each unit above the curve and 1 − τ for each unit below.
Its dual minimises ½α'Kα − y'α, with Σα = 0 and C(τ − 1) ≤ α ≤ Cτ. The curve is Σ α_i k(x_i, x) + b.
"""

from collections.abc import Callable

import numpy as np

import fastsmo


def fit_quantile(K: fastsmo.KernelMatrix, y: np.ndarray, tau: float, C: float) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function that gives the curve at each row."""
    result = fastsmo.solve_qp(K, -y, np.ones(len(y)), C * (tau - 1), C * tau)
    return lambda Z: K.dot(result.alpha, Z) + result.b


def sample(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """A wave whose noise grows from left to right."""
    X = rng.uniform(0, 6, size=(n, 1))
    return X, np.sin(X[:, 0]) + rng.normal(size=n) * (0.1 + X[:, 0] / 10)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X, y = sample(rng, 3000)
    X_new, y_new = sample(rng, 3000)
    K = fastsmo.KernelMatrix(X, kernel="rbf", gamma=0.5)
    for tau in (0.1, 0.5, 0.9):
        curve = fit_quantile(K, y, tau, C=3)
        print(f"tau = {tau}: {np.mean(y_new < curve(X_new)):.1%} of new targets lie under the curve")
