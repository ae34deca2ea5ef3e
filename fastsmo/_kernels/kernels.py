"""A kernel's description, and the inputs that each kind of kernel takes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix, integer, number
from fastsmo._checks.typing import Floats, Matrix

NAMES = ("linear", "poly", "rbf", "sigmoid", "precomputed")


@dataclass(frozen=True)
class Kernel:
    name: str  # one of NAMES; "precomputed" for a function too
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Any, Any], Any] | None = None

    def evaluate(self, X: Any, Z: Any) -> Floats:
        """The caller's function on two sets of samples, checked."""
        assert self.function is not None
        values = as_matrix(self.function(X, Z), "kernel(X, Z)")
        expected = count_rows(X), count_rows(Z)
        if values.shape != expected:
            raise ValueError(f"The kernel function returned shape {values.shape}; expected {expected}.")
        return values.toarray() if sp.issparse(values) else values


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def as_samples(X: Any, kernel: Any) -> Any:
    """X in the form that this `kernel` argument takes. A function gets whatever the caller gave."""
    if callable(kernel):
        if count_rows(X) == 0:
            raise ValueError("X has no rows.")
        return X
    if isinstance(kernel, str) and kernel == "precomputed" and sp.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported.")
    return as_matrix(X)


def resolve_kernel(X: Any, kernel: Any, gamma: Any, degree: Any, coef0: Any) -> Kernel:
    """Check the caller's kernel arguments, and turn gamma into a number."""
    if not callable(kernel) and not (isinstance(kernel, str) and kernel in NAMES):
        raise ValueError(f"kernel must be one of {', '.join(map(repr, NAMES))}, or a function; got {kernel!r}.")
    if not isinstance(gamma, str):
        gamma = number("gamma", gamma, 0, inclusive="low")
    elif gamma not in ("scale", "auto"):
        raise ValueError(f"gamma must be 'scale', 'auto' or a number; got {gamma!r}.")
    degree, coef0 = integer("degree", degree, 0, 2**31 - 1), number("coef0", coef0)

    if callable(kernel) or kernel == "precomputed":
        return Kernel("precomputed", 0.0, degree, coef0, kernel if callable(kernel) else None)
    if isinstance(gamma, str):
        gamma = scale_gamma(X) if gamma == "scale" and kernel != "linear" else 1 / X.shape[1]
    return Kernel(kernel, gamma, degree, coef0)


def scale_gamma(X: Matrix) -> float:
    """1 / (features * variance of all the entries), or 1 if they are all equal."""
    values = X.data if sp.issparse(X) else X.reshape(-1)
    size, block = X.shape[0] * X.shape[1], 1 << 16
    with np.errstate(over="ignore", invalid="ignore"):
        mean = values.sum() / size
        squares = (size - len(values)) * mean * mean
        for first in range(0, len(values), block):  # in blocks that stay in the CPU's cache
            deviations = values[first : first + block] - mean
            squares += np.einsum("i,i", deviations, deviations)
        gamma = float(X.shape[0] / squares) if squares else 1.0
    if not 0 < gamma < math.inf:
        raise ValueError("X's values are too large or too small for gamma='scale': scale the features.")
    return gamma
