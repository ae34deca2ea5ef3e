"""Each kernel, as one class. src/vector/vector.h defines the overlaps and links that the named ones are made of."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastsmo._checks.inputs import as_matrix, count_rows, integer, number, on_host, require_finite
from fastsmo._checks.sparse import issparse
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._passes import moments
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._kernels.distances import absolute, chi_squared, mean_distance

LARGEST_VALUE = 1e150  # leaves float64 room to square it


@dataclass(frozen=True)
class Kernel:
    """Every kernel keeps all three numbers, as scikit-learn's estimators do, and uses those in `parameters`."""

    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0

    name: ClassVar[str]
    overlap: ClassVar[str] = "product"
    link: ClassVar[str] = "identity"
    parameters: ClassVar[tuple[str, ...]] = ()
    libsvm_name: ClassVar[str | None] = None  # None if neither LIBSVM nor scikit-learn's SVMs have it
    has_features: ClassVar[bool] = True  # False if the caller supplies its values
    is_linear: ClassVar[bool] = False
    shift_invariant: ClassVar[bool] = False  # it does not see an offset, so its rows may be centred
    takes_negatives: ClassVar[bool] = True

    @property
    def argument(self) -> Any:
        """What a caller passes as `kernel` to get this one."""
        return self.name

    @property
    def semidefinite(self) -> bool:
        """Whether every problem is known to be convex, so that its answer does not depend on the start."""
        return True

    def diagonal(self, norms: Floats) -> Floats:
        """K(x, x), from each row's overlap with itself."""
        return norms

    @staticmethod
    def spread(X: Matrix, team: Team) -> float:
        """1/gamma for gamma="scale", which so has the units that cancel X's: features × variance of all the entries."""
        values = X.data if issparse(X) else X
        size = X.shape[0] * X.shape[1]
        total, squares = moments(values, team)
        if 0 < values.size < size:  # the entries left out are zeros
            squares += total / values.size * total * (1 - values.size / size)
        return squares / X.shape[0]

    def check_values(self, X: Matrix) -> None:
        values = X.data if issparse(X) else X
        if not self.takes_negatives and values.min(initial=0) < 0:
            raise ValueError(f"Negative values in data: the {self.name} kernel needs X to have none.")

    def check_range(self, X: Matrix, rows: Rows) -> None:
        if not rows.largest_norm < LARGEST_VALUE:
            raise ValueError("X holds values so large that the kernel overflows: apply feature scaling.")


class Linear(Kernel):
    """x·z"""

    name = libsvm_name = "linear"
    is_linear = True


class Polynomial(Kernel):
    """(γ x·z + coef0)^degree"""

    name = "poly"
    libsvm_name = "polynomial"
    link = "power"
    parameters = ("degree", "gamma", "coef0")

    @property
    def semidefinite(self) -> bool:
        return self.coef0 >= 0

    def diagonal(self, norms: Floats) -> Floats:
        return (self.gamma * norms + self.coef0) ** self.degree

    def check_range(self, X: Matrix, rows: Rows) -> None:
        base = self.gamma * rows.largest_norm + abs(self.coef0)
        if base > 1 and self.degree and not self.degree * math.log(base) < math.log(LARGEST_VALUE):
            raise ValueError(
                f"The polynomial kernel overflows with gamma={self.gamma:g} and degree={self.degree}. "
                "Lower either, or apply feature scaling."
            )
        super().check_range(X, rows)


class Sigmoid(Kernel):
    """tanh(γ x·z + coef0)"""

    name = "sigmoid"
    libsvm_name = "sigmoid"
    link = "tanh"
    parameters = ("gamma", "coef0")
    semidefinite = False

    def diagonal(self, norms: Floats) -> Floats:
        return np.tanh(self.gamma * norms + self.coef0)


class Decaying(Kernel):
    """exp(−γ × a distance)"""

    link = "decay"
    parameters = ("gamma",)

    def diagonal(self, norms: Floats) -> Floats:
        return np.ones(len(norms))


class RBF(Decaying):
    """exp(−γ‖x − z‖²)"""

    name = libsvm_name = "rbf"
    shift_invariant = True


class Laplacian(Decaying):
    """exp(−γ‖x − z‖₁)"""

    name = "laplacian"
    overlap = "shared"
    shift_invariant = True

    @staticmethod
    def spread(X: Matrix, team: Team) -> float:
        return mean_distance(X, absolute)


class ChiSquared(Decaying):
    """exp(−γ Σ (x − z)²/(x + z))"""

    name = "chi2"
    overlap = "harmonic"
    takes_negatives = False

    @staticmethod
    def spread(X: Matrix, team: Team) -> float:
        ChiSquared().check_values(X)
        return mean_distance(X, chi_squared)


