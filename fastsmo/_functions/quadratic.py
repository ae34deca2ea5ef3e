"""A caller's Q, in any of its forms, as the solver's Gram matrix K = Q·yyᵀ."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.inputs import as_matrix
from fastsmo._checks.settings import Settings
from fastsmo._checks.sparse import diagonal_matrix
from fastsmo._checks.typing import Floats, Matrix
from fastsmo._engine._gram import Gram
from fastsmo._engine._signed import SignedGram
from fastsmo._engine._supplied import CallableGram, SparseGram
from fastsmo._functions.kernel_matrix import KernelMatrix
from fastsmo._kernels.data import prepare
from fastsmo._kernels.given import ROUNDING, CheckedRows, matrix_gram
from fastsmo._kernels.kernels import LARGEST_VALUE
from fastsmo._training.problems import Problems, whole


class Quadratic(NamedTuple):
    gram: Gram
    problem: Problems
    sparse: Matrix | None = None  # K's entries, if it is sparse
    # Takes α, and returns a function that gives αᵀQα. Without it, the solver computes that as it ends.
    deferred: Callable[[Floats], Callable[[], float]] | None = None
    swapped: bool = False  # the problem has the two halves of the caller's variables in the other order


@contextmanager
def quadratic_of(Q: Any, signs: Floats, problem: Problems, settings: Settings) -> Iterator[Quadratic]:
    """Whatever it holds on a device is freed after the block."""
    if isinstance(Q, KernelMatrix):
        with _from_kernel(Q, signs, problem, settings) as quadratic:
            yield quadratic
        return
    if settings.device != "cpu":
        raise ValueError(f"device={settings.device!r} needs Q to be a KernelMatrix: a device computes kernel values.")
    yield _from_values(Q, signs, problem, settings)


def _from_values(Q: Any, signs: Floats, problem: Problems, settings: Settings) -> Quadratic:
    if callable(Q):
        rows = CheckedRows(Q, len(signs), "Q")
        return Quadratic(CallableGram(lambda ids: rows(ids) * signs * signs[ids, None], len(signs)), problem)
    Q = as_matrix(Q, "Q", team=settings.team())
    _require_shape(Q, len(signs))
    if sp.issparse(Q):
        values = Q.data * signs[Q.indices] * signs.repeat(np.diff(Q.indptr))
        K = _symmetric(sp.csr_array((values, Q.indices, Q.indptr), Q.shape))
        return Quadratic(SparseGram(K), problem, K)
    if (signs != signs[0]).any():
        Q = Q * signs.astype(Q.dtype)
        Q *= signs[:, None].astype(Q.dtype)
    return Quadratic(matrix_gram(Q, "Q", settings.team(), input_name="Q"), problem)


def _require_shape(Q: Any, count: int) -> None:
    if Q.shape != (count, count):
        raise ValueError(f"Q must be square, with a row for each of the {count} variables; got {Q.shape}.")


@contextmanager
def _from_kernel(Q: KernelMatrix, signs: Floats, problem: Problems, settings: Settings) -> Iterator[Quadratic]:
    _require_shape(Q, len(signs))
    X = Q._X
    kernel = Q._kernel
    is_mixed = bool((signs != signs[0]).any())
    if is_mixed and kernel.is_linear:  # its rows can take the signs themselves
        X = as_matrix(diagonal_matrix(signs) @ X)
        is_mixed = False

    swapped = False
    if Q.ridge:
        problem = replace(problem, ridge=np.full(len(signs), Q.ridge))
    elif not is_mixed and _is_stacked(X):
        swapped = not _is_tube(problem) and _is_tube(_with_halves_swapped(problem))
        problem = _with_halves_swapped(problem) if swapped else problem
        if _is_tube(problem):
            X = X[: len(signs) // 2]
            rows = np.arange(X.shape[0])
            problem = replace(problem, starts=whole(rows), rows=rows)

    with prepare(X, kernel, settings, zero_sum=problem.totals[0, 0] == 0) as data:
        if not _can_merge(problem):
            data.duplicates = None  # type: ignore[misc]
        gram = data.gram(None, problem.rows, np.array([len(problem.rows)]))
        gram = SignedGram(gram, signs) if is_mixed else gram
        yield Quadratic(
            gram, problem, deferred=lambda alpha: Q._deferred_form(alpha, settings.threads), swapped=swapped
        )


def _is_stacked(X: Matrix) -> bool:
    """Whether X is some rows and then the same again."""
    half = X.shape[0] // 2
    if X.shape[0] % 2 or (X[:1] != X[half : half + 1]).sum():
        return False
    return not (X[:half] != X[half:]).sum()


def _is_tube(problem: Problems) -> bool:
    """Whether the variables' halves are α and α* as in ε-SVR, so that the solver can give each row one sum."""
    half = len(problem.target) // 2
    if problem.lower[:half].any() or problem.upper[half:].any():
        return False
    return bool((problem.target[:half] <= problem.target[half:]).all())


def _with_halves_swapped(problem: Problems) -> Problems:
    half = len(problem.target) // 2
    arrays = {name: getattr(problem, name) for name in ("target", "lower", "upper", "start")}
    return replace(problem, **{name: np.roll(values, half) for name, values in arrays.items() if values is not None})


def _can_merge(problem: Problems) -> bool:
    """Equal rows share out one variable, from zero up or down. A tube's are matched by one side's target alone."""
    if problem.lower.max() > 0 or problem.upper.min() < 0:
        return False
    widths = problem.target[-len(problem.rows) :] - problem.target[: len(problem.rows)]
    return bool(np.ptp(widths) <= 4 * np.finfo(float).eps * np.abs(problem.target).max())


def _symmetric(K: Matrix) -> Matrix:
    largest = np.abs(K.data).max(initial=0)
    if largest > LARGEST_VALUE:
        raise ValueError(f"Q holds values over {LARGEST_VALUE:g}: scale it down.")
    differences = abs(K - K.T).tocoo()
    if differences.data.max(initial=0) > ROUNDING * largest:
        row = differences.row[differences.data.argmax()]
        raise ValueError(f"Q is not symmetric: row {row} differs from the same column.")
    return as_matrix((K + K.T) / 2) if differences.nnz else K
