"""Support vector data description (Tax and Duin 2004): the smallest ball in feature space that holds most rows.

Its dual minimises ½α'Kα − ½Σ α_i K_ii, with Σα = 1 and 0 ≤ α ≤ 1/(νn). The centre is Σ α_i φ(x_i).
"""

from collections.abc import Callable

import numpy as np

import fastsmo


def fit_svdd(X: np.ndarray, nu: float) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function: the ball's squared radius, less each row's squared distance from its centre."""
    n = len(X)
    K = fastsmo.KernelMatrix(X, kernel="poly", gamma=1, degree=2, coef0=1)
    result = fastsmo.solve_qp(K, -K.diagonal() / 2, np.ones(n), 0, 1 / (nu * n), delta=1, tol=1e-7)
    # A free row lies on the sphere, and there (Kα)_i − K_ii / 2 + b = 0.
    return lambda Z: 2 * (K.dot(result.alpha, Z) + result.b) - K.diagonal(Z)


if __name__ == "__main__":
    X = np.random.default_rng(0).normal(size=(1000, 2))
    depth = fit_svdd(X, nu=0.05)
    print(f"outside the ball: {np.mean(depth(X) < -1e-6):.1%} of the training rows")
    print("inside:", depth(np.array([[0.0, 0.0], [4.0, 4.0]])) > 0)
