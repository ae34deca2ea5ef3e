"""Support vector data description (Tax and Duin 2004): the smallest ball in feature space that holds most rows.

Its dual minimises α'Kα − Σ α_i K_ii, with Σα = 1 and 0 ≤ α ≤ 1/(νn). The centre is Σ α_i φ(x_i).
"""

from collections.abc import Callable

import numpy as np

import fastsmo


def kernel(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return (1 + A @ B.T) ** 2


def fit_svdd(X: np.ndarray, nu: float) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function: the ball's squared radius, less each row's squared distance from its centre."""
    n = len(X)
    result = fastsmo.solve_qp(
        lambda rows: 2 * kernel(X[rows], X), -self_kernel(X), np.ones(n), 0, 1 / (nu * n), delta=1, tol=1e-6
    )
    vectors, alpha = X[result.alpha > 0], result.alpha[result.alpha > 0]
    # A free row lies on the sphere, and there 2(Kα)_i − K_ii + b = 0.
    return lambda Z: 2 * kernel(Z, vectors) @ alpha - self_kernel(Z) + result.b


def self_kernel(X: np.ndarray) -> np.ndarray:
    return (1 + (X**2).sum(axis=1)) ** 2


if __name__ == "__main__":
    X = np.random.default_rng(0).normal(size=(1000, 2))
    depth = fit_svdd(X, nu=0.05)
    print(f"outside the ball: {np.mean(depth(X) < -1e-6):.1%} of the training rows")
    print("inside:", depth(np.array([[0.0, 0.0], [4.0, 4.0]])) > 0)
