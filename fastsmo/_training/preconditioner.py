"""A change of variables that evens out the large columns of a linear problem, and leaves its optimum as it is.

The large columns are rotated until they are orthogonal, which keeps ‖w‖, and each is then shrunk to a cap.
With w = rotation @ (shrink × v), the penalty ½‖w‖² becomes ½ Σ shrink² v². proximal.py solves that problem.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.sparse import diagonal_matrix
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._linear import LinearGram
from fastsmo._engine._runtime import Team
from fastsmo._kernels.kernels import Linear
from fastsmo._kernels.layout import arrange

MOST_LARGE = 2000  # columns: a witness's correction factors a matrix of this size
SAMPLE_ROWS = 63
DENSE_SHARE = 0.1  # sparser columns overlap little, and rotating them would fill them in
ROUNDING = 16 * float(np.finfo(float).eps)  # a rotated column that is this share of its terms is only their rounding


def mean_squares(X: Matrix) -> Floats:
    """By column."""
    if sp.issparse(X):
        return np.bincount(X.indices, np.square(X.data, dtype=np.float64), X.shape[1]) / X.shape[0]
    return np.einsum("ik,ik->k", X, X, dtype=np.float64) / len(X)


class Rotation:
    """The columns of X that are over a size, with a penalised intercept's, made orthogonal.

    Attributes:
        large, small: Columns of X.
        block: X[:, large], and then the intercept's column if there is one.
        centre: Subtracted from the block before it is rotated.
        matrix: Orthogonal. `columns` is (block − centre) @ matrix.
        squares: The mean square of each of `columns`.
    """

    def __init__(self, X: Matrix, large: Indices, scaling: float, centred: bool) -> None:
        self.X = X
        self.scaling = scaling
        self.centred = centred
        self.small = np.delete(np.arange(X.shape[1]), large)
        n_sparse = 0
        if sp.issparse(X):
            filled = np.bincount(X.indices, minlength=X.shape[1])[large] >= DENSE_SHARE * X.shape[0]
            n_sparse = int(np.count_nonzero(~filled))
            large = np.append(large[~filled], large[filled])
        self.large = large

        dense = X[:, large[n_sparse:]].toarray() if sp.issparse(X) else X[:, large]
        dense = _beside(dense, np.full((len(dense), int(scaling > 0)), scaling))
        self.centre = np.zeros(n_sparse + dense.shape[1])
        if centred:
            self.centre[n_sparse:] = _middle_row(dense)
        self.matrix = np.eye(len(self.centre))
        rotated, self.matrix[n_sparse:, n_sparse:] = _orthogonalise(
            dense - self.centre[n_sparse:] if centred else dense
        )
        sparse = X[:, large[:n_sparse]] if n_sparse else dense[:, :0]
        self.block = _beside(sparse, dense)
        self.columns = _beside(sparse, rotated)
        self.squares = mean_squares(self.columns)

    def shrunk_to(self, cap: float, team: Team) -> "Preconditioned":
        shrink = np.sqrt(cap / np.maximum(self.squares, cap))
        columns = self.columns @ diagonal_matrix(shrink) if sp.issparse(self.columns) else self.columns * shrink
        small = self.X[:, self.small]
        rows = arrange(_beside(small, columns), Linear(), team, centred=self.centred, hashed=self.centred)
        return Preconditioned(
            self, cap, shrink, columns, LinearGram(rows, Linear(), rows.duplicates(team) if self.centred else None)
        )


@dataclass(frozen=True)
class Preconditioned:
    """The Gram matrix of X's small columns, followed by `columns`: the rotated ones, each times its `shrink`."""

    rotation: Rotation
    cap: float  # on a column's mean square
    shrink: Floats
    columns: Matrix
    gram: LinearGram


def _beside(left: Matrix, right: Matrix) -> Matrix:
    """In float64; as canonical CSR if either is sparse."""
    if not (sp.issparse(left) or sp.issparse(right)):
        joined = np.empty((len(left), left.shape[1] + right.shape[1]))
        return np.concatenate([left, right], axis=1, out=joined)
    joined = sp.hstack([sp.csr_array(left), sp.csr_array(right)], format="csr", dtype=np.float64)
    joined.sort_indices()
    return joined


def _middle_row(block: Floats) -> Floats:
    """Unlike a mean, no outlier moves it. Unlike medians, it keeps any sum that ties the columns together."""
    sample = block[:: len(block) // SAMPLE_ROWS + 1]
    ranks = sample.argsort(axis=0).argsort(axis=0)
    return sample[np.abs(ranks - len(sample) // 2).max(axis=1, initial=0).argmin()]


def _orthogonalise(block: Floats) -> tuple[Floats, Floats]:
    """block @ V, whose columns are nearly orthogonal, and the orthogonal V.

    QR before the SVD, with the largest columns first, keeps the small singular values (Drmač and Veselić 2008).
    """
    sizes = np.sqrt(mean_squares(block))
    order = np.argsort(-sizes)
    matrix = np.empty((len(order), len(order)))
    matrix[order] = np.linalg.svd(np.linalg.qr(block[:, order], mode="r"))[2].T
    rotated = block @ matrix
    rotated[:, np.sqrt(mean_squares(rotated)) < ROUNDING * (sizes @ np.abs(matrix))] = 0
    return rotated, matrix
