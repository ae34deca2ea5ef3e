"""Checks on a symmetric matrix that the caller supplies: whole, by rows, or as a kernel function."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix, count_rows, require_finite, take_rows
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._checks.warn import warn
from fastsmo._engine._runtime import Team
from fastsmo._engine._tables import MatrixGram
from fastsmo._kernels.kernels import LARGEST_VALUE, Function

# Of the largest entry: differences up to this may be rounding, in values that were computed in float32.
ROUNDING = 1e-5
PROBE_ROWS = 8


def matrix_gram(matrix: Matrix, name: str, team: Team, *, input_name: str) -> MatrixGram:
    """The Gram of a square matrix's symmetric part, which is all that a quadratic form sees."""
    gram = MatrixGram(matrix if matrix.flags.c_contiguous else matrix.T, team)
    if not gram.largest_entry <= LARGEST_VALUE:
        require_finite(input_name, matrix)
        raise ValueError(f"{name} holds values over {LARGEST_VALUE:g}: scale it down.")
    if is_asymmetric(gram):
        warn(f"{name} is not symmetric, so its symmetric part is used.")
    return gram


def is_asymmetric(gram: MatrixGram) -> bool:
    return gram.asymmetry > ROUNDING * gram.largest_entry


def _agree(found: Matrix, expected: Matrix) -> bool:
    rounding = ROUNDING if np.float32 in (found.dtype, expected.dtype) or (found == found.astype("f")).all() else 1e-9
    return bool(np.abs(found - expected).max() <= rounding * np.abs(expected).max())


def gives_same_parts(kernel: Function, X: Any, matrix: Matrix, columns: Indices) -> bool:
    """Whether the function's values on a few samples and those of `columns` are those of its whole matrix."""
    rows = np.arange(len(matrix))[:: -(len(matrix) // PROBE_ROWS + 1)]
    if len(rows) == len(columns):  # some functions are right only on a square, or a symmetric, block
        rows = np.append(rows, rows[0])
    try:
        return _agree(kernel.evaluate(take_rows(X, rows), take_rows(X, columns)), matrix[np.ix_(rows, columns)])
    except Exception:  # whatever the function needs, it gets when it is called on all the samples
        return False


def works_in_blocks(kernel: Function, X: Any) -> bool:
    """Whether the function gives one symmetric block of its matrix, however it is asked for it."""
    rows = np.arange(0, count_rows(X), count_rows(X) // PROBE_ROWS + 1)
    try:
        few = take_rows(X, rows)
        block = kernel.evaluate(few, few)
        wide = kernel.evaluate(few, X)
        last = kernel.evaluate(take_rows(X, rows[-1:]), X)
        return _agree(wide[:, rows], block) and _agree(block.T, block) and _agree(last, wide[-1:])
    except Exception:
        return False


class CheckedRows:
    """Checks the rows that a function returns.

    SMO can cycle for ever on an asymmetric matrix. So one weighted sum of the rows seen so far is kept:
    a new row's product with those weights must equal its own entry in that sum.
    """

    def __init__(self, function: Callable[[Indices], Any], count: int, name: str) -> None:
        self.function = function
        self.name = name
        self.largest = 0.0
        self.weights, self.weighted_sum = np.zeros((2, count))

    def __call__(self, wanted: Indices) -> Floats:
        ids, places = np.unique(wanted, return_inverse=True)  # the solver may ask for a row twice
        rows = as_matrix(self.function(ids.copy()), f"What {self.name} returned")
        if rows.shape != (expected := (len(ids), len(self.weights))):
            raise ValueError(
                f"{self.name} returned shape {rows.shape} for {len(ids)} row indices; expected {expected}."
            )
        rows = (rows.toarray() if sp.issparse(rows) else rows).astype(np.float64, copy=False)
        new = self.weights[ids] == 0
        if new.any():
            self._check(ids[new], rows[new])
        return rows[places]

    def _check(self, ids: Indices, rows: Floats) -> None:
        self.largest = max(self.largest, rows.max(), -rows.min())
        if self.largest > LARGEST_VALUE:
            raise ValueError(f"{self.name} holds values over {LARGEST_VALUE:g}: scale it down.")
        self.weights[ids] = np.cos(ids**2.0)
        self.weighted_sum += self.weights[ids] @ rows
        errors = np.abs(rows @ self.weights - self.weighted_sum[ids])
        if errors.max() > ROUNDING / 10 * self.largest * math.sqrt(np.count_nonzero(self.weights)):
            raise ValueError(f"{self.name} is not symmetric: row {ids[errors.argmax()]} differs from the same column.")
