"""A caller's Q, in any of its forms, as the solver's Gram matrix K = Q·yyᵀ."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix
from fastsmo._checks.typing import Floats, Indices
from fastsmo._engine._gram import CallableGram, Gram
from fastsmo._kernels.data import LARGEST_KERNEL_VALUE, symmetric_gram

ASYMMETRY = 1e-6  # of the largest entry: enough for rows that were computed in float32


def signed_gram(Q: Any, signs: Floats) -> Gram:
    if callable(Q):
        return CallableGram(SignedRows(Q, signs), len(signs))
    Q = as_matrix(Q, "Q")
    if Q.shape != (len(signs), len(signs)):
        raise ValueError(f"Q must be square, with a row for each of the {len(signs)} variables; got {Q.shape}.")
    if sp.issparse(Q):
        return CallableGram(SignedRows(Q.__getitem__, signs), len(signs))
    if (signs != signs[0]).any():
        Q = Q * signs
        Q *= signs[:, None]
    return symmetric_gram(Q, "Q")[0]


class SignedRows:
    """Checks the rows that a function returns, and gives them their signs.

    SMO can cycle for ever on an asymmetric matrix. So one weighted sum of the rows seen so far is kept:
    a new row's product with those weights must equal its own entry in that sum.
    """

    def __init__(self, function: Callable[[Indices], Any], signs: Floats) -> None:
        self.function, self.signs, self.largest = function, signs, 0.0
        self.weights, self.weighted_sum = np.zeros((2, len(signs)))

    def __call__(self, wanted: Indices) -> Floats:
        ids, places = np.unique(wanted, return_inverse=True)  # the solver pads its requests with repeats
        rows = as_matrix(self.function(ids.copy()), "What Q returned")
        if rows.shape != (expected := (len(ids), len(self.signs))):
            raise ValueError(f"Q returned shape {rows.shape} for {len(ids)} row indices; expected {expected}.")
        rows = rows.toarray() if sp.issparse(rows) else rows
        new = self.weights[ids] == 0
        if new.any():
            self._check(ids[new], rows[new])
        rows = rows[places]
        rows *= self.signs
        rows *= self.signs[wanted, None]
        return rows

    def _check(self, ids: Indices, rows: Floats) -> None:
        self.largest = max(self.largest, rows.max(), -rows.min())
        if self.largest > LARGEST_KERNEL_VALUE:
            raise ValueError(f"Q holds values over {LARGEST_KERNEL_VALUE:g}: scale it down.")
        self.weights[ids] = np.cos(ids**2.0)
        self.weighted_sum += self.weights[ids] @ rows
        errors = np.abs(rows @ self.weights - self.weighted_sum[ids])
        if errors.max() > ASYMMETRY * self.largest * math.sqrt(np.count_nonzero(self.weights)):
            raise ValueError(f"Q is not symmetric: row {ids[errors.argmax()]} differs from the same column.")
