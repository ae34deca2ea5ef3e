"""What checking someone else's solution starts from: its kernel sums, computed afresh in float64."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.threads import thread_count
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._runtime import Team
from fastsmo._kernels.kernels import Kernel
from fastsmo._model.model import CHUNK_VALUES, Model
from fastsmo._model.pairs import pair_of_coefficient


def costs_of(C: float, weights: Floats) -> Floats:
    """Each row's bound: zero for a row of weight zero, even if C is infinite."""
    return np.where(weights > 0, C, 0) * weights


def recompute(X: Any, kernel: Kernel, coef: Floats, labels: Indices | None = None) -> tuple[Floats, Matrix | None]:
    """K @ β in the layout of `coef`, and a linear kernel's w for each output.

    `coef` is like Model.coef, with a column for every row. With one output, `labels` is not needed.
    """
    if kernel.function is not None:
        X, kernel = kernel.evaluate(X, X), Kernel("precomputed")
    if kernel.name == "precomputed" and X.shape[0] != X.shape[1]:
        raise ValueError(f"Precomputed matrix must be a square matrix; its shape is {X.shape}.")
    n_rows, n_classes = X.shape[0], len(coef) + 1
    labels = np.zeros(n_rows, np.intp) if labels is None else labels
    support = np.flatnonzero(coef.any(axis=0))
    support = support[labels[support].argsort(kind="stable")]
    vectors = np.empty((0, 0)) if kernel.name == "precomputed" else X[support]
    counts, outputs = np.bincount(labels[support], minlength=n_classes), pair_of_coefficient(n_classes)
    model = Model(kernel, support, vectors, counts, coef.take(support, axis=1), np.zeros(outputs.size // 2), X.shape[1])

    sums, team, step = np.empty(coef.shape), Team(thread_count(None)), CHUNK_VALUES // len(model.intercept)
    for first in range(0, n_rows, step):  # each row needs only its own class's outputs
        rows = slice(first, first + step)
        sums[:, rows] = np.take_along_axis(model.decision(X[rows], team), outputs[labels[rows]], axis=1).T
    return sums, model.w if kernel.name == "linear" else None


def squared_norms(w: Matrix) -> Floats:
    """Of each row. This is β'Kβ, without the cancellation in summing it."""
    return np.asarray((w.power(2) if sp.issparse(w) else np.square(w)).sum(axis=1)).ravel()
