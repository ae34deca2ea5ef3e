"""What a back end provides."""

from abc import ABC, abstractmethod

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._kernels.expanded import Expanded
from fastsmo._kernels.kernels import Kernel


class Products(ABC):
    """Training rows on a device. It uploads them when it is first asked for a product."""

    least_cycles: float  # smaller products stay on the CPU
    # Its error is at most these times the CPU's bound, in float32 and in float64.
    # UNBOUNDED has the certificate recompute every sum in float64.
    error_factors: tuple[float, float]
    UNBOUNDED = 1e30

    @abstractmethod
    def set_kernel(self, kernel: Kernel) -> None:
        """It has the same overlap as before, if this is not the first."""

    @abstractmethod
    def set_rows(self, rows: Indices) -> None:
        """Called only when they change."""

    @abstractmethod
    def apply(self, ids: Indices, weights: Floats, exact: bool) -> Floats:
        """K[rows, ids] @ weights; with `exact`, in float64 throughout."""

    @abstractmethod
    def close(self) -> None:
        """Leave nothing on the device."""


class Backend:
    """This one is the CPU, whose training products never leave the engine.

    Making any other raises ImportError or RuntimeError if its device cannot be used.
    """

    def open(self, X: Matrix, rows: Rows) -> Products:
        """`rows` is X as the CPU has laid it out."""
        raise NotImplementedError

    def sums(self, expanded: Expanded, X: Matrix, team: Team) -> Floats:
        return expanded.sums(X, team)

    def winners(self, expanded: Expanded, X: Matrix, intercept: Floats, n_classes: int, team: Team) -> Indices:
        return expanded.winners(X, intercept, n_classes, team)