class Intersection(Kernel):
    """Σ min(x, z)"""

    name = "intersection"
    overlap = "minimum"
    takes_negatives = False


class Normalised(Kernel):
    """A kernel that divides by the rows' lengths, and takes 0/0 as 0."""

    def diagonal(self, norms: Floats) -> Floats:
        return np.sign(norms)

    def check_range(self, X: Matrix, rows: Rows) -> None:
        super().check_range(X, rows)
        lost = np.flatnonzero(rows.norms < 1 / LARGEST_VALUE)
        if len(lost) and abs(X[lost]).max() > 0:
            raise ValueError(f"X has rows so short that the {self.name} kernel underflows: apply feature scaling.")


class Tanimoto(Normalised):
    """x·z / (‖x‖² + ‖z‖² − x·z)"""

    name = "tanimoto"
    link = "ratio"


class Cosine(Normalised):
    """x·z / (‖x‖‖z‖)"""

    name = link = "cosine"


class Precomputed(Kernel):
    """X holds the kernel's values."""

    name = libsvm_name = "precomputed"
    has_features = semidefinite = False


@dataclass(frozen=True)
class Function(Precomputed):
    """A caller's function of two sets of samples."""

    function: Any = None
    takes_parts: bool = False  # it is known to give the same values on a part of the training samples

    @property
    def argument(self) -> Callable[[Any, Any], Any]:
        return self.function

    def evaluate(self, X: Any, Z: Any) -> Matrix:
        values = as_matrix(self.function(X, Z), "kernel(X, Z)")
        expected = count_rows(X), count_rows(Z)
        if values.shape != expected:
            raise ValueError(f"The kernel function returned shape {values.shape}; expected {expected}.")
        return values.toarray() if issparse(values) else values


KERNELS: dict[str, type[Kernel]] = {
    kind.name: kind
    for kind in (Linear, Polynomial, RBF, Sigmoid, Laplacian, ChiSquared, Intersection, Tanimoto, Cosine, Precomputed)
}


def kernel_class(kernel: Any) -> type[Kernel]:
    if callable(kernel):
        return Function
    if not (isinstance(kernel, str) and kernel in KERNELS):
        raise ValueError(f"kernel must be one of {', '.join(map(repr, KERNELS))}, or a function; got {kernel!r}.")
    return KERNELS[kernel]


def as_samples(X: Any, kernel: Any, *, finite: bool = True, team: Team | None = None) -> Any:
    """X in the form that this `kernel` argument takes. A function gets whatever the caller gave."""
    if callable(kernel):
        if count_rows(X) == 0:
            raise ValueError("X has no rows.")
        return X
    if kernel_class(kernel) is Precomputed:
        if issparse(X := on_host(X)):
            raise TypeError("Sparse precomputed kernels are not supported.")
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[0] == X.shape[1] and X.flags.f_contiguous:
            return as_matrix(X.T, finite=finite, team=team).T  # a fit can read it by columns, with no copy
    return as_matrix(X, finite=finite, team=team)


def resolve_kernel(X: Any, kernel: Any, gamma: Any, degree: Any, coef0: Any, team: Team | None = None) -> Kernel:
    """Check the caller's kernel arguments, and turn gamma into a number."""
    kind = kernel_class(kernel)
    if not isinstance(gamma, str):
        gamma = number("gamma", gamma, 0, inclusive="low")
    elif gamma not in ("scale", "auto"):
        raise ValueError(f"gamma must be 'scale', 'auto' or a number; got {gamma!r}.")
    degree = integer("degree", degree, 0, 2**31 - 1)
    coef0 = number("coef0", coef0)

    if not kind.has_features:
        return Function(0.0, degree, coef0, kernel) if kind is Function else kind(0.0, degree, coef0)
    if gamma == "scale" and "gamma" in kind.parameters:
        gamma = scale_gamma(X, kind, team or Team(1))
    elif isinstance(gamma, str):
        gamma = 1 / X.shape[1]
    return kind(gamma, degree, coef0)


def scale_gamma(X: Matrix, kind: type[Kernel], team: Team) -> float:
    """1 / the rows' spread as this kernel sees it, or 1 if they have none."""
    spread = kind.spread(X, team)
    gamma = 1 / spread if spread else 1.0
    if not 0 < gamma < math.inf:
        require_finite("X", X)
        raise ValueError("X's values are too large or too small for gamma='scale': scale the features.")
    return gamma
