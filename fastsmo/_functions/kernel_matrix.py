"""KernelMatrix: a named kernel's matrix, as the Q of solve_qp."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastsmo._checks.columns import column_names, require_columns
from fastsmo._checks.inputs import as_floats, as_matrix, number, require_finite
from fastsmo._checks.settings import device_name
from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats
from fastsmo._engine._runtime import Team
from fastsmo._kernels.backends import backend_for
from fastsmo._kernels.kernels import KERNELS, resolve_kernel
from fastsmo._kernels.layout import arrange
from fastsmo._model.model import Model
from fastsmo._model.predictors import Hardware

NAMES = [name for name, kind in KERNELS.items() if kind.has_features]


class KernelMatrix:
    """The matrix K + ridge × I, where K[i, j] is a named kernel's value at rows i and j of X. It is never stored.

    `solve_qp` takes it as Q, and then computes its values as an estimator does: in vector code, on threads or a
    device, and through the cache.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows. They may be read in place, so do not change them while the matrix is in use.
    kernel : str, default="rbf"
        "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "intersection", "tanimoto" or "cosine".
    gamma : {"scale", "auto"} or float, default="scale"
        As in `SVC`.
    degree : int, default=3
        Of the polynomial kernel.
    coef0 : float, default=0
        Of the polynomial and sigmoid kernels.
    ridge : float, default=0
        Added to the diagonal. A squared loss with cost C has a ridge of 1 / (2C).

    Attributes
    ----------
    shape : tuple of int
        (n_samples, n_samples).
    gamma : float
        The number that is used.
    ridge : float
        As given.

    Examples
    --------
    A curve that has nine tenths of the targets under it:

    >>> import numpy as np
    >>> from fastsmo import KernelMatrix, solve_qp
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-3, 3, size=(500, 1))
    >>> y = np.sin(X[:, 0]) + rng.normal(size=500) / 4
    >>> K = KernelMatrix(X, kernel="rbf", gamma=0.5)
    >>> result = solve_qp(K, -y, np.ones(500), -0.1, 0.9)
    >>> print(np.mean(y < K.dot(result.alpha) + result.b).round(1))
    0.9
    """

    def __init__(
        self,
        X: Any,
        *,
        kernel: str = "rbf",
        gamma: str | float = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        ridge: float = 0.0,
    ) -> None:
        if not (isinstance(kernel, str) and kernel in NAMES):
            raise ValueError(
                f"kernel must be one of {', '.join(map(repr, NAMES))}; got {kernel!r}. "
                "For any other kernel, give solve_qp its matrix, or a function that returns its rows."
            )
        self._ridge = number("ridge", ridge, 0, inclusive="low")
        self._names = column_names(X)
        self._X = as_matrix(X)
        self._kernel = resolve_kernel(self._X, kernel, gamma, degree, coef0)
        self._kernel.check_values(self._X)

    @property
    def shape(self) -> tuple[int, int]:
        return self._X.shape[0], self._X.shape[0]

    @property
    def gamma(self) -> float:
        return self._kernel.gamma

    @property
    def ridge(self) -> float:
        return self._ridge

    def dot(self, weights: Any, Z: Any = None, *, n_jobs: int | None = None, device: str = "cpu") -> Floats:
        """K(Z, X) @ weights, in float64: a model's outputs at Z. The ridge is no part of it; `self @ weights` has that.

        Parameters
        ----------
        weights : array-like of shape (n_samples,)
            One for each row of X. Rows of weight zero cost nothing.
        Z : array-like or sparse matrix of shape (n_queries, n_features), default=None
            None stands for X.
        n_jobs, device
            As in `solve_qp`.

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        weights = self._checked_weights(weights)
        hardware = Hardware(Team(thread_count(n_jobs)), device_name(device))
        backend_for(hardware.device)
        return self._model(weights).decision(self._checked_rows(Z), hardware)[:, 0]

    def __matmul__(self, weights: Any) -> Floats:
        """(K + ridge × I) @ weights"""
        return self.dot(weights) + self.ridge * self._checked_weights(weights)

    def diagonal(self, Z: Any = None) -> Floats:
        """K(z, z) for each row of Z, or of X. As in `dot`, the ridge is no part of it."""
        Z = self._checked_rows(Z)
        self._kernel.check_values(Z)
        rows = arrange(Z, self._kernel, Team(1), centred=self._kernel.shift_invariant)
        self._kernel.check_range(Z, rows)
        return np.array(self._kernel.diagonal(rows.norms))

    def __repr__(self) -> str:
        parameters = "".join(f", {name}={getattr(self._kernel, name):g}" for name in self._kernel.parameters)
        return f"<KernelMatrix of {self.shape[0]} rows: kernel={self._kernel.name!r}{parameters}, ridge={self.ridge:g}>"

    def __array__(self, *_: Any, **__: Any) -> Floats:
        raise TypeError(
            "A KernelMatrix is never stored, so it cannot be used as an array. Use its dot and diagonal methods. "
            "For a classifier's Q = K * outer(y, y), solve for alpha * y, with signed bounds."
        )

    def _model(self, weights: Floats) -> Model:
        """It has its own copy of the rows and weights that count."""
        support = np.flatnonzero(weights)
        counts = np.array([len(support)], np.intp)
        coef = weights[None, support]
        return Model(self._kernel, support, self._X[support], counts, coef, np.zeros(1), self._X.shape[1])

    def _deferred_form(self, weights: Floats, threads: int) -> Callable[[], float]:
        """A function that gives weightsᵀ(K + ridge × I)weights, whatever has become of X by then."""
        model = self._model(weights)
        ridged = self.ridge * float(weights @ weights)
        return lambda: float(model.self_products(Hardware(Team(threads)))[0]) + ridged

    def _checked_weights(self, weights: Any) -> Floats:
        weights = as_floats("weights", weights)
        if weights.shape != self.shape[:1]:
            raise ValueError(
                f"weights must have one value for each of the {self.shape[0]} rows of X; its shape is {weights.shape}."
            )
        require_finite("weights", weights)
        return weights

    def _checked_rows(self, Z: Any) -> Any:
        if Z is None:
            return self._X
        if self._names is not None and column_names(Z) is not None:
            require_columns(Z, self._names)
        Z = as_matrix(Z, "Z")
        if Z.shape[1] != self._X.shape[1]:
            raise ValueError(f"Z has {Z.shape[1]} features, but X has {self._X.shape[1]}.")
        return Z
