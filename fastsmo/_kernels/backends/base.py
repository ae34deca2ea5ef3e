"""What a back end provides."""

import math
from abc import ABC, abstractmethod

import numpy as np

from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._kernels.expanded import Expanded
from fastsmo._kernels.kernels import Kernel


class Products(ABC):
    """Training rows on a device. It uploads them when it is first asked for a product."""

    # Its error is at most these times the CPU's bound, in float32 and in float64. They are read after each product.
    # UNBOUNDED has the certificate recompute every sum in float64.
    error_factors: tuple[float, float]
    UNBOUNDED = 1e30
    kernel: Kernel

    def __init__(self, least_cycles: float) -> None:
        self.least_cycles = least_cycles  # smaller products stay on the CPU
        self._rows_in_use: Indices = np.empty(0, np.intp)

    def set_kernel(self, kernel: Kernel) -> None:
        """It differs from the last in gamma at most."""
        self.kernel = kernel

    def use_rows(self, rows: Indices) -> None:
        """The rows of the next products. The array may be overwritten afterwards."""
        if not np.array_equal(rows, self._rows_in_use):
            self._rows_in_use = np.empty(0, np.intp)
            rows = rows.copy()
            self.set_rows(rows)
            self._rows_in_use = rows

    def close(self) -> None:
        """Leave nothing on the device. Grams that are made later, as for a report's objectives, stay on the CPU."""
        self.least_cycles = math.inf
        self.release()

    @abstractmethod
    def set_rows(self, rows: Indices) -> None:
        """Called only when they change."""

    @abstractmethod
    def apply(self, ids: Indices, weights: Floats, in_float64: bool) -> Floats:
        """K[rows, ids] @ weights; with `in_float64`, in float64 throughout. Otherwise it may be a float32 array."""

    @abstractmethod
    def release(self) -> None:
        """Free whatever has been uploaded."""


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
