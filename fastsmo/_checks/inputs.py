"""Checks what callers pass, and brings it to the one form that the rest of the package takes."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastsmo._checks.typing import Floats, Indices, Matrix

MOST_ROWS = 2**30
MOST_COLUMNS = 2**31 - 1
MOST_CLASSES = 2000
BLOCK_VALUES = 1 << 20


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, inclusive: str = "neither"
) -> float:
    """`value` as a float, if it lies between the limits. `inclusive` is "low", "high" or "neither"."""
    is_real = isinstance(value, (float, int, Real))
    if is_real and (low < value < high or value == {"low": low, "high": high}.get(inclusive)):
        return float(value)
    opening, closing = "[" if inclusive == "low" else "(", "]" if inclusive == "high" else ")"
    raise ValueError(f"{name} must be a number in the range {opening}{low:g}, {high:g}{closing}; got {value!r}.")


def integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, (int, Integral)) and low <= int(value) <= high:
        return int(value)
    limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
    raise ValueError(f"{name} must be an integer {limits}; got {value!r}.")


def flag(name: str, value: Any) -> bool:
    if isinstance(value, (int, np.bool_, np.integer)) and value in (0, 1):
        return bool(value)
    raise ValueError(f"{name} must be True or False; got {value!r}.")


def cost(C: Any) -> float:
    return number("C", C, 0, inclusive="high")


def _blocks(array: np.ndarray) -> list[slice]:
    """Runs of rows. One NumPy call cannot be interrupted, so a long pass is made in pieces."""
    rows = BLOCK_VALUES * len(array) // max(array.size, 1) + 1
    return [slice(first, first + rows) for first in range(0, len(array), rows)]


def require_finite(name: str, values: np.ndarray) -> None:
    for block in _blocks(values):
        if not np.isfinite(values[block]).all():
            raise ValueError(f"Input {name} contains {'NaN' if np.isnan(values[block]).any() else 'infinity'}.")


def _converted(array: np.ndarray) -> Floats:
    if array.size <= BLOCK_VALUES or (array.dtype == np.float64 and array.flags.c_contiguous):
        return np.asarray(array, dtype=np.float64, order="C")
    result = np.empty(array.shape)
    for block in _blocks(array):
        result[block] = array[block]
    return result


def as_floats(name: str, values: Any) -> Floats:
    """A C-ordered float64 array, of any shape. It may be the caller's own."""
    try:
        array = np.asarray(values)
        if array.dtype.kind != "c":
            return _converted(array)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    raise ValueError(f"Complex data not supported: {name} must be real.")


def as_vector(name: str, values: Any, length: int) -> Floats:
    """One finite number a row."""
    vector = as_floats(name, values)
    if vector.shape != (length,):
        raise ValueError(f"{name} must have one value for each of the {length} rows; its shape is {vector.shape}.")
    require_finite(name, vector)
    return vector


def as_matrix(X: Any, name: str = "X") -> Matrix:
    """A finite float64 matrix: a C-ordered array, or CSR with sorted, distinct, nonzero entries.

    The caller's object is never changed, but it is returned itself if it is already in that form.
    """
    if not sp.issparse(X):
        X = X if isinstance(X, np.ndarray) and X.ndim == 2 else as_floats(name, X)
    if X.ndim != 2:
        raise ValueError(f"{name} must be a 2D array, with one row a sample; its shape is {X.shape}.")
    if 0 in X.shape:
        raise ValueError(f"{name} has no {'rows' if X.shape[0] == 0 else 'columns'}: its shape is {X.shape}.")
    if X.shape[0] > MOST_ROWS or X.shape[1] > MOST_COLUMNS:
        raise ValueError(f"{name} has shape {X.shape}; the limit is {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns.")
    X = as_floats(name, X) if isinstance(X, np.ndarray) else _canonical_csr(X, name)
    require_finite(name, X if isinstance(X, np.ndarray) else X.data)
    return X


def _canonical_csr(X: Any, name: str) -> Matrix:
    X = X.tocsr()
    parts = as_floats(name, X.data), np.ascontiguousarray(X.indices), np.ascontiguousarray(X.indptr)
    try:
        # A new object, so that nothing is recorded on the caller's, and its flags are not trusted.
        X = sp.csr_matrix(parts, shape=X.shape)
        X.check_format(full_check=True)
        if (np.diff(X.indptr) < 0).any():
            raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
    if not (X.has_canonical_format and X.data.all()):
        X = X.copy()
        X.sum_duplicates()
        X.eliminate_zeros()
    return X


def as_weights(sample_weight: Any, n_rows: int) -> Floats:
    """One weight a row: finite, not negative, and not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = as_vector("sample_weight", sample_weight, n_rows)
    if not (weights > 0).any():
        cause = "contains negative weights" if weights.any() else "is all zero"
        raise ValueError(f"Invalid input - all samples have zero or negative weights. sample_weight {cause}.")
    if (weights < 0).any():
        raise ValueError("sample_weight contains negative weights. Give a row weight 0 to leave it out.")
    return weights


def encode_labels(y: Any, n_rows: int) -> tuple[np.ndarray, Indices]:
    """The sorted classes, and each row's index among them."""
    y = np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.shape != (n_rows,):
        raise ValueError(f"X and y have inconsistent lengths: X has {n_rows} rows, but y has shape {y.shape}.")
    try:
        classes = np.unique(y)
    except TypeError as error:
        raise ValueError(f"y holds labels that cannot be sorted, such as None or a mix of types: {error}") from None
    if classes.dtype.kind == "f":
        require_finite("y", classes)
    elif (classes != classes).any():
        raise ValueError("Input y contains NaN.")
    if len(classes) < 2:
        raise ValueError("The number of classes has to be greater than one; got 1 class.")
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. Is it an ID column?")
    return classes, np.searchsorted(classes, y)


def encode_two_labels(y: Any, n_rows: int) -> tuple[np.ndarray, Indices]:
    classes, labels = encode_labels(y, n_rows)
    if len(classes) != 2:
        raise ValueError(f"y must have exactly two classes, but has {len(classes)}. SVC takes more.")
    return classes, labels
