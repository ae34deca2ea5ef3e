"""Checks what callers pass, and brings it to the one form that the rest of the package takes."""

import math
import sys
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastsmo._checks.sparse import csr_array, issparse
from fastsmo._checks.typing import Floats, Indices, Matrix
from fastsmo._engine._passes import is_canonical, moments
from fastsmo._engine._runtime import Team

MOST_ROWS = 2**30
MOST_COLUMNS = 2**31 - 1
MOST_CLASSES = 2000
BLOCK_VALUES = 1 << 20
FEW_VALUES = 4096  # NumPy is through them before our own pass has begun
FLOAT_TYPES = np.dtype(np.float64), np.dtype(np.float32)


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, inclusive: str = "neither"
) -> float:
    """`value` as a float, if it lies between the limits. `inclusive` is "low", "high" or "neither"."""
    is_real = isinstance(value, (float, int, Real))
    if is_real and (low < value < high or value == {"low": low, "high": high}.get(inclusive)):
        return float(value)
    opening = "[" if inclusive == "low" else "("
    closing = "]" if inclusive == "high" else ")"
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


def require_finite(name: str, values: Any, team: Team | None = None) -> None:
    values = values.data if issparse(values) else values
    if values.size <= FEW_VALUES and np.count_nonzero(np.isfinite(values)) == values.size:
        return
    if values.dtype in FLOAT_TYPES and values.flags.c_contiguous and math.isfinite(moments(values, team or Team(1))[1]):
        return
    for block in _blocks(values):  # huge values can make their moments overflow
        if not np.isfinite(values[block]).all():
            raise ValueError(f"Input {name} contains {'NaN' if np.isnan(values[block]).any() else 'infinity'}.")


def _converted(array: np.ndarray, dtype: Any) -> Floats:
    if array.size <= BLOCK_VALUES or (array.dtype == dtype and array.flags.c_contiguous):
        return np.asarray(array, dtype=dtype, order="C")
    result = np.empty(array.shape, dtype)
    for block in _blocks(array):
        result[block] = array[block]
    return result


def _fits_single(array: np.ndarray) -> bool:
    if array.dtype.kind in "iu" and array.itemsize > 2:
        flat = np.atleast_1d(array)
        return all(
            -(2**24) <= flat[rows].min(initial=0) <= flat[rows].max(initial=0) <= 2**24 for rows in _blocks(flat)
        )
    return array.dtype.kind in "biuf" and array.itemsize <= 4


def on_host(values: Any) -> Any:
    """A PyTorch tensor as an array, wherever it lives. Anything else as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(values, torch.Tensor):
        return values
    tensor = values.detach().cpu()
    tensor = tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    from scipy.sparse import coo_array

    entries = tensor.to_sparse_coo().coalesce()
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=tuple(tensor.shape))


def as_floats(name: str, values: Any, *, keep_single: bool = False) -> Floats:
    """A C-ordered float64 array, of any shape. It may be the caller's own.

    With `keep_single`, it is float32 if that holds every value of the given type exactly, or all these integers.
    """
    try:
        array = np.asarray(on_host(values))
        if array.dtype.kind != "c":
            return _converted(array, np.float32 if keep_single and _fits_single(array) else np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    raise ValueError(f"Complex data not supported: {name} must be real.")


def as_vector(name: str, values: Any, length: int) -> Floats:
    """One finite number a row."""
    vector = as_floats(name, values)
    if vector.shape != (length,):
        raise ValueError(f"{name} must have one value for each of the {length} rows; its shape is {vector.shape}.")
    require_finite(name, vector)
    return vector


def as_matrix(X: Any, name: str = "X", *, finite: bool = True, team: Team | None = None) -> Matrix:
    """A matrix of float32 or float64: a C-ordered array, or CSR with sorted, distinct, nonzero entries.

    The caller's object is never changed, but it is returned itself if it is already in that form.
    `finite=False` leaves that check to a later pass that reads every value anyway.
    """
    X = on_host(X)
    if not (isinstance(X, np.ndarray) and X.ndim == 2) and not issparse(X):
        X = as_floats(name, X, keep_single=True)
    if X.ndim != 2:
        raise ValueError(f"{name} must be a 2D array, with one row a sample; its shape is {X.shape}.")
    if 0 in X.shape:
        raise ValueError(f"{name} has no {'rows' if X.shape[0] == 0 else 'columns'}: its shape is {X.shape}.")
    if X.shape[0] > MOST_ROWS or X.shape[1] > MOST_COLUMNS:
        raise ValueError(f"{name} has shape {X.shape}; the limit is {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns.")
    X = as_floats(name, X, keep_single=True) if isinstance(X, np.ndarray) else _canonical_csr(X, name, team)
    if finite:
        require_finite(name, X, team)
    return X


def _canonical_csr(X: Any, name: str, team: Team | None) -> Matrix:
    X = X.tocsr()
    parts = as_floats(name, X.data, keep_single=True), np.ascontiguousarray(X.indices), np.ascontiguousarray(X.indptr)
    try:
        # A new object, so that nothing is recorded on the caller's, and its flags are not trusted.
        X = csr_array(parts, shape=X.shape)
        if (np.diff(X.indptr) < 0).any():
            raise ValueError("indptr must not decrease")
        if is_canonical(X, team or Team(1)):  # one pass, where SciPy's checks take four
            X.has_canonical_format = True
            return X
        X.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
    if not (X.has_canonical_format and X.data.all()):
        given = X.data
        X = csr_array((given.astype(np.float64), X.indices.copy(), X.indptr.copy()), shape=X.shape)
        X.sum_duplicates()
        X.data = X.data.astype(given.dtype, copy=False) if X.nnz == len(given) else X.data  # sums need the digits
        X.eliminate_zeros()
    return X


def require_width(X: Matrix, width: int | None) -> None:
    if width not in (None, X.shape[1]):
        raise ValueError(f"X has {X.shape[1]} features, but the model is expecting {width}, as in training.")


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
    y = np.asarray(on_host(y))
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    if y.shape != (n_rows,):
        raise ValueError(f"X and y have inconsistent lengths: X has {n_rows} rows, but y has shape {y.shape}.")
    try:
        classes = np.unique(y) if n_rows > FEW_VALUES else _distinct(np.sort(y))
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
    return classes, classes.searchsorted(y)


def _distinct(ordered: np.ndarray) -> np.ndarray:
    """On a few labels, np.unique takes a twentieth of the whole fit."""
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def encode_two_labels(y: Any, n_rows: int) -> tuple[np.ndarray, Indices]:
    classes, labels = encode_labels(y, n_rows)
    if len(classes) != 2:
        raise ValueError(f"y must have exactly two classes, but has {len(classes)}. SVC takes more.")
    return classes, labels


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: Indices) -> Any:
    """These rows of anything that a kernel function may be given."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if hasattr(X, "tocsr"):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows.tolist()]
