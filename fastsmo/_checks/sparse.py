"""Sparse rows, for the code that predicts. It must not load SciPy, which takes longer than all the rest of a start."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastsmo._checks.typing import Floats, Indices, Matrix


def issparse(X: Any) -> bool:
    return hasattr(type(X), "tocsr")


def csr_array(source: Any, **options: Any) -> Matrix:
    """SciPy's. Data, indices and indptr get 32-bit indices where those will do, which the engine reads in place."""
    import scipy.sparse

    if isinstance(source, tuple):
        source = source[0], *map(_narrowed, source[1:])
    return scipy.sparse.csr_array(source, **options)


def _narrowed(indices: Indices) -> Indices:
    fits = indices.dtype != np.int32 and 0 <= indices.min(initial=0) <= indices.max(initial=0) < 2**31
    return indices.astype(np.int32) if fits else indices


def diagonal_matrix(values: Floats) -> Matrix:
    """SciPy 1.11 has no diags_array."""
    starts = np.arange(len(values) + 1)
    return csr_array((np.asarray(values, np.float64), starts[:-1], starts), shape=(len(values), len(values)))


def csr_like(X: Matrix, data: Floats, indices: Indices, indptr: Indices, width: int) -> Matrix:
    """New rows: bare if X's are, and else SciPy's."""
    shape = len(indptr) - 1, width
    if isinstance(X, BareRows):
        return BareRows(data, indices, indptr, shape)
    return csr_array((data, indices, indptr), shape=shape)


def row_of_entries(X: Matrix) -> Indices:
    return np.arange(X.shape[0]).repeat(np.diff(X.indptr))


@dataclass(frozen=True, eq=False)
class BareRows:
    """A canonical CSR matrix, with only as much of SciPy's interface as a prediction uses."""

    data: Floats
    indices: Indices
    indptr: Indices
    shape: tuple[int, int]

    @property
    def nnz(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: slice | Indices) -> "BareRows":
        firsts = self.indptr[:-1][rows]
        lengths = self.indptr[1:][rows] - firsts
        indptr = np.append(0, lengths.cumsum())
        entries = np.arange(indptr[-1]) + (firsts - indptr[:-1]).repeat(lengths)
        return BareRows(self.data[entries], self.indices[entries], indptr, (len(firsts), self.shape[1]))

    def toarray(self, order: Any = "C") -> Floats:
        array = np.zeros(self.shape, self.data.dtype, order)
        array[row_of_entries(self), self.indices] = self.data
        return array

    def tocsr(self) -> Matrix:
        return csr_array((self.data, self.indices, self.indptr), shape=self.shape)
