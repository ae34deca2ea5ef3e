"""Training samples made ready for one kernel, and their distinct points."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._features import feature_gram
from fastsmo._engine._gram import Gram, MatrixGram
from fastsmo._engine._rows import Rows
from fastsmo._engine._runtime import Team
from fastsmo._kernels.kernels import Kernel, count_rows
from fastsmo._kernels.layout import arrange, drop_empty_columns

LARGEST_KERNEL_VALUE = 1e150  # leaves float64 room to square it


def symmetric_gram(matrix: Floats, name: str) -> tuple[MatrixGram, Floats]:
    """The Gram of a square matrix's symmetric part, which is all that a quadratic form sees."""
    largest = max(matrix.max(), -matrix.min())
    if largest > LARGEST_KERNEL_VALUE:
        raise ValueError(f"{name} holds values over {LARGEST_KERNEL_VALUE:g}: scale it down.")
    probe = np.cos(np.arange(len(matrix)) ** 2.0)  # one product shows asymmetry without a transposed pass
    asymmetry = np.abs(matrix @ probe - probe @ matrix).max()
    if asymmetry > 1e-14 * largest * len(matrix):
        if asymmetry > 1e-5 * largest * np.sqrt(len(matrix)):
            warnings.warn(f"{name} is not symmetric, so its symmetric part is used.", stacklevel=2)
        matrix = matrix + matrix.T
        matrix /= 2
    return MatrixGram(matrix, largest), matrix


@dataclass
class Points:
    """The rows with positive weight, where rows with equal values and labels count as one point."""

    rows: Indices  # by point: its first row
    weight: Floats  # by point: the total of its rows
    members: Indices  # every row with positive weight, and for each of them:
    point_of: Indices
    own_weight: Floats
    weight_before: Floats  # of the earlier rows of its point

    def gather(self, by_row: Floats) -> Floats:
        """Sum each row of a table over the members of each point."""
        return np.array([np.bincount(self.point_of, values[self.members], len(self.rows)) for values in by_row])

    def spread(self, coef: Floats, cost: float) -> tuple[Indices, Floats]:
        """Share each point's column among its rows, filling them in order to keep the support small.

        Returns the rows that get anything, and their columns.
        """
        chosen = np.flatnonzero(coef.any(axis=0).take(self.point_of))
        points = self.point_of[chosen]
        coef = coef.take(points, axis=1)
        before = self.weight_before[chosen]
        if not before.any():
            return self.members[chosen], coef
        size, room = np.abs(coef), cost * self.own_weight[chosen]
        share = size - np.where(before > 0, cost, 0) * before
        rounding = 1e-15 * size * (before > 0)
        full = (share >= room - rounding) | (size >= cost * self.weight[points])
        coef = np.sign(coef) * np.where(full, room, np.where(share > rounding, share, 0))
        used = coef.any(axis=0)
        return self.members[chosen[used]], coef.compress(used, axis=1)


class Data:
    """Checked samples and their Gram matrix. It knows nothing of labels, so many fits can share it."""

    def __init__(self, X: Any, kernel: Kernel, team: Team, *, balanced: bool = True) -> None:
        """`balanced` says that beta will sum to zero, which lets a linear kernel's data be centred."""
        self.X, self.kernel, self.n_rows = X, kernel, count_rows(X)
        self._rows: Rows | None = None
        if kernel.name == "precomputed":
            if kernel.function is None and X.shape[0] != X.shape[1]:
                raise ValueError(f"Precomputed matrix must be a square matrix; its shape is {X.shape}.")
            return

        if kernel.name == "linear" and sp.issparse(X) and X.shape[1] > X.nnz:
            X = drop_empty_columns(X)[0]  # the solver keeps a dense w
        centred = kernel.name == "rbf" or (kernel.name == "linear" and balanced)
        self._rows = arrange(X, team, centred=centred, training=True)
        self.gram = feature_gram(self._rows, kernel)
        if kernel.name == "poly" and not self.gram.largest < LARGEST_KERNEL_VALUE**0.5:
            raise ValueError(
                f"The polynomial kernel overflows with gamma={kernel.gamma:g} and degree={kernel.degree}. "
                "Lower either, or apply feature scaling."
            )
        if not self._rows.largest_norm < LARGEST_KERNEL_VALUE:
            raise ValueError("X holds values so large that the kernel overflows: apply feature scaling.")

    @cached_property
    def gram(self) -> Gram:
        """A supplied kernel's is made on first use, so that bad weights or an infeasible ν cost no kernel work."""
        return self._supplied[0]

    @property
    def _matrix(self) -> Floats:
        return self._supplied[1]

    @cached_property
    def _supplied(self) -> tuple[MatrixGram, Floats]:
        matrix = self.X if self.kernel.function is None else self.kernel.evaluate(self.X, self.X)
        return symmetric_gram(matrix, "The kernel matrix")

    def distinct(self, labels: Floats | Indices, weights: Floats, team: Team) -> Points:
        members = np.flatnonzero(weights)
        own = weights[members]
        if self._rows is None:
            return Points(members, own, members, np.arange(len(members)), own, np.zeros(len(members)))
        point_of, before, firsts, totals = self._rows.merge(members, labels[members].astype(float), own, team)
        return Points(members[firsts], totals, members, point_of, own, before)

    def diagonal(self) -> Floats:
        """The Gram matrix's K(x, x)."""
        if self._rows is None:
            return self._matrix.diagonal()
        if self.kernel.name == "linear":
            return self._rows.norms
        if self.kernel.name == "rbf":
            return np.ones(self.n_rows)
        base = self.kernel.gamma * self._rows.norms + self.kernel.coef0
        return base**self.kernel.degree if self.kernel.name == "poly" else np.tanh(base)

    def vectors(self, support: Indices) -> Any:
        """What a model keeps of these samples; see Model.vectors."""
        if self.kernel.name != "precomputed":
            return self.X[support]
        return np.empty((0, 0)) if self.kernel.function is None else self.X
